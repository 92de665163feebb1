"""Memory that grows no faster than the job, and a clear message when it runs out."""

import tracemalloc

import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.metrics import brier_score_loss, log_loss

from secondguess import arrays, metrics
from secondguess.analysis import scoring
from secondguess.analysis.geometry import main_axes
from secondguess.data.formats.arrays_file import read_arrays
from secondguess.errors import is_out_of_memory


def test_one_long_text_in_an_archive_does_not_make_every_text_long(tmp_path):
    texts = ["é" * 50_000, *(f"text {number}" for number in range(1499))]
    np.savez_compressed(tmp_path / "outputs.npz", logits=np.zeros((1500, 2)), text=texts)
    tracemalloc.start()
    found = read_arrays(tmp_path / "outputs.npz")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found["text"].tolist() == texts
    assert peak < 1500 * 50_000 * 4 / 3


def test_the_map_of_wide_embeddings_has_scikit_learns_axes():
    points = np.random.default_rng(0).normal(size=(80, 300)) * np.geomspace(5, 1, 300)
    expected = PCA(2, svd_solver="full").fit(points).components_.T
    np.testing.assert_allclose(main_axes(points - points.mean(axis=0))[:, :2], expected, atol=1e-9)


@pytest.mark.parametrize(
    "allocate",
    [lambda: np.empty(2**50), lambda: torch.empty(2**50), lambda: bytearray(2**50)],
    ids=["numpy", "torch", "bytes"],
)
def test_running_out_of_memory_is_one_sentence_and_a_repeat_finishes(allocate, cli, monkeypatch, tmp_path):
    generator = np.random.default_rng(0)
    np.savez(tmp_path / "o.npz", logits=generator.normal(size=(200, 2)), labels=generator.integers(2, size=200))
    with monkeypatch.context() as patched:
        patched.setattr(scoring, "score", lambda *arguments, **options: allocate())
        status, _, errors = cli("import", tmp_path / "o.npz", "--name", "tight")
    assert status == 2 and "The memory ran out" in errors
    (outputs,) = tmp_path.glob("cached_runs/tight/stages/outputs-*/logits.npy")
    written = outputs.stat().st_mtime_ns
    assert cli("import", tmp_path / "o.npz", "--name", "tight")[0] == 0
    assert outputs.stat().st_mtime_ns == written


def test_a_library_of_the_gpus_that_cannot_allocate_is_out_of_memory_too():
    assert is_out_of_memory(RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"))
    assert not is_out_of_memory(RuntimeError("CUDA error: device-side assert triggered"))


def test_calibration_of_many_classes_equals_scikit_learns_and_copies_no_whole_matrix(monkeypatch):
    generator = np.random.default_rng(0)
    logits, labels = generator.standard_normal((3001, 400), dtype="f"), np.arange(3001) % 400
    shares = softmax(logits.astype(float) / 2, axis=1)
    expected = log_loss(labels, shares), brier_score_loss(labels, shares), shares.max(axis=1).mean()
    monkeypatch.setattr(arrays, "CELLS_PER_PIECE", 20_000)
    tracemalloc.start()
    found = metrics.calibration_metrics(logits, labels, temperature=2)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (found["nll"], found["brier"], found["confidence"]) == pytest.approx(expected)
    assert peak < logits.nbytes
