"""One suite for every method."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from tokenizers import normalizers

import secondguess
from secondguess import UserError
from secondguess.saliency.methods import METHODS, occlusion
from tests.samples import CLASSES, DEVICES, byte_tokenizer, plain_logits, reviews, tiny_model, trained_model

AWKWARD_TEXTS = [
    "lamp",
    "!",
    "好吗 👩‍👩‍👧 é\u0301",
    "  two\n\nlines\t",
    "quick?! it's 3.5%",
    "a </s> b",
    "\u200b",
    "\x00 x",
]
every_method = pytest.mark.parametrize("method", [key for key in METHODS if key != "distilled"])
"""But for the one that has to be taught."""


@pytest.fixture(scope="module")
def bytewise():
    model, _ = tiny_model("roberta", vocab_size=400)
    return secondguess.load(model, tokenizer=byte_tokenizer(), precision="fp32")


@pytest.fixture(scope="module")
def sentiment():
    return trained_model()


@every_method
def test_the_pieces_join_up_to_the_text(bytewise, method):
    maps = bytewise.explain(AWKWARD_TEXTS, AWKWARD_TEXTS[::-1], method=method)
    for saliency, *texts in zip(maps, AWKWARD_TEXTS, AWKWARD_TEXTS[::-1], strict=True):
        assert ["".join(piece for piece, _ in saliency.pieces(part)) for part in (0, 1)] == texts
        assert np.isfinite(saliency.scores).all()
    assert [word.text for word in maps[2].words if word.part == 0] == ["好", "吗", "👩‍👩‍👧", "é\u0301"]
    assert [word.text for word in maps[4].words if word.part == 0] == ["quick", "?!", "it's", "3.5", "%"]


@given(st.text(min_size=1, max_size=40).filter(str.strip))
@pytest.mark.slow
def test_any_text_is_covered_by_its_words(bytewise, text):
    (saliency,) = bytewise.explain(text)
    assert "".join(piece for piece, _ in saliency.pieces()) == text
    assert not "".join(piece for piece, score in saliency.pieces() if score is None).strip()
    assert saliency.scores.sum() == pytest.approx(1)


@every_method
@pytest.mark.parametrize("kind", ["bert", "gpt2", "bart"])
@pytest.mark.slow
def test_one_word_and_no_text(method, kind):
    model, tokenizer = tiny_model(kind)
    trusted = secondguess.load(model, tokenizer=tokenizer, mc_dropout=0.1)
    assert [len(saliency.words) for saliency in trusted.explain(["lamp", "!", "lamp"], method=method)] == [1, 1, 1]
    assert np.isfinite(trusted.comprehensiveness(["lamp", "a lamp"], method=method)).all()
    assert trusted.explain([], method=method) == trusted.predict([]) == []


@every_method
@pytest.mark.parametrize(
    ("long", "read"), [("start", range(8)), ("ends", [0, 1, 2, 3, 596, 597, 598, 599]), ("windows", range(20))]
)
@pytest.mark.slow
def test_saliency_is_cut_where_the_prediction_is(method, long, read):
    model, tokenizer = tiny_model()
    trusted = secondguess.load(model, tokenizer=tokenizer, long=long, max_length=10, max_windows=3)
    (saliency,) = trusted.explain(" ".join(f"w{number}" for number in range(600)), method=method)
    assert [word.text for word in saliency.words] == [f"w{number}" for number in read]


@pytest.mark.parametrize("device", DEVICES)
def test_occlusion_equals_deleting_each_word_by_hand(device, monkeypatch):
    monkeypatch.setattr("secondguess.saliency.variants.TOKENS_PER_CHUNK", 30)
    model, tokenizer = tiny_model()
    first, second = "the lamp was lovely", "very slow parcel"
    trusted = secondguess.load(model, tokenizer=tokenizer, precision="fp32", device=device)
    _, saliency = trusted.explain(["a chair", first], ["grey", second], method="occlusion", target="neutral")

    def without(text):
        return [" ".join(np.delete(text.split(), position)) for position in range(len(text.split()))]

    texts, pairs = [first, *without(first), *[first] * 3], [*[second] * 5, *without(second)]
    neutral = softmax(plain_logits(model, tokenizer, texts, pairs), axis=1)[:, CLASSES.index("neutral")]
    np.testing.assert_allclose(saliency.scores, neutral[0] - neutral[1:], atol=1e-5)


def test_occlusion_deletes_runs_of_a_long_texts_words(monkeypatch):
    monkeypatch.setattr(occlusion, "MAX_DELETIONS", 2)
    model, tokenizer = tiny_model()
    trusted, texts = (
        secondguess.load(model, tokenizer=tokenizer, precision="fp32"),
        ["a lamp was slow", "was slow", "a lamp"],
    )
    (saliency,) = trusted.explain(texts[0], method="occlusion", target="negative")
    negative = softmax(plain_logits(model, tokenizer, texts), axis=1)[:, 0]
    np.testing.assert_allclose(saliency.scores, np.repeat(negative[0] - negative[1:], 2) / 2, atol=1e-5)
    assert saliency.grouped


@pytest.mark.parametrize("method", ["shap", "integrated_gradients", "occlusion"])
def test_the_deciding_word_is_found_after_words_of_many_pieces(sentiment, method):
    model, tokenizer = sentiment
    trusted = secondguess.load(model, tokenizer=tokenizer)
    (saliency,) = trusted.explain("the it's o'clock's 1,000.5 lamp was awful today", method=method)
    assert saliency.top(1)[0].text == "awful"
    (against,) = trusted.explain("the lamp was awful today", method=method, target="positive")
    assert against.words[against.scores.argmin()].text == "awful"


@every_method
@pytest.mark.slow
def test_a_method_leaves_the_model_and_the_callers_generators_alone(method):
    model, tokenizer = tiny_model()
    trusted, text = secondguess.load(model, tokenizer=tokenizer), "the lamp was very very lovely"
    before = trusted.predict(text)[0].probabilities
    np.random.seed(5)
    with torch.inference_mode():
        first, second = (trusted.explain(text, method=method)[0].scores for _ in range(2))
    assert np.array_equal(first, second)
    assert np.random.random() == np.random.RandomState(5).random()
    assert trusted.predict(text)[0].probabilities == before
    network = trusted._model.classifier.network.model
    assert not any(module._forward_hooks for module in network.modules())
    assert all(parameter.grad is None for parameter in (*network.parameters(), *model.parameters()))


@every_method
def test_a_text_of_which_the_model_reads_no_word(method):
    model, tokenizer = tiny_model()
    tokenizer.backend_tokenizer.normalizer = normalizers.BertNormalizer()
    trusted = secondguess.load(model, tokenizer=tokenizer)
    assert [len(saliency.words) for saliency in trusted.explain(["\u200b", "a lamp"], method=method)] == [0, 2]


def test_each_heads_weights_are_those_of_transformers():
    model, tokenizer = tiny_model()
    (saliency,) = secondguess.load(model, tokenizer=tokenizer).explain("the lamp was lovely")
    model.set_attn_implementation("eager")
    last = model(**tokenizer("the lamp was lovely", return_tensors="pt"), output_attentions=True).attentions[-1]
    np.testing.assert_allclose(saliency.heads, last[0, :, 0, 1:-1].detach(), atol=1e-5)


def test_comprehensiveness_equals_deleting_the_top_words_by_hand():
    model, tokenizer = tiny_model()
    words = np.array(" ".join(reviews(10)["text"]).split()[:30])
    trusted, text = secondguess.load(model, tokenizer=tokenizer, precision="fp32"), " ".join(words)
    order = np.argsort(-trusted.explain(text)[0].scores)
    shortened = [" ".join(np.delete(words, order[:top])) for top in (1, 2, 3, 6, 15)]
    found = softmax(plain_logits(model, tokenizer, [text, *shortened]), axis=1)
    predicted = found[:, found[0].argmax()]
    assert trusted.comprehensiveness(text)[0] == pytest.approx(predicted[0] - predicted[1:].mean(), abs=1e-5)


def test_occlusion_beats_the_random_control_which_is_seeded(sentiment):
    model, tokenizer = sentiment
    trusted, texts = secondguess.load(model, tokenizer=tokenizer), reviews(100, negated=0)["text"].tolist()
    assert trusted.comprehensiveness(texts, method="occlusion").mean() > 0.5
    assert trusted.comprehensiveness(texts, method="random").mean() < 0.3
    alone, other_seed = trusted, secondguess.load(model, tokenizer=tokenizer, seed=1)
    among_others = trusted.explain(texts, method="random")[5].scores
    assert np.array_equal(alone.explain(texts[5], method="random")[0].scores, among_others)
    assert not np.array_equal(other_seed.explain(texts[5], method="random")[0].scores, among_others)


def test_an_unknown_method_or_class_lists_the_choices(bytewise):
    with pytest.raises(UserError, match=r"'attention', 'distilled', 'shap', .*'occlusion', 'random'"):
        bytewise.explain("lamp", method="magic")
    with pytest.raises(UserError, match="Its classes are 'negative'"):
        bytewise.explain("lamp", target="other")


FIRST_USE_OF_SHAP = """
import gc, weakref
from secondguess.saliency.methods.partition import Shap

def explain():
    def model(): ...
    Shap().prepare()
    return weakref.ref(model)

model = explain()
gc.collect()
print("kept" if model() else "freed")
"""


@pytest.mark.slow
def test_importing_shap_does_not_keep_the_callers_model_alive():
    result = subprocess.run([sys.executable, "-c", FIRST_USE_OF_SHAP], capture_output=True, text=True, check=True)
    assert result.stdout.strip() == "freed"
