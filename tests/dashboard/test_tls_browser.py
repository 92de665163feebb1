"""Both apps behind a proxy that ends TLS, so that the browser's scheme and port are not the server's."""

import select
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

import secondguess
from tests.dashboard.browsing import downloaded
from tests.dashboard.test_study_browser import at, stored
from tests.samples import free_port

pytestmark = pytest.mark.browser


@contextmanager
def behind_tls(port, folder):
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    making = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
    subprocess.run([*making, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                context.wrap_socket(self.request, server_side=True) as outer,
                socket.create_connection(("127.0.0.1", port)) as inner,
            ):
                while True:
                    for source in select.select([outer, inner], [], [])[0]:
                        if not (data := source.recv(1 << 16)):
                            return
                        (inner if source is outer else outer).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield f"https://127.0.0.1:{proxy.server_address[1]}"
        finally:
            proxy.shutdown()


@pytest.fixture
def tab(browser):
    with browser.new_context(ignore_https_errors=True) as context:
        yield context.new_page()


def test_the_dashboard_opens_downloads_and_takes_an_upload(tab, run, data_file, tmp_path):
    with (
        secondguess.serve(browser=False, wait=False, password="a long secret", port=free_port()) as dashboard,
        behind_tls(urlsplit(dashboard.url).port, tmp_path) as url,
    ):
        tab.goto(f"{url}/risk?run=reviews")
        tab.get_by_label("password").fill("a long secret")
        tab.keyboard.press("Enter")
        file = downloaded(tab, tab.locator(".st-key-risk_coverage_panel").get_by_role("button", name="CSV"))
        assert pd.read_csv(file)["sr"].iloc[-1] == pytest.approx(1 - run.evaluation["accuracy"])
        tab.goto(f"{url}/new_analysis")
        tab.locator("input[type=file]").set_input_files(data_file)
        expect(tab.get_by_text("600 rows with 3 classes")).to_be_visible()


def test_a_rater_answers(tab, server, tmp_path):
    with behind_tls(server.port, tmp_path) as url:
        tab.goto(secondguess.study.invite("blind", "A", base_url=url)[0].link)
        at(tab, "Rating what a model highlights")
        tab.get_by_role("button", name="I agree").click()
        at(tab, "Practice 1 of 2")
        tab.keyboard.press("4")
        at(tab, "Practice 2 of 2")
        assert (tab.url.startswith(url), stored("A")) == (True, [[1, 4]])
