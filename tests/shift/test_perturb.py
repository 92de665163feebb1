import pytest
from hypothesis import given
from hypothesis import strategies as st

from secondguess import UserError
from secondguess.shift.perturb import NEIGHBOURS, with_casing, with_typos
from tests import samples


@pytest.mark.parametrize("perturb", [with_typos, with_casing])
@given(texts=st.lists(st.text(), max_size=5), seed=st.integers())
def test_a_result_depends_only_on_the_text_and_the_seed(perturb, texts, seed):
    assert perturb(texts, seed=seed) == [perturb([text], seed=seed)[0] for text in texts]


@pytest.mark.parametrize("perturb", [with_typos, with_casing])
def test_every_text_changes_and_the_seed_matters(perturb):
    texts = samples.reviews(200)["text"].tolist()
    assert all(new != old for old, new in zip(texts, perturb(texts, seed=0), strict=True))
    assert perturb(texts, seed=0) != perturb(texts, seed=1)


@pytest.mark.parametrize("perturb", [with_typos, with_casing])
def test_a_text_without_letters_to_change_is_kept(perturb):
    texts = ["", "!", "👍🏽", "这部电影很好", "2024 3.5%"]
    assert perturb(texts, seed=0) == texts


@given(st.integers())
def test_one_typo_spares_short_words_numbers_and_spacing(seed):
    (text,) = with_typos(["not  12345\nsuperb!"], seed=seed, rate=0)
    assert text.startswith("not  12345\ns")
    assert text.endswith("!")
    assert "superb!" not in text


def test_the_rate_is_the_share_of_words_with_a_typo():
    (text,) = with_typos(["kettle " * 5000], seed=0, rate=0.2)
    assert 1 - text.split().count("kettle") / 5000 == pytest.approx(0.2, abs=0.02)
    with pytest.raises(UserError, match="from 0 to 1"):
        with_typos(["kettle"], seed=0, rate=10)


def test_neighbouring_keys():
    assert set(NEIGHBOURS["s"]) == set("weadzx")
    assert all(key in NEIGHBOURS[other] for key, others in NEIGHBOURS.items() for other in others)


@given(st.text(), st.integers())
def test_casing_changes_nothing_else(text, seed):
    assert with_casing([text], seed=seed)[0].upper().casefold() == text.upper().casefold()
