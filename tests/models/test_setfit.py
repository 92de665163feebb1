import numpy as np
import pytest

import secondguess
from secondguess.errors import UserError
from tests.samples import CLASSES, reviews, save, tiny_model

pytestmark = pytest.mark.slow
ROWS, TAUGHT = reviews(60), reviews(90, seed=3, negated=0)


@pytest.fixture
def trained(tmp_path, monkeypatch):
    """Gives a model that setfit itself has fitted, and saved in `tmp_path / "setfit"`."""
    from setfit import SetFitModel

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    model, tokenizer = tiny_model(max_position_embeddings=12)
    body = save(tmp_path / "body", model.base_model, tokenizer)

    def train(labels, /, **options):
        model = SetFitModel.from_pretrained(str(body), **options)
        model.fit(TAUGHT["text"].tolist(), labels, 1, batch_size=16, head_learning_rate=0.1, show_progress_bar=False)
        model.save_pretrained(str(tmp_path / "setfit"))
        return model

    return train


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (TAUGHT["label"].tolist(), {"labels": CLASSES[::-1]}),
        (TAUGHT["label"].map(CLASSES[::-1].index).tolist(), {"labels": CLASSES[::-1], "normalize_embeddings": True}),
        (
            TAUGHT["label"].map(CLASSES.index).tolist(),
            {"labels": CLASSES, "use_differentiable_head": True, "head_params": {"out_features": 3}},
        ),
    ],
    ids=["names", "numbers", "torch head"],
)
def test_its_predictions_are_setfits(trained, tmp_path, labels, options):
    model, texts = trained(labels, **options), ROWS["text"].tolist()
    for given in (tmp_path / "setfit", model):
        run = secondguess.analyze(given, ROWS, trust_remote_code=True, progress=False)
        assert run.to_frame()["prediction"].tolist() == list(model.predict(texts))
        assert run.probabilities() == pytest.approx(model.predict_proba(texts, as_numpy=True), abs=1e-4)
    assert run.embeddings == pytest.approx(np.asarray(model.encode(texts)), abs=1e-4)
    assert run.rows["truncated"].tolist() == [len(text.split()) + 2 > 12 for text in texts]


@pytest.mark.parametrize("strategy", ["one-vs-rest", "multi-output", "classifier-chain"])
def test_a_multi_label_head_is_recognised(trained, tmp_path, strategy):
    sets = np.column_stack([TAUGHT["label"] == "positive", TAUGHT["text"].str.contains("the")]).astype(int)
    model = trained(sets, labels=["good", "the"], multi_target_strategy=strategy)
    run = secondguess.analyze(tmp_path / "setfit", ROWS[["text"]], trust_remote_code=True, progress=False)
    assert np.array_equal(run.task.members(run.rows["prediction"]), model.predict(ROWS["text"].tolist()))


def test_its_pickle_is_loaded_only_with_consent(trained, tmp_path):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "was run"), "w")

    import joblib

    trained(TAUGHT["label"].tolist())
    run = secondguess.analyze(folder := tmp_path / "setfit", ROWS, trust_remote_code=True, progress=False)
    assert secondguess.explain(run, rows=1, methods="occlusion", progress=False).saliency
    joblib.dump(Marker(), folder / "model_head.pkl")
    with pytest.raises(UserError, match=r"is a pickle.*--trust-remote-code"):
        secondguess.analyze(folder, ROWS, progress=False)
    with pytest.raises(UserError, match="is a pickle"):
        secondguess.explain(run, rows=2, methods="occlusion", progress=False)
    assert not (tmp_path / "was run").exists()
