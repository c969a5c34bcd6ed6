import numpy as np
import pandas as pd
import pytest

import scanpy_cellstate as cs

FRACTIONS = pd.DataFrame({"_a": [0.1, 0.3, 0.8], "$b^$": [0.9, 0.7, 0.2]}, list("xyz"))


def legend(ax):
    ax.figure.canvas.draw()
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_histogram_holds_each_bins_cells(cells):
    cells.obs["developmental_potential"] = np.linspace(0, 1, cells.n_obs)
    cs.tl.potential_bins(cells, n_bins=3)
    steps = [patch.get_data() for patch in cs.pl.potential_bins(cells).patches]
    assert [(step.values - step.baseline).sum() for step in steps] == [150] * 3


def test_marker_lines():
    ax = cs.pl.marker_shares(FRACTIONS)
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines], 100 * FRACTIONS.T)
    assert legend(ax) == ["_a", r"\$b^\$"]


def test_signature_bars_keep_empty_groups():
    table = pd.DataFrame({"group": pd.Categorical(["1", "3", "3"], ["1", "2", "3"]), "gene": ["A", "B", "C"]})
    ax = cs.pl.bin_signatures(table)
    assert [bar.get_width() for bar in ax.patches] == [1, 0, 2]
    assert [text.get_text() for text in ax.texts] == ["A", "", "B, C"]


def test_fractions_by_sample_and_over_time():
    np.testing.assert_allclose(
        [bar.get_height() for bar in cs.pl.deconvolve(FRACTIONS).patches], FRACTIONS.T.stack()
    )
    corners = cs.pl.deconvolve(FRACTIONS, time=[0, 0, 5]).collections[0].get_paths()[0].vertices
    assert set(map(tuple, corners.round(6))) == {(0, 0), (5, 0), (0, 0.2), (5, 0.8)}
    bars = cs.pl.fraction_trends(cs.tl.fraction_trends(FRACTIONS, [0, 1, 2])).patches
    assert [bar.get_height() for bar in bars] == [-1, 1]


def test_hazard_ratios_and_curves(make_cohort, gene_lists):
    table = cs.tl.signature_survival(gene_lists, make_cohort(), time_key="days", event_key="died")
    intervals, points = cs.pl.signature_survival(table).collections
    np.testing.assert_allclose(points.get_offsets()[:, 1], table["hazard_ratio"])
    np.testing.assert_allclose(np.array(intervals.get_segments())[:, :, 1], table[["ci_low", "ci_high"]])

    ax = cs.pl.kaplan_meier(table)
    at_500 = {line.get_label(): np.interp(500, *line.get_data()) for line in ax.lines[::2]}
    assert at_500 == pytest.approx({"High": np.exp(-1.25), "Low": np.exp(-0.5)}, abs=0.08)
    assert [text.get_text() for text in ax.texts].count("150") == 2
    with pytest.raises(KeyError, match="no survival curves"):
        cs.pl.kaplan_meier(table, 7)


def test_enrichment_shows_only_what_passes():
    genes = [f"g{i}x" for i in range(100)]
    table = cs.tl.signature_enrichment(
        {"s": genes[:10]}, {"hit": genes[:8], "miss": genes[9:50]}, background=genes
    )
    ax = cs.pl.signature_enrichment(table)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["hit"]
    assert ax.patches[0].get_width() == pytest.approx(-np.log10(table["fdr"][0]))
    assert not cs.pl.signature_enrichment(table[1:]).patches


@pytest.mark.parametrize(
    "name",
    [
        "bin_signatures",
        "deconvolve",
        "fraction_trends",
        "marker_shares",
        "signature_enrichment",
        "signature_survival",
    ],
)
def test_a_plot_names_the_call_that_it_needs(cells, name):
    with pytest.raises(TypeError, match=f"cs.tl.{name}"):
        getattr(cs.pl, name)(cells)
