import os
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

import secondguess
from secondguess import UserError
from secondguess.serving import access, jobs, offered_models
from secondguess.store.workspace import Workspace
from secondguess_dashboard import cache, password
from tests.dashboard.test_pages import PAGES, visit, words

SECRET = "a long sécret"


@pytest.fixture
def client():
    return TestClient(password.PasswordGate(PlainTextResponse("findings"), SECRET))


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 1000.0
        monotonic = time = staticmethod(lambda: Clock.now)

    monkeypatch.setattr(password, "time", Clock)
    return Clock


def test_nothing_is_served_without_the_password(client, clock):
    for path in ("/", "/failures?run=a", "/media/file.csv", "/_stcore/health"):
        assert (client.get(path).status_code, client.put(path).status_code) == (401, 401)
    with pytest.raises(WebSocketDisconnect), client.websocket_connect("/_stcore/stream"):
        pass
    assert client.post("/", content=b"x" * 5000).status_code == 413

    answer = client.post("/failures?run=a", data={"password": SECRET})
    assert (answer.text, answer.url.raw_path) == ("findings", b"/failures?run=a")
    assert "HttpOnly" in answer.history[0].headers["set-cookie"]
    ((name, session),) = client.cookies.items()
    assert TestClient(client.app, cookies={name: f"9{session}"}).get("/").status_code == 401
    clock.now += password.SESSION_SECONDS + 1
    assert TestClient(client.app, cookies={name: session}).get("/").status_code == 401


def test_a_token_opens_from_the_address_and_then_leaves_it():
    client = TestClient(password.PasswordGate(PlainTextResponse("findings"), "the-token", is_token=True))
    for address in ("/", "/?token=", "/?token=another", "/media/file.csv"):
        assert client.get(address).status_code == 401
    assert client.get("/?token=the-token").text == "findings"
    assert client.get("/").status_code == 401

    answer = client.get("/failures?run=a&token=the-token&run=b", headers={"Sec-Fetch-Mode": "navigate"})
    assert (answer.text, answer.url.raw_path) == ("findings", b"/failures?run=a&run=b")
    assert client.get("/").text == "findings"


def test_a_password_is_never_taken_from_the_address(client):
    assert client.get("/", params={"token": SECRET}).status_code == 401


def test_by_default_only_the_printed_link_opens_the_dashboard(shared_dashboard):
    link = shared_dashboard[1].url
    origin, _, token = link.partition("/?token=")
    assert len(token) >= 32
    with urlopen(link) as answer:
        assert answer.status == 200
    for path in ("/", "/new_analysis", "/_stcore/health"):
        with pytest.raises(HTTPError, match="401") as refusal:
            urlopen(origin + path)
        refusal.value.close()


def test_failures_slow_down_one_address_alone(client, clock):
    def attempt(given, through=client):
        return through.post("/", data={"password": given}, follow_redirects=False)

    waits = []
    assert [attempt("wrong").status_code for _ in range(3)] == [401] * 3
    for _ in range(8):
        waits.append(int(attempt(SECRET).headers["Retry-After"]))
        clock.now += waits[-1]
        assert attempt("wrong").status_code == 401
    assert waits == [1, 2, 4, 8, 16, 32, 60, 60]
    assert attempt(SECRET, TestClient(client.app, client=("another", 1))).status_code == 303
    clock.now += 60
    assert attempt(SECRET).status_code == 303


def test_changing_addresses_are_slowed_down_too(client, clock):
    attempts = (TestClient(client.app, client=(str(n), 1)).post("/", data={"password": "wrong"}) for n in range(22))
    assert [attempt.status_code for attempt in attempts] == [401] * 20 + [429] * 2


def test_beyond_loopback_there_is_always_a_password(monkeypatch):
    assert access.settle_password("127.0.0.1", None) == (None, False)
    made_up = [access.settle_password("0.0.0.0", None)[0] for _ in range(2)]
    assert made_up[0] != made_up[1]
    assert len(made_up[0]) > 20
    with pytest.raises(UserError, match="at least 8"):
        access.settle_password("0.0.0.0", "")
    monkeypatch.setenv("SECONDGUESS_PASSWORD", SECRET)
    assert access.settle_password("127.0.0.1", None) == (SECRET, False)


@pytest.mark.slow
def test_a_read_only_dashboard_shows_findings_and_offers_no_work(study, workspace, monkeypatch):
    secondguess.review("reviews").mark(0, "ambiguous", note="a stored note")
    monkeypatch.setenv(access.READ_ONLY_VARIABLE, "1")

    def snapshot():
        return {path: path.stat().st_mtime_ns for path in workspace.rglob("*")}

    before, labels = snapshot(), set()
    for page in [*PAGES, "studies"]:
        app = visit(page, run="reviews", row="0", show="All", method="SHAP", view="new", max_risk="40")
        labels |= {button.label for button in [*app.button, *app.get("download_button")]}
        assert ("a stored note" in words(app)) == (page in ("failures", "review"))
    assert labels <= {"", "Back", "Skip", "CSV", "Parquet", "JSON Lines"}
    for page in ("try_it", "new_analysis"):
        app = visit(page)
        assert ("This dashboard is read-only" in words(app), len(app.button), len(app.text_area)) == (True, 0, 0)
    selection = visit("failures", run="reviews", region="tsne_0_-2_2_-2_2_2_0_2")
    assert ("t-SNE" in words(selection), len(selection.dataframe)) == (True, 0)
    run = secondguess.show("reviews")
    for work in (
        lambda: cache.live_model(run),
        lambda: cache.review(run).unmark(0),
        lambda: jobs.start_job(Workspace(), "new", "a/b", workspace, {}),
    ):
        with pytest.raises(UserError, match="read-only"):
            work()
    assert snapshot() == before


def test_a_browser_can_name_no_folder_but_those_on_offer(run, model_folder, tatu_folder, workspace, monkeypatch):
    assert offered_models.model_config(str(model_folder), Workspace())["model_type"] == "bert"
    for name in (str(tatu_folder), os.path.relpath(tatu_folder), "~/model", "../model", "a/b/c", "--trust-remote-code"):
        with pytest.raises(UserError, match="Name a model on Hugging Face"):
            offered_models.model_config(name, Workspace())
    (workspace / "models").mkdir()
    (workspace / "models" / "mine").symlink_to(tatu_folder)
    assert str(workspace / "models" / "mine") in offered_models.offered_models(Workspace())
    assert [jobs.safe_file_name(name) for name in ("../../x.csv", "C:\\a\\b.csv", "..", "-rf")] == [
        "x.csv",
        "b.csv",
        "upload",
        "rf",
    ]
