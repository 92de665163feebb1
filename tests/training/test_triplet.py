import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from scipy.special import softmax
from scipy.stats import entropy

import secondguess
from secondguess import UserError
from secondguess.models.huggingface.head import dropout_masks
from secondguess.models.huggingface.resolve import find_model
from tests.samples import DEVICES, plain_logits, plain_outputs, reviews, tiny_model

TEXTS = reviews(12)["text"].tolist()
KINDS = ["bert", "roberta", "distilbert", "electra", "albert", "deberta-v2", "modernbert", "gpt2", "bart"]


def wrapped(kind="bert", **options):
    model, tokenizer = tiny_model(kind)
    return secondguess.load(model, tokenizer=tokenizer, **{"precision": "fp32", "mc_dropout": 0.1} | options)


def probabilities(triplets):
    return np.array([list(triplet.probabilities.values()) for triplet in triplets])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_the_map_is_the_pooled_tokens_row_in_eager_attention(kind, device):
    model, tokenizer = tiny_model(kind)
    found = wrapped(kind, device=device).predict(TEXTS)
    model.set_attn_implementation("eager")
    for text, triplet in zip(TEXTS, found, strict=True):
        with torch.no_grad():
            output = model(**tokenizer(text, return_tensors="pt"), output_attentions=True)
        layer = (output.cross_attentions if kind == "bart" else output.attentions)[-1][0]
        row = layer.mean(dim=1) if kind == "modernbert" else layer[:, -1 if kind in ("gpt2", "bart") else 0]
        expected = row.amax(dim=0) if kind == "gpt2" else row.amax(dim=0)[1:-1]
        np.testing.assert_allclose(triplet.saliency.scores, expected / expected.sum(), atol=1e-4)
        assert [word.text for word in triplet.saliency.words] == text.split()
        assert triplet.prediction == model.config.id2label[int(output.logits.argmax())]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert"])
@pytest.mark.slow
def test_probabilities_are_those_of_dropout_in_the_head_alone(kind, device):
    model, tokenizer = tiny_model(kind, seq_classif_dropout=0.5, classifier_dropout=0.5)
    options = {"head_passes": 1000, "temperature": 0.25, "precision": "fp32", "device": device}
    found = secondguess.load(model, tokenizer=tokenizer, **options).predict(TEXTS[0])
    without_dropout = softmax(plain_logits(model, tokenizer, TEXTS[:1])[0] / 0.25)
    model.train().base_model.eval()
    torch.manual_seed(0)
    with torch.no_grad():
        expected = (model(**tokenizer(TEXTS[:1] * 6000, return_tensors="pt")).logits / 0.25).softmax(dim=1).mean(dim=0)
    np.testing.assert_allclose(probabilities(found)[0], expected, atol=0.025)
    assert np.abs(without_dropout - expected.numpy()).max() > 0.05
    assert found[0].uncertainty == pytest.approx(entropy(probabilities(found)[0]))


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_the_encoder_runs_once_whatever_the_number_of_samples(precision):
    model, tokenizer = tiny_model()
    rows = []
    model.bert.embeddings.register_forward_hook(lambda module, inputs, output: rows.append(len(output)))
    trusted = secondguess.load(model, tokenizer=tokenizer, head_passes=200, precision=precision)
    rows.clear()
    trusted.predict(TEXTS)
    assert sum(rows) == len(TEXTS)


def test_a_text_always_gets_the_same_answer():
    trusted = wrapped("roberta")
    together = probabilities(trusted.predict(TEXTS))
    with ThreadPoolExecutor(3) as pool:
        alone = probabilities(found for (found,) in pool.map(trusted.predict, TEXTS))
    np.testing.assert_allclose(alone, together, atol=1e-5)
    np.testing.assert_array_equal(probabilities(wrapped("roberta").predict(TEXTS)), together)
    assert not np.allclose(probabilities(wrapped("roberta", seed=1).predict(TEXTS)), together, atol=1e-5)


def test_the_masks_drop_every_unit_equally_often():
    masks = dropout_masks(50, 300, 0.1, (0, 1))
    assert ((masks == 0).sum(dim=0) == 5).all()
    torch.testing.assert_close(masks.mean(dim=0), torch.ones(300))
    assert (dropout_masks(3, 30_000, 0.1, (0, 1)) == 0).float().mean() == pytest.approx(0.1, abs=0.005)


