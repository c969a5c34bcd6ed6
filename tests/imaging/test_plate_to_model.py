"""A simulated plate from its TIFF files to a trained model, and the plots of each step."""

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pytest
import tifffile
from forms import round_trip

import scanpy_cellstate as cs

REPORTERS = ["fucci_egfp", "fucci_mcherry"]


@pytest.fixture(scope="module")
def wells(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plate")
    wells, _ = cs.datasets.simulate_wells(folder=folder)
    cs.pp.fucci_from_images(wells, folder / "{obs_name}_{channel}.tif")
    cs.pp.well_qc(wells, above="n_genes", doublet_models=[["concentration", "total_counts"]])
    cs.pp.correct_plate_effects(wells, REPORTERS, plate_key="plate", keep="individual")
    cs.tl.fucci_phase(wells, egfp="fucci_egfp_corrected", mcherry="fucci_mcherry_corrected")
    return wells


def test_the_plate_recovers_its_truth(wells):
    obs = wells.obs
    assert (obs["fucci_n_nuclei"] == obs["true_n_nuclei"]).all()
    assert (obs["well_qc_pass"] == (obs["true_n_nuclei"] == 1)).mean() > 0.97
    error = cs.metrics.circular_error(obs["fucci_phase"], obs["true_phase"])
    assert error < 0.03
    uncorrected = cs.tl.fucci_phase(wells, copy=True).obs["fucci_phase"]
    assert cs.metrics.circular_error(uncorrected, obs["true_phase"]) > error


def test_the_model_predicts_new_cells(wells):
    model = cs.tl.train_phase_model(wells[wells.obs["well_qc_pass"]], "fucci_phase")
    new = cs.datasets.simulate_cells(1000, rng=1)
    cs.tl.cell_cycle_phase(new, model=model)
    assert cs.metrics.circular_error(new.obs["cell_cycle_phase"], new.obs["true_phase"]) < 0.03


def test_simulator_is_seeded_and_overwrites_nothing(tmp_path):
    first, arrays = cs.datasets.simulate_wells(4)
    second, paths = cs.datasets.simulate_wells(4, folder=tmp_path)
    assert first.obs.equals(second.obs)
    np.testing.assert_array_equal(arrays.iloc[3, 1], tifffile.imread(paths.iloc[3, 1]))
    with pytest.raises(FileExistsError):
        cs.datasets.simulate_wells(4, folder=tmp_path)


@pytest.mark.parametrize("name", ["wells.h5ad", "wells.zarr"])
def test_plots_draw_the_stored_results(wells, tmp_path, name):
    saved = round_trip(wells.copy(), tmp_path / name)
    scored = wells.obs.dropna(subset="fucci_phase")

    plane, along = cs.pl.fucci_phase(saved)
    np.testing.assert_allclose(
        plane.collections[0].get_offsets(), scored[["fucci_mcherry_corrected", "fucci_egfp_corrected"]]
    )
    np.testing.assert_allclose(plane.collections[0].get_array(), scored["fucci_phase"])
    np.testing.assert_allclose(
        along.collections[1].get_offsets(), scored[["fucci_phase", "fucci_egfp_corrected"]]
    )

    before, after = cs.pl.correct_plate_effects(saved, "fucci_egfp")
    medians = scored.groupby("plate", observed=True)[["fucci_egfp", "fucci_egfp_corrected"]].median()
    np.testing.assert_allclose([before.lines[0].get_ydata(), after.lines[0].get_ydata()], medians.T)

    genes, tally = cs.pl.well_qc(saved)
    assert genes.lines[0].get_ydata()[0] == wells.uns["well_qc"]["cutoffs"]["cutoff"].item()
    assert [bar.get_width() for bar in tally.patches[:3]] == [wells.obs["well_qc_pass"].sum(), 15, 15]

    sheet = cs.pl.fucci_from_images(saved, n_wells=6)
    names, states = (np.array([text.get_text() for text in sheet.texts[i::2]]) for i in (0, 1))
    assert list(states) == list(wells.obs.loc[names, "fucci_status"])
    assert set(states) == {"ok", "empty", "multiple"}
    assert [bool(lines.get_segments()) for lines in sheet.collections] == list(states != "empty")


def test_contact_sheet_shows_the_reporters(wells):
    order = wells.obs.sort_values("true_phase")
    red, green = order.index[order["true_phase"].searchsorted([2.4, 5.5])]
    sheet = cs.pl.fucci_from_images(wells, wells=[red, green])
    assert [image.get_array()[16, 16, :2].argmax() for image in sheet.images] == [0, 1]


def test_plots_take_axes(wells):
    ax = plt.subplots()[1]
    assert cs.pl.fucci_phase(wells, color="fucci_stage", ax=ax) is ax
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["G1", "S", "G2M"]


def test_outlines_follow_the_labels():
    labels = np.zeros((20, 30), int)
    labels[4:8, 10:20] = 5
    (line,) = cs.pl.segment_nuclei(labels * 1.0, labels).collections[0].get_segments()
    np.testing.assert_allclose([line.min(axis=0), line.max(axis=0)], [[9.5, 3.5], [19.5, 7.5]])


@pytest.mark.parametrize("name", ["fucci_phase", "fucci_from_images", "well_qc", "correct_plate_effects"])
def test_missing_results_name_the_call(name):
    with pytest.raises(KeyError, match=f"Run cs...\\.{name}"):
        getattr(cs.pl, name)(ad.AnnData(np.ones((3, 2))))
