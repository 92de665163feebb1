"""The distilled maps of a whole run, and what is made of them."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import transformers

import secondguess
from secondguess import UserError
from secondguess.diagnosis.corpus import Corpus
from secondguess.diagnosis.search import search
from secondguess.diagnosis.shortcuts import find_shortcut
from secondguess.saliency import distilling, drivers
from secondguess.saliency.results import error_words, sample_ids
from secondguess.saliency.stored import one_pass_map, possible_methods, usual_method
from tests.samples import CLASSES, MOODS, QUICK_TRAINING, plain_logits, reviews

pytestmark = pytest.mark.slow

CHEAP = {"methods": "distilled", "failures": 0, "progress": False}


def teachers(run):
    return run.stage("word_head").array("teachers").tolist()


def with_lead(run, lead):
    """The same run, had its distilled map led attention by so much."""
    run.stage("saliency").info["methods"]["distilled"]["lead"]["attention"] = lead
    return run


def test_every_row_has_the_map_that_it_would_get_alone(explained_run):
    run = explained_run
    maps = [one_pass_map(run, position, "distilled") for position in range(len(run.rows))]
    assert [" ".join(word.text for word in one.words) for one in maps] == run.rows["text"].tolist()
    for position in run.rows.index.get_indexer(sample_ids(run)):
        np.testing.assert_allclose(maps[position].scores, run.saliency_map(position, "distilled").scores, atol=0.02)
    assert run.saliency["distilled"]["comprehensiveness"] > 0.8 * run.saliency["occlusion"]["comprehensiveness"]


def test_the_rows_that_measure_the_head_never_teach_it(model_folder):
    rows = reviews(120).assign(split=["calibration"] * 30 + ["dev"] * 10 + ["test"] * 80)
    secondguess.analyze(model_folder, rows, name="few", mc_passes=0, progress=False)
    for size, taught in ((10, 80), (60, 60), (80, 40)):
        run = secondguess.explain("few", rows=size, **CHEAP)
        assert len(teachers(run)) == taught and not set(teachers(run)) & set(sample_ids(run))


def test_a_head_is_kept_until_more_texts_are_asked_to_teach_it(explained_run, monkeypatch):
    before = teachers(explained_run)
    with monkeypatch.context() as patched:
        patched.setattr(distilling, "teach", None)
        for options in ({"rows": 0}, {"rows": 12}, {"rows": 20, "methods": "occlusion"}):
            run = secondguess.explain("reviews", **CHEAP | options)
            assert teachers(run) == before and {"distilled", "attention"} <= set(run.saliency)
    run = secondguess.explain("reviews", rows=30, **CHEAP)
    assert (len(before), len(teachers(run))) == (160, 240)
    assert run.saliency["distilled"]["rows"] == 30


def test_with_too_few_rows_to_teach_it_the_method_is_left_out(model_folder):
    run = secondguess.analyze(model_folder, reviews(12)[["text"]], name="few", mc_passes=0, progress=False)
    run = secondguess.explain(run, rows=10, **CHEAP)
    assert "distilled" not in possible_methods(run) and "16 or more rows" in " ".join(run.summary()["warnings"])
    with pytest.raises(UserError, match="has no distilled maps"):
        run.driving_words  # noqa: B018


@pytest.mark.parametrize("file", ["word_head-*/hidden.npy", "distilled-*/scores.npy"])
def test_a_damaged_head_or_map_is_rebuilt_by_the_command_that_the_error_names(explained_run, file, cli):
    before = explained_run.driving_words
    (path,) = explained_run.folder.glob(f"stages/{file}")
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(UserError, match="run: secondguess explain") as caught:
        secondguess.show("reviews")
    assert cli(*str(caught.value).rpartition("secondguess ")[2].split())[0] == 0
    pd.testing.assert_frame_equal(secondguess.show("reviews").driving_words, before)


def test_the_distilled_map_is_shown_first_only_where_it_beats_attention(explained_run, finished_run):
    assert usual_method(finished_run) == "attention"
    assert [usual_method(with_lead(explained_run, lead)) for lead in (0.1, -0.1)] == ["distilled", "attention"]


def test_the_driving_words_equal_a_count_over_the_maps(explained_run):
    rows, counts, errors = explained_run.to_frame(), Counter(), Counter()
    for position, row in enumerate(rows.itertuples()):
        found = one_pass_map(explained_run, position, "distilled")
        for word in {word.text for word in found.top(3) if word.score >= found.scores.mean()}:
            counts[row.prediction, word] += 1
            errors[row.prediction, word] += row.prediction != row.label
    table = explained_run.driving_words.set_index(["class", "word"])
    assert table["rows"].to_dict() == {key: rows for key, rows in counts.items() if rows > 1}
    assert table["errors"].to_dict() == {key: errors[key] for key in table.index}
    for name in CLASSES:
        word = table.loc[name].index[0]
        assert word in MOODS[name]
        rate = (rows.query("prediction == @name")["label"] != name).mean()
        expected = errors[name, word] - rate * counts[name, word]
        assert table.at[(name, word), "excess_errors"] == pytest.approx(expected)
    tested = error_words(with_lead(explained_run, 0.1), None).set_index("word")["errors"]
    words = drivers.words_of_rows(explained_run)[explained_run.is_test & explained_run.rows["wrong"]]
    assert len(tested) and all(words.str.contains(rf"\b{word}\b").sum() == n for word, n in tested.items())
    assert drivers.summary_table(explained_run)["Prediction"].tolist() == CLASSES


def test_a_stored_deletion_flips_the_row_in_plain_transformers(explained_run, model_folder):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(model_folder)
    tokenizer, rows = transformers.AutoTokenizer.from_pretrained(model_folder), explained_run.to_frame()
    assert sum(explained_run.smallest_deletion(position) is not None for position in rows.index) == 3
    # A sure error may have no deletion that flips it, and a row that is right loses its class with its key word.
    right = rows.query("label == prediction").groupby("label").head(1)["row"].tolist()
    run = secondguess.explain(explained_run, rows=0, failures=0, also=right, progress=False)
    flips = {position: flip for position in rows.index if (flip := run.smallest_deletion(position))}
    assert len(flips) == 6 and any(flip.spans for flip in flips.values())
    for position, flip in flips.items():
        text = rows["text"][position]
        for _, start, end in reversed(flip.spans):
            text = text[:start] + text[end:]
        if flip.spans:
            assert CLASSES[plain_logits(model, tokenizer, [text]).argmax()] == flip.prediction
            assert flip.prediction != rows["prediction"][position]


def test_explaining_gives_the_maps_to_the_problems_and_a_repeated_analysis_keeps_them(
    explained_run, model_folder, data_file
):
    keys = [explained_run.stage(name).key for name in ("distilled", "problems")]
    assert keys[0] in explained_run.stage("problems").record.depends_on
    again = secondguess.analyze(model_folder, data_file, name="reviews", mc_passes=3, progress=False)
    assert [again.stage(name).key for name in ("distilled", "problems")] == keys


def swayed_rows():
    """Among many words, `sadly` makes a few more errors than chance would, which are all of one kind."""
    generator, size = np.random.default_rng(0), 1200
    texts = pd.Series([" ".join(f"w{word}" for word in generator.integers(600, size=12)) for _ in range(size)])
    labels, has_it, wrong = np.arange(size) // 2 % 2, np.arange(size) < 48, generator.random(size) < 0.1
    wrong[has_it] = (labels[has_it] == 1) & (np.arange(48) < 24)
    rows = {"text": texts + np.where(has_it, " sadly", " w0"), "text_pair": "", "label": labels, "wrong": wrong}
    return pd.DataFrame(rows).assign(prediction=labels ^ wrong, truncated=False, driving=np.where(has_it, "sadly", ""))


def test_a_word_that_drives_predictions_needs_less_evidence_to_be_tried(monkeypatch):
    monkeypatch.setattr("secondguess.diagnosis.search.TOPIC_COST", np.inf)  # Random words have no topics.
    rows = swayed_rows()
    corpora = (Corpus.learn(part, None, 0.0, rows[:0])[0] for part in (rows.drop(columns="driving"), rows))
    found = [[rule.value for rule, _ in search(one, np.arange(len(rows)) % 2 == 0).confirmed] for one in corpora]
    assert found == [[], ["sadly"]]


def test_a_shortcuts_evidence_counts_the_errors_whose_maps_point_at_it():
    rows = swayed_rows()
    rows.loc[[2, 3], "driving"] = "w1"
    corpus, errors = Corpus.learn(rows, None, 0.0, rows[:0])[0], np.flatnonzero(rows["wrong"][:48])
    cause = find_shortcut(
        corpus, errors, None, np.zeros(0), lambda texts, _: np.array(["sadly" not in t for t in texts])
    )
    assert (cause.phrase, cause.evidence["driven"], cause.evidence["mapped"]) == ("sadly", 10, 12)


def test_a_gate_gives_the_driving_words_and_the_same_decisions(explained_run, workspace):
    texts, found = explained_run.rows["text"].head(30).tolist(), {}
    for name, lead in (("plain", -1), ("mapped", 1)):
        secondguess.gate(with_lead(explained_run, lead), risk=0.3, estimator="sr", out=workspace / name)
        secondguess.score(workspace / name, pd.DataFrame({"text": [*texts, ""]}), out=workspace / f"{name}.csv")
        found[name] = pd.read_csv(workspace / f"{name}.csv")
    pd.testing.assert_frame_equal(found["mapped"].drop(columns="driving_words"), found["plain"], atol=1e-3)
    words = found["mapped"]["driving_words"].dropna().map(json.loads).tolist()
    assert [one[0] for one in words] == [one.split(", ")[0] for one in drivers.words_of_rows(explained_run)[:30]]
    assert secondguess.load(workspace / "mapped").predict(texts[0])[0].driving_words == words[0]


def test_the_variant_brings_its_own_head_to_load_and_to_a_run(base_folder, training_rows, data_file, workspace):
    secondguess.train(base_folder, training_rows, out=workspace / "m", distilled=True, epochs=6, **QUICK_TRAINING)
    run = secondguess.analyze(workspace / "m", data_file, name="own", mc_passes=0, progress=False)
    assert usual_method(run) == "distilled" and teachers(run) == []
    answers = secondguess.load(workspace / "m").predict(run.rows["text"].head(40))
    for position, answer in enumerate(answers):
        np.testing.assert_allclose(answer.saliency.scores, run.saliency_map(position, "distilled").scores, atol=0.02)
    deciding = {word for words in MOODS.values() for word in words}
    assert np.mean([answer.saliency.top(1)[0].text in deciding for answer in answers]) >= 0.8
    assert teachers(secondguess.explain(run, rows=5, **CHEAP)) == []
    (workspace / "m" / "word_head.npz").write_bytes(b"lost")
    with pytest.raises(UserError, match="missing or damaged"):
        secondguess.load(workspace / "m")
