import re
import time

import psutil
import pytest
from playwright.sync_api import expect

import secondguess
from secondguess import UserError, priority
from secondguess.data.dataset import read_dataset
from secondguess.options import ReadOptions
from secondguess.serving import estimate, jobs
from secondguess.store.workspace import Workspace
from tests.dashboard.browsing import choose, settle
from tests.dashboard.test_pages import press, visit, words
from tests.data.test_kinds_of_file import workbook
from tests.samples import CLASSES, free_port, reviews, save, tiny_model

pytestmark = pytest.mark.slow


@pytest.mark.browser
def test_from_the_password_and_an_upload_to_the_results_in_another_tab(browser, page, model_folder, workspace):
    (workspace / "models").mkdir()
    (workspace / "models" / "mine").symlink_to(model_folder)
    data = reviews(200)
    rows = zip(data["text"], data["label"].replace("neutral", "so-so"), data["shop"], strict=True)
    book = workbook(rows=[["Survey"], ["Answer", "Mood", "Shop"], *rows])
    with secondguess.serve(browser=False, wait=False, password="a long secret", port=free_port()) as dashboard:
        page.goto(dashboard.link("new_analysis"))
        for attempt in ("a wrong one", "a long secret"):
            page.get_by_label("password").fill(attempt)
            page.keyboard.press("Enter")
            expect(page.get_by_text("That is not" if "wrong" in attempt else "1. The file")).to_be_visible()
        page.locator("input[type=file]").set_input_files(
            {"name": "survey.xlsx", "mimeType": "text/csv", "buffer": book}
        )
        expect(page.get_by_text("Name it with “Label”, or set “Label” to none")).to_be_visible()
        choose(page, "Label", "Mood")
        expect(page.get_by_text("200 rows with 3 classes, read as Excel")).to_be_visible()
        choose(page, "Model", str(workspace / "models" / "mine"))
        expect(page.get_by_text("Choose a class for 'so-so'")).to_be_visible()
        place = data["label"].value_counts().index.get_loc("neutral") + 1
        choose(page, f"Class of label {place}", "neutral")
        expect(page.get_by_text("until the first results")).to_be_visible()
        settle(page)
        page.get_by_role("button", name="Start the analysis").click()
        expect(page.get_by_text("It goes on if you close this tab")).to_be_visible()
        page.goto("about:blank")

        page.goto(dashboard.link("new_analysis"))
        expect(page.get_by_text("Finished.")).to_be_visible()
        page.get_by_role("link", name="Open").first.click()
        expect(page.locator(".sg-findings")).to_contain_text("errors in all 200 rows")
        assert page.url.endswith("?run=survey")
    run = secondguess.show("survey")
    assert (run.to_frame()["label"].tolist(), run.classes) == (data["label"].tolist(), CLASSES)
    secondguess.delete("survey")
    assert not list(workspace.rglob("*.xlsx"))


def test_one_job_runs_at_a_time_and_a_cancelled_one_leaves_nothing(model_folder, data_file, workspace):
    job = jobs.start_job(Workspace(), "-slow", str(model_folder), data_file, {"mc_passes": 1000})
    (process,) = (child for child in psutil.Process().children() if "--name=-slow" in child.cmdline())
    assert process.nice() >= priority.NICENESS
    with pytest.raises(UserError, match="still running"):
        jobs.start_job(Workspace(), "second", str(model_folder), data_file, {})
    app = next(button for button in visit("new_analysis").button if button.label == "Cancel").click().run()
    assert (job.status, process.is_running(), "Stopped before it finished" in words(app)) == ("stopped", False, True)
    next(button for button in app.button if button.label == "Dismiss").click().run()
    assert not list(workspace.glob("cached_runs/[!.]*"))


