import json
from xml.etree import ElementTree

import numpy as np
import pytest

import secondguess
from secondguess import UserError
from tests.checks.made_up import CLASSES, ROWS, errors, imported, kinds
from tests.dashboard.test_pages import markup, visit, words
from tests.diagnosis import shop
from tests.samples import AWKWARD, reviews

IS_HOTEL = (ROWS["label"] == "hotels").to_numpy()
USUAL = errors(0.1, 0)


@pytest.fixture
def traded():
    """The new model has half the errors, apart from one class that it has lost."""
    wrong = np.where(IS_HOTEL, USUAL | errors(0.25, 1), USUAL & errors(0.3, 2))
    return imported("old", USUAL), imported("new", wrong), wrong


def test_better_overall_and_worse_on_one_class_fails_and_names_it(traded, cli, tmp_path):
    files = "--markdown", tmp_path / "check.md", "--junit", tmp_path / "check.xml"
    status, out, _ = cli("check", "new", "--against", "old", "--json", *files)
    found, wrong = json.loads(out), traded[2]
    (line,) = (one for one in found["regressions"] if one["kind"] == "class")
    assert (status, found["passed"], line["name"], line["rows"]) == (1, False, "hotels", 100)
    assert (line["before"], line["after"]) == pytest.approx((1 - USUAL[IS_HOTEL].mean(), 1 - wrong[IS_HOTEL].mean()))
    assert found["improvements"][0]["kind"] == "overall"
    assert "hotels" in found["new_problems"][0]["name"]
    assert "| Class “hotels” | **Worse** | 100 |" in (tmp_path / "check.md").read_text(encoding="utf-8")
    cases = ElementTree.parse(tmp_path / "check.xml").findall("testsuite/testcase")
    failing = [case.get("name") for case in cases if case.find("failure") is not None]
    assert (len(cases), len(failing), failing[0]) == (len(found["lines"]), len(found["regressions"]), "Class “hotels”")

    rows = secondguess.check("new", against="old").rows(line["id"])
    assert sorted(rows["row"]) == np.flatnonzero(IS_HOTEL & (wrong != USUAL)).tolist()
    assert "new is worse than old on the class “hotels”" in " ".join(cli("check", "new", "--against", "old")[1].split())
    assert cli("check", "new", "--against", "old", "--tolerance", 0.5)[0] == 0
    assert cli("check", "new", "--against", "old", "--skip", "class,new_problem", "--skip", "calibration")[0] == 0


def test_compare_opens_with_the_verdict_and_each_line_leads_to_its_rows(traded):
    found = secondguess.check("new", against="old")
    line, app = found.regressions[0], visit("compare")
    assert words(app).strip().startswith(found.summary()["finding"])
    assert f"line={line.id}" in markup(app)
    app = visit("compare", runs=["old", "new"], line="overall-1")
    assert f"All rows: {(USUAL & ~traded[2]).sum()} fixed, {(~USUAL & traded[2]).sum()} broken." in words(app)
    for other in found.lines[-2:]:
        assert other.name in words(visit("compare", runs=["old", "new"], line=other.id))
    assert "Passed" in words(visit("compare", runs=["old", "new"], tolerance="50"))


def test_a_group_a_saved_slice_and_calibration_are_lines_of_their_own():
    old, is_north = imported("old", USUAL), (ROWS["desk"] == "north").to_numpy()
    shifted = imported("shifted", np.where(is_north, USUAL | errors(0.1, 1), False))
    assert kinds(secondguess.check(shifted, against=old).regressions) == [("group", "desk: north")]
    secondguess.problems(old, where="price=3", of_class="cars", keep=True)
    secondguess.problems(old, phrase="soon", keep=True)
    hit = imported("hit", USUAL | (ROWS["text"].str.contains("soon").to_numpy() & errors(0.1, 3)))
    assert ("slice", "Texts with “soon”") in kinds(secondguess.check(hit, against=old).regressions)
    assert "soon" not in secondguess.check(hit, against=old).to_markdown(texts=False)
    (line,) = secondguess.check(imported("bold", USUAL, margins=20), against=old).regressions
    assert (line.kind, line.after) == ("calibration", pytest.approx(USUAL.mean(), abs=1e-6))


