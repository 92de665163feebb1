import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, f1_score

import secondguess
from secondguess import UserError
from tests.samples import CLASSES, reviews, save, tiny_model


def analyse(model, data, **options):
    return secondguess.analyze(model, data, mc_passes=0, progress=False, **options)


@pytest.mark.slow
def test_the_queue_leads_with_flipped_labels_and_mixes_in_agreeing_rows(model_folder):
    data = reviews(400, negated=0)
    data.loc[:14, "label"] = data["label"][:15].map(dict(zip(CLASSES, np.roll(CLASSES, 1), strict=True)))
    review = secondguess.review(analyse(model_folder, data))
    queue = review.queue(20)
    assert queue["sample"].tolist() == [False, False, False, True] * 5
    assert set(queue.index[~queue["sample"]]) == set(range(15))
    assert queue[queue["sample"]].eval("label == prediction and split == 'test'").all()
    assert sorted(review.queue(None).index) == list(range(400))
    review.mark(queue.index[0], "ambiguous")
    assert review.queue(19).index.tolist() == queue.index[1:].tolist()


@pytest.mark.slow
def test_marks_follow_their_rows_into_another_run_and_outlive_both(run, data_file, tmp_path):
    review, errors = secondguess.review("reviews"), run.rows.index[run.rows["wrong"]]
    right = run.classes[run.rows.at[errors[0], "prediction"]]
    review.mark(errors[0], "ambiguous")
    review.mark(errors[0], "wrong_label", label=right, note="'); DROP TABLE marks; --")
    review.mark(errors[1], "model_error")
    review.mark(errors[2], "ambiguous")
    review.unmark(errors[2])
    texts = run.rows.loc[errors[:2], "text"].tolist()
    secondguess.delete("reviews")

    other = save(tmp_path / "other", *tiny_model(classes=[name.upper() for name in CLASSES[::-1]]))
    later = secondguess.review(analyse(other, pd.read_csv(data_file)[::-1].reset_index(drop=True)))
    marks = later.marks.join(later.run.rows[["text", "wrong"]]).set_index("text").loc[texts]
    assert len(later.marks) == 2
    assert marks.iloc[0][["verdict", "label", "note"]].tolist() == [
        "wrong_label",
        right.upper(),
        "'); DROP TABLE marks; --",
    ]
    assert marks.iloc[1]["verdict"] == ("model_error" if marks.iloc[1]["wrong"] else "correct")


def test_corrected_metrics_are_optimistic_until_the_sample_is_reviewed(run):
    review, frame = secondguess.review(run), run.to_frame()
    for row in frame.query("split == 'test' and label != prediction").index[:10]:
        review.mark(row, "wrong_label", label=frame.at[row, "prediction"])
    first = review.summary()
    assert (first["optimistic"], first["estimate"]) == (True, None)
    assert first["original"]["accuracy"] == run.evaluation["accuracy"]
    assert first["corrected"]["accuracy"] == pytest.approx(run.evaluation["accuracy"] + 10 / run.is_test.sum())

    sample = review.queue(None).query("sample")
    for place, (row, line) in enumerate(sample.iterrows()):
        review.mark(
            row, *["correct"] if place >= 5 else ["wrong_label"], label=line["alternative"] if place < 5 else None
        )
    found, test = review.summary(), review.to_frame()[run.is_test]
    predictions = frame["prediction"][run.is_test]
    assert (found["optimistic"], found["sample"]) == (False, {"rows": 50, "reviewed": 50, "wrong_labels": 5})
    assert found["corrected"]["accuracy"] == pytest.approx(accuracy_score(test["label"], predictions))
    assert found["corrected"]["macro_f1"] == pytest.approx(f1_score(test["label"], predictions, average="macro"))
    unread = run.evaluation["accuracy"] - 50 / run.is_test.sum()
    assert found["estimate"]["accuracy"] == pytest.approx(found["corrected"]["accuracy"] - 0.1 * unread)
    assert found["estimate"]["low"] < found["estimate"]["accuracy"] < found["estimate"]["high"]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.slow
