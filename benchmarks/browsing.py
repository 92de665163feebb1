"""How quickly the dashboard answers in Chromium, on the demo and on 100,000 rows, and what more viewers cost."""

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
from secondguess.serving.dashboard import USUAL_PORTS
from secondguess_dashboard.widgets.row_table import ROW_HEIGHT

ROUNDS, VIEWERS, MOST_RATIO, MOST_EXTRA = 7, 10, 1.5, 0.5
START_SECONDS = 6
PAGES = ("Overview", "Atoms", "Review", "Calibration", "Risk and coverage", "Failures")
EMPTY_PAGE = 'import time, streamlit as st\nst.button("Again")\nst.text(time.time())\n'
WATCH = """() => {
    const app = document.querySelector("[data-testid=stApp]"), changes = new Map();
    let started, last;
    for (const kind of ["pointerdown", "keydown"])
        addEventListener(kind, () => started = performance.now(), {capture: true, once: true});
    const observer = new MutationObserver(records => {
        last = started && performance.now();
        for (const {target} of records) changes.set(target.closest ? target : target.parentElement, last);
    });
    observer.observe(app.querySelector("[data-testid=stMain]"), {characterData: true, childList: true, subtree: true});
    window.seconds = () => {
        if (!last || performance.now() - last < 700 || app.dataset.testScriptState !== "notRunning") return null;
        observer.disconnect();
        const top = node => (node.closest("[data-testid=stElementContainer]") ?? node).getBoundingClientRect().top;
        const seen = [...changes].filter(([node, time]) => time && node?.isConnected && top(node) < innerHeight);
        return [Math.max(...seen.map(([_, time]) => time)), last].map(time => (time - started) / 1000);
    };
}"""
"""From the press until the last change in view, and the last on the whole page. The drawing of charts counts."""


def measure(workspace: Path | None) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder, browser = workspace or Path(scratch), chromium.launch(playwright)
        secondguess.demo(
            serve=False, train=False, explain=0, attack_rows=0, mc_passes=0, workspace=folder, progress=False
        )
        write_outputs(Path(scratch) / "large.npz", SIZES[0])
        secondguess.import_(Path(scratch) / "large.npz", name="large", workspace=folder, progress=False)
        with _empty_app(Path(scratch)) as url:
            page = _open(browser, url)
            empty = np.median([_seconds(page, page.get_by_role("button", name="Again").click) for _ in range(ROUNDS)])
            page.close()
        with secondguess.serve(browser=False, wait=False, workspace=folder) as dashboard:
            demo, large = (_timings(browser, dashboard.link("failures", run=run)) for run in ("demo", "large"))
        for action in demo:
            (seen, ours), (_, theirs) = (np.median(run[action][1:], axis=0) for run in (demo, large))
            measured = f"{ours - empty:.2f} s ({ours:.2f} s against {empty:.2f} s; in view {seen - empty:.2f} s)"
            target, met = f"{MOST_EXTRA} s", ours - empty <= MOST_EXTRA
            yield Result(f"{action}: the demo over an empty page", measured, target, met)
            measured = f"{theirs / ours:.2f}x ({theirs:.2f} s; the first time {large[action][0][1]:.1f} s)"
            yield Result(
                f"{action}: 100,000 rows over the demo", measured, f"{MOST_RATIO}x", theirs <= MOST_RATIO * ours
            )
        one, many = (_server_memory(browser, folder, viewers) for viewers in (1, VIEWERS))
        measured = f"{many / one:.2f}x ({many / 1e9:.2f} GB against {one / 1e9:.2f} GB)"
        yield Result(f"The server's memory, {VIEWERS} viewers at once over one", measured, "1.5x", many <= 1.5 * one)


def _timings(browser: Browser, url: str) -> dict[str, list[list[float]]]:
    page, seconds = _open(browser, url), dict[str, list[list[float]]]()

    def time_of(action: str, act: Callable[[], object]) -> None:
        seconds.setdefault(action, []).append(_seconds(page, act))

    for turn in range(ROUNDS + 1):
        table = page.get_by_test_id("stDataFrame").first
        time_of("Selecting a row", partial(table.click, position={"x": 150, "y": 36 + ROW_HEIGHT * (turn % 4 + 1.5)}))
        time_of("The table's next page", page.get_by_role("button", name="Next page").click)
        page.get_by_label("Text contains").fill(("the", "and", "is", "it")[turn % 4])
        time_of("A filter", partial(page.keyboard.press, "Enter"))
    for _ in range(ROUNDS // 2 + 1):
        for title in PAGES:
            time_of(f"Opening {title}", page.get_by_role("link", name=title).first.click)
    page.close()
    return seconds


def _seconds(page: Page, act: Callable[[], object]) -> list[float]:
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
