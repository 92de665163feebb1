import csv
import io
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import secondguess
from secondguess import UserError
from secondguess.data.dataset import read_dataset
from secondguess.data.formats.table import read_table
from secondguess.options import ReadOptions
from tests.samples import shared_file

ROWS = [
    ["It broke, twice; sadly", "bad"],
    ['She said "wow" at the café', "good"],
    ["two\nlines of text here", "good"],
    ["null", "None"],
    ["007", "bad"],
    ["NA", "good"],
]


def delimited(rows, header=("text", "label"), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header, *rows] if header else rows)
    return text.getvalue()


def read(folder, content, name="data.csv", **options):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_dataset(path, ReadOptions(**options))


def cells(dataset):
    return dataset.rows[["text", "file_label"]].to_numpy().tolist()


FORMS = {
    "csv": delimited(ROWS),
    "tsv": delimited(ROWS, delimiter="\t"),
    "semicolons": delimited(ROWS, delimiter=";"),
    "separator line": "sep=;\r\n" + delimited(ROWS, delimiter=";"),
    "all quoted": delimited(ROWS, quoting=csv.QUOTE_ALL),
    "byte order mark": delimited(ROWS).encode("utf-8-sig"),
    "utf-16": delimited(ROWS, delimiter="\t").encode("utf-16"),
    "windows-1252": delimited(ROWS).encode("cp1252"),
    "title": "Survey results,\r\n\r\n" + delimited(ROWS),
    "blank rows": delimited([*ROWS[:2], [], ["", ""], *ROWS[2:], []]),
    "empty columns": delimited([[*row, "", ""] for row in ROWS], header=("text", "label", "", "")),
    "loud header": delimited(ROWS, header=(" TEXT", "Label ")),
    "json lines": "\n".join(json.dumps({"text": text, "label": label}) for text, label in ROWS),
    "parquet": pd.DataFrame(ROWS, columns=["text", "label"]).to_parquet(),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_rows_whatever_its_extension(tmp_path, form):
    dataset = read(tmp_path, FORMS[form])
    assert cells(dataset) == ROWS
    assert dataset.other.columns.empty


@given(
    st.lists(st.text("ab ,;\t|\"'\\\né", min_size=1).filter(str.strip), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
)
def test_a_written_file_is_read_back_or_refused(tmp_path_factory, texts, separator):
    rows = [[text, "yes"] for text in texts]
    try:
        (path := tmp_path_factory.getbasetemp() / "written").write_bytes(delimited(rows, delimiter=separator).encode())
        found = read_table(path, ReadOptions(header=True)).cells.to_numpy().tolist()
    except UserError as error:
        assert "--quoting" in str(error)
    else:
        assert found == rows


def test_a_file_without_a_header_keeps_its_first_row(tmp_path):
    dataset = read(tmp_path, delimited(ROWS, header=None), text=0, label="1")
    assert cells(dataset) == ROWS
    assert "is read as a row" in dataset.warnings[0]


def test_a_label_that_looks_like_a_column_name_does_not_make_a_header(tmp_path):
    dataset = read(tmp_path, "it works very well,Y\nit broke at once,N\nit is still fine,Y\n", text=0, label=1)
    assert dataset.rows["file_label"].tolist() == ["Y", "N", "Y"]
    assert "is read as a row" in dataset.warnings[0]


def test_a_doubtful_header_is_announced_and_can_be_settled(tmp_path):
    content = "message,spam\nwin a prize now,spam\nsee you at noon,ham\n"
    assert read(tmp_path, content, text="message", label="spam").warnings == []
    assert "--no-header" in read(tmp_path, content, text=0, label=1).warnings[0]
    assert len(read(tmp_path, content, text=0, label=1, header=False).rows) == 3
    with pytest.raises(UserError, match=r"no column 'body'.*read as a row"):
        read(tmp_path, delimited(ROWS, header=None), text="body")


def test_a_second_text_that_may_have_been_meant_is_named(tmp_path):
    assert "--pair" in read(tmp_path, "text,hypothesis,label\none,it is so,x\ntwo,it is not,y\n").warnings[0]


def test_glue_quotes_are_plain_characters(tmp_path):
    content = 'sentence\tlabel\n"Good" is too kind\t0\n"All of it"\t1\nan " alone\t1\n'
    assert read(tmp_path, content).texts == ['"Good" is too kind', '"All of it"', 'an " alone']


def test_quotes_that_may_join_lines_are_not_guessed(tmp_path):
    content = 'text\tlabel\n"opens here\t0\ncloses here"\t1\nplain\t1\n'
    with pytest.raises(UserError, match=r"line 2.*--quoting"):
        read(tmp_path, content)
    assert len(read(tmp_path, content, quoting="none").rows) == 3
    assert len(read(tmp_path, content, quoting="csv").rows) == 2


def test_empty_cells_are_set_aside_with_their_lines(tmp_path):
    dataset = read(tmp_path, 'text,label\n"a\nb",x\n ,y\nc,\nd,y\n')
    assert dataset.rows["row"].tolist() == [0, 3]
    assert dataset.warnings == [
        "1 row of data.csv set aside for an empty text: line 4.",
        "1 row of data.csv set aside for an empty label: line 5.",
    ]


def test_spellings_of_a_label_are_one_class():
    labels = ["Positive", "positive ", "POSITIVE", "1", "1.0"]
    found = secondguess.inspect(pd.DataFrame({"text": list("abcde"), "label": labels}))
    assert found["classes"] == {"Positive": 3, "1": 2}


def test_conflicting_labels_are_shown(tmp_path):
    warnings = read(tmp_path, "text,label\nsame one,x\nother,x\nSame  one,y\n").warnings
    assert warnings == ["In data.csv, 1 text is repeated with different labels, the first at lines 2, 4."]


def test_json_values_of_any_kind_can_be_stored(tmp_path):
    records = [
        {"text": 7, "label": 1, "tags": ["a"], "n": 1, "id": 2**60},
        {"text": "b\u2028c", "label": True, "tags": "x"},
    ]
    dataset = read(tmp_path, "\n".join(json.dumps(record, ensure_ascii=False) for record in records))
    assert cells(dataset) == [["7", "1"], ["b\u2028c", "True"]]
    stored = pd.read_parquet(io.BytesIO(dataset.other.to_parquet()))
    assert stored.iloc[0].tolist() == ['["a"]', 1, str(2**60)]


@pytest.mark.parametrize(
    ("header", "options", "expected"),
    [
        ("idx,premise,hypothesis,label", {}, ("premise", "hypothesis", "label")),
        ("idx,text,text_pair,label", {}, ("text", "text_pair", "label")),
        ("idx,text,text_pair,label", {"pair": "none"}, ("text", None, "label")),
        ("idx,a,b,c", {"text": "2", "pair": 1, "label": "C"}, ("b", "a", "c")),
    ],
)
def test_columns_by_name_or_position(tmp_path, header, options, expected):
    assert read(tmp_path, f"{header}\n5,one,two,x\n6,three,four,y\n", **options).columns[:3] == expected


def test_unfamiliar_columns_are_guessed_aloud(tmp_path):
    rows = [[i, f"this is sentence {i}", "ab"[i % 2]] for i in range(9)]
    dataset = read(tmp_path, delimited(rows, header=("nr", "Satz", "Klasse")))
    assert dataset.columns[:3] == ("Satz", None, "Klasse")
    assert "'Klasse'" in dataset.warnings[-1]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("text,label\n", {}, "no rows"),
        ("text,label\na,x\n", {"label": "gold"}, "no column 'gold'.*'text', 'label'"),
        ("text,label\na,x\n", {"group": 5}, "from 0 to 1"),
        ("text,label\na,x\n", {"text": 1, "label": 1}, "different columns"),
        ("text,note\nsome words here,\n", {}, "--label"),
        ("text,label,label\na,x,y\n", {}, "several label columns"),
        ("text,label\na,x\nwell, no,y\n", {}, "Line 3.*3 cells"),
        ('text,label\na,x\n"open,y\nb,x\n', {}, "line 3.*quote"),
        ('{"text": "a", "label": 1}\n{"text": ', {}, "Line 2"),
        ('{"text": "\\ud83d", "label": 1}', {}, "half of a Unicode"),
        (b"text,label\ncaf\xe9,x\n", {"encoding": "utf-8"}, "Line 2.*--encoding"),
        ("a;b,c\nd;e,f\n", {}, 'more than one way. Pass --separator "," or --separator ";"'),
        ("text,label\na,x\n", {"encoding": "klingon"}, "no encoding"),
        ("text,label\na,x\nb\0,y\n", {}, "Line 3.*zero byte"),
        ('[\n{"text": "a"},\n]', {}, "Line [23].*not valid JSON"),
        (b"PK\x03\x04....", {}, "Excel"),
        (b"PAR1 and no more", {}, "damaged Parquet"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, content, options, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content, **options)


@pytest.mark.parametrize(
    "name",
    ["mrpc/dev.csv", "jigsaw/test.csv", "banking77/test.csv", "fiqa/all.csv", "echr_article10/dev.csv"],
)
@pytest.mark.slow
def test_real_files_are_read_as_pandas_reads_them(name):
    path = shared_file(name)
    expected = pd.read_csv(path, dtype=str, keep_default_na=False)
    dataset = read_dataset(path, ReadOptions())
    assert dataset.texts == [text.replace("\r\n", "\n") for text in expected["text"]]
    assert dataset.rows["file_label"].tolist() == expected["label"].tolist()
    assert (dataset.pairs is not None) == ("text_pair" in expected)
