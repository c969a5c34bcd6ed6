import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import scanpy_cellstate as cs

BACKGROUND = ["CDK1", "TOP2A", "H4C3", "DCX", "STMN2", *(f"g{i}x" for i in range(95))]
GMT = "cycle\tthe cycle\tCDK1\tTOP2A\tPLK1\tg2x\naxon\tna\tDCX\tSTMN2\tg1x\n"


def enrich(sets):
    return cs.tl.signature_enrichment({"top": ["Cdk1", "Top2a", "g1x", "Sox2"]}, sets, background=BACKGROUND)


def test_fishers_test_on_measured_genes_only():
    table = enrich(
        {"axon": ["DCX", "STMN2", "g1x"], "cycle": ["CDK1", "CDK1", "TOP2A", "PLK1", "g2x"], "no": ["ALB"]}
    )
    tables = [[2, 1], [1, 96]], [[1, 2], [2, 95]]
    expected = [stats.fisher_exact(counts, alternative="greater").pvalue for counts in tables]
    assert table["term"].tolist() == ["cycle", "axon"]
    np.testing.assert_allclose(table["pvalue"], expected)
    np.testing.assert_allclose(table["fdr"], [2 * expected[0], expected[1]])


def test_random_signatures_give_no_excess():
    rng, genes = np.random.default_rng(0), [f"g{i}x" for i in range(1000)]
    signatures, sets = ({str(i): rng.choice(genes, 100) for i in range(n)} for n in (20, 100))
    assert (
        0.01
        < (cs.tl.signature_enrichment(signatures, sets, background=genes)["pvalue"] < 0.05).mean()
        < 0.055
    )


@pytest.mark.parametrize(
    "text",
    [
        GMT,
        "\ufeff" + GMT.replace("\n", "\t\t\r\n\r\n"),
        "My gene sets\n# a note\n" + GMT.replace("\tCDK1", "\t cdk1 ").replace("the cycle", '"the cycle"'),
    ],
)
@pytest.mark.parametrize("name", ["a.gmt", "a.gmt.gz"])
def test_gmt_files_as_users_save_them(tmp_path, text, name):
    (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith("gz") else text.encode())
    table = enrich(tmp_path / name)
    expected = enrich({"cycle": ["CDK1", "TOP2A", "g2x"], "axon": ["DCX", "STMN2", "g1x"]})
    pd.testing.assert_frame_equal(table, expected.assign(description=["the cycle", "na"]))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (GMT.replace("\t", ",").encode(), "separated by tabs"),
        ((GMT + "late set DCX\n").encode(), "Line 3"),
        ((GMT + "axon\tna\tALB\n").encode(), "again"),
        (GMT.replace("the cycle", '"the\ncycle"').encode(), "Line 1"),
        (b"cycle\tna\tCDK1 TOP2A\n", "Line 1"),
        (b"cycle\tCDK1\tTOP2A\n", "second column"),
        (b"cycle\tna\t983\t7153\n", "symbols or Ensembl"),
        (GMT.encode("utf-16"), "UTF-8"),
    ],
)
def test_unclear_gmt_files_are_refused(tmp_path, data, cause):
    (tmp_path / "a.gmt").write_bytes(data)
    with pytest.raises(ValueError, match=cause):
        enrich(tmp_path / "a.gmt")


def test_a_background_is_never_assumed():
    with pytest.raises(ValueError, match="background=adata"):
        cs.tl.signature_enrichment({"top": ["CDK1"]}, {"cycle": ["CDK1"]})
