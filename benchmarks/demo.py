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
from pathlib import Path

import numpy as np
import psutil
import transformers
from playwright.sync_api import sync_playwright

import secondguess
from benchmarks.plain import plain_pass
from benchmarks.results import Result, timed
from scripts import chromium
from secondguess.data.demo_data import DEMO_MODEL, demo_data
from secondguess.store.database import Database
from secondguess.studies.study import study_names

MEMORY_LIMIT = 3e9
SEEDS = range(10)
PAGES = dict.fromkeys(("", "failures", "calibration", "risk"), ".js-plotly-plot") | {"saliency": ".sg-aligned"}
"""What shows that each page is drawn."""
RUNS, PLAIN_SAMPLE = ("demo", "demo-tatu", "demo-plain"), 600


def measure(device: str) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as workspace:
        arguments = ["-m", "secondguess", "demo", "--workspace", workspace, "--device", device, "--json"]
        first_page, filled, whole, peak = _run_with_a_viewer([sys.executable, *arguments, "--no-browser"], workspace)
        plain = sum(_plain_seconds(secondguess.show(name, workspace=workspace)) for name in RUNS)
        yield Result("Demo: until the dashboard opens", f"{first_page:.0f} s")
        yield Result("Until every page has content", f"{filled:.0f} s", "half of the whole", filled <= whole / 2)
        yield Result("Until all is done", f"{whole:.0f} s, or {whole / plain:.1f} plain passes over the analysed rows")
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


def _plain_seconds(run: secondguess.Run) -> float:
    """Scaled up from a sample."""
    name = DEMO_MODEL if run.name == "demo" else run.folder / "model"
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name)
    tokenizer, texts = transformers.AutoTokenizer.from_pretrained(name), run.rows["text"]
    seconds, _ = timed(lambda: plain_pass(model, tokenizer, texts.sample(PLAIN_SAMPLE, random_state=0).tolist()))
    return seconds * len(texts) / PLAIN_SAMPLE


def _gain(estimators: dict) -> float:
    return 1 - estimators["sue"]["e_aurc"] / estimators["sr"]["e_aurc"]


def _run_with_a_viewer(command: list[str], workspace: str) -> tuple[float, float, float, int]:
    """Seconds to the dashboard, to the study that fills the last page, and to the end, and peak bytes.

    A browser opens the main pages meanwhile.
    """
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
            while process.poll() is None and not study_names(Database(Path(workspace), read_only=True)):
                time.sleep(1)
            filled = time.perf_counter() - started
            process.stdout.readline()
            whole = time.perf_counter() - started
        finally:
            process.terminate()
    return first_page, filled, whole, peak.result()


def _peak_memory(process: subprocess.Popen) -> int:
    parent, peak = psutil.Process(process.pid), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(member.memory_info().rss for member in (parent, *parent.children(recursive=True))))
        time.sleep(0.1)
    return peak
