"""The demo's data: sentences that people rated for VADER (Hutto and Gilbert 2014, MIT licence)."""

import csv
import hashlib
import io
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from secondguess.errors import UserError

DEMO_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
DEMO_BASE = "sentence-transformers/all-MiniLM-L6-v2"
DEMO_DATA_NAME = "VADER's product reviews and editorials"
ARCHIVE = "vaderSentiment-3.3.2.tar.gz"
SHA256 = "5d7c06e027fc8b99238edb0d53d970cf97066ef97654009890b83703849632f9"
RATINGS = "vaderSentiment-3.3.2/additional_resources/hutto_ICWSM_2014.tar.gz"
# The film reviews overlap the model's training data, and the tweets are another kind of text.
SOURCES = {"product review": "amazonReviewSnippets", "editorial": "nytEditorialSnippets"}
MIN_STRENGTH = 0.5


def demo_data() -> pd.DataFrame:
    """5,955 sentences with `text`, `label`, `source` and the mean human `rating`, from -4 to 4."""
    return _rated(SOURCES)


def demo_tweets() -> pd.DataFrame:
    """The same for VADER's tweets, with which the demo's gate meets drift."""
    return _rated({"tweet": "tweets"})


def _rated(sources: dict[str, str]) -> pd.DataFrame:
    archive = _cache_folder() / ARCHIVE
    if not archive.is_file() or hashlib.sha256(archive.read_bytes()).hexdigest() != SHA256:
        _download(archive)
    ratings = _member(archive.read_bytes(), RATINGS)
    parts = [
        pd.read_csv(
            io.BytesIO(_member(ratings, f"hutto_ICWSM_2014/{stem}_GroundTruth.txt")),
            sep="\t",
            names=["id", "rating", "text"],
            quoting=csv.QUOTE_NONE,
            keep_default_na=False,
        ).assign(source=source)
        for source, stem in sources.items()
    ]
    rows = pd.concat(parts)
    rows = rows[rows["rating"].abs() >= MIN_STRENGTH].reset_index(drop=True)
    rows["label"] = np.where(rows["rating"] > 0, "positive", "negative")
    return rows[["text", "label", "source", "rating"]]


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "secondguess"


def _member(archive: bytes, name: str) -> bytes:
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return tar.extractfile(name).read()  # type: ignore[union-attr]


def _download(archive: Path) -> None:
    """pip knows the user's package index, and checks the hash before anything in the archive runs."""
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=archive.parent) as folder:
        requirements = Path(folder) / "requirements.txt"
        requirements.write_text(f"vaderSentiment==3.3.2 --hash=sha256:{SHA256}\n")
        command = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", "vaderSentiment"]
        command += ["--require-hashes", "--requirement", str(requirements), "--dest", folder]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if result.returncode != 0:
            reason = (result.stderr.strip().splitlines() or ["no message"])[-1]
            raise UserError(
                f"pip could not download the demo's data: {reason}\nCheck the connection and that pip is "
                f"installed, or put the source archive {ARCHIVE} in {archive.parent} yourself."
            )
        next(Path(folder).glob("*.tar.gz")).replace(archive)
