import struct
import tracemalloc

import anndata as ad
import imagecodecs
import numpy as np
import pandas as pd
import pytest
import tifffile

import scanpy_cellstate as cs

Y, X = np.indices((160, 170))
CHANNELS = ["dapi", "egfp", "mcherry"]
SCORES = [f"fucci_{channel}" for channel in CHANNELS]
POSITIONS = {"dapi": 0, "egfp": 1, "mcherry": 2}


def disc(y=70, x=90, radius=14):
    return np.hypot(Y - y, X - x) < radius


def well(mask=None, levels=(150, 100, 50), light=20):
    signal = np.multiply.outer(levels, disc() if mask is None else mask)
    return np.random.default_rng(0).normal(light + signal, 2).round().astype(np.uint16)


def cells(*names):
    return ad.AnnData(obs=pd.DataFrame(index=list(names)))


def table(**wells):
    return pd.DataFrame(
        [dict(zip(CHANNELS, planes, strict=True)) for planes in wells.values()], index=list(wells)
    )


def score(images, **options):
    names = images.index if isinstance(images, pd.DataFrame) else ["a"]
    return cs.pp.fucci_from_images(cells(*names), images, copy=True, **options).obs


TRUTH = np.log10(disc().sum() * np.array([150, 100, 50]))


def check(obs, expected=TRUTH, atol=0.01):
    np.testing.assert_allclose(obs.loc["a", SCORES].astype(float), expected, atol=atol)


def test_scores_position_and_size_under_uneven_light():
    obs = score(table(a=well(light=50 + 300 * np.exp(-((X - 60) ** 2 + (Y - 40) ** 2) / 150**2))))
    check(obs, atol=0.05)
    np.testing.assert_allclose(obs.loc["a", ["fucci_x", "fucci_y"]].astype(float), [90, 70], atol=0.5)
    assert obs.loc["a", "fucci_area"] == pytest.approx(disc().sum(), rel=0.12)


def test_peco_scores_are_the_papers_formula():
    planes = well(light=20 + X / 20)
    obs = score(table(a=planes), method="peco", labels=[disc(69.5, 89.5)])
    box = (np.abs(Y - 69.5) < 50) & (np.abs(X - 89.5) < 50)
    expected = [np.log10((plane[box] - np.median(plane[~box])).sum()) for plane in planes]
    np.testing.assert_allclose(obs.loc["a", SCORES].astype(float), expected)


def test_nucleus_larger_than_the_box():
    mask = np.kron(disc(radius=20), np.ones((3, 3)))
    check(score(table(a=well(mask))), np.log10(mask.sum() * np.array([150, 100, 50])))


def test_every_status():
    obs = score(
        table(
            ok=well(),
            empty=well(0 * X),
            multiple=well(disc(50, 50) | disc(110, 120)),
            border=well(disc(5, 80)),
            saturated=well(levels=(150, 6000, 50)).clip(max=4095),
            below_background=well(levels=(150, -5, 50)),
        )
    )
    assert list(obs["fucci_status"]) == list(obs.index)
    assert list(obs["fucci_n_nuclei"]) == [1, 0, 2, 1, 1, 1]
    assert list(obs[SCORES].isna().sum(axis=1)) == [0, 3, 3, 3, 0, 0]
    assert obs.loc["below_background", "fucci_egfp"] < TRUTH[1] - 2
    assert score(table(a=well()), saturation=160).loc["a", "fucci_status"] == "saturated"


def test_without_a_dna_stain():
    images = table(a=well(), green=well(levels=(0, 100, 0)), red=well(levels=(0, 0, 50)), none=well(0 * X))
    for obs in (score(images[["egfp", "mcherry"]]), score(images, channels=["egfp", "mcherry"])):
        assert list(obs["fucci_n_nuclei"]) == [1, 1, 1, 0]
        check(obs, [np.nan, *TRUTH[1:]])


def test_own_labels(tmp_path):
    images = table(a=well(), b=well())
    labels = {"b": 7 * disc(30, 30) + 900 * disc(), "a": 10**6 * disc()}
    for name, image in labels.items():
        tifffile.imwrite(tmp_path / f"{name}_masks.tif", image)
    for given in (labels, tmp_path / "{obs_name}_masks.tif"):
        obs = score(images, labels=given)
        assert list(obs["fucci_n_nuclei"]) == [1, 2]
        assert obs.loc["a", "fucci_area"] == disc().sum()
    with pytest.raises(ValueError, match="no label image"):
        score(images, labels=[disc() / 2, disc()])


