import json
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import secondguess
from secondguess import SaliencyMap, UserError
from secondguess.studies.options import Design
from secondguess.studies.schedule import schedule
from secondguess.studies.shading import pieces, shade
from secondguess.words import word_spans
from tests.samples import CLASSES, CONDITIONS, reviews, rewrite_manifest, tiny_model


def map_of(text, scores):
    spans = np.array([(0, *span) for span in word_spans(text)])[: len(scores)]
    return SaliencyMap((text,), spans, np.array(scores, dtype=float))


def frozen(study):
    with study.database.reading() as connection:
        return [tuple(row) for table in ("texts", "maps") for row in connection.execute(f"SELECT * FROM {table}")]


@pytest.mark.slow
def test_the_texts_are_balanced_agreed_on_and_measured(study, model_folder):
    assert study.summary()["texts"] == {"correct": 6, "incorrect": 6}
    assert (study.items, len(study.practised), study.texts["text"].is_unique) == (36, 2, True)
    for number, run in study.conditions["run"].items():
        predicted = secondguess.show(run).to_frame().set_index("text")["prediction"][study.texts["text"]]
        assert predicted.tolist() == study.maps.loc[study.maps["condition"] == number, "prediction"].tolist()
    assert (study.maps.groupby("text_number")["prediction"].nunique() == 1).all()
    expected = secondguess.load(model_folder).comprehensiveness(study.texts["text"], method="shap")
    assert study.maps.query("condition == 1")["comprehensiveness"].tolist() == pytest.approx(expected, abs=0.03)


def test_a_study_outlives_its_runs_and_deleting_one_names_it(study, cli, model_folder):
    before = frozen(study)
    secondguess.analyze(model_folder, reviews(40, seed=9), name="trusted", mc_passes=0)
    status, out, err = cli("delete", "reviews", "--json")
    assert (status, json.loads(out)["studies"], "'blind', 'sides'" in err) == (0, ["blind", "sides"], True)
    assert json.loads(cli("delete", "trusted", "--json")[1])["studies"] == []
    assert frozen(study) == before


def test_stored_maps_need_no_model(explained_run, workspace):
    manifest = explained_run.manifest | {"model": explained_run.manifest["model"] | {"name": "/nowhere"}}
    rewrite_manifest(explained_run.folder, manifest)
    conditions = ["reviews:attention", (explained_run, "shap")]
    with pytest.raises(UserError, match="--stored-only"):
        secondguess.study.create("mine", ["reviews:attention", "reviews:shap"], texts=30)
    assert secondguess.study.list() == []
    assert secondguess.study.create("mine", conditions, texts=4, practice=0, stored_only=True).items == 8


@pytest.mark.slow
def test_models_that_disagree_and_spell_differently(run, data_file):
    model, tokenizer = tiny_model(classes=[name.upper() for name in CLASSES[::-1]])
    secondguess.analyze(model, data_file, tokenizer=tokenizer, name="other", mc_passes=0)
    made = secondguess.study.create("mine", ["reviews:attention", "other:attention"], agreeing=False, stored_only=True)
    assert set(made.maps["prediction"]) <= set(CLASSES)
    assert "mixed" in made.summary()["texts"]
    assert "faithfulness of 44 maps is unknown" in made.warnings[-1]
    assert "stored maps" in made.warnings[-2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "blind"}, "already a study"),
        ({"name": " "}, "name must have"),
        ({"conditions": ["reviews:shap"] * 2}, "2 to 8 different"),
        ({"conditions": ["reviews:shap", "shap"]}, "RUN:METHOD"),
        ({"conditions": ["reviews:shap", "reviews:lime"]}, "no saliency method"),
        ({"conditions": ["reviews:shap", "gone:shap"]}, "no run 'gone'"),
        ({"texts": 400}, "201 wrong predictions, and there are"),
        ({"texts": 10**9}, "--texts must be from 2 to 500"),
        ({"scale": "bad|good"}, "five labels"),
        ({"design": "triple"}, "single or pair"),
        ({"top_words": 0}, "--top-words"),
    ],
)
def test_a_mistake_creates_nothing(study, options, message):
    with pytest.raises(UserError, match=message):
        secondguess.study.create(**{"name": "mine", "conditions": CONDITIONS} | options)
    assert [line["study"] for line in secondguess.study.list()] == ["sides", "blind"]


