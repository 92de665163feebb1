import bz2
import datetime
import gzip
import io
import json
import lzma
import sys
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import secondguess
from secondguess import UserError
from secondguess.data.dataset import read_dataset
from secondguess.data.formats.table import read_table
from secondguess.data.unlabelled import NewTexts
from secondguess.options import ReadOptions
from tests.data.test_reading import FORMS, ROWS, cells, delimited, read

FRAME = pd.DataFrame(ROWS, columns=["text", "label"])


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def zipped(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


KINDS = {
    **{f"json {orient}": FRAME.to_json(orient=orient, indent=1) for orient in ("records", "columns", "split")},
    "json on one line": FRAME.to_json(orient="records"),
    "json of lists": json.dumps(FRAME.to_dict("list")),
    "json under a key": json.dumps({"version": 1, "data": FRAME.to_dict("records")}, indent=2).encode("utf-16"),
    "json under two keys": json.dumps(
        {"ids": [0] * 6, "result": {"rows": [{"row": one} for one in FRAME.to_dict("records")]}}
    ),
    "json table": FRAME.to_json(orient="table", index=False),
    "excel": workbook(rows=[["text", "label"], *ROWS]),
    "excel with a title": workbook(rows=[["Survey"], [], ["text", "label", None], *ROWS[:2], [], *ROWS[2:]]),
    "old excel": (Path(__file__).parents[1] / "fixtures" / "rows.xls").read_bytes(),
    "gzip": gzip.compress(delimited(ROWS).encode("cp1252")),
    "gzip of parquet": gzip.compress(FRAME.to_parquet()),
    "bzip2": bz2.compress(FORMS["json lines"].encode()),
    "xz": lzma.compress(FORMS["tsv"].encode()),
    "zip": zipped(**{"rows.csv": delimited(ROWS), "__MACOSX/._rows.csv": "x"}),
    "utf-16 with no mark": delimited(ROWS).encode("utf-16-le"),
    "old mac line ends": delimited(ROWS, lineterminator="\r", quoting=1),
}


def streamed(source, **options):
    texts = NewTexts(source, ReadOptions(**options), {"text": "text", "pair": None}, piece_rows=2)
    return [text for piece in texts.pieces() for text in piece.cells[texts.columns["text"]]]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_gives_the_same_rows_whole_and_in_pieces_whatever_its_extension(tmp_path, kind):
    dataset = read(tmp_path, KINDS[kind])
    assert (cells(dataset), list(dataset.other)) == (ROWS, [])
    assert streamed(tmp_path / "data.csv") == FRAME["text"].tolist()


def test_a_csv_that_is_called_json_and_a_title_with_a_comma(tmp_path):
    assert cells(read(tmp_path, delimited(ROWS), name="data.json")) == ROWS
    rows = [[number, *row] for number, row in enumerate(ROWS)]
    assert cells(read(tmp_path, "Reviews, May\n" + delimited(rows, header=("id", "text", "label")))) == ROWS


def test_excel_cells_read_as_they_were_typed(tmp_path):
    rows = [["=1+1 is my text", 1.0, datetime.date(2024, 2, 1)], ["one_x000D_\ntwo", 0, 2.5], ["#NAME?", True, None]]
    dataset = read(tmp_path, workbook(rows=[["text", "label", "when"], *rows]))
    assert cells(dataset) == [["=1+1 is my text", "1"], ["one\ntwo", "0"], ["#NAME?", "True"]]
    assert dataset.other["when"].tolist() == ["2024-02-01", "2.5", ""]
    assert "Excel error" in dataset.warnings[0]


def test_a_merged_cell_labels_each_of_its_rows(tmp_path):
    FRAME.sort_values("label").set_index(["label", "text"]).to_excel(file := io.BytesIO())
    assert sorted(cells(read(tmp_path, file.getvalue()))) == sorted(ROWS)


def test_labels_are_found_in_a_long_file_that_is_sorted_by_them():
    data = pd.DataFrame({"text": [f"text number {n}" for n in range(4400)], "polarity": [0] * 2200 + [1] * 2200})
    assert secondguess.inspect(data)["label"] == "polarity"


def test_several_sheets_need_a_choice(tmp_path):
    book = workbook(first=[["text", "label"], ["a", "b"]], second=[["text", "label"], *ROWS])
    with pytest.raises(UserError, match=r"'first', 'second'.*--sheet"):
        read(tmp_path, book)
    assert cells(read(tmp_path, book, sheet="Second")) == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(FORMS["csv"].encode())[:-12], "damaged archive"),
        (zipped(a="1", b="2"), "archive of 'a', 'b'"),
        (zipped(**{"[Content_Types].xml": "x"}), "not an Excel workbook that can be read"),
        (b"\x80\x04K\x01.", "pickle"),
        (json.dumps({"train": [{"text": "a"}], "test": [{"text": "b"}]}), "several tables"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


@pytest.fixture(scope="module")
def data_set():
    datasets = pytest.importorskip("datasets")
    names = sorted(set(FRAME["label"]))
    features = datasets.Features({"text": datasets.Value("string"), "label": datasets.ClassLabel(names=names)})
    numbered = {"text": FRAME["text"].tolist(), "label": FRAME["label"].map(names.index).tolist()}
    withheld = datasets.Dataset.from_dict(numbered | {"label": [-1] * len(ROWS)}, features)
    return datasets.DatasetDict(validation=datasets.Dataset.from_dict(numbered, features), test=withheld)


def test_a_saved_data_set_brings_its_class_names(data_set, tmp_path):
    data_set.save_to_disk(tmp_path / "saved", num_shards={"validation": 2, "test": 1})
    assert cells(read_dataset(tmp_path / "saved" / "validation", ReadOptions())) == ROWS
    assert streamed(tmp_path / "saved" / "validation") == FRAME["text"].tolist()
    assert secondguess.inspect(tmp_path / "saved" / "test")["label"] is None
    with pytest.raises(UserError, match="has the splits 'validation', 'test'"):
        secondguess.inspect(tmp_path / "saved")


def test_a_hub_data_set_brings_its_class_names(data_set, tmp_path, monkeypatch):
    """The library reads a folder that is laid out as a repository just as it reads the hub."""
    (tmp_path / "owner" / "name").mkdir(parents=True)
    for split, rows in data_set.items():
        rows.to_parquet(tmp_path / "owner" / "name" / f"{split}.parquet")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    assert cells(read_dataset("hf:owner/name#validation", ReadOptions())) == ROWS
    with pytest.raises(UserError, match="as in hf:owner/name#"):
        secondguess.inspect("hf:owner/name")
    monkeypatch.setitem(sys.modules, "datasets", None)
    with pytest.raises(UserError, match=r"secondguess\[datasets\]"):
        secondguess.inspect("hf:owner/name#test")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text\nwell, it is quick\nno, it is not\n"),
        ("a.txt", "well, it is quick\nno, it is not\n"),
        ("a.csv", 'id,text,label\n1,"well, it is quick",\n2,"no, it is not",\n'),
        ("a.jsonl", '{"text": "well, it is quick"}\n{"text": "no, it is not"}\n'),
    ],
)
def test_a_file_without_labels_is_read_and_says_so(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    found = secondguess.inspect(tmp_path / name)
    assert [row["text"] for row in found["examples"]] == ["well, it is quick", "no, it is not"]
    assert (found["label"], found["classes"], "has no labels" in found["warnings"][-1]) == (None, {}, True)


def test_a_few_semicolons_in_a_column_of_texts_make_no_labels(tmp_path):
    texts = [
        "shares rise again; dividend up",
        "markets fall back; banks lead",
        *(f"headline number {n}" for n in range(30)),
    ]
    pd.DataFrame({"text": texts}).to_csv(tmp_path / "a.csv", index=False)
    assert read_dataset(tmp_path / "a.csv", ReadOptions(), needs_labels=False).texts == texts


def test_a_broken_labelled_file_does_not_pass_for_one_without_labels(tmp_path):
    (tmp_path / "a.csv").write_text("a fine lamp it is, good\na slow, grey phone, bad\nmy chair is fine, good\n")
    with pytest.raises(UserError, match="Line 2"):
        secondguess.inspect(tmp_path / "a.csv")


@settings(max_examples=400)
@given(
    st.sampled_from(sorted(KINDS | FORMS)),
    st.lists(st.tuples(st.integers(0), st.integers(0, 9), st.binary(max_size=4)), max_size=4),
)
@pytest.mark.slow
def test_a_mangled_file_is_read_or_refused_and_never_crashes(tmp_path_factory, kind, edits):
    content = (KINDS | FORMS)[kind]
    content = bytearray(content.encode() if isinstance(content, str) else content)
    for place, length, patch in edits:
        content[place % (len(content) + 1) : place % (len(content) + 1) + length] = patch
    (path := tmp_path_factory.getbasetemp() / "mangled").write_bytes(content)
    for count_rows in (lambda: secondguess.inspect(path)["rows"], lambda: len(streamed(path)) + 1):
        try:
            assert count_rows() > 0
        except UserError as error:
            assert "mangled" in str(error)


@settings(max_examples=300)
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "a b c", "0"]),
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.dictionaries(st.sampled_from(["text", "label", "data", "columns", "0", ""]), inner, max_size=3)
        ),
    )
)
@pytest.mark.slow
def test_any_json_is_read_or_refused(tmp_path_factory, document):
    (path := tmp_path_factory.getbasetemp() / "any.json").write_text(json.dumps(document))
    try:
        assert secondguess.inspect(path)["rows"] > 0
    except UserError as error:
        assert "any.json" in str(error)


@settings(max_examples=300)
@given(st.text('ab ,;\t"\n\r', max_size=40))
@pytest.mark.slow
def test_no_letter_of_a_text_file_is_lost_in_silence(tmp_path_factory, content):
    (path := tmp_path_factory.getbasetemp() / "letters.csv").write_bytes(content.encode())
    try:
        table = read_table(path, ReadOptions(header=False))
    except UserError as error:
        assert "letters.csv" in str(error)
    else:
        kept = sum(map(str.isalpha, "".join(table.cells.to_numpy().ravel())))
        assert kept == sum(map(str.isalpha, content)) or "left out" in " ".join(table.warnings)
