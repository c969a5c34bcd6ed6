"""What every plot promises, whatever it draws."""

import io
import itertools
import pickle

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from anndata import AnnData
from anndata.experimental import read_lazy
from forms import quiet, round_trip, save
from made_up_results import made_up
from matplotlib.text import Text

import scanpy_cellstate as cs

PLOTS = {
    "cell_cycle_phase": (1, {"color": "type"}),
    "phase_potential": (1, {"color": "type"}),
    "phase_density": (1, {"groupby": "type"}),
    "stage_shares": (1, {"groupby": "type"}),
    "compare_phases": (2, {}),
    "cyclic_trends": (2, {"genes": ["TOP2A", "Pcna"]}),
    "cyclic_heatmap": (1, {}),
    "regress_out_cycle": (1, {}),
    "phase_embedding": (1, {}),
    "phase_spatial": (1, {}),
    "phase_agreement": (1, {"color": "type"}),
    "developmental_potential": (1, {"groupby": "type"}),
    "potential_embedding": (1, {}),
    "potential_spatial": (1, {}),
    "potential_field": (1, {"color": "type"}),
    "potential_genes": (1, {"by": "weight"}),
    "overview": (3, {"color": "type"}),
}
GROUPED = [name for name, (_, options) in PLOTS.items() if "type" in options.values()] + ["compare_phases"]


def cells(*args):
    adata = made_up(*args)
    cs.tl.compare_phases(adata, "type", n_draws=99)
    return adata


def draw(name, adata, **options):
    return list(np.ravel(getattr(cs.pl, name)(adata, **PLOTS[name][1], **options)))


def visible_texts(figure):
    """The texts that a real drawing of the figure puts on the page."""
    drawn, original = {}, Text.draw
    figure.draw_without_rendering()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            Text, "draw", lambda text, renderer: original(drawn.setdefault(id(text), text), renderer)
        )
        figure.draw(figure.canvas.get_renderer())
    return [text for text in drawn.values() if text.get_visible() and text.get_text()]


def assert_readable(figure):
    boxes = [(text.get_text(), text.get_window_extent().padded(-1)) for text in visible_texts(figure)]
    assert [text for text, box in boxes if figure.bbox.count_contains(box.corners()) < 4] == []
    assert [(a, b) for (a, one), (b, other) in itertools.combinations(boxes, 2) if one.overlaps(other)] == []


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Cells, some of them without results, after a trip through each kind of file."""
    adata, folder = cells(), tmp_path_factory.mktemp("saved")
    adata.obs.iloc[:4] = np.nan
    cs.tl.compare_phases(adata, "type", n_draws=99)
    return round_trip(round_trip(adata, folder / "cells.h5ad"), folder / "cells.zarr")


@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_changes_nothing_and_saves_editable_text(name, saved):
    settings, before = dict(mpl.rcParams), pickle.dumps((saved.obs, saved.var, dict(saved.uns)))
    axes = draw(name, saved)
    axes[0].figure.savefig(pdf := io.BytesIO(), format="pdf", dpi=50)
    assert len(axes) == PLOTS[name][0]
    assert b"/FontFile2" in pdf.getvalue()
    assert b"/Type3" not in pdf.getvalue()
    assert dict(mpl.rcParams) == settings
    assert pickle.dumps((saved.obs, saved.var, dict(saved.uns))) == before
    for ax in axes:
        points = [c for c in ax.collections if type(c).__name__ in ("PathCollection", "EllipseCollection")]
        assert all(collection.get_rasterized() for collection in points)


@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_of_one_cell_keeps_to_the_axes_that_it_is_given(name):
    figure, grid = plt.subplots(1, 4, figsize=(12, 3))
    given = list(grid[: PLOTS[name][0]])
    adata = cells() if name == "compare_phases" else cells()[:1]  # One cell has nothing to be compared with.
    assert draw(name, adata, ax=given[0] if len(given) == 1 else given) == given
    assert all(ax.has_data() for ax in given)
    assert figure.axes == list(grid)
    assert not grid[-1].has_data()
    assert plt.get_fignums() == [figure.number]
    assert tuple(figure.get_size_inches()) == (12, 3)


@pytest.mark.parametrize("name", PLOTS)
def test_a_missing_result_names_the_call(name):
    with pytest.raises(KeyError, match=r"Run cs\.(tl|pp)\.\w+\(adata"):
        draw(name, AnnData(obs=pd.DataFrame({"type": ["a", "b"]}, index=["x", "y"])))
    assert not plt.get_fignums()


@pytest.mark.parametrize(
    ("name", "n_groups"), [(name, 2) for name in PLOTS] + [(name, 40) for name in GROUPED]
)
def test_labels_neither_collide_nor_leave_the_page(name, n_groups):
    with mpl.rc_context():
        with quiet():
            sc.set_figure_params()
        figure = draw(name, cells(800, n_groups, "_A long name, $x^$ {}"))[0].figure
        assert_readable(figure)
        if name in GROUPED:
            texts = {text.get_text().split(" (n")[0] for text in figure.findobj(Text)}
            assert {rf"_A long name, \$x^\$ {i}" for i in range(n_groups)} <= texts


def test_results_are_drawn_from_a_file_that_is_read_lazily(saved, tmp_path):
    with quiet():
        lazy = read_lazy(save(saved, tmp_path / "cells.zarr"))
    for name in ("compare_phases", "cyclic_trends"):
        for ours, expected in zip(draw(name, lazy), draw(name, saved), strict=True):
            assert ours.get_title() == expected.get_title()
            np.testing.assert_allclose(ours.dataLim.bounds, expected.dataLim.bounds)


def test_figures_follow_the_size_that_the_user_set():
    with mpl.rc_context({"figure.figsize": (3, 3)}):
        small = cs.pl.cell_cycle_phase(made_up()).figure.get_figheight()
    with mpl.rc_context({"figure.figsize": (6, 6)}):
        assert cs.pl.cell_cycle_phase(made_up()).figure.get_figheight() == pytest.approx(2 * small, rel=0.05)


def test_show(monkeypatch):
    calls = []
    monkeypatch.setattr(plt, "show", lambda: calls.append(1))
    monkeypatch.setattr(plt, "get_backend", lambda: "inline")
    cs.pl.stage_shares(made_up(), show=False)
    cs.pl.stage_shares(made_up(), ax=plt.subplots()[1])
    assert not calls
    assert cs.pl.stage_shares(made_up()).has_data()
    assert calls == [1]