def test_a_modest_model_may_gain_accuracy_but_not_lose_confidence():
    old = imported("old", USUAL, margins=3)
    better = secondguess.check(imported("better", USUAL & errors(0.2, 1), margins=3), against=old)
    assert better.to_frame().set_index("kind").at["calibration", "verdict"] == "tolerated"
    assert [line.kind for line in secondguess.check(imported("shy", USUAL, margins=2), against=old).regressions] == [
        "calibration"
    ]


def test_a_model_that_cannot_tell_its_errors_automates_less():
    noise, rows = np.random.default_rng(0).normal(size=len(ROWS)) / 2, ROWS[["label"]]  # The texts would tell.
    old, new = (
        imported("old", USUAL, rows, margins=7 - 4 * USUAL + noise),
        imported("new", USUAL, rows, margins=5 + noise),
    )
    (line,) = secondguess.check(new, against=old, skip="calibration").regressions
    assert (line.kind, line.before, line.after) == ("automation", secondguess.gate(old).coverage, 0)
    assert secondguess.check(old, against=new, skip="calibration").improvements[0].kind == "automation"


def test_rows_are_paired_in_any_order_and_the_rest_are_counted():
    old, order = imported("old", USUAL), np.random.default_rng(0).permutation(len(ROWS))[:1000]
    rows, wrong = ROWS.iloc[order].copy(), USUAL[order].copy()
    # The old model said the next class on its errors, and five of them turn out to be right.
    mended = np.flatnonzero(wrong)[:5]
    rows.iloc[mended, 1], wrong[mended] = (
        [CLASSES[(CLASSES.index(one) + 1) % 12] for one in rows["label"].iloc[mended]],
        False,
    )
    rows.iloc[-7:, 0] = [f"another text {turn}" for turn in range(7)]
    found = secondguess.check(imported("new", wrong, rows), against=old)
    assert found.counts == {"paired": 993, "only_old": 207, "only_new": 7, "set_aside": 0, "relabelled": 5}
    assert found.passed and found.rows().empty
    assert "207 rows only in old" in found.to_markdown()
    without = secondguess.check(imported("part", USUAL[~IS_HOTEL], ROWS[~IS_HOTEL]), against=old)
    assert "No row of 'hotels' is in both runs" in without.warnings[0]


@pytest.mark.parametrize("classes", [CLASSES[::-1], ["billing", *CLASSES], [CLASSES[1], CLASSES[0], *CLASSES[2:]]])
def test_classes_are_matched_whatever_their_numbers(classes):
    old, wrong = imported("old", USUAL), errors(0.5, 2)
    found = secondguess.check(imported("new", wrong, classes=classes), against=old)
    assert (found.passed, found.counts["paired"], found.counts["relabelled"]) == (False, 1200, 0)
    assert (found.lines[0].before, found.lines[0].after) == pytest.approx((1 - USUAL.mean(), 1 - wrong.mean()))


def test_a_renamed_class_is_known_by_its_rows_and_a_new_one_is_named():
    labels = ROWS["label"].replace("hotels", "rooms").mask((ROWS["label"] == "food") & (ROWS.index % 4 == 0), "pizza")
    classes, pizzas = sorted(set(labels), reverse=True), (labels == "pizza").sum()
    new = imported("new", USUAL, ROWS.assign(label=labels), classes=classes)
    found = secondguess.check(new, against=imported("old", USUAL))
    assert (found.counts["paired"], found.counts["relabelled"], found.rows().empty) == (1200 - pizzas, 0, True)
    assert "No row of 'pizza' is in both runs" in found.warnings[0]


def test_without_texts_the_json_quotes_no_cell(cli):
    rows = ROWS.assign(desk=np.where(ROWS.index % 3, "open", "secret"))
    (
        imported("old", USUAL, rows),
        imported("new", USUAL | ((rows["desk"] == "secret") & errors(0.4, 1)).to_numpy(), rows),
    )
    assert "secret" in cli("check", "new", "--against", "old", "--json")[1]
    assert "secret" not in cli("check", "new", "--against", "old", "--json", "--no-texts")[1]


