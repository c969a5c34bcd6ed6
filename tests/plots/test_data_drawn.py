"""The marks of each plot, read back and compared with the object."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from made_up_results import STARTS, TAU, made_up
from matplotlib.colors import to_hex
from matplotlib.quiver import Quiver
from scipy import stats

import scanpy_cellstate as cs
from scanpy_cellstate.pl import _style as style


@pytest.fixture
def adata():
    return made_up()


def points(ax):
    """The positions of the grey cells, and the positions and colour values of the others."""
    *grey, colored = [c for c in ax.collections if type(c).__name__ == "PathCollection"]
    return (
        np.asarray(grey[0].get_offsets()) if grey else None,
        np.asarray(colored.get_offsets()),
        colored.get_array(),
    )


def polar(xy):
    return np.arctan2(xy[:, 0], xy[:, 1]) % TAU, np.hypot(*xy.T)


def resting(adata):
    return (adata.obs["cell_cycle_stage"] == "G0").to_numpy()


def row_labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def lognorm(adata, gene):
    return np.log1p(1e4 * adata[:, gene].X.toarray().ravel() / adata.X.toarray().sum(axis=1))


def test_the_circle_puts_cycling_cells_at_their_phase_and_resting_ones_at_the_centre(adata):
    ax = cs.pl.cell_cycle_phase(adata)
    centre, ring, _ = points(ax)
    np.testing.assert_allclose(polar(ring)[0], adata.obs["cell_cycle_phase"][~resting(adata)])
    assert len(centre) == resting(adata).sum()
    assert polar(centre)[1].max() < 0.3 < 0.7 < polar(ring)[1].min()
    assert f"G0 {resting(adata).mean():.0%}" in [text.get_text() for text in ax.texts]


def test_the_bars_of_the_rose_have_areas_in_proportion_to_their_cells(adata):
    (rose,) = [c for c in cs.pl.cell_cycle_phase(adata, bins=6).collections if c.get_gid() == "rose"]
    counts = np.histogram(adata.obs["cell_cycle_phase"][~resting(adata)], np.linspace(0, TAU, 7))[0]
    radii = [np.hypot(*path.vertices[path.codes <= 2].T) for path in rose.get_paths()]
    areas = np.array([r.max() ** 2 - r.min() ** 2 for r in radii])
    np.testing.assert_allclose(areas / areas.sum(), counts / counts.sum())


def test_stage_arcs_follow_a_model_with_another_origin(adata):
    adata.uns["cell_cycle"]["stage_starts"] = {"G1": 5.0, "S": 1.0, "G2M": 3.0}
    ax = cs.pl.cell_cycle_phase(adata)
    angles = {text.get_text(): polar(np.array([text.xy]))[0][0] for text in ax.texts[1:]}
    assert [angles[stage] for stage in STARTS] == pytest.approx([(6 + TAU) / 2, 2, 4])
    assert [np.radians(arc.theta2 - arc.theta1) for arc in ax.patches] == pytest.approx([2, 2, TAU - 4])


@pytest.mark.parametrize("name", ["Top2a", "TOP2A", "ENSG00000131747"])
def test_a_gene_is_found_by_any_name_in_the_matrix_that_has_counts(adata, name):
    expected = lognorm(adata, "Top2a")
    adata.layers["counts"] = adata.X
    adata.X = stats.zscore(adata.X.toarray())
    np.testing.assert_allclose(points(cs.pl.cell_cycle_phase(adata, name))[2], expected, rtol=1e-5)


def test_a_gene_that_is_only_in_raw_is_found(adata):
    adata.raw = adata.copy()
    drawn = points(cs.pl.cell_cycle_phase(adata[:, 4:].copy(), "H4C3"))[2]
    np.testing.assert_allclose(drawn, lognorm(adata, "Hist1h4c"), rtol=1e-5)


def test_scanpy_colours_stay_with_their_groups_when_one_is_unused(adata):
    adata.obs["type"] = adata.obs["type"].mask(adata.obs["type"] == "type 1")
    adata.uns["type_colors"] = np.array(["#ff0000", "#00ff00", "#0000ff"])
    ax = cs.pl.cell_cycle_phase(adata, "type")
    cells, legend = ax.collections[-1], ax.get_legend()
    expected = adata.obs["type"].dropna().astype(str).map({"type 0": "#ff0000", "type 2": "#0000ff"})
    assert [to_hex(color) for color in cells.to_rgba(cells.get_array())] == list(expected)
    assert [text.get_text() for text in legend.texts] == ["type 0", "type 2", "NA"]
    assert [handle.get_color() for handle in legend.legend_handles] == ["#ff0000", "#0000ff", style.GREY]


def test_the_joint_view_has_potential_as_its_radius_on_the_scale_of_its_axis(adata):
    ax = cs.pl.phase_potential(adata)
    strip, disc, _ = points(ax)
    scale = np.polynomial.Polynomial.fit(ax.get_yticks(), [float(text) for text in row_labels(ax)], 1)
    potential = adata.obs["developmental_potential"]
    np.testing.assert_allclose(polar(disc)[0], adata.obs["cell_cycle_phase"][~resting(adata)])
    np.testing.assert_allclose(scale(polar(disc)[1]), potential[~resting(adata)])
    np.testing.assert_allclose(scale(strip[:, 1]), potential[resting(adata)])


def test_densities_are_periodic_kernel_estimates_of_the_cycling_cells(adata):
    ax = cs.pl.phase_density(adata, "type", bandwidth=0.4)
    groups = adata.obs[~resting(adata)].groupby("type", observed=True)["cell_cycle_phase"]
    for line, (_, phase) in zip(ax.lines, groups, strict=True):
        grid, density = line.get_data()
        copies = np.add.outer(phase.to_numpy(), [-TAU, 0, TAU]).ravel()
        np.testing.assert_allclose(
            density, stats.norm.pdf(grid[:, None], copies, 0.4).sum(1) / len(phase), atol=0.004
        )


def test_shares_match_a_cross_table_and_the_test_states_its_result(adata):
    expected = 100 * pd.crosstab(adata.obs["type"], adata.obs["cell_cycle_stage"], normalize="index")
    adata.obs["mouse"] = np.arange(adata.n_obs) % 4
    cs.tl.compare_phases(adata, "type", sample_key="mouse")
    adata.uns["compare_phases"]["tests"].loc["stages", "pvalue"] = 0.0312
    for ax in (cs.pl.stage_shares(adata, "type"), cs.pl.compare_phases(adata)[1]):
        np.testing.assert_allclose([bars.datavalues for bars in ax.containers], expected.T)
        assert row_labels(ax) == list(expected.index)
    assert ax.get_title() == "Stages: p = 0.031\n(4 paired samples)"


def test_trends_are_drawn_over_their_own_genes(adata):
    axes = cs.pl.cyclic_trends(adata, n_genes=2)
    assert [ax.get_title() for ax in axes] == ["Hist1h4c (PVE 60%)", "Top2a (PVE 50%)"]
    np.testing.assert_allclose(axes[1].lines[0].get_ydata()[1:-1], adata.varm["cyclic_trend"][0])
    expected = np.column_stack([adata.obs["cell_cycle_phase"], lognorm(adata, "Top2a")])
    np.testing.assert_allclose(points(axes[1])[1], expected[~resting(adata)], rtol=1e-5)


def test_the_heatmap_has_the_significant_genes_in_the_order_of_their_peaks(adata):
    ax = cs.pl.cyclic_heatmap(adata)
    assert row_labels(ax) == ["Sox2", "Pcna", "Hist1h4c", "Top2a", "Mki67"]
    image = ax.images[0].get_array()
    edges = np.linspace(*ax.images[0].get_extent()[:2], image.shape[1] + 1)
    peaks = (edges[1:] + edges[:-1])[image.argmax(axis=1)] / 2
    np.testing.assert_allclose(peaks, adata.var["cyclic_peak"][row_labels(ax)], atol=TAU / 200)


def test_trends_of_a_corrected_layer_are_drawn_over_that_layer(adata):
    cs.pp.regress_out_cycle(adata)
    cs.tl.cyclic_trends(adata, layer="cycle_regressed", include_resting=True)
    drawn = points(cs.pl.cyclic_trends(adata, "Pcna"))[1][:, 1]
    np.testing.assert_allclose(drawn, adata.layers["cycle_regressed"][:, 2])


def test_phases_without_cells_stay_blank_in_the_heatmap(adata):
    adata.uns["cyclic"]["cells_per_bin"][[*range(10), 50]] = 0
    ax = cs.pl.cyclic_heatmap(adata)
    assert row_labels(ax) == ["Sox2", "Pcna", "Hist1h4c", "Top2a", "Mki67"]
    assert list(ax.images[0].get_array().mask[0, 1:-1]) == [False] * 2 + [True] * 6 + [False] * 92


def test_variance_is_drawn_before_and_after_the_regression(adata):
    ax = cs.pl.regress_out_cycle(adata, 2)
    assert row_labels(ax) == ["All genes", "Hist1h4c", "Top2a"]
    np.testing.assert_allclose([line.get_xdata() for line in ax.lines], [[25, 60, 50], [2, 6, 5]])


def test_embeddings_colour_each_cell_by_its_own_result(adata):
    ax = cs.pl.phase_embedding(adata)
    grey, colored, phase = points(ax)
    np.testing.assert_allclose(grey, adata.obsm["X_umap"][resting(adata)])
    np.testing.assert_allclose(colored, adata.obsm["X_umap"][~resting(adata)])
    np.testing.assert_allclose(phase, adata.obs["cell_cycle_phase"][~resting(adata)])
    assert ax.collections[-1].get_clim() == (0, TAU)
    assert style.PHASE_CMAP(0.0) == style.PHASE_CMAP(1.0)
    assert {text.get_text() for text in ax.child_axes[0].texts} == {"G0", *STARTS}
    np.testing.assert_allclose(
        points(cs.pl.potential_embedding(adata))[2], adata.obs["developmental_potential"]
    )


def test_arrows_are_drawn_in_the_units_of_the_embedding(adata):
    (arrows,) = cs.pl.potential_field(adata).findobj(Quiver)
    np.testing.assert_allclose(arrows.XY, adata.uns["potential_field"]["positions"])
    np.testing.assert_allclose(np.column_stack([arrows.U, arrows.V]), adata.uns["potential_field"]["arrows"])
    assert (arrows.angles, arrows.scale_units, arrows.scale) == ("xy", "xy", 1)


def test_each_section_gets_its_spots_and_its_image_on_one_colour_scale(adata):
    adata.obs["slide name"] = np.where(np.arange(adata.n_obs) < 100, "b", "a")
    adata.uns["spatial"] = {
        name: {
            "images": {"lowres": np.full((20, 30, 3), shade)},
            "scalefactors": {"tissue_lowres_scalef": 0.01},
        }
        for name, shade in (("b", 0.2), ("a", 0.9))
    }
    potential = adata.obs["developmental_potential"]
    for ax, name, shade in zip(cs.pl.potential_spatial(adata), "ab", (0.9, 0.2), strict=True):
        rows, spots = adata.obs["slide name"] == name, ax.collections[0]
        assert ax.get_title() == name
        assert ax.yaxis_inverted()
        assert ax.images[0].get_array().max() == shade
        assert list(ax.images[0].get_extent()) == [0, 3000, 2000, 0]
        np.testing.assert_allclose(spots.get_offsets(), adata.obsm["spatial"][rows])
        np.testing.assert_allclose(spots.get_array(), potential[rows])
        assert spots.get_clim() == pytest.approx(np.percentile(potential, [1, 99]), abs=0.005)
    assert not cs.pl.phase_spatial(adata, image=False)[0].images
    del adata.obs["slide name"]
    with pytest.raises(ValueError, match="Pass batch_key="):
        cs.pl.phase_spatial(adata)


def test_agreement_states_the_error_of_what_it_draws(adata):
    ax = cs.pl.phase_agreement(adata)
    np.testing.assert_allclose(points(ax)[1], adata.obs[["fucci_phase", "cell_cycle_phase"]])
    assert f"{1 / TAU:.1%}" in ax.get_title()
    ax = cs.pl.phase_agreement(adata, align="rotate")
    np.testing.assert_allclose(*points(ax)[1].T)
    assert " 0.0%" in ax.get_title()


def test_violins_run_from_the_highest_median_unless_the_groups_have_an_order(adata):
    medians = adata.obs.groupby("type", observed=True)["developmental_potential"].median()[::-1]
    ax = cs.pl.developmental_potential(adata, "type")
    assert row_labels(ax) == list(medians.index)
    assert [line.get_xdata()[0] for line in ax.lines[1::2]] == pytest.approx(list(medians))
    adata.obs["type"] = adata.obs["type"].cat.as_ordered()
    assert row_labels(cs.pl.developmental_potential(adata, "type")) == list(medians.index)[::-1]
    assert cs.pl.developmental_potential(adata).containers[0].datavalues.sum() == adata.n_obs


def test_a_gene_contributes_by_varying_with_the_score(adata):
    ax = cs.pl.potential_genes(adata, 2, by="weight")
    assert dict(zip(row_labels(ax), ax.containers[0].datavalues, strict=True)) == {
        "Sox2": 1.2, "Top2a": 0.9, "Gapdh": -0.1, "Neurod1": -0.8,
    }  # fmt: skip
    adata.obs["developmental_potential"] = lognorm(adata, "Top2a")
    assert row_labels(cs.pl.potential_genes(adata, 1))[0] == "Top2a"


@pytest.mark.parametrize("method", ["cellstate", "peco"])
def test_a_trained_model_shows_its_genes_in_the_order_of_their_true_peaks(method):
    cells = cs.datasets.simulate_cells(200, n_genes=100)
    genes = ["PLK1", "MCM6", "HIST1H4C", "CDK1", "RRM2", "CDC6", "AURKA", "TOP2A", "PCNA", "UBE2C"]
    model = cs.tl.train_phase_model(cells, "true_phase", method=method, genes=genes)
    drawn = row_labels(cs.pl.train_phase_model(model))
    assert [gene for gene in drawn if gene in ("PLK1", "MCM6", "RRM2")] == ["MCM6", "RRM2", "PLK1"]


def test_trained_weights_show_both_ends():
    weights = cs.tl.GeneWeights(pd.Series({"A": 0.1, "B": -2.0, "C": 3.0, "D": -0.5}))
    assert row_labels(cs.pl.train_gene_weights(weights, 1)) == ["C", "B"]


def test_thinning_many_points_keeps_lone_ones_and_favours_no_group():
    rng = np.random.default_rng(0)
    x, y = np.vstack([rng.normal(size=(200_000, 2)), [[30, 30]]]).T
    drawn = style.scatter(plt.subplots()[1], x, y, np.arange(len(x)) > 50_000)
    assert len(drawn.get_offsets()) < 20_000
    assert drawn.get_offsets().max() == 30
    assert drawn.get_array().mean() == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        (lambda a: cs.pl.cell_cycle_phase(a, "Tpo2a"), "neither a column of adata.obs nor a gene"),
        (lambda a: cs.pl.cell_cycle_phase(a, ["type", "Pcna"]), "one column or gene"),
        (lambda a: cs.pl.cell_cycle_phase(a, ax=plt.subplot(polar=True)), "ordinary axes"),
        (lambda a: cs.pl.stage_shares(a, "fucci_phase"), "300 different values"),
        (lambda a: cs.pl.phase_embedding(a, "tsne"), "Run sc.tl.tsne"),
        (lambda a: cs.pl.phase_agreement(a, "type"), "labels, not angles"),
        (lambda a: cs.pl.cyclic_trends(a, ["Pcna", "Alb"]), r"\['Alb'\] have no trend"),
        (lambda a: cs.pl.overview(a, ax=plt.gca()), "3 panel"),
    ],
)
def test_a_mistake_gets_a_remedy(adata, plot, message):
    with pytest.raises((KeyError, TypeError, ValueError), match=message):
        plot(adata)


def test_very_many_spots_become_tiles_in_the_same_places():
    adata = made_up(110_000)
    x, y = adata.obsm["spatial"].T
    adata.obs["developmental_potential"] = np.where(x < x.mean(), np.nan, y)
    (image,) = cs.pl.potential_spatial(adata, cmap="gray").images
    tiles = image.get_array()
    assert [to_hex(tiles[i, j] / 255) for i, j in ((0, 0), (0, -3), (-1, -3))] == [
        "#c8c8c8",
        "#000000",
        "#ffffff",
    ]
    np.testing.assert_allclose(image.get_extent(), [0, x.max(), y.max(), 0], atol=150)
