"""Plate correction, the phase and well quality: the steps after the images."""

from itertools import product

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import scanpy_cellstate as cs
from scanpy_cellstate._imaging.reporters import pam


def cells(**columns):
    return ad.AnnData(obs=pd.DataFrame(columns).rename(index=str))


@pytest.fixture
def plates():
    rng = np.random.default_rng(0)
    plate = rng.integers(4, size=300)
    donor, age = plate + rng.integers(2, size=300), rng.random(300)
    return cells(plate=plate, donor=donor, age=age, y=rng.normal(plate**2 + 0.5 * donor + age, 0.1))


@pytest.fixture
def hsiao(data_dir):
    return ad.read_h5ad(data_dir / "cycle" / "hsiao_ipsc.h5ad")


def test_anova_and_correction_agree_with_statsmodels(plates):
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    plates.obs.loc[["3", "8"], ["y", "donor"]] = np.nan
    cs.pp.correct_plate_effects(plates, "y", plate_key="plate", keep=["donor", "age"])
    obs = plates.obs.dropna()
    fit = ols("y ~ C(plate, Sum) + C(donor, Sum) + age", obs).fit()
    np.testing.assert_allclose(plates.uns["plate_effects"]["y"]["anova"], anova_lm(fit, typ=3)[1:], rtol=1e-6)
    grid = pd.DataFrame(product(range(4), range(5)), columns=["plate", "donor"]).assign(age=obs["age"].mean())
    marginal = fit.predict(grid).groupby(grid["plate"]).mean()
    np.testing.assert_allclose(plates.obs["y_corrected"], plates.obs["y"] - plates.obs["plate"].map(marginal))


def test_one_plate_is_only_centred():
    adata = cells(plate=["a"] * 3, y=[1.0, 2.0, 6.0])
    cs.pp.correct_plate_effects(adata, ["y"], plate_key="plate")
    np.testing.assert_allclose(adata.obs["y_corrected"], [-2, -1, 3])


