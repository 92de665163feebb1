"""Long passes: in chunks, resumed from the last one, with the embeddings kept on disk."""

import numpy as np
import pandas as pd
import pytest

import secondguess
from secondguess import arrays
from secondguess.inference import chunk_passes, cluster, passes
from secondguess.models.huggingface.classifier import Classifier
from tests.damage import flip
from tests.samples import DEVICES, reviews

pytestmark = pytest.mark.slow


@pytest.fixture
def data():
    """Equal texts lie in different chunks."""
    rows = reviews(150)
    return pd.concat([rows, rows[::7]]).sample(frac=1, random_state=0).reset_index(drop=True)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(passes, "CHUNK_TEXTS", 32)


def analyse(model, data, name, **options):
    return secondguess.analyze(
        model, data, name=name, precision="fp32", progress=False, **{"mc_passes": 2, "device": "cpu"} | options
    )


@pytest.mark.parametrize("device", DEVICES)
def test_chunks_give_what_one_pass_gives(model_folder, data, device, request):
    whole = analyse(model_folder, data, "whole", device="cpu", mc_passes=0)
    request.getfixturevalue("small_chunks")
    parts = analyse(model_folder, data, "parts", device=device, mc_passes=7)
    np.testing.assert_allclose(parts.logits, whole.logits, atol=1e-4)
    np.testing.assert_allclose(parts.embeddings, whole.embeddings, atol=1e-4)
    for row in range(len(data)):
        np.testing.assert_array_equal(parts.attention(row).spans, whole.attention(row).spans)
        np.testing.assert_allclose(parts.attention(row).scores, whole.attention(row).scores, atol=1e-4)
    samples = np.stack([parts.stage(f"dropout.{number}").array("logits") for number in range(1, 8)])
    assert len(np.unique(samples[:, 0], axis=0)) == 7
    assert (samples.mean(axis=0).argmax(axis=1) == whole.logits.argmax(axis=1)).mean() > 0.95
    assert not list(parts.folder.glob("stages/.*"))


@pytest.mark.parametrize("stop_after", [3, 8])
def test_a_stopped_pass_resumes_from_its_last_chunk(model_folder, data, small_chunks, monkeypatch, stop_after):
    expected, saved, save = analyse(model_folder, data, "whole").to_frame(), [], cluster.save_shard

    def save_some(shard, content):
        save(shard, content)
        saved.append(shard)
        if len(saved) == stop_after:
            raise KeyboardInterrupt

    monkeypatch.setattr(cluster, "save_shard", save_some)
    with pytest.raises(KeyboardInterrupt):
        analyse(model_folder, data, "stopped")
    flip(saved[-1])
    pd.testing.assert_frame_equal(analyse(model_folder, data, "stopped").to_frame(), expected)
    # Only the damaged one is done twice.
    assert len(saved) == len(set(saved)) + 1 == 3 * 5 + 1


def test_equal_texts_take_one_pass(model_folder, data, small_chunks, monkeypatch):
    seen, predict = [], Classifier.predict
    monkeypatch.setattr(Classifier, "predict", lambda s, t, *a, **k: seen.append(len(t)) or predict(s, t, *a, **k))
    analyse(model_folder, data, "once", mc_passes=0)
    assert sum(seen) == data["text"].nunique() == 150


def test_rows_are_read_from_a_file_as_from_memory_and_changes_to_a_private_map_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "CELLS_PER_PIECE", 500)
    np.save(tmp_path / "a.npy", matrix := np.random.default_rng(0).normal(size=(1000, 7)))
    rows = np.random.default_rng(0).integers(1000, size=600)
    mapped, private = (np.load(tmp_path / "a.npy", mmap_mode=mode) for mode in "rc")
    np.testing.assert_array_equal(arrays.take_rows(mapped, rows), matrix[rows])
    np.testing.assert_array_equal(np.concatenate(list(arrays.in_pieces(mapped))), matrix)
    private[:] = 1
    assert (arrays.take_rows(private, rows) == 1).all() and (np.concatenate(list(arrays.in_pieces(private))) == 1).all()


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, lambda matrix: matrix.astype(">f8")])
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_imported_embeddings_are_streamed_however_they_were_saved(tmp_path, monkeypatch, form, save):
    monkeypatch.setattr(arrays, "CELLS_PER_PIECE", 20)
    embeddings, texts = np.random.default_rng(0).normal(size=(9, 5)).astype(np.float32), list("abc efghi")
    save(tmp_path / "a.npz", logits=embeddings[:, :2], embeddings=form(embeddings), text=texts)
    run = secondguess.import_(tmp_path / "a.npz", progress=False)
    np.testing.assert_array_equal(run.embeddings, np.delete(embeddings, 3, axis=0))
    embeddings[7, 1] = np.nan
    save(tmp_path / "a.npz", logits=np.eye(9, 2) * 3, embeddings=form(embeddings))
    with pytest.raises(secondguess.UserError, match="first in row 7"):
        secondguess.import_(tmp_path / "a.npz", progress=False)


def test_a_slow_recheck_of_close_calls_is_announced(model_folder, monkeypatch, capsys):
    secondguess.analyze(model_folder, reviews(100), name="quick", precision="bf16", mc_passes=0)
    assert "close call" not in capsys.readouterr().err
    monkeypatch.setattr(chunk_passes, "NOTICEABLE_SECONDS", 0)
    secondguess.analyze(model_folder, reviews(100, seed=1), name="slow", precision="bf16", mc_passes=0)
    assert "close calls in fp32" in capsys.readouterr().err
