from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from secondguess import UserError
from secondguess.shift.synonyms import search
from secondguess.shift.synonyms.search import attack_texts
from secondguess.words import word_spans

WEIGHTS = {"great": 3, "good": 1, "fine": 0.5, "decent": -1, "passable": -2, "flick": -0.4, "awful": -3, "poor": -1}
SYNONYMS = {"great": ["good", "fine"], "good": ["fine", "passable", "decent"], "film": ["flick"], "awful": ["poor"]}


class Victim:
    """Adds up the weights of the words, and remembers what it was asked."""

    def __init__(self):
        self.calls = []

    def __call__(self, texts, pairs):
        self.calls.append((texts, pairs))
        return np.array([[0.0, sum(WEIGHTS.get(word, 0) for word in text.split())] for text in texts])


def similarity(originals, changed):
    """Each changed word costs 0.1, and "passable" a little more."""
    return np.array(
        [
            1 - sum(0.1 + 0.05 * (b == "passable") for a, b in zip(old.split(), new.split(), strict=True) if a != b)
            for old, new in zip(originals, changed, strict=True)
        ]
    )


def attack(texts, labels, victim=None, pairs=None, **options):
    substitutes = [{(a, b): SYNONYMS.get(text[a:b], []) for a, b in word_spans(text)} for text in texts]
    return attack_texts(victim or Victim(), texts, pairs, labels, substitutes, similarity, **options)


def test_the_three_outcomes():
    result = attack(["a good film", "a great film", "an awful film"], [1, 1, 1])
    assert result.to_dict("list") == {
        "text": ["a decent film", "a fine film", "an awful film"],
        "outcome": ["flipped", "failed", "already wrong"],
        "queries": [6, 5, 1],
        "words_changed": [1, 1, 0],
        "similarity": [0.9, 0.9, 1.0],
    }


def test_the_most_important_word_goes_first_and_changes_add_up():
    text = "film good great"
    assert attack([text], [1])["text"][0] == "film good fine"
    assert attack([text], [1], max_changed=1)["text"][0] == "film decent fine"


def test_a_substitute_that_helps_the_victim_is_not_kept():
    assert attack(["awful film"], [0], max_changed=1)["text"][0] == "poor film"


@given(
    texts=st.lists(st.lists(st.sampled_from([*SYNONYMS, "the", "!"]), max_size=30).map(" ".join), max_size=6),
    budget=st.integers(1, 40),
    floor=st.floats(0.3, 1),
    most=st.floats(0.05, 1),
    label=st.integers(0, 1),
)
@pytest.mark.slow
def test_the_limits_hold_and_the_report_is_true(texts, budget, floor, most, label):
    victim, shares, pairs = Victim(), [], [str(row) for row in range(len(texts))]
    options = {"budget": budget, "min_similarity": floor, "max_changed": most}
    result = attack(texts, [label] * len(texts), victim, pairs, advance=shares.append, **options)
    asked = Counter(pair for _, batch in victim.calls for pair in batch)
    assert sum(shares) == pytest.approx(1)
    assert min(shares) >= 0
    assert len(result) == len(texts)
    for pair, original, row in zip(pairs, texts, result.itertuples(), strict=True):
        assert row.queries == asked[pair] <= budget
        assert row.similarity == similarity([original], [row.text])[0] >= floor
        assert row.words_changed == sum(a != b for a, b in zip(original.split(), row.text.split(), strict=True))
        assert row.words_changed <= max(1, most * len(original.replace("!", "").split()) + 1e-6)
        before, after = Victim()([original, row.text], None).argmax(axis=1) == label
        assert row.outcome == ("failed" if after else "flipped" if before else "already wrong")
        assert before or row.text == original
        assert attack([original], [label], **options).iloc[0].tolist() == list(row[1:])


def test_ranking_a_long_text_leaves_room_to_substitute():
    text = "film " * 700 + "great " * 100 + "film " * 5
    result = attack([text], [1], budget=60, min_similarity=-1).iloc[0]
    assert result["queries"] <= 60
    assert result["text"].count("fine") >= 15


def test_rows_share_their_calls():
    one, many = Victim(), Victim()
    attack(["a good film"], [1], one)
    attack(["a good film"] * 500, [1] * 500, many)
    assert len(many.calls) == len(one.calls)


def test_more_rows_than_run_at_once(monkeypatch):
    texts, shares = ["a good film", "awful", "a great film", "good"] * 5, []
    expected = attack(texts, [1] * 20)
    monkeypatch.setattr(search, "ROWS_AT_ONCE", 3)
    assert attack(texts, [1] * 20, advance=shares.append).equals(expected)
    assert sum(shares) == pytest.approx(1)
    assert min(shares) >= 0


def test_awkward_texts_are_kept_as_failures():
    texts = ["", "!", "👍🏽", "这部电影很好", "[MASK] [SEP]"]
    result = attack(texts, [0] * len(texts))
    assert result["text"].tolist() == texts
    assert set(result["outcome"]) == {"failed"}


def test_any_other_class_is_a_flip():
    def victim(texts, pairs):
        return np.array([[-5.0, 1.0, 2.0 * ("flick" in text)] for text in texts])

    assert attack(["good film"], [1], victim, max_changed=1)["text"][0] == "good flick"


@pytest.mark.parametrize("options", [{"budget": 0}, {"min_similarity": 80}, {"max_changed": 0}])
def test_limits_that_make_no_sense_are_refused(options):
    with pytest.raises(UserError, match="must be"):
        attack(["good"], [1], **options)
