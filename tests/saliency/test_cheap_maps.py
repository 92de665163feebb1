"""Soft deletion, the distilled head and the search for the smallest deletion, each on a model alone."""

from itertools import combinations

import numpy as np
import pytest
import torch
from scipy.special import logsumexp

import secondguess
from secondguess.models.function import FunctionPredictor
from secondguess.models.resolve import find_predictor
from secondguess.multi_label import MultiLabel
from secondguess.options import Settings, Truncation
from secondguess.saliency import teaching
from secondguess.saliency.flips import find_flip
from secondguess.saliency.methods import soft_deletion
from secondguess.task import Task
from tests.samples import DEVICES, MOODS, plain_logits, reviews, tiny_model, trained_model

pytestmark = pytest.mark.slow

DECIDING = {word for words in MOODS.values() for word in words}
TEXTS = reviews(40, seed=3, negated=0)["text"].tolist()


def quietly(share):
    pass


def predictor(model, tokenizer, **settings):
    return find_predictor(model, Settings(precision="fp32", **settings), None, tokenizer=tokenizer)


def taught(model, texts):
    batch = model.encode(texts, words=True)
    return teaching.teach(batch, batch.predict().logits.argmax(axis=1), 0, quietly)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", ["bert", "distilbert", "deberta-v2", "modernbert"])
def test_a_closed_gate_is_a_word_that_transformers_masks_out_of_the_attention(kind, device):
    model, tokenizer = tiny_model(kind, **({"classifier_pooling": "cls"} if kind == "modernbert" else {}))
    inputs = tokenizer(TEXTS[0], return_tensors="pt")
    inputs["attention_mask"][0, 2] = 0
    expected = model(**inputs).logits[0].detach().numpy()
    with (
        predictor(model, tokenizer, device=device)
        .encode(TEXTS[:1], words=True)
        .embedding_path(0, in_attention=True) as path
    ):
        gates = path.present.clone()
        gates[0, 1] = 0
        found = path.log_odds(gates, 0).item()
    assert found == pytest.approx(expected[0] - logsumexp(expected[1:]), abs=1e-4)


@pytest.mark.parametrize("kind", ["bert", "gpt2", "bart"])
def test_soft_deletion_is_the_integral_that_finite_differences_give(kind):
    model = predictor(*tiny_model(kind))
    batch, step = model.encode(TEXTS[:1], words=True), 2e-3
    points, weights = np.polynomial.legendre.leggauss(soft_deletion.POINTS)
    with batch.embedding_path(0, in_attention=True) as path, torch.no_grad():
        nudges = step * torch.eye(path.present.shape[1])
        slopes = [
            (path.log_odds(at + nudges, 1) - path.log_odds(at - nudges, 1)).numpy() / (2 * step)
            for at in ((points + 1) / 2).tolist()
        ]
    found = soft_deletion.SoftDeletion().attribute(batch, 0, 1, quietly).scores
    np.testing.assert_allclose(found, weights / 2 @ slopes, atol=5e-3, rtol=0.01)
    assert np.abs(found).max() > 0.05


@pytest.mark.parametrize("device", DEVICES)
def test_a_taught_head_finds_the_deciding_word_of_new_texts_and_changes_no_logit(device):
    model, generator = predictor(*trained_model(), device=device), np.random.default_rng(0)
    texts = [" ".join(generator.permutation(text.split())) for text in reviews(140, seed=5, negated=0)["text"]]
    texts = list(dict.fromkeys(texts))
    batch = model.encode(texts[100:], words=True)
    found = batch.predict(word_head=taught(model, texts[:100]))
    tops = [text.split()[scores.argmax()] for text, scores in zip(texts[100:], found.attention, strict=True)]
    assert np.mean([word in DECIDING for word in tops]) >= 0.8
    np.testing.assert_allclose([scores.sum() for scores in found.attention], 1, atol=1e-5)
    np.testing.assert_allclose(found.logits, batch.predict().logits, atol=1e-5)


