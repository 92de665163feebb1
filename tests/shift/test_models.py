"""The parts that run a model. Those with the default models download them from the hub."""

import numpy as np
import pytest

from secondguess import UserError
from secondguess.shift.synonyms import guard
from secondguess.shift.synonyms.contradiction import NLI_MODEL, contradicted
from secondguess.shift.synonyms.similarity import Similarity
from secondguess.shift.synonyms.substitutes import Substitutes
from secondguess.words import word_spans
from tests import samples

pytestmark = pytest.mark.slow

FILLER = "The committee met on the usual day and read the minutes of the last meeting. " * 40
AWKWARD = ["", "!", "👍🏽", "这部电影很好", "[MASK]", "[SEP] </s> <mask>"]
OPPOSITES = [
    ("This is a good film.", "good", "bad poor terrible awful"),
    ("Operating profit rose sharply last year.", "rose", "fell dropped declined decreased"),
    ("Sales decreased in the period.", "decreased", "increased rose grew improved"),
    ("It is the worst phone I have owned.", "worst", "best greatest finest"),
    ("The menu is easy to use.", "easy", "hard difficult impossible"),
    ("The heart size is normal.", "normal", "abnormal unusual"),
    ("The court rejected the appeal.", "rejected", "accepted approved upheld"),
    ("They reported a major problem.", "major", "minor small"),
]


@pytest.fixture(scope="module")
def substitutes():
    return Substitutes()


def by_word(substitutes, text):
    return {text[start:end]: words for (start, end), words in substitutes.propose([text])[0].items()}


@pytest.mark.parametrize(("text", "word", "opposites"), OPPOSITES)
def test_a_word_gets_synonyms_and_never_its_opposites(substitutes, text, word, opposites):
    found = by_word(substitutes, text)[word]
    assert not {word, *opposites.split()} & set(found)


def test_substitutes_keep_the_case_the_form_and_the_article(substitutes):
    found = by_word(substitutes, "Problems appeared quickly in a big and GREAT film.")
    assert all(word.istitle() and word.endswith("s") for word in found["Problems"])
    assert all(word.isupper() for word in found["GREAT"])
    assert "rapidly" in found["quickly"]
    assert not any(word[0] in "aeiou" for word in found["big"])


def test_function_words_numbers_names_and_addresses_are_left_alone(substitutes):
    text = "Mr. Little of Great Falls didn't and would not buy two at good.example.org, @happy or non-big 25 for john."
    assert list(by_word(substitutes, text)) == ["buy"]


def test_awkward_texts(substitutes):
    shares, texts = [], [*AWKWARD, "Wonderful", "a [MASK] wonderful [SEP] 好 film 👍🏽"]
    found = substitutes.propose(texts, shares.append)
    assert found[: len(AWKWARD)] == [{}] * len(AWKWARD)
    assert (0, 9) in found[-2]
    assert (9, 18) in found[-1]
    assert sum(shares) == pytest.approx(1)
    assert substitutes.propose([]) == []


def test_a_very_long_text_gets_bounded_work_spread_over_it(substitutes, monkeypatch):
    monkeypatch.setattr("secondguess.shift.synonyms.substitutes.MAX_WORDS", 12)
    text = "This is a good film. " * 4000
    (found,) = substitutes.propose([text])
    assert 0 < len(found) <= 12
    assert set(found) <= set(word_spans(text))
    assert max(found)[0] > 0.9 * len(text)


def test_models_load_late_and_a_failure_says_what_to_do(monkeypatch, tmp_path):
    monkeypatch.setattr(guard, "GUARD_MODEL", str(tmp_path))
    substitutes, similarity = Substitutes(), Similarity(str(tmp_path))
    with pytest.raises(UserError, match=r"(?s)keeps antonyms out.*Check the name"):
        substitutes.propose(["good"])
    with pytest.raises(UserError, match="Cannot load"):
        similarity(["good"], ["fine"])


def test_similarity_follows_meaning_and_a_long_text_does_not_hide_a_change():
    similarity, text = Similarity(), "The film was {}."
    original = text.format("wonderful")
    changed = [original, text.format("superb"), text.format("a tax return")]
    same, near, far = similarity([original] * 3, changed)
    assert same == 1 > near > 0.8 > far
    assert similarity([FILLER + original + FILLER], [FILLER + changed[2] + FILLER])[0] < 0.95
    assert np.isfinite(similarity(AWKWARD, AWKWARD[::-1])).all()
    assert similarity([], []).shape == (0,)


def test_similarity_from_a_folder_does_not_depend_on_the_batch(model_folder):
    texts = samples.reviews(40)["text"].tolist()
    together = Similarity(model_folder)(texts, texts[::-1])
    assert together[3] == pytest.approx(Similarity(model_folder)([texts[3]], [texts[-4]])[0], abs=0.01)


def test_contradictions_are_found_even_deep_in_a_long_text():
    assert NLI_MODEL != guard.GUARD_MODEL
    short, shares = "Profit {} sharply last year. ", []
    texts = [short] * 3 + [FILLER + short + FILLER] * 3
    changed = [text.format(word) for text, word in zip(texts, ["rose", "grew", "fell"] * 2, strict=True)]
    found = contradicted([text.format("rose") for text in texts] + AWKWARD, changed + AWKWARD, advance=shares.append)
    assert found.tolist() == [False, False, True] * 2 + [False] * len(AWKWARD)
    assert sum(shares) == pytest.approx(1)
    assert contradicted([], []).shape == (0,)


def test_a_model_that_is_not_for_inference_is_refused(model_folder):
    with pytest.raises(UserError, match="not an NLI model"):
        contradicted(["a"], ["b"], model=model_folder)
