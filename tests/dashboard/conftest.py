import os
import shutil
import subprocess
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

import secondguess
from scripts import chromium
from tests.samples import command, free_port

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        if not chromium.find(playwright) and not os.environ.get("CI"):
            pytest.skip("needs Chromium, which `make test` installs")
        yield chromium.launch(playwright)


@pytest.fixture
def page(browser):
    """A tab that must ask no other site for anything, and run no script of a user's."""
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.set_default_timeout(60_000)
    requests, alerts = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("dialog", lambda dialog: (alerts.append(dialog.message), dialog.dismiss()))
    yield page
    page.close()
    assert {urlsplit(url).hostname for url in requests if url.startswith("http")} == {"127.0.0.1"}
    assert alerts == []


@pytest.fixture(scope="session")
def shared_dashboard(tmp_path_factory):
    """Starting one for each test would take longer than the tests."""
    folder = tmp_path_factory.mktemp("served")
    with secondguess.serve(browser=False, wait=False, workspace=folder, port=free_port()) as dashboard:
        yield folder, dashboard


@pytest.fixture(autouse=True)
def workspace(workspace, request, monkeypatch):
    """A test that asks for `url` works in that dashboard's folder, emptied."""
    if "url" not in request.fixturenames:
        return workspace
    folder, _ = request.getfixturevalue("shared_dashboard")
    shutil.rmtree(folder)
    folder.mkdir()
    monkeypatch.setenv("SECONDGUESS_WORKSPACE", str(folder))
    return folder


@pytest.fixture
def url(shared_dashboard, page):
    """The dashboard's address, which `page` has been let into."""
    link = shared_dashboard[1].link("_stcore/health")
    page.goto(link)
    return link.partition("/_stcore")[0]


class Server:
    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            command("study", "serve", "--port", self.port, "--json"), stdout=subprocess.PIPE
        )
        assert self.url.encode() in self.process.stdout.readline()

    def kill(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture
def server(study):
    server = Server()
    yield server
    server.kill()