def test_the_corrected_file_keeps_the_files_rows_columns_and_spelling(model_folder, tmp_path, cli, suffix):
    data = reviews(60)[["shop", "label", "text"]].assign(label=lambda rows: rows["label"].map(CLASSES.index))
    data.loc[3, "text"] = ""
    source, out = tmp_path / f"data.{suffix}", tmp_path / f"fixed.{suffix}"
    read = {"csv": lambda path: pd.read_csv(path, keep_default_na=False), "parquet": pd.read_parquet}[suffix]
    getattr(data, f"to_{suffix}")(source, index=False)
    review = secondguess.review(analyse(model_folder, source, name="a"))
    right = (data.at[7, "label"] + 1) % 3
    review.mark(7, "wrong_label", label=CLASSES[right], note="a note")

    status, printed, _ = cli("review", "a", "--out", out, "--json")
    fixed, expected = read(out), data.copy()
    expected.loc[7, "label"] = right
    assert (status, json.loads(printed)["warnings"]) == (0, [])
    pd.testing.assert_frame_equal(fixed[data.columns], expected)
    assert fixed.loc[7].tolist()[3:] == [data.at[7, "label"], "wrong_label", "a note"]
    assert secondguess.inspect(out)["label"] == "label"
    assert "a file that this run is made from" in cli("review", "a", "--out", source)[2]

    shutil.move(source, tmp_path / "elsewhere")
    assert "not available" in cli("review", "a", "--out", out)[1]
    assert read(out)["label"].astype(int).tolist() == expected["label"].drop(3).tolist()


@pytest.mark.slow
def test_the_corrected_file_is_read_as_it_was_analysed_and_replaces_no_input(model_folder, tmp_path):
    for name, seed in (("test.csv", 0), ("calibration.csv", 1)):
        reviews(40, seed).assign(who="Łącki").to_csv(tmp_path / name, index=False, encoding="cp1250")
    review = secondguess.review(analyse(model_folder, tmp_path / "test.csv", encoding="cp1250"), out=tmp_path / "a.csv")
    assert (set(pd.read_csv(tmp_path / "a.csv")["who"]), review.warnings) == ({"Łącki"}, [])
    run = analyse(model_folder, tmp_path / "test.csv", calibration=tmp_path / "calibration.csv", encoding="cp1250")
    with pytest.raises(UserError, match="another name"):
        secondguess.review(run, out=tmp_path / "calibration.csv")
    assert secondguess.review(run).to_frame()["split"].value_counts().to_dict() == {"test": 40, "calibration": 40}


def test_boolean_labels_stay_boolean(tmp_path):
    data = reviews(20).assign(label=[True, False] * 10)
    data.to_parquet(tmp_path / "data.parquet")
    review = secondguess.review(
        analyse(save(tmp_path / "model", *tiny_model(classes=["false", "true"])), tmp_path / "data.parquet")
    )
    review.mark(0, "wrong_label")
    pd.testing.assert_series_equal(review.to_frame()["label"], data["label"].mask(data.index == 0, False))


@pytest.mark.parametrize(
    ("row", "verdict", "options", "message"),
    [
        (9999, "ambiguous", {}, "no row 9999"),
        (0, "bad", {}, "must be one of"),
        (0, "wrong_label", {}, "which label is right"),
        (0, "wrong_label", {"label": "other"}, "no class 'other'"),
        (0, "ambiguous", {"label": "neutral"}, "Only a wrong_label"),
        (0, "ambiguous", {"note": "x" * 2001}, "at most 2,000"),
    ],
)
def test_a_bad_mark_stores_nothing(run, workspace, row, verdict, options, message):
    with pytest.raises(UserError, match=message):
        secondguess.review(run).mark(row, verdict, **options)
    assert not (workspace / "judgements.sqlite").exists()