def test_the_wording_comes_from_a_file_and_a_leak_is_named(study, cli, tmp_path):
    (tmp_path / "words.txt").write_bytes("Évaluez SHAP.\r\n\r\nMerci".encode("utf-16"))
    arguments = "study", "create", "mine", *CONDITIONS, "--texts=4", "--scale=a|b|c|d| e", "--no-show-label", "--json"
    made = json.loads(cli(*arguments, f"--instructions=@{tmp_path / 'words.txt'}")[1])
    assert made["design"]["instructions"] == "Évaluez SHAP.\n\nMerci"
    assert (made["design"]["scale"], made["design"]["show_label"]) == (list("abcde"), False)
    assert "'SHAP' in the wording" in made["warnings"][0]
    assert cli(*arguments, "--consent=@nowhere.txt")[0] == 2


def test_texts_can_be_excluded_until_someone_is_invited(study):
    fewer = secondguess.study.exclude(study, [1, 2, 3, 13])
    assert (fewer.items, len(fewer.practised), fewer.minutes < study.minutes) == (27, 1, True)
    assert secondguess.study.exclude(study, 3, undo=True).summary()["excluded"] == [1, 2, 13]
    for texts, message in (([99], "no text 99"), (range(1, 12), "at least 2")):
        with pytest.raises(UserError, match=message):
            secondguess.study.exclude(study, texts)
    secondguess.study.invite(study)
    assert {turn.text for turn in secondguess.study.show(study).schedule(0)} == {*range(3, 13), 14}
    with pytest.raises(UserError, match="texts are fixed"):
        secondguess.study.exclude(study, 4)


def test_every_map_has_one_scale_and_shows_only_evidence_for_the_class():
    text = "a fine old lamp, unread"
    maps = [map_of(text, [0.9, 0.3, -5, 0, 0]), map_of(text, [9e-6, 3e-6, -1e-9, 0])]
    signed, tiny = (pieces(text, shading, 0) for shading in shade(maps, None))
    assert signed == tiny == [("a", 9), (" ", 0), ("fine", 3), (" old lamp,", 0), (" unread", -1)]


def test_the_random_control_is_as_dense_as_a_real_map_and_a_difference_is_named(study):
    shades = study.maps.assign(shades=[sorted(stretch[3] for stretch in json.loads(s)) for s in study.maps["shading"]])
    for _, (first, second, control) in shades.groupby("text_number")["shades"]:
        assert control in (first, second)
    study.maps["shading"] = [json.dumps([[0, 0, 1, 9]] * (2 + 2 * (number == 1))) for number in study.maps["condition"]]
    assert "highlights 2.0 words of a text, and SHAP on reviews 4.0" in study.warnings[0]
    assert secondguess.study.create("even", CONDITIONS, texts=4, top_words=3).warnings == []


@given(st.lists(st.lists(st.floats(-1, 1), min_size=6, max_size=6), min_size=2, max_size=4), st.integers(1, 8))
def test_top_words_gives_every_map_the_same_shades(scores, top_words):
    shadings = shade([map_of("a b c d e f", line) for line in scores], top_words)
    levels = [sorted(stretch[3] for stretch in shading) for shading in shadings]
    assert all(found == levels[0] for found in levels)
    assert 1 <= len(levels[0]) <= top_words
    for line, shading in zip(scores, shadings, strict=True):
        assert len(shading) == 1 or all(line[start // 2] > 0 for _, start, _, _ in shading)


@given(st.sampled_from(["single", "pair"]), st.integers(2, 4), st.integers(2, 25), st.integers(0, 9))
def test_orders_are_whole_counterbalanced_and_keep_a_texts_maps_apart(layout, conditions, texts, seed):
    design = Design(layout, seed=seed)
    showings = design.showings(conditions)
    orders = [schedule(design, range(texts), [], conditions, slot) for slot in range(2 * len(showings))]

    def showing(turn):
        return tuple(sorted(number for number in turn[1:] if number is not None))

    for order in orders:
        assert Counter((turn.text, showing(turn)) for turn in order) == {
            (t, s): 1 for t in range(texts) for s in showings
        }
        for text in range(texts):
            places = [place for place, turn in enumerate(order) if turn.text == text]
            assert all(later - earlier > texts // 2 for earlier, later in pairwise(places))
        first_round = Counter(map(showing, order[:texts]))
        assert np.ptp([first_round[one] for one in showings]) <= 1
        if layout == "pair":
            assert abs(sum(1 if turn[1] < turn[2] else -1 for turn in order[:texts])) <= 1
        for pair in showings * (layout == "pair"):
            assert abs(sum(1 if turn[1:] == pair else -1 for turn in order if showing(turn) == pair)) <= 1
    met_first = Counter((turn.text, showing(turn)) for order in orders for turn in order[:texts])
    assert set(met_first.values()) == {2}
    if layout == "pair":
        assert not set(orders[0]) & set(orders[1])
    assert orders[0] == schedule(design, range(texts), [], conditions, 0)


def test_raters_get_different_orders(study):
    assert len({tuple(turn.text for turn in study.schedule(slot)) for slot in range(6)}) == 6