def test_copies_of_one_text_are_one_piece_of_evidence():
    rows = ROWS.iloc[[*range(600), *[0] * 60]]
    old, new = (
        imported("old", np.zeros(660, bool), rows),
        imported("new", (rows["text"] == rows["text"].iloc[0]).to_numpy(), rows),
    )
    assert secondguess.check(new, against=old).passed


def test_training_rows_prove_nothing():
    old = imported("old", USUAL)
    learned = imported("learned", USUAL & (np.arange(1200) >= 600), reference=ROWS[:600])
    found = secondguess.check(learned, against=old)
    assert (found.counts["set_aside"], found.improvements) == (600, [])
    with pytest.raises(UserError, match="no fair test"):
        secondguess.check(imported("all", USUAL & False, reference=ROWS), against=old)


def test_a_fix_is_proven_on_rows_that_did_not_choose_the_problem(workspace):
    faulty = shop.analyse(*shop.planted("training_labels", "scarce"), workspace, name="faulty")
    mended = shop.analyse(*shop.planted("scarce"), workspace, name="mended")
    found = secondguess.check(mended, against=faulty)
    lines = {line.name: line for line in found.lines if line.kind == "problem"}
    hotels, flights = (lines[f"Texts of the class “{name}”"] for name in ("hotels", "flights"))
    assert (hotels.verdict, hotels.remains, flights.verdict, flights.remains) == ("better", False, "same", True)
    assert hotels.rows == (faulty.to_frame().query("split == 'test'")["label"] == "hotels").sum()
    assert "1 is fixed" in found.to_markdown() and not found.new_problems


@pytest.mark.slow
def test_shifted_texts_are_compared_where_both_runs_have_them(run, tatu_run):
    run = secondguess.attack(run, kinds="typos", rows=80, progress=False)
    assert any("was not given the shifted texts" in one for one in secondguess.check(tatu_run, against=run).warnings)
    other = secondguess.attack(tatu_run, kinds="typos", rows=80, progress=False)
    (line,) = (one for one in secondguess.check(other, against=run).lines if one.kind == "shift")
    assert [line.before, line.after] == pytest.approx(
        [one.shifts["typos"]["shifted"]["accuracy"] for one in (run, other)]
    )
    assert line.name in words(visit("compare", runs=["reviews", "trusted"], line=line.id))


def test_users_text_stays_text_in_both_files():
    classes = [*AWKWARD, "@everyone | \x01"]
    rows = ROWS.assign(label=np.resize(classes, len(ROWS)))
    found = secondguess.check(
        imported("<b>new", errors(0.5, 1), rows, classes=classes), against=imported("old", USUAL, rows, classes=classes)
    )
    names = [case.get("name") for case in ElementTree.fromstring(found.to_junit()).iter("testcase")]
    assert all(f"Class “{name}”" in names for name in AWKWARD)
    assert not any(part in found.to_markdown() for part in ("![x]", "<!--", "<b>", "*or*", "@everyone", " <script"))
    assert not any(part in found._repr_html_() for part in ("<!--", "<b>new", "<script"))


def test_mistakes_exit_2_and_write_nothing(cli, tmp_path):
    imported("old", USUAL)
    imported("other", USUAL[:300], reviews(300).assign(label=ROWS["label"][:300]))
    (mine := tmp_path / "notes.md").write_text("mine")
    for arguments, cause in {
        ("absent",): "no run 'absent'",
        ("other",): "no row in common",
        ("old", "--tolerance", 5): "--tolerance",
        ("old", "--skip", "classes"): "--skip",
        ("old", "--markdown", mine): "--force",
        ("old", "--junit", tmp_path / "absent" / "a.xml"): "Give --junit an .xml file in a folder that exists",
    }.items():
        status, _, err = cli("check", "old", "--against", *arguments)
        assert (status, cause in err) == (2, True), err
    assert (mine.read_text(), cli("check", "old", "--against", "old")[0]) == ("mine", 0)
