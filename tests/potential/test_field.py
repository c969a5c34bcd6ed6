import anndata as ad
import numpy as np
import pandas as pd
import pytest

import scanpy_cellstate as cs


def field(points, values, **options):
    obs = pd.DataFrame({"developmental_potential": values}, index=np.arange(len(points)).astype(str))
    adata = ad.AnnData(obs=obs, obsm={"X_umap": points})
    cs.tl.potential_field(adata, **options)
    return adata.uns["potential_field"]["positions"], adata.uns["potential_field"]["arrows"]


def unit(arrows):
    return arrows / np.linalg.norm(arrows, axis=1, keepdims=True)


@pytest.mark.parametrize("n", [150, 20_000])
def test_arrows_point_down_a_plane_in_the_embeddings_units(n):
    points = np.random.default_rng(0).random((n, 2))
    values = points @ [3, 4]
    positions, arrows = field(points, values)
    moving = arrows.any(axis=1)
    assert moving.mean() > 0.9
    assert np.quantile(unit(arrows[moving]) @ [-0.6, -0.8], 0.1) > 0.98
    far_positions, far_arrows = field(1024 * points + 7, values)
    np.testing.assert_allclose(far_positions, 1024 * positions + 7)
    np.testing.assert_allclose(far_arrows, 1024 * arrows, atol=1e-6)


def test_islands_do_not_see_each_other():
    points = np.random.default_rng(0).random((2000, 2))
    right = points[:, 0] > 0.5
    points[right, 0] += 0.08
    positions, arrows = field(points, 100 * right + points[:, 1])
    assert np.abs(arrows[:, 0]).max() < 0.5 * np.abs(arrows[:, 1]).max()
    for ends in positions, positions + arrows:
        assert (np.abs(ends[:, 0] - 0.54) > 0.03).all()


def test_the_ends_of_one_bent_strand_do_not_see_each_other():
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 6.1, 3000)
    points = np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.01, (3000, 2))
    positions, arrows = field(points, angle + rng.normal(0, 0.2, 3000))
    clockwise = (positions[:, ::-1] * [1, -1] * arrows).sum(axis=1)
    assert clockwise.min() >= 0
    assert np.median(clockwise / np.linalg.norm(arrows, axis=1).clip(1e-9)) > 0.95


def test_noise_gives_short_arrows_and_a_constant_none():
    rng = np.random.default_rng(0)
    points = rng.random((3000, 2))
    lengths = [np.linalg.norm(field(points, v)[1], axis=1) for v in (points[:, 0], rng.random(3000), 0.1)]
    assert np.median(lengths[1]) < 0.3 * np.median(lengths[0])
    assert not lengths[2].any()


@pytest.mark.parametrize("n", [1, 2, 3])
def test_few_cells(n):
    positions, arrows = field(np.arange(2.0 * n).reshape(n, 2), np.arange(n))
    assert positions.shape == arrows.shape
    assert (arrows <= 0).all()


def test_missing_values_are_left_out():
    points = np.random.default_rng(0).random((300, 2))
    values = points[:, 0].copy()
    expected = field(points[2:], values[2:])
    points[0], values[1] = np.nan, np.nan
    np.testing.assert_array_equal(field(points, values), expected)


def test_errors_name_the_remedy(cells):
    with pytest.raises(KeyError, match=r"Run cs\.tl\.developmental_potential"):
        cs.tl.potential_field(cells)
    with pytest.raises(KeyError, match=r"developmental_potential\(adata, key_added='fucci'\)"):
        cs.tl.potential_field(cells, potential_key="fucci")
    with pytest.raises(KeyError, match=r"Run sc\.tl\.umap"):
        cs.tl.potential_field(cells, potential_key="true_potential")
    with pytest.raises(ValueError, match="n_grid"):
        cs.tl.potential_field(cells, n_grid=10**6)
