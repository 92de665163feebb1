import gzip
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import secondguess
from secondguess import UserError, limits
from tests.data.test_kinds_of_file import workbook, zipped

ROWS = pd.DataFrame({"text": [f"text number {n}" for n in range(200)], "label": ["a", "b"] * 100})
WRITTEN = {
    "csv": ROWS.to_csv(index=False).encode(),
    "json": ROWS.to_json(orient="records").encode(),
    "json lines": ROWS.to_json(orient="records", lines=True).encode(),
    "parquet": ROWS.to_parquet(),
    "excel": workbook(rows=[list(ROWS), *ROWS.to_numpy().tolist()]),
}


def inspect(folder, content):
    (folder / "data").write_bytes(content)
    return secondguess.inspect(folder / "data")


@pytest.mark.parametrize("kind", ["csv", "json lines", "parquet"])
def test_the_limit_on_rows_is_exact(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(limits, "MAX_ROWS", 200)
    assert inspect(tmp_path, WRITTEN[kind])["rows"] == 200
    monkeypatch.setattr(limits, "MAX_ROWS", 199)
    with pytest.raises(UserError, match="more than 199 rows"):
        inspect(tmp_path, WRITTEN[kind])


@pytest.mark.parametrize("kind", WRITTEN)
@pytest.mark.parametrize(
    ("limit", "things"),
    [
        ("MAX_TEXT_CHARACTERS", "characters"),
        ("MAX_CLASSES", "different labels"),
        ("MAX_COLUMNS", "columns"),
        ("MAX_BYTES", "bytes"),
    ],
)
def test_each_limit_holds_for_each_kind(tmp_path, monkeypatch, kind, limit, things):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(UserError, match=f"more than 1 {things}"):
        inspect(tmp_path, WRITTEN[kind])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gzip.compress(b"a,b\n" * 15_000_000, 1), "bytes, packed or unpacked"),
        (lambda: zipped(**{"[Content_Types].xml": b" " * 60_000_000}), "bytes, packed or unpacked"),
        (lambda: pd.DataFrame({"text": ["x" * 100_000] * 600}).to_parquet(), "bytes, packed or unpacked"),
        (lambda: pd.DataFrame({"text": pd.Categorical(["x" * 100_000] * 600)}).to_parquet(), "bytes, packed or"),
        (lambda: pd.DataFrame({"text": [["x" * 100_000]] * 600}).to_parquet(), "bytes, packed or"),
        (lambda: gzip.compress(b"text,label\n" + b"x" * 45_000_000, 1), "characters in a line"),
        (lambda: b'text,label\n"' + (b"never closed " * 30 + b"\n") * 100_000, "does not close"),
    ],
    ids=["gzip", "workbook", "parquet", "categories", "lists", "one line", "open quote"],
)
@pytest.mark.slow
def test_what_swells_is_refused_in_little_memory(tmp_path, monkeypatch, make, message):
    monkeypatch.setattr(limits, "MAX_BYTES", 50_000_000)
    (tmp_path / "data").write_bytes(make())
    tracemalloc.start()
    with pytest.raises(UserError, match=message):
        secondguess.inspect(tmp_path / "data")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000_000


def test_arrays_and_models_have_limits_too(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "a.npz", logits=np.zeros((100, 2)))
    (tmp_path / "config.json").write_text(
        json.dumps({"architectures": ["BertForSequenceClassification"], "num_labels": 10**9})
    )
    with pytest.raises(UserError, match="more than 5,000 classes"):
        secondguess.analyze(tmp_path, ROWS)
    for limit, message in (("MAX_ROWS", "rows"), ("MAX_ARRAY_BYTES", "bytes of arrays")):
        monkeypatch.setattr(limits, limit, 99)
        with pytest.raises(UserError, match=f"more than 99 {message}"):
            secondguess.import_(tmp_path / "a.npz")


def test_the_docs_state_each_limit():
    page = (Path(__file__).parents[2] / "docs" / "files.md").read_text(encoding="utf-8")
    for name, value in vars(limits).items():
        if name.startswith("MAX_"):
            forms = f"{value:,}", f"{value // 10**6} million", f"{value // 10**6} MB", f"{value // 10**9} GB"
            assert any(f" {form}" in page for form in forms), name


def test_a_line_that_no_format_allows_is_refused_before_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_JSON_BYTES", 500_000)
    monkeypatch.setattr(limits, "MAX_LINE_CHARACTERS", 100_000)
    with pytest.raises(UserError, match="characters in a line"):
        inspect(tmp_path, b"x" * 3_000_000 + b"\x81\0")
