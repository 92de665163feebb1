"""How quickly the dashboard answers in Chromium, on 100,000 rows, also during a job, and what more viewers cost."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Browser, Page, sync_playwright

import secondguess
from benchmarks.large import SIZES, write_outputs
from benchmarks.results import Result
from scripts import chromium
from secondguess.addresses import LOOPBACK, listen
from secondguess.data.demo_data import DEMO_MODEL, demo_data
from secondguess.serving.dashboard import USUAL_PORTS
from secondguess.serving.jobs import start_job
from secondguess.store.workspace import Workspace
from secondguess_dashboard.widgets.row_table import ROW_HEIGHT

ROUNDS, VIEWERS, MOST_EXTRA = 6, 10, 0.5
START_SECONDS, READING_SECONDS = 6, 8
PAGES = ("Overview", "Problems", "Atoms", "Review", "Calibration", "Risk and coverage", "Failures")
EMPTY_PAGE = 'import time, streamlit as st\nst.button("Again")\nst.text(time.time())\n'
WATCH = """() => {
    const app = document.querySelector("[data-testid=stApp]");
    let started, last;
    for (const kind of ["pointerdown", "keydown"])
        addEventListener(kind, () => started = performance.now(), {capture: true, once: true});
    const observer = new MutationObserver(() => last = started && performance.now());
    observer.observe(app.querySelector("[data-testid=stMain]"), {characterData: true, childList: true, subtree: true});
    window.seconds = () => {
        if (!last || performance.now() - last < 700 || app.dataset.testScriptState !== "notRunning") return null;
        observer.disconnect();
        return (last - started) / 1000;
    };
}"""
"""From the press until the last change on the page. The drawing of charts counts."""


def measure(workspace: Path | None) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder, browser = workspace or Path(scratch), chromium.launch(playwright)
        write_outputs(Path(scratch) / "large.npz", SIZES[0])
        secondguess.import_(Path(scratch) / "large.npz", name="large", workspace=folder, progress=False)
        with _empty_app(Path(scratch)) as url:
            page = _open(browser, url)
            empty = np.median([_seconds(page, page.get_by_role("button", name="Again").click) for _ in range(ROUNDS)])
            page.close()
        with secondguess.serve(browser=False, wait=False, workspace=folder) as dashboard:
            link = dashboard.link("failures", run="large")
            alone = _timings(browser, link, ROUNDS)
            demo_data().to_csv(file := Path(scratch) / "sentences.csv", index=False)
            job = start_job(Workspace(folder), f"job-{time.time():.0f}", DEMO_MODEL, file, {"mc_passes": 100})
            try:
                busy = _timings(browser, link, 2)
            finally:
                job.cancel()
        for action, rounds in alone.items():
            first, usual, during = rounds[0] - empty, np.median(rounds[1:]) - empty, np.median(busy[action]) - empty
            measured = f"{usual:.2f} s; the first time {first:.2f} s; during a job {during:.2f} s"
            yield Result(
                f"{action}, over an empty page's {empty:.2f} s", measured, f"{MOST_EXTRA} s", usual <= MOST_EXTRA
            )
        one, many = (_server_memory(browser, folder, viewers) for viewers in (1, VIEWERS))
        measured = f"{many / one:.2f}x ({many / 1e9:.2f} GB against {one / 1e9:.2f} GB)"
        yield Result(f"The server's memory, {VIEWERS} viewers at once over one", measured, "1.5x", many <= 1.5 * one)


def _timings(browser: Browser, url: str, rounds: int) -> dict[str, list[float]]:
    page, seconds = _open(browser, url), dict[str, list[float]]()
    page.wait_for_timeout(1000 * READING_SECONDS)

    def time_of(action: str, act: Callable[[], object]) -> None:
        seconds.setdefault(action, []).append(_seconds(page, act))

    for turn in range(rounds + 1):
        table = page.get_by_test_id("stDataFrame").first
        time_of("Selecting a row", partial(table.click, position={"x": 150, "y": 36 + ROW_HEIGHT * (turn % 4 + 1.5)}))
        time_of("The table's next page", page.get_by_role("button", name="Next page").click)
        page.get_by_label("Text contains").fill(("the", "and", "is", "it")[turn % 4])
        time_of("A filter", partial(page.keyboard.press, "Enter"))
    for _ in range(rounds // 2 + 1):
        for title in PAGES:
            time_of(f"Opening {title}", page.get_by_role("link", name=title).first.click)
            if title == "Atoms":
                time_of("Scrolling to the map", partial(_scroll_to_the_end, page))
    page.close()
    return seconds


def _scroll_to_the_end(page: Page) -> None:
    page.keyboard.press("Shift")  # It starts the clock.
    page.locator(".st-key-map_chart").scroll_into_view_if_needed()


def _seconds(page: Page, act: Callable[[], object]) -> float:
    page.evaluate(WATCH)
    act()
    return page.wait_for_function("window.seconds()", polling=200).json_value()


def _open(browser: Browser, url: str) -> Page:
    page = browser.new_page(viewport={"width": 1600, "height": 900})
    page.set_default_timeout(30_000)
    page.goto(url)
    page.wait_for_selector("[data-test-script-state=notRunning] [data-testid=stElementContainer]", state="attached")
    page.wait_for_timeout(2000)
    return page


def _server_memory(browser: Browser, folder: Path, viewers: int) -> int:
    """All ask for a run that nobody has opened yet."""
    with secondguess.serve(browser=False, wait=False, workspace=folder) as dashboard:
        context = browser.new_context()
        pages = [context.new_page() for _ in range(viewers)]
        for page in pages:
            page.goto(dashboard.link("failures", run="large"), wait_until="commit")
        for page in pages:
            page.wait_for_selector(".st-key-stacked_forces_chart", state="attached", timeout=180_000)
        memory = psutil.Process(dashboard._process.pid).memory_info().rss
        context.close()
    return memory


@contextmanager
def _empty_app(folder: Path) -> Iterator[str]:
    (folder / "empty.py").write_text(EMPTY_PAGE)
    with listen(LOOPBACK, USUAL_PORTS) as listener:
        port = listener.getsockname()[1]
    flags = [f"--server.port={port}", f"--server.address={LOOPBACK}", "--server.headless=true", "--logger.level=error"]
    command = [sys.executable, "-m", "streamlit", "run", "empty.py", *flags, "--browser.gatherUsageStats=false"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            time.sleep(START_SECONDS)
            yield f"http://{LOOPBACK}:{port}"
        finally:
            process.kill()
