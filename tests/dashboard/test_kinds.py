"""The pages, for multi-label models, functions and chat models."""

import joblib
import pytest
from playwright.sync_api import expect

import secondguess
from secondguess.errors import UserError
from secondguess.serving import offered_models
from secondguess.store.workspace import Workspace
from tests.dashboard.browsing import choose, settle
from tests.dashboard.test_pages import PAGES, figure, press, visit, words
from tests.models.mock_chat import mock_chat
from tests.samples import CLASSES, free_port, reviews
from tests.tickets import LABELS, linear_model, tickets

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("page", [*PAGES, "problems", "try_it", "report"])
def test_each_page_of_a_multi_label_run_answers(tagged_run, page):
    assert len(words(visit(page))) > 100


def test_errors_by_label_lead_to_their_rows_and_a_set_is_corrected(tagged_run):
    table, (missed, added) = tagged_run.class_table, figure(visit(), "label_errors")["data"]
    worst = table.loc[missed["customdata"][0][0]]
    assert (worst["class"], missed["x"][0], added["x"][0]) == ("delay", worst["missed"], worst["added"])
    said = words(visit("failures", mistaken="delay", split="test"))
    assert f"{worst['missed'] + worst['added']} of the {tagged_run.rows['wrong'].sum()} errors meet" in said
    assert "for praise" in words(visit("saliency", **{"class": "praise"}))

    app = visit("review")
    suggested = secondguess.review("tagged").queue(1)["alternative"].iloc[0]
    assert ("; ".join(app.multiselect[0].value) or "(none)") == suggested
    app.multiselect[0].set_value(chosen := [*app.multiselect[0].value, "praise"][-2:]).run()
    press(app, "Wrong label")
    assert secondguess.review("tagged").marks["label"].tolist() == ["; ".join(dict.fromkeys(chosen))]


def test_a_chat_run_shows_its_stray_answers_and_asks_only_about_the_typed_text():
    with mock_chat() as server:
        secondguess.analyze("small", reviews(200), endpoint=server.url, classes=CLASSES, progress=False)
        server.requests = []
        assert "I would rather not say." in visit().dataframe[1].value["Answer"].tolist()
        assert "I would rather not say." in words(visit("failures", predicted="(no class)"))
        assert "a chat model gives no access to its layers" in words(visit("saliency")) and server.requests == []
        app = visit("try_it", own="true")
        app.text_area[0].set_value("a lovely chair").run()
        assert "The model says “positive”" in words(app) and len(server.requests) <= 2


@pytest.mark.parametrize("name", ["py:os:getcwd", "http://localhost:1/v1"])
def test_a_visitor_names_no_code_and_no_server(name):
    with pytest.raises(UserError, match="runs no code and asks no server"):
        offered_models.model_config(name, Workspace())


@pytest.mark.browser
def test_a_function_that_its_owner_has_analysed_is_offered_for_a_new_file(page, workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    joblib.dump(linear_model(), "tagger.pkl")
    (workspace / "tagger.py").write_text("import joblib\nmodel = joblib.load('tagger.pkl')\n")
    options = {"classes": LABELS, "encoder": "none", "progress": False}
    name = secondguess.analyze("py:tagger:model", tickets(30)[0], **options).record.model.name
    rows, members = tickets(120, seed=3)
    content = rows[["text"]].assign(**dict(zip(LABELS, members.T.astype(int), strict=True))).to_csv(index=False)
    with secondguess.serve(browser=False, wait=False, port=free_port()) as dashboard:
        page.goto(dashboard.link("new_analysis"))
        choose(page, "Model", name)
        page.locator("input[type=file]").first.set_input_files(
            {"name": "more.csv", "mimeType": "text/csv", "buffer": content.encode()}
        )
        expect(page.get_by_text("120 rows with 3 classes")).to_be_visible()
        settle(page)
        page.get_by_role("button", name="Start the analysis").click()
        expect(page.get_by_text("Finished.")).to_be_visible()
    run = secondguess.show("more")
    assert (run.task.members(run.rows["label"]) == members).all() and run.has("embeddings")