def test_a_run_holds_the_triplet_and_names_it_by_how_the_model_was_trained(tatu_folder, run):
    tatu = secondguess.analyze(tatu_folder, reviews(200, seed=99), mc_passes=0, precision="fp32", progress=False)
    trusted = secondguess.load(tatu_folder, precision="fp32")
    found = trusted.predict(tatu.to_frame()["text"])
    assert trusted.temperature == secondguess.Training(tatu_folder).summary()["temperature"] != 1
    np.testing.assert_allclose(tatu.probabilities(variant="tatu"), probabilities(found), atol=1e-6)
    np.testing.assert_allclose(tatu.to_frame()["u_tatu"], [triplet.uncertainty for triplet in found], atol=1e-6)
    np.testing.assert_allclose(tatu.attention(17).scores, found[17].saliency.scores, atol=1e-6)
    assert (tatu.estimator_name("tatu"), tatu.variants) == ("TATU", ["raw", "scaled", "head_dropout", "tatu"])
    assert (run.estimator_name("tatu"), run.variants) == ("Head dropout", ["raw", "scaled", "head_dropout"])
    with pytest.raises(UserError, match="no 'tatu' probabilities"):
        run.probabilities(variant="tatu")


def test_a_head_without_dropout_says_so():
    with pytest.warns(UserWarning, match="no dropout to sample.*mc_dropout=0.1"):
        trusted = wrapped("modernbert", mc_dropout=None)
    expected = softmax(plain_logits(*tiny_model("modernbert"), TEXTS), axis=1)
    np.testing.assert_allclose(probabilities(trusted.predict(TEXTS)), expected, atol=1e-5)


def test_a_model_without_attention_still_predicts():
    model, tokenizer = tiny_model("fnet")
    with pytest.warns(UserWarning, match="no saliency"):
        trusted = secondguess.load(model, tokenizer=tokenizer, precision="fp32")
    assert trusted.predict(TEXTS[0])[0].saliency is None
    assert len(trusted.explain(TEXTS[0], method="occlusion")[0].words) == len(TEXTS[0].split())
    run = secondguess.analyze(model, reviews(60), tokenizer=tokenizer, precision="fp32", mc_passes=0, progress=False)
    with pytest.raises(UserError, match="no attention maps"):
        run.attention(0)


@pytest.mark.parametrize("kind", ["bert", "roberta"])
@pytest.mark.slow
def test_windows_pool_the_embeddings_that_plain_transformers_gives(kind):
    model, tokenizer = tiny_model(kind)
    words = " ".join(TEXTS).split()[:20]
    text, windows = " ".join(words), [" ".join(words[start : start + 8]) for start in (0, 6, 12)]
    rows = pd.DataFrame({"text": [text, *TEXTS], "label": "neutral"})
    options = {"long": "windows", "max_length": 10, "precision": "fp32", "mc_passes": 2, "progress": False}
    run = secondguess.analyze(model, rows, tokenizer=tokenizer, **options)
    mean = torch.stack([out.hidden_states[-1][:, :1] for out in plain_outputs(model, tokenizer, windows)]).mean(dim=0)
    expected = model.classifier(model.bert.pooler(mean) if kind == "bert" else mean).detach()
    np.testing.assert_allclose(run.logits[:1], expected, atol=1e-4)
    assert [word.text for word in run.attention(0).words] == words


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["fine", None],), r"texts\[1\] is None"),
        ((["fine", " "],), "not blank"),
        ((pd.DataFrame({"text": ["fine"]}),), "not a DataFrame"),
        ((["one", "two"], ["pair"]), "2 texts and 1 pairs"),
    ],
)
def test_texts_that_are_none_are_refused(arguments, message):
    with pytest.raises(UserError, match=message):
        wrapped().predict(*arguments)


def test_a_newer_or_damaged_record_is_refused(tatu_folder, tmp_path):
    folder = shutil.copytree(tatu_folder, tmp_path / "copy")
    (folder / "training_rows.npy").unlink()
    with pytest.raises(UserError, match="missing or damaged"):
        secondguess.load(folder)
    (folder / "secondguess.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(UserError, match=r"has format 2.*Upgrade"):
        secondguess.load(folder)


def test_a_tatu_model_on_a_hub_brings_its_record(tatu_folder, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", lambda url: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda name, file, **_: tatu_folder / file)
    assert find_model("owner/model").temperature == secondguess.Training(tatu_folder).summary()["temperature"]


def test_a_model_loaded_from_a_tatu_folder_is_still_tatu(tatu_folder):
    assert secondguess.load(transformers.AutoModelForSequenceClassification.from_pretrained(tatu_folder)).is_tatu
