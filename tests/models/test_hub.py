"""Against a stand-in for the hub on this machine."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

import secondguess
from secondguess import UserError
from secondguess.models.huggingface import hub
from tests.samples import free_port, save, tiny_model

COMMIT = "a" * 40


class Refusing(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.split("/")[2]
        time.sleep(2 * (name == "silent"))
        self.send_response({"gated": 403, "misspelt": 401}.get(name, 503))
        self.send_header("X-Error-Code", {"gated": "GatedRepo", "misspelt": "RepoNotFound"}.get(name, "Down"))
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def point_at(monkeypatch, tmp_path):
    def call(port):
        monkeypatch.setattr(constants, "ENDPOINT", address := f"http://127.0.0.1:{port}")
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(hub, "WAIT_SECONDS", 1.0)
    return call


@pytest.fixture
def refusing_hub(point_at):
    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        point_at(server.server_port)
        yield
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "message"),
    [("gated", "is gated"), ("misspelt", "Check the spelling"), ("down", "Cannot reach"), ("silent", "Cannot reach")],
)
def test_each_failure_has_its_own_message(refusing_hub, name, message):
    with pytest.raises(UserError, match=message):
        secondguess.load(f"owner/{name}")


@pytest.mark.parametrize("offline", [False, True])
@pytest.mark.slow
def test_a_cached_model_works_with_no_hub(point_at, tmp_path, monkeypatch, offline):
    point_at(free_port())
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # The hub's client waits between its tries.
    repository = tmp_path / "hub" / "models--owner--cached"
    save(repository / "snapshots" / COMMIT, *tiny_model())
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(COMMIT)
    assert secondguess.load("owner/cached").predict("a lovely lamp")[0].prediction
    with pytest.raises(UserError, match="HF_HUB_OFFLINE is set" if offline else "Cannot reach"):
        secondguess.load("owner/other")
