import random
import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from secondguess.shift.diff import word_diff
from secondguess.shift.synonyms.passages import changed_passages

TEXTS = st.text() | st.lists(st.sampled_from(["a", "good", "film", " ", " ", "\n", "!", "好", "👍🏽"])).map("".join)


def assert_joins_up(pieces, original, changed):
    assert "".join(text for kind, text in pieces if kind != "added") == original
    assert "".join(text for kind, text in pieces if kind != "removed") == changed
    assert all(text for _, text in pieces)


@given(TEXTS, TEXTS)
def test_the_pieces_join_to_both_texts(original, changed):
    assert_joins_up(word_diff(original, changed), original, changed)


@pytest.mark.parametrize(
    ("original", "changed", "expected"),
    [
        ("", "", []),
        ("!", "!", [("same", "!")]),
        ("good", "goood", [("removed", "good"), ("added", "goood")]),
        ("a good film.", "a fine film.", [("same", "a "), ("removed", "good"), ("added", "fine"), ("same", " film.")]),
        ("it works", "it never works", [("same", "it "), ("added", "never "), ("same", "works")]),
        ("很好吗", "很坏吗", [("same", "很"), ("removed", "好"), ("added", "坏"), ("same", "吗")]),
    ],
)
def test_whole_words_are_marked(original, changed, expected):
    assert word_diff(original, changed) == expected


@pytest.mark.parametrize("vocabulary", [1, 5, 3000])
@pytest.mark.parametrize("replacement", ["new", "two more"])
@pytest.mark.slow
def test_a_long_text_with_few_changes_is_quick_and_exact(vocabulary, replacement):
    generator = random.Random(0)
    words = [f"w{generator.randrange(vocabulary)}" for _ in range(20_000)]
    original = " ".join(words)
    changed = " ".join(replacement if place % 1000 == 7 else word for place, word in enumerate(words))
    start = time.process_time()
    pieces = word_diff(original, changed)
    assert time.process_time() - start < 3
    assert_joins_up(pieces, original, changed)
    if vocabulary > 1 or replacement == "new":
        assert sum(len(text) for kind, text in pieces if kind != "same") < 400


def test_a_short_text_is_one_passage():
    assert changed_passages("a good film", "a fine film", 2) == [("a good film", "a fine film")]
    assert changed_passages("a good film", "a good film", 2) == []


def test_a_long_text_gives_a_passage_round_each_change():
    text = "filler " * 100 + "it {} and {} here " + "filler " * 100 + "{}"
    assert changed_passages(text.format("rose", "rose", "good"), text.format("fell", "sank", "bad"), 12) == [
        ("filler it rose and rose here", "filler it fell and sank here"),
        ("filler good", "filler bad"),
    ]


def test_the_parts_without_models_do_not_import_torch():
    modules = ", ".join(f"secondguess.shift.{name}" for name in ("diff", "perturb", "synonyms.search"))
    code = f"import sys, {modules}; sys.exit('torch' in sys.modules or 'transformers' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
