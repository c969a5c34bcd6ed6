"""The test between groups: against textbook tests, under the null, and on planted differences."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from forms import round_trip
from scipy import stats

import scanpy_cellstate as cs
from scanpy_cellstate._cycle.compare import compare_cells, compare_samples, harmonic_scores

SHARE = np.array([[0.0], [1.0]])


def experiment(shifts, conditions, samples=None, n=300):
    """One batch of cells for each shift of the mean phase."""
    rng = np.random.default_rng(0)
    phase = rng.vonmises(np.repeat(shifts, n) + 1.5, 1.0) % (2 * np.pi)
    stage = np.where(rng.random(len(phase)) < 0.2, 0, np.searchsorted([0, 2.5, 4.4], phase, side="right"))
    obs = {
        "cell_cycle_phase": phase,
        "cell_cycle_stage": pd.Categorical.from_codes(stage, ["G0", "G1", "S", "G2M"], ordered=True),
        "condition": np.repeat(list(conditions), n),
        "sample": np.repeat(samples or range(len(shifts)), n),
    }
    return AnnData(obs=pd.DataFrame(obs).rename(index=str))


def pvalues(adata, **options):
    result = cs.tl.compare_phases(adata, "condition", n_draws=999, copy=True, **options)
    return result.uns["compare_phases"]["tests"]["pvalue"]


def test_cells_agree_with_the_chi_squared_test():
    counts = np.array([[300, 200, 110], [280, 240, 90], [310, 205, 120]])
    scores = np.diag(counts.sum(axis=0) ** -0.5)
    ours = compare_cells(counts, scores, 20_000, np.random.default_rng(0))
    assert ours == pytest.approx(stats.chi2_contingency(counts).pvalue, abs=0.007)


@pytest.mark.parametrize("paired", [False, True])
def test_samples_of_equal_size_agree_with_the_t_test(paired):
    inside = np.array([300, 420, 350, 500, 410, 450, 520, 560])
    counts, groups = np.column_stack([1000 - inside, inside]), np.repeat([0, 1], 4)
    samples = np.arange(8) % (4 if paired else 8)
    ours = compare_samples(counts, SHARE, groups, samples, 20_000, np.random.default_rng(0))
    expected = (stats.ttest_rel if paired else stats.ttest_ind)(inside[:4], inside[4:]).pvalue
    assert ours == pytest.approx(expected, abs=0.007)


@pytest.mark.parametrize(
    ("groups", "samples", "sizes"),
    [
        ([0] * 3 + [1] * 3, range(6), [500] * 6),
        ([0] * 3 + [1] * 10, range(13), [15] * 3 + [1000] * 10),
        ([0, 1, 2] * 4, np.repeat(range(4), 3), [10, 100, 1000] * 4),
    ],
    ids=["three against three", "few small samples", "paired"],
)
def test_samples_are_calibrated_under_the_null(groups, samples, sizes):
    rng, scores = np.random.default_rng(0), harmonic_scores(24)
    groups, samples, found = np.array(groups), np.array(samples), []
    for _ in range(400):
        own = rng.normal(0, 0.3, (len(groups), 6)) + rng.normal(0, 0.3, (len(groups), 6))[samples]
        odds = np.exp(own @ scores.T + scores[:, 0])
        counts = rng.multinomial(sizes, odds / odds.sum(axis=1, keepdims=True))
        found.append(compare_samples(counts, scores, groups, samples, 99, rng))
    assert 0.02 <= np.mean(np.array(found) <= 0.05) <= 0.08


def test_cells_are_calibrated_with_a_tiny_group():
    rng, scores = np.random.default_rng(0), harmonic_scores(24)
    odds = np.exp(2 * scores[:, 0])
    found = [compare_cells(rng.multinomial([3, 500], odds / odds.sum()), scores, 99, rng) for _ in range(400)]
    assert 0.02 <= np.mean(np.array(found) <= 0.05) <= 0.08


def test_one_cell_of_a_rare_stage_in_each_sample_is_no_evidence():
    counts = np.array([[100, 0], [120, 0], [99, 1], [101, 1]])
    assert (
        compare_samples(counts, SHARE, np.array([0, 0, 1, 1]), np.arange(4), 999, np.random.default_rng(0))
        > 0.1
    )


def test_differences_between_samples_are_not_put_down_to_the_condition():
    adata = experiment([-0.7, 0.1, 0.3, -0.3, 0.4, 0.9], "aaabbb")
    assert pvalues(adata)["phase"] == 0.001
    assert pvalues(adata, sample_key="sample")["phase"] > 0.1


def test_three_samples_against_three_can_show_a_shift():
    found = pvalues(experiment([0, 0.1, -0.1, 1.5, 1.4, 1.6], "aaabbb"), sample_key="sample")
    assert found[["phase", "stages", "G1", "S"]].max() < 0.01
    assert found["G0"] > 0.05


def test_pairs_are_compared_within_samples():
    shifts = np.repeat([-0.8, -0.3, 0.2, 0.7], 2) + np.tile([0, 0.5], 4)
    adata = experiment(shifts, "ab" * 4, samples=list("wwxxyyzz"), n=1000)
    cs.tl.compare_phases(adata, "condition", sample_key="sample")
    result = adata.uns["compare_phases"]
    assert (result["replicates"], result["n_replicates"]) == ("paired samples", 4)
    assert result["tests"].loc["phase", "pvalue"] < 0.02
    assert pvalues(experiment(shifts, "ab" * 4, n=1000), sample_key="sample")["phase"] > 0.1


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_the_stored_tables_count_the_chosen_cells(tmp_path, suffix):
    adata = experiment([0, 1, 2], ["a/b", "c", "d"])
    adata.obs.iloc[:5, :2] = np.nan
    adata.obs.iloc[5:10, 2] = np.nan
    cs.tl.compare_phases(adata, "condition", groups=["d", "a/b"])
    result = round_trip(adata, tmp_path / f"cells.{suffix}").uns["compare_phases"]
    counts = pd.crosstab(adata.obs["condition"], adata.obs["cell_cycle_stage"]).drop("c")
    assert list(result["shares"].index) == ["a/b", "d"]
    np.testing.assert_allclose(result["shares"], counts.div(counts.sum(axis=1), axis=0))
    assert list(result["n_cells"]) == [290, 300]
    assert list(result["phase_counts"].sum(axis=1)) == list(counts.drop(columns="G0").sum(axis=1))


def test_resting_cells_have_no_say_in_the_phase():
    adata = experiment([0, 2], "ab")
    adata.obs.loc[adata.obs["condition"] == "b", "cell_cycle_stage"] = "G0"
    found = pvalues(adata)
    assert np.isnan(found["phase"])
    assert found["G0"] == 0.001


def test_two_runs_agree():
    adata = experiment([0, 0.1, 0, 0.1], "aabb")
    pd.testing.assert_series_equal(pvalues(adata, sample_key="sample"), pvalues(adata, sample_key="sample"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_key": "sample"}, "leaves no replicates"),
        ({"groups": ["a"]}, "1 group"),
        ({"groups": ["a", "z"]}, r"\['z'\] are not in"),
        ({"key": "other"}, r"cs.tl.cell_cycle_phase\(adata, key_added='other'\)"),
        ({"key": "fucci"}, r"cs.tl.fucci_phase\(adata\)"),
    ],
)
def test_bad_designs_are_refused(options, message):
    adata = experiment([0, 1], "ab")
    with pytest.raises((ValueError, KeyError), match=message):
        cs.tl.compare_phases(adata, "condition", **options)
    assert not adata.uns
