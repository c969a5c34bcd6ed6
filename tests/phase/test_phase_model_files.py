"""Saving and loading phase models."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import scanpy_cellstate as cs


@pytest.fixture(scope="module")
def cells():
    return cs.datasets.simulate_cells(150, n_genes=100, depth=2000)


@pytest.fixture(scope="module", params=["cellstate", "peco"])
def model(request, cells):
    return cs.tl.train_phase_model(cells, "true_phase", method=request.param)


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "my.model")
    return tmp_path / "my.model"


def rewrite(path, change):
    with np.load(path, allow_pickle=False) as archive:
        arrays = dict(archive)
    header = json.loads(str(arrays["header"]))
    change(arrays, header)
    with path.open("wb") as file:
        np.savez(file, **arrays | {"header": np.array(json.dumps(header))})


def test_a_saved_model_gives_the_same_results(model, path, cells):
    expected = cs.tl.cell_cycle_phase(cells, model=model, copy=True).obs
    for saved in path, str(path), cs.tl.PhaseModel.load(path):
        result = cs.tl.cell_cycle_phase(cells, model=saved, copy=True)
        pd.testing.assert_frame_equal(result.obs, expected, check_exact=True)
    assert cs.tl.PhaseModel.load(path).info == model.info


def test_saving_does_not_overwrite_unasked(model, path):
    with pytest.raises(FileExistsError):
        model.save(path)
    replace(model, stage_starts={"G1": -1, "S": 1, "G2M": 2}).save(path, overwrite=True)
    assert cs.tl.PhaseModel.load(path).stage_starts == {"G1": 2 * np.pi - 1, "S": 1, "G2M": 2}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda arrays, header: header.update(format_version=99), "newer"),
        (lambda arrays, header: header["meta"].update(method="other"), "damaged"),
        (lambda arrays, header: header["meta"].update(stage_starts={"G1": 0}), "damaged"),
        (lambda arrays, header: arrays.pop("curves"), "damaged"),
        (lambda arrays, header: arrays.update(curves=arrays["curves"] * np.nan), "damaged"),
        (lambda arrays, header: arrays.update(genes=arrays["genes"][1:]), "damaged"),
        (lambda arrays, header: arrays.update(genes=arrays["genes"].astype(object)), "damaged"),
    ],
)
def test_a_changed_file_is_refused(path, change, message):
    rewrite(path, change)
    with pytest.raises(ValueError, match=message):
        cs.tl.PhaseModel.load(path)


def test_a_cut_file_is_refused(path):
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(ValueError, match="damaged"):
        cs.tl.PhaseModel.load(path)


def test_curves_peak_where_the_genes_do(model, cells):
    peaks = model.curves.idxmax(axis=1)
    truth = cells.var["true_peak"].reindex(peaks.index)
    assert cs.metrics.circular_error(peaks, truth) < 0.06
