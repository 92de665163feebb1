import html
import json
import re
import shutil

import pytest

import secondguess
from secondguess.reporting import pins
from secondguess.store.database import Database
from tests.dashboard.test_pages import markup, visit, words
from tests.samples import AWKWARD, FILLERS, MOODS, reviews, simulate_rater
from tests.store.test_formats import FIXTURES


def body(path):
    """Without Plotly's own code."""
    return path.read_text().partition("<body")[2].partition("<script>")[0]


def pin(workspace, exhibit, caption, *runs, **options):
    return pins.add_pin(Database(workspace), exhibit.stored(), caption, runs=runs, **options)


@pytest.mark.slow
def test_the_report_has_the_findings_the_pins_the_study_and_the_settings(study, workspace, cli):
    run, other = secondguess.show("reviews"), secondguess.show("trusted")
    for name in "AB":
        simulate_rater(study, f"Rater {name}", lambda turn: 5 - 2 * turn.condition, comment="a private remark")
    pin(workspace, secondguess.figure("confusion", run), "Look at neutral", run)
    pin(workspace, secondguess.figure("confusion", other), "Of the other", other)
    status, out, _ = cli("report", "reviews", "--out", workspace / "r.html", "--failures", 2, "--json")
    page = html.unescape(body(workspace / "r.html"))
    surest = run.to_frame().query("label != prediction").nsmallest(3, "u_sr")["row"].tolist()
    assert (status, json.loads(out)["runs"]) == (0, ["reviews"])
    assert [f"<h4>Row {row}</h4>" in page for row in surest] == [True, True, False]
    for part in (
        f"right on {run.evaluation['accuracy']:.1%}",
        "Look at neutral",
        "Study: blind",
        "2 of 2 raters have finished",
    ):
        assert part in page
    assert run.manifest["model"]["revision"] in page and "secondguess analyze " in page
    assert not any(part in page for part in ("Of the other", "Rater A", "private remark"))
    both = body(secondguess.report(run, other, out=workspace / "both.html"))
    assert "Of the other" in both and "The runs compared" in both


@pytest.mark.slow
def test_without_texts_no_word_of_any_row_is_left(model_folder, workspace):
    data = reviews(600)
    data["shop"] = data["text"].str.contains("not").map({True: "secretshop", False: "othershop"})
    run = secondguess.analyze(model_folder, data, mc_passes=0, explain=3, progress=False)
    for name in ("force", "saliency", "sample"):
        pin(workspace, secondguess.figure(name, run, row=0), "", run)
    pin(workspace, secondguess.figure("slices", run), "", run)
    telling = re.compile(
        "|".join([*(w for mood in MOODS.values() for w in mood if w != "plain"), *FILLERS[4:9], "secretshop"])
    )
    assert {"secretshop", "kettle"} <= set(telling.findall(body(secondguess.report(run, out=workspace / "with.html"))))
    discreet = body(secondguess.report(run, out=workspace / "without.html", texts=False))
    assert telling.findall(discreet.replace("grey text", "")) == []
    assert "Weak slices" in discreet and "Towards uncertainty" in discreet


@pytest.mark.slow
def test_pins_outlive_their_run_and_say_when_it_has_changed(run, workspace, model_folder, capsys):
    exhibit = secondguess.figure("sample", run, row=3)
    first, second = (pin(workspace, exhibit, caption, run) for caption in ("One", "Two"))
    assert "computed again" not in words(visit("report"))
    secondguess.analyze(model_folder, reviews(50, seed=5), name="reviews", mc_passes=0, progress=False)
    assert "computed again since" in body(secondguess.report("reviews", out=workspace / "r.html"))
    secondguess.delete("reviews")
    assert "2 pins of this run" in capsys.readouterr().err
    app = visit("report")
    assert run.rows.at[3, "text"] in words(app) and "no longer here" in words(app)
    app.button(key=f"arrow_upward_{second}_2").click().run()
    app.text_input[1].set_value("Now second").run()
    assert [(one.id, one.caption) for one in pins.all_pins(Database(workspace))] == [
        (second, "Two"),
        (first, "Now second"),
    ]
    app.button(key=f"remove_{second}").click().run()
    assert secondguess.Exhibit(**pins.all_pins(Database(workspace))[0].exhibit) == exhibit


def test_purging_a_rater_takes_the_studys_pins_along(study, workspace):
    simulate_rater(study, "A", lambda turn: 3)
    for name in ("blind", "sides"):
        pin(workspace, secondguess.Exhibit("The answers"), "", study=name)
    secondguess.study.purge("blind", rater="A", yes=True)
    assert [one.study for one in pins.all_pins(Database(workspace))] == ["sides"]


@pytest.mark.slow
def test_users_text_is_never_markup(awkward_run, workspace):
    caption = " ".join(AWKWARD)
    pin(workspace, secondguess.figure("sample", awkward_run, row=0), caption, awkward_run)
    page = body(secondguess.report(awkward_run, out=workspace / "r.html", title="</title><script>alert(2)</script>"))
    for shown in (page, markup(visit("report")), markup(visit("report", slide="1")), markup(visit("compare"))):
        assert not any(part in shown for part in ("<script>alert", "<!--", "<b>$6"))
    assert html.escape(caption) in page and "How to repeat this" in page


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_run_of_any_format_gives_a_report(workspace, version):
    shutil.copytree(FIXTURES / f"format_{version}", workspace / "cached_runs" / "old")
    assert 'class="chart"' in body(secondguess.report("old", out=workspace / "r.html"))


def test_mistakes_are_named(run, cli, workspace):
    for arguments, cause in {
        ("figure", "pie", "reviews", "--out", "a.pdf"): "no figure 'pie'",
        ("figure", "force", "reviews", "--out", "a.pdf"): "needs --row",
        ("figure", "force", "reviews", "--row", 9999, "--out", "a.pdf"): "no row 9999",
        ("figure", "sweep_grid", "reviews", "--out", "a.pdf"): "secondguess sweep",
        ("figure", "confusion", "reviews", "--out", "a.gif"): ".pdf or .png",
        ("figure", "confusion", "reviews", "--out", "a.pdf", "--width", "wide"): "--width",
        ("report", "reviews", "--out", workspace / "absent" / "r.html"): "folder that exists",
        ("report", "reviews", "--failures", -1): "--failures",
    }.items():
        status, _, err = cli(*arguments)
        assert (status, cause in err) == (2, True), err
