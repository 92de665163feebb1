import json

import numpy as np
import pandas as pd
import pytest

import secondguess
from secondguess.errors import UserError
from tests.tickets import LABELS, linear_model, tickets

ROWS, MEMBERS = tickets(80, noise=0.1)
SETS = [[name for name, has in zip(LABELS, line, strict=True) if has] for line in MEMBERS]
MODEL = linear_model()
FORMS = {
    "semicolons.csv": {"labels": [";".join(one) for one in SETS]},
    "commas.csv": {"labels": [", ".join(one).title() or "none" for one in SETS]},
    "bars.csv": {"tags": ["|".join(one) for one in SETS]},
    "doccano.csv": {"label": ["#".join(one) for one in SETS]},
    "spaces.csv": {"labels": [" ".join(one) for one in SETS]},
    "python.csv": {"labels": SETS},
    "numpy.csv": {"labels": [str(np.array(one)) for one in SETS]},
    "numbers.csv": {"labels": [",".join(map(str, np.flatnonzero(line))) for line in MEMBERS]},
    "arrays.csv": {"labels": list(map(str, MEMBERS.astype(int)))},
    "truths.csv": {"labels": MEMBERS.tolist()},
    "bits.csv": {"labels": [" ".join(map(str, line)) for line in MEMBERS.astype(int)]},
    "tuples.csv": {"labels": list(map(tuple, SETS))},
    "fasttext.csv": {"labels": [" ".join(f"__label__{name}" for name in one) or "none" for one in SETS]},
    "lists.jsonl": {"labels": SETS},
    "positions.parquet": {"labels": [np.flatnonzero(line).tolist() for line in MEMBERS]},
    "vectors.parquet": {"labels": MEMBERS.astype(float).tolist()},
    "columns.csv": dict(zip(LABELS[::-1], MEMBERS.T[::-1].astype(int), strict=True)),
    "booleans.xlsx": dict(zip(LABELS, MEMBERS.T, strict=True)),
}


def analyze(data, **options):
    return secondguess.analyze(MODEL, data, **{"classes": LABELS, "encoder": "none", "progress": False} | options)


@pytest.mark.parametrize("name", FORMS)
def test_each_way_to_write_them_is_read_and_corrected_in_its_own_form(tmp_path, name):
    frame, file = ROWS[["text"]].assign(**FORMS[name]), tmp_path / name
    writers = {".csv": frame.to_csv, ".parquet": frame.to_parquet, ".xlsx": frame.to_excel}
    writers.get(file.suffix, lambda file, index: frame.to_json(file, orient="records", lines=True))(file, index=False)
    run = analyze(file, label="tags" if "tags" in frame else None)
    assert np.array_equal(run.task.members(run.rows["label"]), MEMBERS)

    review, expected = secondguess.review(run), MEMBERS.copy()
    emptied, filled = int(MEMBERS.any(axis=1).argmax()), int((~MEMBERS.any(axis=1)).argmax())
    review.mark(emptied, "wrong_label", label=[])
    review.mark(filled, "wrong_label", label=["praise", "damage"])
    expected[emptied], expected[filled] = False, [True, False, True]
    corrected = review.export(tmp_path / "corrected.csv")
    assert list(pd.read_csv(corrected))[: frame.shape[1]] == list(frame) and not review.warnings
    again = analyze(corrected, label=run.record.data.columns.label)
    assert np.array_equal(again.task.members(again.rows["label"]), expected)


def test_a_correction_keeps_the_labels_that_the_model_does_not_have(tmp_path):
    ROWS[:3].assign(labels=["damage;urgent", "delay", "praise"]).to_csv(tmp_path / "rows.csv", index=False)
    (review := secondguess.review(analyze(tmp_path / "rows.csv", out_of_scope="urgent"))).mark(
        0, "wrong_label", label=["praise"]
    )
    assert pd.read_csv(review.export(tmp_path / "corrected.csv")).at[0, "labels"] == "praise;urgent"


def test_an_export_is_read_back_whatever_the_labels_are_called():
    names = ["a;b", "[x]", "none"]
    run = analyze(ROWS.assign(labels=[json.dumps(np.array(names)[line].tolist()) for line in MEMBERS]), classes=names)
    again = analyze(run.to_frame()[["text", "label"]], classes=names)
    assert np.array_equal(again.task.members(again.rows["label"]), MEMBERS)


def test_an_empty_cell_is_no_label_unless_the_file_says_that_in_another_way():
    cells = ["damage", "", "?", "delay;praise"]
    run = analyze(ROWS[:4].assign(labels=cells))
    assert run.to_frame()["label"].tolist() == ["damage", "(none)", "delay; praise"]
    assert "empty_sets" in run.summary()["warning_codes"]
    assert analyze(ROWS[:5].assign(labels=[*cells, "(none)"])).rows["row"].tolist() == [0, 3, 4]
    rows = ROWS[:3].assign(labels=["fine", "spam;delay", "damage;praise"])
    run = analyze(rows, out_of_scope="fine", ignore_label="spam")
    assert (
        run.to_frame()["label"].tolist() == ["(none)", "damage; praise"]
        and "absent_labels" in run.summary()["warning_codes"]
    )
    assert secondguess.inspect(rows, multi_label=True)["classes"] == dict.fromkeys(
        ["fine", "delay", "spam", "damage", "praise"], 1
    )


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"label": MEMBERS[:, 0].astype(int)}, "says yes or no to one label"),
        ({"damage": MEMBERS[:, 0], "delay": MEMBERS[:, 1]}, "no column for 'praise'.*--classes=damage,delay"),
        (FORMS["columns.csv"] | {"delay": np.where(MEMBERS[:, 1], 1, -1)}, "must hold 0 or 1"),
        ({"labels": MEMBERS[:, :2].astype(int).tolist()}, "no column for 'praise'"),
        ({"labels": ["damage;rude"] * 80}, "no class for 'rude'"),
        ({"labels": [np.flatnonzero(np.roll(line, 1)).tolist() for line in MEMBERS]}, "in another order"),
    ],
)
def test_what_could_be_misread_is_refused(columns, message):
    with pytest.raises(UserError, match=message):
        analyze(ROWS[["text"]].assign(**columns))


def test_the_fence_that_closes_a_copied_table_is_no_row_without_labels(tmp_path):
    (file := tmp_path / "tags.csv").write_text("```csv\ntext,labels\nit came late,late;rude\nall was fine,\n```\n")
    assert secondguess.inspect(file, multi_label=True)["rows"] == 2
