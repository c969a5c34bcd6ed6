import anndata as ad
import numpy as np
from scipy import stats

from scanpy_cellstate._cycle import peco
from scanpy_cellstate.metrics import circular_error


def predict(model, cpm):
    chances = peco.posterior(peco.normal_quantiles(cpm[:, model.genes]), model.curves, model.sd)
    return peco.PHASES[chances.argmax(axis=1)]


def test_zeros_take_the_lowest_quantiles_in_random_order():
    cpm = np.concatenate([[7, 3], np.zeros(98)])[:, None].repeat(2, axis=1)
    found = peco.normal_quantiles(cpm)
    np.testing.assert_allclose(np.sort(found[:, 0]), stats.norm.ppf((np.arange(100) + 0.5) / 100))
    assert found[0, 0] > found[1, 0] > found[2:, 0].max()
    assert abs(np.corrcoef(found[2:].T)[0, 1]) < 0.3
    np.testing.assert_array_equal(found, peco.normal_quantiles(cpm))


def test_the_posterior_is_naive_bayes():
    rng = np.random.default_rng(0)
    cells, curves, sd = rng.normal(size=(6, 3)), rng.normal(size=(3, 100)), np.array([0.5, 1, 2])
    chances = stats.norm.pdf(cells[:, :, None], curves, sd[:, None]).prod(axis=1)
    np.testing.assert_allclose(peco.posterior(cells, curves, sd), chances / chances.sum(axis=1)[:, None])


def test_cyclic_genes_are_chosen_and_predict_uneven_phases():
    rng = np.random.default_rng(0)
    phase = rng.vonmises(2, 0.7, 800)
    waves = np.cos(phase[:, None] - np.arange(12)) * (np.arange(12) >= 8)
    cpm = rng.poisson(20 * np.exp(waves)) * (np.arange(12) > 0)
    model = peco.fit(cpm[:400], phase[:400], n_genes=4)
    assert sorted(model.genes) == [8, 9, 10, 11]
    predicted = predict(model, cpm[400:])
    assert circular_error(predicted, phase[400:]) < 0.04


def test_leaving_out_one_person_gives_the_papers_error(data_dir):
    adata = ad.read_h5ad(data_dir / "cycle" / "hsiao_ipsc.h5ad")
    cpm = adata.X[:, :5].toarray() / adata.obs[["total_counts"]].to_numpy() * 1e6
    truth, predicted = adata.obs["fucci_phase"].to_numpy(), np.zeros(adata.n_obs)
    for person in adata.obs["individual"].unique():
        out = (adata.obs["individual"] == person).to_numpy()
        model = peco.fit(cpm[~out], truth[~out])
        predicted[out] = predict(model, cpm[out])
    assert 0.135 < circular_error(predicted, truth) < 0.145
    assert circular_error(predicted, adata.obs["peer_peco"]) < 0.04
