"""Finding problems, and finding none where there are none."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import secondguess
from secondguess.diagnosis.corpus import Corpus
from secondguess.diagnosis.excess import p_value
from secondguess.diagnosis.phrases import pattern_of, whole_phrase
from secondguess.diagnosis.search import search
from tests.diagnosis.shop import INTENTS, import_with_errors, tickets


def f1(run, problem, truth):
    members = (run.to_frame()["problem"] == problem.id).to_numpy()
    return 2 * (members & truth).sum() / (members.sum() + truth.sum())


@pytest.mark.parametrize("embeddings", [False, True])
def test_a_weak_topic_is_found_and_named_by_its_words(embeddings):
    rows = tickets(80)
    weak = (rows["label"] == "flights").to_numpy()
    points = pd.get_dummies(rows["label"]).to_numpy() + np.random.default_rng(0).normal(0, 0.1, (len(rows), 12))
    run = import_with_errors(rows, np.where(weak, 0.6, 0.05), embeddings=points if embeddings else None, sue_atoms=4)
    (problem,) = run.problems
    assert f1(run, problem, weak) > 0.8
    assert set(problem.name.removeprefix("Texts about “").rstrip("”").split("”, “")) <= set(INTENTS["flights"].split())


def test_the_figures_are_those_of_the_exported_rows(cli, tmp_path):
    rows = tickets(60)
    rows.loc[::6, "text"] = "if " + rows["text"]
    labels = np.arange(len(rows)) // 6 % 2
    import_with_errors(rows, np.where((rows.index % 6 == 0) & (labels == 1), 0.8, 0.05), labels=labels)
    (found,) = json.loads(cli("problems", "desk", "--json")[1])["problems"]
    table = pd.read_csv(secondguess.export("desk", tmp_path / "rows.csv"))
    wrong, members = table["label"] != table["prediction"], table["problem"] == found["id"]
    assert found["name"] == "“yes” texts with a condition (if)"
    assert members.tolist() == (table["text"].str.startswith("if ") & (table["label"] == "yes")).tolist()
    assert (found["rows"], found["errors"], found["confirmed"]) == (60, wrong[members].sum(), True)
    assert found["error_rate"] == wrong[members].mean()
    assert found["expected_rate"] == pytest.approx(wrong[~members & (table["label"] == "yes")].mean(), abs=0.002)
    tested = table["split"].eq("test") & table["label"].eq("yes")
    exact = stats.fisher_exact(pd.crosstab(members[tested], wrong[tested]), alternative="greater").pvalue
    assert (found["test"]["rows"], found["test"]["p_value"]) == ((members & tested).sum(), pytest.approx(exact))
    assert (found["cause"]["kind"], "--reference" in found["action"]) == ("unknown", True)
    assert all(row["label"] != row["prediction"] for row in found["typical_errors"])
    assert all(row["label"] == row["prediction"] for row in found["similar_correct"])


@pytest.mark.slow
def test_errors_that_follow_only_the_class_confirm_next_to_nothing():
    """The class follows the topic, so a test that left the classes out would confirm one every time."""
    rows = tickets(40).assign(text_pair="", truncated=False)
    rows["label"] = rows["label"].isin(list(INTENTS)[:6]).astype(int)
    corpus, alarms = Corpus.learn(rows, None, 0.0, rows[:0])[0], 0
    for seed in range(60):
        generator = np.random.default_rng(seed)
        corpus.rows = rows.assign(wrong=generator.random(len(rows)) < np.where(rows["label"], 0.3, 0.05))
        alarms += bool(search(corpus, generator.random(len(rows)) < 0.5).confirmed)
    assert alarms <= 3


def test_a_pattern_of_the_choosing_rows_alone_is_not_confirmed(cli):
    rows = tickets(60).assign(split=lambda rows: np.where(rows.index % 2, "test", "calibration"))
    run = import_with_errors(rows, np.where((rows["label"] == "food") & (rows["split"] != "test"), 0.9, 0.05))
    assert (len(run.problems), run.stage("problems").info["chosen"] > 0) == (0, True)
    assert run.to_frame()["problem"].isna().all()
    assert "No problem is confirmed" in cli("problems", "desk")[1]


def test_copies_of_one_error_are_no_problem():
    rows = tickets(40)
    rows.loc[:120, "text"] = "refund my zeppelin"
    labels = np.where(rows.index <= 120, 1, rows.index % 2)
    assert not len(import_with_errors(rows, np.where(rows.index <= 120, 1, 0.05), labels=labels).problems)


@pytest.mark.parametrize(
    ("words", "gap", "phrase"),
    [
        ("日本語文章書読話聞見行来食飲", "", "退款"),
        (["дом", "сад", "окно", "стол", "река", "лес", "мост"], " ", "возврат"),
    ],
)
def test_a_phrase_is_found_in_any_script(words, gap, phrase):
    generator = np.random.default_rng(0)
    texts = [[*generator.choice(list(words), 8)] for _ in range(600)]
    texts = [gap.join([*text[:4], *[phrase] * (row % 8 == 0), *text[4:]]) for row, text in enumerate(texts)]
    rows = pd.DataFrame({"text": texts, "label": ""})
    assert import_with_errors(rows, np.where(rows.index % 8, 0.05, 0.7)).problems[0].name == f"Texts with “{phrase}”"


def test_rows_outside_the_sample_get_their_problem_too(monkeypatch):
    monkeypatch.setattr("secondguess.diagnosis.stored.SAMPLE_ROWS", 500)
    monkeypatch.setattr("secondguess.diagnosis.corpus.CHUNK_ROWS", 300)
    weak = ((rows := tickets(200))["label"] == "cars").to_numpy()
    run = import_with_errors(rows, np.where(weak, 0.7, 0.05))
    assert len(run.stage("problems").array("sample")) == 1000
    assert f1(run, run.problems[0], weak) > 0.8


@pytest.mark.parametrize("texts", [["a"], ["!", "?", "."] * 30, [f"w{number}" for number in range(90)]])
def test_texts_with_nothing_to_learn_from_give_no_problem(texts):
    rows = pd.DataFrame({"text": texts, "label": ""})
    run = import_with_errors(rows, 0.5, reference=pd.DataFrame({"text": ["b", "c"], "label": ["no", "yes"]}))
    assert (run.status, len(run.problems), len(secondguess.audit(run).ranking())) == ("complete", 0, 2)


@given(st.lists(st.tuples(st.booleans(), st.booleans(), st.integers(0, 1)), min_size=1, max_size=6))
def test_the_p_value_is_that_of_every_shuffle_within_the_classes(lines):
    members, wrong, strata = map(np.array, zip(*lines, strict=True))
    orders = [
        list(order) for order in itertools.permutations(range(len(lines))) if (strata[list(order)] == strata).all()
    ]
    exact = np.mean([(members & wrong[order]).sum() >= (members & wrong).sum() for order in orders])
    assert p_value(members, wrong, strata) == pytest.approx(exact)


@pytest.mark.parametrize(
    ("phrase", "text", "found"),
    [
        ("can", "I can't", False),
        ("card", "discard the cards", False),
        ("My  card", "lost MY\ncard.", True),
        ("won't", "It won’t go", True),
        ("a.b*", "axbb", False),
        ("[via web]", "hello [via web]", True),
        ("istanbul", "Yarın İstanbul", True),
        ("退款", "我要退款了", True),
    ],
)
def test_a_phrase_matches_whole_words_and_is_no_pattern(phrase, text, found):
    assert bool(pattern_of(phrase).search(text)) == found


def test_a_term_grows_into_the_signature_that_its_texts_share():
    texts = [f"{word} -- Sent from my Quill, thanks{number}" for number, word in enumerate("abcdef")]
    assert whole_phrase("from my", texts) == "-- Sent from my Quill,"


def test_a_part_of_a_weak_class_is_compared_with_the_rest_of_that_class():
    rows = tickets(150)
    labels, has_it = (rows.index % 5 == 0).astype(int), rows.index % 25 == 0
    rows.loc[has_it, "text"] = rows["text"].str.replace(r"^\w+", "zeppelin", regex=True)
    run = import_with_errors(rows, np.select([has_it, labels == 1], [0.95, 0.35], 0.03), labels=labels)
    found = {one.name: one for one in run.problems}
    part = next(one for name, one in found.items() if "zeppelin" in name)
    assert part.expected_rate == pytest.approx(found["The other “yes” texts"].error_rate, abs=0.01)