@pytest.mark.parametrize("kind", ["bert", "albert", "deberta-v2", "modernbert", "gpt2"])
@pytest.mark.parametrize("long", ["start", "windows"])
def test_a_distilled_map_does_not_depend_on_the_other_texts_of_its_batch(kind, long):
    model = predictor(*tiny_model(kind), long=long, max_length=10)
    head = taught(model, TEXTS[:16])
    together = model.encode(TEXTS[16:22], words=True).predict(word_head=head).attention
    for text, scores in zip(TEXTS[16:22], together, strict=True):
        np.testing.assert_allclose(
            model.encode([text], words=True).predict(word_head=head).attention[0], scores, atol=1e-4
        )


def test_a_text_past_the_limit_of_occlusion_is_taught_by_soft_deletion():
    model, tokenizer = tiny_model()
    texts = ["a lovely lamp", " ".join(TEXTS[:8])]
    batch = predictor(model, tokenizer).encode(texts, words=True)
    short, long = teaching._lessons(batch, np.array([0, 0]), quietly)
    logits = plain_logits(model, tokenizer, [texts[0], "lovely lamp", "a lamp", "a lovely"])
    odds = logits[:, 0] - logsumexp(logits[:, 1:], axis=1)
    np.testing.assert_allclose(short, odds[0] - odds[1:], atol=1e-4)
    np.testing.assert_allclose(long, soft_deletion.SoftDeletion().attribute(batch, 1, 0, quietly).scores)


def test_long_texts_teach_in_smaller_numbers_going_by_what_the_model_reads():
    rows = [("x" * 5000, "")] * 800
    assert teaching.affordable(rows, 800, Truncation(max_length=125)) == 399
    assert teaching.affordable(rows, 800, Truncation(max_length=125, long="windows", max_windows=64)) == 39
    assert teaching.affordable([("short", "")] * 900, 800, Truncation(max_length=125)) == 800


def test_a_model_with_no_head_says_how_to_get_one():
    model, tokenizer = tiny_model()
    with pytest.raises(secondguess.UserError, match="it has no head, which explaining a run teaches"):
        secondguess.load(model, tokenizer=tokenizer).explain("lamp", method="distilled")


def counting(weights, bias):
    """A function whose log-odds add up over the words."""

    def predict(texts):
        odds = np.array([sum(weights.get(word, 0) for word in text.split()) + bias for text in texts])
        return np.column_stack([1 / (1 + np.exp(odds)), 1 / (1 + np.exp(-odds))])

    return predict


def flip_of(function, task, text, target, **settings):
    model = find_predictor(function, Settings(classes=task.classes, **settings), None)
    assert isinstance(model, FunctionPredictor)
    return find_flip(model, task, (text,), target, quietly)


@pytest.mark.parametrize("seed", range(12))
def test_the_deletion_is_as_small_as_trying_every_one_finds(seed):
    generator, words = np.random.default_rng(seed), [f"w{number}" for number in range(9)]
    function = counting(dict(zip(words, generator.uniform(-0.3, 1, 9), strict=True)), -0.7)
    target = function([" ".join(words)]).argmax()
    sizes = [
        len(gone)
        for size in range(1, 9)
        for gone in combinations(words, size)
        if function([" ".join(word for word in words if word not in gone)]).argmax() != target
    ]
    found = flip_of(function, Task(["no", "yes"]), " ".join(words), target)
    assert len(found.words) == min(sizes, default=0)
    if sizes:
        rest = " ".join(word for word in words if word not in found.words)
        assert found.prediction == ["no", "yes"][function([rest]).argmax()] != ["no", "yes"][target]


def test_a_deletion_goes_by_the_threshold_and_may_not_exist():
    function, text = counting({"bad": 1, "vile": 2}, -1.0), "a bad and vile day"
    assert flip_of(function, Task(["no", "yes"], 1, 0.6), text, 1).words == ["vile"]
    both = flip_of(function, Task(["no", "yes"], 1, 0.4), text, 1)
    assert both.sentence("no") == "Deleting 2 words, 'bad', 'vile', turns the prediction into 'no', which is its label."
    assert flip_of(function, Task(["no", "yes"], 1, 0.2), text, 1).sentence("no").startswith("No deletion")


def test_with_several_labels_a_deletion_brings_in_the_one_that_is_missing():
    function = counting({"hardly": -3, "late": 2}, -1.0)
    found = flip_of(
        function, MultiLabel(["calm", "late"], thresholds=(0.1, 0.5)), "hardly ever late", 1, multi_label=True
    )
    assert (found.words, found.prediction) == (["hardly"], "calm; late")
