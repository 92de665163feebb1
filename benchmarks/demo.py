"""The whole demo as a user runs it: memory, the cache, and SUE against SR."""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

import secondguess
from benchmarks.results import Result, timed
from scripts import chromium
from secondguess.data.demo_data import DEMO_MODEL, demo_data

MEMORY_LIMIT = 3e9
SEEDS = range(10)
PAGES = dict.fromkeys(("", "failures", "calibration", "risk"), ".js-plotly-plot") | {"saliency": ".sg-aligned"}
"""What shows that each page is drawn."""


def measure(device: str) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as workspace:
        arguments = ["-m", "secondguess", "demo", "--workspace", workspace, "--device", device, "--json"]
        first_page, whole, peak = _run_with_a_viewer([sys.executable, *arguments, "--no-browser"])
        yield Result("Demo: until the dashboard opens; until all is done", f"{first_page:.0f} s; {whole:.0f} s")
        first, maps = (
            secondguess.show(name, workspace=workspace).stage("metrics.sue").folder.stat().st_mtime
            for name in ("demo", "demo-tatu")
        )
        yield Result("Demo: from its first results to TATU's maps", f"{maps - first:.0f} s")
        yield Result(
            "Demo: peak memory of analysis and dashboard", f"{peak / 1e9:.2f} GB", "under 3 GB", peak < MEMORY_LIMIT
        )

        repeat = [sys.executable, "-X", "importtime", *arguments, "--no-serve"]
        seconds, result = timed(lambda: subprocess.run(repeat, capture_output=True, text=True, check=True))
        loaded = bool(re.search(r"\| +transformers$", result.stderr, re.MULTILINE))
        yield Result(
            "Repeating it", f"{seconds:.1f} s, {'a' if loaded else 'no'} model loaded", "no model loaded", not loaded
        )

        found = {key: figures["comprehensiveness"] for key, figures in json.loads(result.stdout)["saliency"].items()}
        shap, chance = found["shap"], found["random"]
        yield Result("SHAP's comprehensiveness; random's", f"{shap:.3f}; {chance:.3f}", "2x", shap >= 2 * chance)

        gains = [
            _gain(
                secondguess.analyze(
                    DEMO_MODEL,
                    demo_data(),
                    name="demo",
                    seed=seed,
                    mc_passes=0,
                    device=device,
                    workspace=workspace,
                    progress=False,
                ).estimators
            )
            for seed in SEEDS
        ]
        gain = _gain(json.loads(result.stdout)["estimators"])
        yield Result("SUE's e-AURC below SR's, on the demo", f"{gain:.1%}", "15%", gain >= 0.15)
        yield Result(
            f"The same over seeds 0 to {SEEDS[-1]}",
            f"mean {np.mean(gains):.1%}, from {min(gains):.1%} to {max(gains):.1%}",
        )


def _gain(estimators: dict) -> float:
    return 1 - estimators["sue"]["e_aurc"] / estimators["sr"]["e_aurc"]


def _run_with_a_viewer(command: list[str]) -> tuple[float, float, int]:
    """Seconds to the dashboard, seconds to the end, and peak bytes, while a browser opens the main pages."""
    started = time.perf_counter()
    with (
        ThreadPoolExecutor(1) as pool,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process,
    ):
        peak = pool.submit(_peak_memory, process)
        try:
            link = next(found for line in process.stderr if (found := re.search(r"(http://[\d.:]+)/(\S+)", line)))
            first_page = time.perf_counter() - started
            with sync_playwright() as playwright:
                page = chromium.launch(playwright).new_page()
                for path, drawn in PAGES.items():
                    page.goto(f"{link[1]}/{path}{link[2]}")
                    page.wait_for_selector(drawn, timeout=120_000)
            process.stdout.readline()
            whole = time.perf_counter() - started
        finally:
            process.terminate()
    return first_page, whole, peak.result()


def _peak_memory(process: subprocess.Popen) -> int:
    parent, peak = psutil.Process(process.pid), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(member.memory_info().rss for member in (parent, *parent.children(recursive=True))))
        time.sleep(0.1)
    return peak
