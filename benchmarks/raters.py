"""Twenty simulated raters at once on `study serve`, against one who answers as many items alone."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np

import secondguess
from benchmarks.results import Result, timed
from secondguess.addresses import LOOPBACK, listen
from secondguess.data.demo_data import DEMO_MODEL, demo_data

RATERS, TEXTS = 20, 50
ITEMS = 2 * TEXTS
fetch = build_opener(ProxyHandler({})).open


def measure(device: str) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as workspace:
        options = {"workspace": workspace, "device": device, "progress": False}
        secondguess.analyze(DEMO_MODEL, demo_data().sample(400, random_state=0), name="run", mc_passes=0, **options)
        study = secondguess.study.create("load", ["run:attention", "run:random"], texts=TEXTS, practice=0, **options)
        with listen(LOOPBACK, range(8602, 8700)) as listener:
            port = listener.getsockname()[1]
        alone, *together = secondguess.study.invite(study, count=RATERS + 1, base_url=f"http://{LOOPBACK}:{port}")
        command = [sys.executable, "-m", "secondguess", "study", "serve", f"--port={port}", f"--workspace={workspace}"]
        with (
            subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE) as server,
            ThreadPoolExecutor(RATERS) as pool,
        ):
            try:
                server.stdout.readline()
                one, _ = timed(lambda: _rate(alone.link))
                seconds, waits = timed(lambda: list(pool.map(_rate, (rater.link for rater in together))))
            finally:
                server.kill()
        stored = secondguess.study.show(study).answers.query("rater != @alone.rater")
    links = stored["rater"].map({rater.rater: rater.link for rater in together})
    right = stored["rating"] == [_rating(link, at) for link, at in zip(links, stored["position"], strict=True)]
    whole = len(stored.drop_duplicates(["rater", "position"])) == len(stored) == right.sum() == RATERS * ITEMS
    yield Result(
        f"Answers of {RATERS} raters at once: stored; as given",
        f"{len(stored):,}; {right.sum():,}",
        "all 2,000, once",
        whole,
    )
    ratio = (RATERS * ITEMS / seconds) / (ITEMS / one)
    yield Result("Their answers a second, against one rater's", f"{RATERS * ITEMS / seconds:.0f}; {ratio:.1f}x")
    yield Result("From an answer to the next item: median; longest", f"{np.median(waits):.2f} s; {np.max(waits):.2f} s")


def _rate(link: str) -> list[float]:
    """As the page's script does it, with no pause to think."""

    def send(**form: object) -> float:
        started = time.perf_counter()
        assert "next" in json.load(fetch(Request(link, urlencode(form).encode(), {"Accept": "application/json"})))
        fetch(link).read()
        return time.perf_counter() - started

    send(consent="yes")
    return [send(position=position, rating=_rating(link, position)) for position in range(1, ITEMS + 1)]


def _rating(link: str, position: int) -> int:
    return (int(link[-2:], 16) + position) % 5 + 1
