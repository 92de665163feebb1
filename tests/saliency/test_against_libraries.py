"""SHAP and Integrated Gradients, against their libraries used on plain transformers."""

import numpy as np
import pytest
import shap
import torch
import transformers
from captum.attr import LayerIntegratedGradients
from scipy.cluster.hierarchy import is_valid_linkage
from scipy.special import logit, softmax

import secondguess
from secondguess import UserError
from secondguess.models.huggingface.classifier import Classifier
from secondguess.models.huggingface.predictor import TokenBatch
from secondguess.saliency.methods import find_method, gradients, partition
from tests.samples import CLASSES, DEVICES, WORDS, byte_tokenizer, plain_logits, reviews, tiny_model

LONG = " ".join(reviews(10)["text"]).split()


def with_mask(kind="bert", **overrides):
    label2id = {name: number for number, name in enumerate(CLASSES)}
    model, tokenizer = tiny_model(kind, vocab_size=len(WORDS) + 1, label2id=label2id, **overrides)
    tokenizer.add_special_tokens({"mask_token": "<mask>"})
    return model, tokenizer


def probability(model, tokenizer, text, pair=None, *, target):
    return softmax(plain_logits(model, tokenizer, [text], pair and [pair])[0])[CLASSES.index(target)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("words", [9, 30], ids=["whole tree", "budget runs out"])
@pytest.mark.slow
def test_shap_equals_the_library_on_a_pipeline(words, device):
    model, tokenizer = with_mask()
    text = " ".join([*LONG[:3], "it's", *LONG[4:words]])  # One word is of three pieces.
    pipeline = transformers.pipeline("text-classification", model=model, tokenizer=tokenizer, top_k=None, device="cpu")
    masker = shap.maskers.Text(r"\s+", mask_token="<mask> ", collapse_mask_token=False)
    expected = shap.Explainer(pipeline, masker)([text], batch_size=partition.masks_per_round(words + 4), silent=True)
    trusted = secondguess.load(model, tokenizer=tokenizer, precision="fp32", device=device)
    for number, name in enumerate(CLASSES):
        (saliency,) = trusted.explain(text, method="shap", target=name)
        np.testing.assert_allclose(saliency.scores, expected.values[0, :, number], atol=2e-6)
        assert saliency.base_value == pytest.approx(expected.base_values[0, number], abs=2e-6)
    assert np.abs(expected.values).max() > 0.005


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_shap_adds_up_on_a_pair(precision):
    model, tokenizer = with_mask()
    trusted = secondguess.load(model, tokenizer=tokenizer, precision=precision)
    (saliency,) = trusted.explain("the lamp was lovely", "slow parcel", method="shap", target="neutral")
    output = probability(model, tokenizer, "the lamp was lovely", "slow parcel", target="neutral")
    base = probability(model, tokenizer, "<mask> " * 4, "<mask> " * 2, target="neutral")
    assert saliency.scores.sum() == pytest.approx(output - base, abs=1e-5 if precision == "fp32" else 0.03)
    assert saliency.gap == pytest.approx(0, abs=1e-9)


def test_without_a_mask_token_two_words_get_their_shapley_values_under_deletion():
    model, tokenizer = tiny_model()
    both, first, second, none = (
        probability(model, tokenizer, t, target="negative") for t in ("a lamp", "a", "lamp", "")
    )
    trusted = secondguess.load(model, tokenizer=tokenizer, precision="fp32")
    (saliency,) = trusted.explain("a lamp", method="shap", target="negative")
    expected = np.array([first - none + both - second, second - none + both - first]) / 2
    np.testing.assert_allclose(saliency.scores, expected, atol=1e-6)
    assert not trusted.explain("lamp lamp", method="shap")[0].grouped


@pytest.mark.parametrize(("long", "most"), [("start", 200), ("windows", 50)])
@pytest.mark.slow
def test_shap_on_a_long_text_is_bounded_and_reports_progress(long, most, monkeypatch):
    classifier = Classifier(*with_mask(), precision="fp32", long=long)
    batch, shares, evaluated = TokenBatch(classifier, [" ".join(LONG * 40)], None, words=True), [], []
    logits = classifier.logits
    monkeypatch.setattr(classifier, "logits", lambda *given: evaluated.append(len(given[0])) or logits(*given))
    (found,) = find_method("shap").attribute_all(batch, np.array([0]), shares.append)
    assert sum(evaluated) <= most
    assert (len(shares) > 5, sum(shares), found.grouped) == (True, pytest.approx(1), True)
    assert found.output == pytest.approx(softmax(batch.predict().logits[0])[0], abs=1e-5)
    assert found.scores.sum() == pytest.approx(found.output - found.base_value)


def test_the_tree_of_a_long_pair_is_whole_and_joins_its_texts_last():
    tree = partition.word_tree(["a", "b", "c", "."] * 200, first_of_pair=500)
    assert is_valid_linkage(tree)
    assert [tree[int(child) - 800, 3] for child in tree[-1, :2]] == [500, 300]


@pytest.mark.parametrize("device", DEVICES)
def test_integrated_gradients_equal_captums_on_the_embedding_layer(device):
    model, tokenizer = with_mask()
    inputs = tokenizer("it's a lovely lamp", "slow parcel", return_tensors="pt")
    ids = inputs.pop("input_ids")
    masked = torch.where((ids == 0) | (ids == 2), ids, tokenizer.mask_token_id)

    def log_odds(ids):
        return model(ids, token_type_ids=inputs["token_type_ids"].expand(len(ids), -1)).logits.softmax(1)[:, 1].logit()

    layer = LayerIntegratedGradients(log_odds, model.get_input_embeddings())
    by_token, gap = layer.attribute(ids, masked, n_steps=32, return_convergence_delta=True)
    by_token = by_token[0].sum(dim=1).detach().numpy()
    trusted = secondguess.load(model, tokenizer=tokenizer, device=device)
    (saliency,) = trusted.explain("it's a lovely lamp", "slow parcel", method="integrated_gradients", target="neutral")
    np.testing.assert_allclose(saliency.scores, [by_token[1:4].sum(), *by_token[[4, 5, 6, 8, 9]]], atol=1e-4)
    assert saliency.gap == pytest.approx(gap.item(), abs=1e-4)


@pytest.mark.filterwarnings("ignore:.*(plain entropy|no saliency)")
@pytest.mark.parametrize("kind", ["roberta", "distilbert", "gpt2", "modernbert", "bart", "xlnet"])
@pytest.mark.slow
def test_integrated_gradients_are_complete_on_each_architecture(kind):
    model, tokenizer = with_mask(kind)
    trusted = secondguess.load(model, tokenizer=tokenizer)
    (saliency,) = trusted.explain("a lovely lamp", method="integrated_gradients", target="positive")
    output, base = (
        logit(probability(model, tokenizer, t, target="positive")) for t in ("a lovely lamp", "<mask> " * 3)
    )
    assert (saliency.output, saliency.base_value) == pytest.approx((output, base), abs=1e-4)
    assert saliency.scores.sum() == pytest.approx(output - base, abs=0.01)


def test_integrated_gradients_are_complete_over_windows():
    model, tokenizer = with_mask()
    trusted = secondguess.load(model, tokenizer=tokenizer, long="windows", max_length=12, precision="fp32")
    text = " ".join(LONG[:30])
    (saliency,) = trusted.explain(text, method="integrated_gradients", target="neutral")
    logits = trusted._model.classifier.predict(trusted._model.classifier.tokenize([text])).logits
    assert saliency.output == pytest.approx(logit(softmax(logits[0])[1]), abs=1e-4)
    assert saliency.gap == pytest.approx(0, abs=2e-3)
    assert abs(saliency.output - saliency.base_value) > 0.05


def test_a_saturated_prediction_has_scores_and_a_large_gap_is_flagged(monkeypatch):
    model, _ = tiny_model("roberta", vocab_size=400, initializer_range=0.6)
    model.classifier.out_proj.weight.data *= 30
    trusted, text = secondguess.load(model, tokenizer=byte_tokenizer()), "the lamp was lovely today"
    assert trusted.predict(text)[0].confidence > 0.9
    monkeypatch.setattr(gradients, "STEPS", (2,))
    (rough,) = trusted.explain(text, method="integrated_gradients")
    monkeypatch.setattr(gradients, "STEPS", (2, 1000))
    (retried,) = trusted.explain(text, method="integrated_gradients")
    assert rough.output > 17  # The probability is exactly 1 in fp32.
    assert (rough.is_incomplete, retried.is_incomplete) == (True, False)


def test_a_model_with_no_gradients_says_so_and_other_methods_work():
    model, tokenizer = tiny_model()
    model.bert.embeddings.register_forward_hook(lambda module, inputs, output: output.detach())
    trusted = secondguess.load(model, tokenizer=tokenizer)
    with pytest.raises(UserError, match="Integrated Gradients cannot explain this model: no gradient"):
        trusted.explain("a lamp", method="integrated_gradients")
    assert len(trusted.explain("a lamp", method="shap")[0].words) == 2
