import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, read_h5ad

import scanpy_cellstate as cs
from scanpy_cellstate._bulk import survival

KEYS = {"time_key": "days", "event_key": "died"}

# Freireich et al. 1963, the 6-MP trial: weeks of remission, negative where censored.
TREATED = [6, 6, 6, -6, 7, -9, 10, -10, -11, 13, 16, -17, -19, -20, 22, 23, -25, -32, -32, -34, -35]
CONTROL = [1, 1, 2, 2, 3, 4, 4, 5, 5, 8, 8, 8, 8, 11, 11, 12, 12, 15, 17, 22, 23]


def test_the_textbook_trial_gives_rs_values():
    """R's coxph gives a coefficient of 1.5721 (se 0.4124), and survdiff a chi-square of 16.79."""
    weeks = np.array(TREATED + CONTROL)
    cohort = pd.DataFrame({"CDK1": [5.5] * 21 + [7.5] * 21, "days": abs(weeks), "died": weeks > 0})
    row = cs.tl.signature_survival({"s": ["CDK1"]}, cohort, **KEYS).loc["s"]
    expected = np.exp(1.5721 + np.array([0, -1.96, 1.96]) * 0.4124)
    np.testing.assert_allclose(row[["hazard_ratio", "ci_low", "ci_high"]], expected, rtol=1e-3)
    assert row["logrank_pvalue"] == pytest.approx(4.169e-5, rel=1e-3)
    times, shares = survival.kaplan_meier(abs(weeks[:21]), weeks[:21] > 0)
    np.testing.assert_allclose(shares[np.isin(times, [6, 10, 23])], [0.857, 0.753, 0.448], atol=1e-3)


def test_planted_hazard_ratio_comes_back(make_cohort, gene_lists):
    table = cs.tl.signature_survival(gene_lists, make_cohort(1500), **KEYS)
    np.testing.assert_allclose(table["hazard_ratio"], [1, 1, 2.5], rtol=0.15)
    assert table.attrs["trend_pvalue"] < 1e-6
    assert len(pd.concat([table, table.copy()])) == 6


def test_shuffled_patients_give_no_excess(make_cohort, gene_lists):
    cohort, pvalues = make_cohort(50), []
    for seed in range(50):
        cohort[["days", "died"]] = np.random.default_rng(seed).permutation(cohort[["days", "died"]])
        table = cs.tl.signature_survival(gene_lists, cohort, **KEYS)
        pvalues.append([*table["pvalue"], *table["logrank_pvalue"], table.attrs["trend_pvalue"]])
    assert (np.array(pvalues) < 0.05).mean() < 0.08
    np.testing.assert_allclose(np.mean(pvalues, axis=0), 0.5, atol=0.12)


def test_a_covariate_removes_what_it_explains(make_cohort, gene_lists):
    cohort = make_cohort(500, ratio=4)
    score = cohort[["CDK1", "TOP2A"]].mean(axis=1)
    cohort["grade"], cohort["site"] = np.where(score > score.median(), "high", "low"), 1
    plain = cs.tl.signature_survival(gene_lists, cohort, continuous=True, **KEYS).loc["3"]
    adjusted = cs.tl.signature_survival(
        gene_lists, cohort, continuous=True, covariates=["grade", "site"], **KEYS
    )
    assert plain["ci_low"] > 1.2
    assert adjusted.loc["3", "ci_low"] < 1 < adjusted.loc["3", "ci_high"]


def test_forms_of_a_cohort_agree(make_cohort, gene_lists):
    cohort = make_cohort()
    expected = cs.tl.signature_survival(gene_lists, cohort, **KEYS)["hazard_ratio"]
    logs, clinical = cohort.iloc[:, :6], cohort.iloc[:, 6:]
    for form in (
        AnnData(logs, obs=clinical.astype({"died": "category"})),
        (logs - logs.mean()).join(clinical).assign(age=70, name="x"),
        (2**logs - 1).rename(columns=str.capitalize).join(clinical.astype({"died": bool})),
    ):
        np.testing.assert_allclose(
            cs.tl.signature_survival(gene_lists, form, **KEYS)["hazard_ratio"], expected
        )


def test_scores_ignore_depth_and_fill_gaps():
    counts = pd.DataFrame(np.outer([1, 10, 3], np.arange(100, 200)), columns=[f"g{i}x" for i in range(100)])
    assert np.ptp(cs.tl.signature_scores({"s": ["g1x", "g2x"]}, counts)) < 1e-9
    logs = pd.DataFrame({"CDK1": [2.5, 2.5, 2.5], "TOP2A": [9.5, 11.5, np.nan]})
    assert cs.tl.signature_scores({"s": ["CDK1", "TOP2A"]}, logs)["s"].tolist() == [6, 7, 6.5]


def test_unusable_patients_are_counted(make_cohort, gene_lists):
    cohort = make_cohort()
    cohort.iloc[:4, 6] = [np.nan, np.nan, 0, -3]
    with pytest.warns(UserWarning, match="4 of 300 .* 2 with no time; 2 with a time of zero or less"):
        table = cs.tl.signature_survival({**gene_lists, "4": ["SOX2"]}, cohort, **KEYS)
    assert table["n_excluded"].tolist() == [4] * 4
    assert table["n_genes"].tolist() == [2, 2, 2, 0]
    expected = cs.tl.signature_survival(gene_lists, cohort[4:], **KEYS)["hazard_ratio"]
    np.testing.assert_allclose(table["hazard_ratio"], [*expected, np.nan])


@pytest.mark.parametrize("codes", [(1, 2), ("alive", "dead"), (0, 0.5), (0, -1)])
def test_unclear_events_are_refused(make_cohort, gene_lists, codes):
    cohort = make_cohort()
    cohort["died"] = cohort["died"].map(dict(enumerate(codes)))
    with pytest.raises(ValueError, match="not clearly binary"):
        cs.tl.signature_survival(gene_lists, cohort, **KEYS)


def test_all_events_on_one_side_give_no_ratio():
    cohort = pd.DataFrame(
        {"CDK1": np.arange(20) / 2, "days": np.arange(20, 0, -1), "died": np.arange(20) >= 10}
    )
    row = cs.tl.signature_survival({"s": ["CDK1"]}, cohort, **KEYS).loc["s"]
    assert np.isnan(row["hazard_ratio"])
    assert row["logrank_pvalue"] < 1e-4


def test_proliferation_is_a_risk_in_the_nki_cohort(data_dir):
    cohort = read_h5ad(data_dir / "bulk/breast_nki_survival.h5ad")
    genes = {"mitosis": ["AURKA", "BIRC5", "CCNB1", "MKI67", "UBE2C", "MYBL2"]}
    with pytest.warns(UserWarning, match="21 of 150"):
        table = cs.tl.signature_survival(genes, cohort, time_key="t_os", event_key="e_os")
    assert table.loc["mitosis", "ci_low"] > 1
