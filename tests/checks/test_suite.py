import json

import numpy as np
import pytest

import secondguess
from secondguess import UserError
from tests.checks.made_up import CLASSES, ROWS, imported, kinds
from tests.dashboard.test_pages import visit

NONE = np.zeros(300, bool)
SOME = ROWS[:300].assign(text=["=1+1", "'-quoted", *ROWS["text"][2:300]])
FAILING = [("suite", "Rows that must stay right")]


def wrong_on(row):
    return np.arange(300) == row


def test_one_broken_row_of_the_suite_fails_every_later_check(cli):
    old, new = imported("old", NONE, SOME), imported("new", wrong_on(7)[::-1], SOME[::-1])
    assert secondguess.check(new, against=old).passed
    assert [one["row"] for one in json.loads(cli("suite", "old", "--add", 7, "--add", 9, "--json")[1])["rows"]] == [
        7,
        9,
    ]
    found = secondguess.check(new, against=old, tolerance=0.9)
    assert (kinds(found.regressions), found.rows("suite-1")["text"].tolist()) == (FAILING, [SOME["text"][7]])
    assert kinds(secondguess.check(new, against=new).regressions) == FAILING
    assert "new is wrong on 1" in cli("suite", "new")[1]
    assert "Must stay right" in cli("check", "new", "--against", "old")[1]
    secondguess.suite(old, remove=7)
    assert secondguess.check(new, against=old).passed
    with pytest.raises(UserError, match="no row 999"):
        secondguess.suite(old, add=[3, 999])
    assert len(secondguess.suite(old).to_frame()) == 1


def test_dropping_a_row_does_not_pass_for_getting_it_right(run):
    old, new = imported("old", NONE, SOME), imported("new", NONE[10:], SOME[10:])
    secondguess.suite(old, add=[3, 20])
    found = secondguess.check(new, against=old)
    assert kinds(found.regressions) == FAILING
    assert any("new lacks 1 row" in warning for warning in found.warnings)
    assert secondguess.suite(run).to_frame().empty  # It has other classes.
    assert secondguess.suite(new, prune=True).to_frame()["row"].tolist() == [10]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_a_suite_travels_as_a_file(suffix, tmp_path):
    secondguess.suite(imported("old", NONE, SOME), add=[0, 1, 2], out=(file := tmp_path / f"suite{suffix}"))
    old, new = (
        imported(name, wrong, SOME, workspace=tmp_path / "ci") for name, wrong in (("a", NONE), ("b", wrong_on(0)))
    )
    assert secondguess.check(new, against=old, workspace=tmp_path / "ci").passed
    (line,) = secondguess.check(new, against=old, suite=file, workspace=tmp_path / "ci").regressions
    assert (line.rows, line.before, line.after) == (3, 1, pytest.approx(2 / 3))


def test_a_typed_suite_finds_its_rows_despite_case_spacing_and_curly_quotes():
    old = imported("old", NONE, SOME)
    typed = SOME[["text"]][1:4].assign(text=["’-Quoted", f" {SOME['text'][2]} ", SOME["text"][3].replace(" ", "\xa0")])
    assert secondguess.check(old, against=old, suite=typed).passed
    assert not secondguess.check(old, against=old, suite=typed + " more").passed


def test_a_label_that_the_suite_and_the_run_disagree_on_fails():
    old, rows = imported("old", NONE, SOME), SOME[["text", "label"]][2:5]
    assert secondguess.check(old, against=old, suite=rows).passed
    other = next(name for name in CLASSES if name != rows["label"].iloc[2])
    found = secondguess.check(old, against=old, suite=rows.assign(label=[*rows["label"][:2], other]))
    assert kinds(found.regressions) == FAILING
    assert any("For 1 row, the suite has another label" in warning for warning in found.warnings)


def test_a_row_is_marked_and_unmarked_in_the_browser(run):
    def switch(app):
        return next(one for one in app.toggle if one.label == "Must stay right")

    app = switch(visit("failures", run="reviews", row="5", show="All")).set_value(True).run()
    assert secondguess.suite(run).to_frame()["row"].tolist() == [5]
    switch(app).set_value(False).run()
    assert secondguess.suite(run).to_frame().empty
