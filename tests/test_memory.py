"""Memory that grows no faster than the job, and a clear message when it runs out."""

import tracemalloc
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.metrics import brier_score_loss, log_loss

import secondguess
from secondguess import arrays, limits, metrics
from secondguess.analysis import scoring
from secondguess.analysis.geometry import main_axes
from secondguess.data.formats.arrays_file import read_arrays
from secondguess.errors import is_out_of_memory
from secondguess.models.huggingface.batching import token_budget
from secondguess.models.huggingface.classifier import Classifier
from secondguess.models.huggingface.head import Head
from secondguess.models.huggingface.predictor import HuggingFacePredictor
from tests.samples import reviews, tiny_model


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


FULL = torch.OutOfMemoryError("CUDA out of memory")


@pytest.mark.parametrize(("gigabytes", "width", "expected"), [(80, 768, 32768), (8, 768, 16384), (4, 4096, 1024)])
def test_a_gpus_batches_are_sized_to_its_memory(monkeypatch, gigabytes, width, expected):
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=gigabytes * 2**30))
    assert token_budget(torch.device("cuda"), width, 512) == expected


def test_head_dropout_takes_fewer_rows_when_the_memory_runs_out(monkeypatch):
    classifier, whole = Classifier(*tiny_model(), device="cpu"), Head.mean_probabilities
    points = np.random.default_rng(0).standard_normal((50, classifier.anatomy.width), dtype="f")
    expected = classifier.head_probabilities(points, [1.0, 2.0], passes=5, seed=0, rate=None)

    def cramped(head, rows, *arguments, **options):
        if len(rows) > 7:
            raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`")
        return whole(head, rows, *arguments, **options)

    monkeypatch.setattr(Head, "mean_probabilities", cramped)
    found = classifier.head_probabilities(points, [1.0, 2.0], passes=5, seed=0, rate=None)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_model_whose_trial_passes_do_not_fit_gets_one_sentence(monkeypatch):
    monkeypatch.setattr("secondguess.models.huggingface.classifier.examine", Mock(side_effect=FULL))
    with pytest.raises(secondguess.UserError, match="does not fit in the memory of cpu"):
        Classifier(*tiny_model(), device="cpu")


def test_estimators_that_do_not_fit_on_the_gpu_are_computed_on_the_cpu(model_folder, monkeypatch):
    expected = secondguess.analyze(model_folder, reviews(200), name="roomy", mc_passes=0, device="cpu")
    monkeypatch.setattr(HuggingFacePredictor, "backend", ("cuda:0", Mock(side_effect=FULL)))
    found = secondguess.analyze(model_folder, reviews(200), name="cramped", mc_passes=0, device="cpu")
    assert found.scores.equals(expected.scores)
    assert found.stage("scores.md").record.device == "cpu"
    assert "typos" in secondguess.attack(found, kinds="typos", rows=10).shifts


def test_too_many_logits_are_refused_before_the_first_pass(model_folder, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SAMPLED_LOGITS", 100 * 3 * 4)
    with pytest.raises(secondguess.UserError, match="more than 1,200 logits to keep"):
        secondguess.analyze(model_folder, reviews(100), mc_passes=5)
    monkeypatch.setattr(limits, "MAX_LOGITS", 299)
    with pytest.raises(secondguess.UserError, match="more than 299 rows times classes"):
        secondguess.import_(logits=np.ones((100, 3)))
    assert secondguess.list() == []


def test_fp32_logits_are_kept_as_they_are_and_give_the_same_run():
    generator = np.random.default_rng(0)
    labels, logits = generator.integers(4, size=300), generator.standard_normal((300, 4), dtype="f")
    logits[np.arange(300), labels] += 2
    narrow, wide = (secondguess.import_(logits=logits.astype(kind), labels=labels, name=kind) for kind in "fd")
    assert (narrow.logits.dtype, narrow.record.model.revision) == (np.float32, wide.record.model.revision)
    assert narrow.scores.equals(wide.scores) and narrow.evaluation == wide.evaluation