def write_png(path, pixels):
    path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels)))


@pytest.mark.parametrize(
    "write",
    [
        tifffile.imwrite,
        lambda path, plane: tifffile.imwrite(path, plane, compression="lzw", byteorder=">"),
        lambda path, plane: tifffile.imwrite(path, plane.astype(np.float32)),
        lambda path, plane: tifffile.imwrite(
            path, np.array([plane // 2, plane]), imagej=True, metadata={"axes": "ZYX"}
        ),
        write_png,
        lambda path, plane: write_png(
            path, np.dstack([0 * plane, plane, 0 * plane, 0 * plane + 255]).astype("u1")
        ),
    ],
)
def test_one_file_per_channel(tmp_path, write):
    for channel, plane in zip(CHANNELS, well(), strict=True):
        write(tmp_path / f"a_{channel}", plane)
    check(score(tmp_path / "{obs_name}_{channel}"))


def test_all_channels_in_one_file(tmp_path):
    planes, names = well(), ["mCherry", "EGFP", "Hoechst 33342"]
    pattern, path = tmp_path / "{obs_name}.tif", tmp_path / "a.tif"
    tifffile.imwrite(path, planes[::-1], ome=True, metadata={"axes": "CYX", "Channel": {"Name": names}})
    check(score(pattern))
    check(score(pd.DataFrame({"file": [path]}, index=["a"])))
    check(score(pattern, channels={"dapi": "egfp", "egfp": names[2], "mcherry": 0}), TRUTH[[1, 0, 2]])
    tifffile.imwrite(path, planes[::-1], imagej=True, metadata={"axes": "CYX", "Labels": names})
    check(score(pattern))
    write_png(path, np.dstack(planes[::-1]))
    check(score(pattern))

    movie = np.zeros((2, 4, *planes.shape), np.uint16)
    movie[1, 2] = planes
    tifffile.imwrite(path, movie, imagej=True, metadata={"axes": "TZCYX"})
    check(score(pattern, channels=POSITIONS, t=1))
    check(score(pattern, channels=POSITIONS, t=1, z=2))
    check(score(pattern, channels=POSITIONS, t=1, z="mean"), TRUTH - np.log10(4))
    with pytest.raises(ValueError, match="several time points"):
        score(pattern, channels=POSITIONS)
    with pytest.raises(ValueError, match="without names"):
        score(pattern, t=1)


def test_tables_match_by_name_and_patterns_take_columns(tmp_path):
    images = table(b=well(0 * X), spare=well(), a=well()).set_axis(["DAPI", " GFP", "mCherry"], axis=1)
    adata = cells("a", "b")
    cs.pp.fucci_from_images(adata, images)
    assert list(adata.obs["fucci_status"]) == ["ok", "empty"]

    adata = cells("a")
    adata.obs["well"] = 7
    for channel, plane in enumerate(well()):
        tifffile.imwrite(tmp_path / f"007_c{channel}.tif", plane)
    cs.pp.fucci_from_images(adata, tmp_path / "{well:03}_c{channel}.tif", channels=POSITIONS)
    check(adata.obs)
    with pytest.raises(ValueError, match="several cells"):
        cs.pp.fucci_from_images(cells("a", "b"), tmp_path / "007_c{channel}.tif")
    with pytest.raises(ValueError, match="cannot be matched"):
        cs.pp.fucci_from_images(cells("x", "y"), images)
    with pytest.raises(ValueError, match="c: dapi is not given"):
        cs.pp.fucci_from_images(cells("a", "c"), images)


def test_all_faults_are_listed_and_nothing_is_written(tmp_path):
    adata = cells(*"abcdefg")
    for name in adata.obs_names:
        for channel, plane in zip(CHANNELS, well(), strict=True):
            tifffile.imwrite(tmp_path / f"{name}_{channel}.tif", plane)
    (tmp_path / "b_egfp.tif").unlink()
    (tmp_path / "c_dapi.tif").write_text("not an image")
    tifffile.imwrite(tmp_path / "d_egfp.tif", well()[0, :50])
    (tmp_path / "e_dapi.tif").write_bytes((tmp_path / "a_dapi.tif").read_bytes()[:9000])
    write_png(path := tmp_path / "f_dapi.tif", well()[0])
    path.write_bytes(path.read_bytes()[:16] + struct.pack(">II", 50_000, 50_000))
    with tifffile.TiffFile(tmp_path / "g_dapi.tif", mode="r+b") as file:
        file.pages[0].tags["ImageWidth"].overwrite(10**6)
        file.pages[0].tags["ImageDescription"].overwrite("")
    with pytest.raises(ValueError, match="6 fault") as error:
        cs.pp.fucci_from_images(adata, tmp_path / "{obs_name}_{channel}.tif")
    causes = ["missing", "unreadable", "do not match", "unreadable", "too large", "too large"]
    for line, name, cause in zip(str(error.value).splitlines()[1:], "bcdefg", causes, strict=True):
        assert f"{name}_" in line
        assert cause in line
    assert [*adata.obs, *adata.uns, *adata.obsm] == []


def test_mixed_bit_depths_warn():
    with pytest.warns(UserWarning, match="differ in type"):
        score(table(a=well(), b=well().astype(np.uint8)))


def test_memory_does_not_hold_the_images(tmp_path, monkeypatch):
    monkeypatch.setenv("CELLSTATE_THREADS", "1")
    tifffile.imwrite(path := tmp_path / "a.tif", well(), photometric="minisblack")
    peaks = []
    for n in (1, 2, 20):
        tracemalloc.start()
        score(pd.DataFrame({"image": [path] * n}).rename(index=str), channels=POSITIONS)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 3 * well().nbytes


def test_fields_give_a_row_per_nucleus():
    centres = [(40, 40), (40, 70), (120, 100), (3, 130)]
    labels = sum((10 + i) * disc(*at) for i, at in enumerate(centres))
    planes = well((labels > 0) * (labels - 9), light=20 + X / 5)
    field = dict(zip(CHANNELS, planes, strict=True))
    nuclei = cs.pp.fucci_from_fields(field, labels=labels)
    assert list(nuclei["label"]) == [10, 11, 12, 13]
    assert list(nuclei["fucci_status"]) == ["ok", "ok", "ok", "border"]
    expected = np.vstack([TRUTH + np.log10([[1], [2], [3]]), np.full(3, np.nan)])
    np.testing.assert_allclose(nuclei[SCORES], expected, atol=0.02)

    many = cs.pp.fucci_from_fields(table(full=planes, bare=well(0 * X)))
    assert many["field"].value_counts().to_dict() == {"full": 4, "bare": 0}
    np.testing.assert_allclose(many["fucci_egfp"].dropna().sort_values(), expected[:3, 1], atol=0.05)
    movie = cs.pp.fucci_from_fields(np.array([planes, well()]), axes="TCYX", channels=POSITIONS)
    assert list(movie["frame"]) == [0, 0, 0, 0, 1]
    assert cs.pp.fucci_from_fields(well(0 * X), channels=POSITIONS).empty


def test_real_files_load_and_score(data_dir):
    folder = data_dir / "images"
    pair = {
        ours: folder / "fucci" / f"confluentfucci_{theirs}.tif"
        for ours, theirs in [("egfp", "green"), ("mcherry", "red")]
    }
    nuclei = cs.pp.fucci_from_fields(pair, axes="TYX")
    assert (nuclei.dropna(subset="fucci_egfp").groupby("frame").size() > 30).tolist() == [True] * 3
    stack = folder / "multichannel" / "imagej_cyx_dna_mts_actin.tif"
    obs = score(pd.DataFrame({"image": [stack]}, index=["a"]), channels=POSITIONS)
    assert obs.loc["a", "fucci_n_nuclei"] == 1
    assert obs[SCORES].notna().all(axis=None)
    two = {"egfp": 0, "mcherry": 1}
    assert (
        len(cs.pp.fucci_from_fields(folder / "multichannel" / "imagej_cyx_nuclei_golgi.tif", channels=two))
        >= 6
    )
    pattern = folder / "multichannel" / "cellprofiler_human_d{channel}.tif"
    assert 280 < score(pattern, channels=POSITIONS).loc["a", "fucci_n_nuclei"] < 380

    assert cs.pp.segment_nuclei(folder / "format_only" / "qupath_cells-2z.ome.tif").shape == (131, 93)
    for axis, message in (("t", "2 time points"), ("c", "2 channels")):
        with pytest.raises(ValueError, match=message):
            cs.pp.segment_nuclei(folder / "format_only" / f"qupath_cells-2{axis}.ome.tif")