def test_a_job_that_fails_says_why_replaces_no_run_and_is_mended_in_the_form(run, model_folder, data_file, workspace):
    with pytest.raises(UserError, match="already a run"):
        jobs.start_job(Workspace(), "reviews", str(model_folder), data_file, {})
    (workspace / "models").mkdir()
    (model := workspace / "models" / "mine").symlink_to(model_folder)
    finished(jobs.start_job(Workspace(), "bad", str(model), data_file, {"label": "shop"}))
    app = visit("new_analysis")
    assert "The model has no class for 'north', 'south'" in words(app)
    assert not re.search(r"\s--[a-z]+", words(app))
    app = press(app, "Change the form")
    next(box for box in app.selectbox if box.label == "Label").select("label").run()
    press(app, "Start the analysis")
    finished(*jobs.list_jobs(Workspace()))
    assert secondguess.show("bad").evaluation["accuracy"] == run.evaluation["accuracy"]


def finished(job):
    while job.status == "running":
        time.sleep(0.1)
    return job


def test_a_cancelled_analysis_is_resumed_with_all_that_was_asked_for(model_folder, data_file):
    jobs.start_job(Workspace(), "mine", str(model_folder), data_file, {"mc_passes": 2}).cancel()
    press(visit("new_analysis"), "Resume")
    finished(*jobs.list_jobs(Workspace()))
    assert "Finished." in words(visit("new_analysis"))
    assert "mc_bald" in secondguess.show("mine").estimators


def test_a_button_adds_what_a_run_lacks(model_folder, data_file):
    secondguess.analyze(model_folder, data_file, name="mine", mc_passes=0, seed=3)
    press(visit(), "Add MC dropout")
    assert finished(*jobs.list_jobs(Workspace())).status == "done"
    run = secondguess.show("mine")
    assert ("mc_bald" in run.estimators, run.manifest["settings"]["seed"]) == (True, 3)


def test_an_analysis_that_is_finished_in_a_terminal_says_so(model_folder, data_file):
    jobs.start_job(Workspace(), "mine", str(model_folder), data_file, {}).cancel()
    secondguess.analyze(model_folder, data_file, name="mine", mc_passes=0)
    assert "Finished." in words(visit("new_analysis"))


def test_the_estimate_counts_the_models_operations(monkeypatch):
    monkeypatch.setattr(estimate, "_operations_a_second", lambda: 1e6 / estimate.EFFICIENCY)
    dataset = read_dataset(reviews(2).assign(text=["a" * 43, "b" * 4300]), ReadOptions())
    config = {"hidden_size": 10, "intermediate_size": 40, "num_hidden_layers": 2, "max_position_embeddings": 100}
    one_pass = 2 * sum(tokens * (2400 + 40 * tokens) for tokens in (12, 100)) / 1e6
    first, whole = estimate.seconds_needed(dataset, config, 10)
    assert (first, whole - first) == pytest.approx((15.004 + one_pass, 11.5 * one_pass))
    assert "about 2 minutes until the first results, and about 3 hours with" in estimate.sentence(130, 10_000)


def test_the_page_shows_the_label_column_of_the_chosen_output(workspace):
    model = save(workspace / "models" / "mine", *tiny_model(problem_type="multi_label_classification"))
    content = reviews(20).assign(neutral=[0, 1] * 10, positive=[True, False] * 10).to_csv(index=False).encode()
    app = visit("new_analysis")
    app.file_uploader[0].upload("rows.csv", content).run().selectbox(key="model").select(str(model)).run()
    for target in ("neutral", "positive"):
        app.selectbox(key=f"target {model}").select(target).run()
        assert next(box.value for box in app.selectbox if box.label == "Label") == target
        assert "until the first results" in words(app)


def test_an_uploaded_training_file_is_kept_with_the_run_and_goes_with_it(model_folder, data_file, workspace, tmp_path):
    reviews(50, seed=9).to_csv(training := tmp_path / "training.csv", index=False)
    job = jobs.start_job(Workspace(), "mine", str(model_folder), data_file, {"mc_passes": 0}, training=training)
    training.unlink()
    while job.status == "running":
        time.sleep(0.2)
    assert len(secondguess.audit("mine").ranking()) == 50
    secondguess.delete("mine")
    assert not job.run_folder.exists()