@pytest.mark.parametrize("kept", [lambda p: p + 10, lambda p: p // 2, lambda p: p * 0.3])
def test_confounded_plates(plates, kept):
    plates.obs["kept"] = kept(plates.obs["plate"])
    with pytest.raises(ValueError, match="'plate' is confounded with 'kept'"):
        cs.pp.correct_plate_effects(plates, "y", plate_key="plate", keep="kept")
    assert "y_corrected" not in plates.obs


def test_plate_f_values_of_r(hsiao):
    cs.pp.correct_plate_effects(hsiao, ["egfp", "mcherry", "dapi"], plate_key="plate", keep="individual")
    tables = [fit["anova"] for fit in hsiao.uns["plate_effects"].values()]
    assert [round(table.loc["plate", "F"], 4) for table in tables] == [7.8984, 2.6706, 21.5164]
    assert list(tables[0]["df"]) == [15, 5, 867]


def circle(n):
    truth = (np.arange(n) + 0.5) * 2 * np.pi / n
    return cells(fucci_egfp=4 - 0.3 * np.sin(truth), fucci_mcherry=3 - 0.6 * np.cos(truth), truth=truth)


def test_phase_origin_and_direction_for_many_nuclei():
    adata = circle(100_000)
    cs.tl.fucci_phase(adata)
    np.testing.assert_allclose(adata.obs["fucci_phase"], adata.obs["truth"], atol=1e-9)
    assert list(adata.obs["fucci_stage"].cat.categories) == ["G0", "G1", "S", "G2M"]
    assert adata.obs["fucci_stage"].nunique() == 3
    assert cs.tl.fucci_phase(adata, copy=True).obs.equals(adata.obs)


def test_groups_are_named_by_their_reporters():
    centres = np.repeat([[0, 2], [0, 0], [2, 1]], [50, 20, 60], axis=0)
    red, green = np.random.default_rng(0).normal(centres, 0.1).T
    adata = cs.tl.fucci_phase(cells(fucci_egfp=green, fucci_mcherry=red), copy=True)
    assert list(adata.obs["fucci_stage"]) == ["G2M"] * 50 + ["G1"] * 20 + ["S"] * 60
    first = adata.obs.groupby("fucci_stage", observed=True)["fucci_phase"].min()
    assert adata.uns["fucci"]["stage_starts"] == {"G1": 0, "S": first["S"], "G2M": first["G2M"]}


def test_intensities_and_missing_scores():
    adata = circle(50)
    raw = cells(g=[np.nan, *10 ** adata.obs["fucci_egfp"]], r=[1e9, *10 ** adata.obs["fucci_mcherry"]])
    cs.tl.fucci_phase(raw, egfp="g", mcherry="r")
    np.testing.assert_allclose(raw.obs["fucci_phase"], [np.nan, *adata.obs["truth"]])
    assert raw.obs["fucci_stage"].isna().sum() == 1


def test_phase_errors():
    with pytest.raises(KeyError, match="fucci_from_images"):
        cs.tl.fucci_phase(cells(a=[1, 2, 3]))
    with pytest.raises(ValueError, match="must both vary"):
        cs.tl.fucci_phase(cells(fucci_egfp=[1, 2, 3], fucci_mcherry=[1, 1, 1]))


@pytest.mark.parametrize("seed", range(3))
def test_no_swap_improves_pam(seed):
    points = np.random.default_rng(seed).normal(size=(40, 2))
    distances, medoids = cdist(points, points), pam(points, 3)
    swaps = [[*np.delete(medoids, i), j] for i in range(3) for j in range(40)]
    assert distances[medoids].min(axis=0).sum() == min(distances[swap].min(axis=0).sum() for swap in swaps)


def test_published_phase_and_groups(hsiao):
    cs.tl.fucci_phase(hsiao, egfp="egfp_adjusted", mcherry="mcherry_adjusted", key_added="ours")
    assert cs.metrics.circular_error(hsiao.obs["ours_phase"], hsiao.obs["fucci_phase"] + np.pi / 2) < 1e-9
    groups = hsiao.obs[["ours_stage", "peer_pam"]].astype(str).value_counts().to_dict()
    assert groups == {("G1", "2"): 172, ("S", "1"): 384, ("G2M", "3"): 332}


def test_phase_rises_with_time_since_division(data_dir):
    table = pd.read_csv(data_dir / "images" / "tracks" / "fucci2a_tracks.csv.gz")
    adata = cells(**table[table["Mother?"] == 0])
    cs.tl.fucci_phase(adata, egfp="Ch2_Mean", mcherry="Ch3_Mean")
    age = adata.obs["Frame"] - adata.obs.groupby(["Image_ID", "Track"])["Frame"].transform("min")
    assert cs.metrics.order_agreement(adata.obs["fucci_phase"], age) > 0.7
    assert adata.obs.loc[age < 3, "fucci_phase"].median() < np.pi / 2
    assert age.groupby(adata.obs["fucci_stage"], observed=True).median().is_monotonic_increasing


def test_well_qc_gives_reasons():
    adata = cells(
        fucci_n_nuclei=[0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 2, 3, 2],
        reads=[1, 2, 3, 9, 2, np.nan, 9, 9, 9, 9, 9, 9, 9],
        cdna=[0, 0.1, 0.2, 1, 1.1, 0.9, 1, 2.1, 1, 1, 2, 2.2, 2.1],
        known=[True] * 6 + [False] + [True] * 6,
    )
    cs.pp.well_qc(adata, above={"reads": 0.75}, doublet_models=[["cdna"]], require="known")
    assert list(adata.obs["well_qc_reasons"].iloc[3:8]) == [
        "",
        "low reads",
        "reads missing",
        "not known",
        "looks like several by cdna",
    ]
    assert list(np.flatnonzero(adata.obs["well_qc_pass"])) == [3, 8, 9]
    assert adata.uns["well_qc"]["cutoffs"]["cutoff"].item() == 2.5
    with pytest.raises(ValueError, match="empty wells"):
        cs.pp.well_qc(adata[3:].copy(), above="reads")
    with pytest.raises(ValueError, match="from 0 to 1"):
        cs.pp.well_qc(adata, above={"reads": 82})
    with pytest.raises(TypeError, match="True and False"):
        cs.pp.well_qc(adata, require="reads")


def test_published_well_qc(data_dir, hsiao):
    table = pd.read_csv(data_dir / "reference" / "hsiao_wells.tsv", sep="\t")
    wells = cells(
        **table,
        lost=table.eval("unmapped / umi"),
        spike=table.eval("reads_ercc / mapped"),
        egfp=table["mol_egfp"] > 0,
    )
    cs.pp.well_qc(
        wells,
        n_cells_key="cell_number",
        above={"mapped": 0.82, "detect_hs": 0.8},
        below={"lost": 0.4, "spike": 0.2},
        doublet_models=[["concentration", "molecules"], ["ercc_conversion", "conversion"]],
        require=["egfp", "valid_id"],
    )
    cutoffs = wells.uns["well_qc"]["cutoffs"]["cutoff"] * [1, 1, 1000, 1000]
    assert list(cutoffs.round()) == [1_309_921, 6292, 436, 179]
    kept = wells.obs[wells.obs["well_qc_pass"]]
    assert len(kept) == 923
    assert hsiao.obs_names.isin(kept["experiment"].astype(str) + "-" + kept["well"]).all()
