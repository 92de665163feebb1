"""Files in the shapes in which public data sets are downloaded, and as spreadsheets save them in other countries."""

import csv
import json
import random

import pytest

import secondguess
from secondguess import UserError
from secondguess.data.formats.table import read_table
from secondguess.data.reading import read_with_columns
from secondguess.options import ReadOptions
from tests.data.test_kinds_of_file import streamed, workbook
from tests.data.test_reading import cells, delimited, read

TEXTS = [
    "It's the dogs' bowl, and it's cracked",
    "'Tis a fine lamp, bright, small",
    'They said "never again", and left',
    "Paid 1,200 for it; no refund",
    "A path like C:\\new\\, or \\$5",
    "Write to me @home or at me@example.org",
    "It belongs to the neighbours'",
    "Fine",
]
PROSE = [f"{text} {number}" if number % 3 else text for number, text in enumerate(TEXTS * 3)]
LABELLED = [[text, "ham" if number % 3 else "spam"] for number, text in enumerate(PROSE)]
TURKISH = ["Ürün çok güzel, teşekkür ederim", "Kargo geç geldi ve kutu ezilmişti", "Işık yanmıyor, iade ettim"]
POLISH = ["Świetna jakość, polecam każdemu", "Przesyłka dotarła uszkodzona", "PÓŁKA nie działa po tygodniu"]
JAPANESE = ["とても良い商品でした、表示も十分です", "すぐに壊れてしまいました", "配送が遅い①"]


def written(folder, content, name="data.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def table(folder, content, name="data.csv", **options):
    return read_table(written(folder, content, name), ReadOptions(**options))


def plain(rows, separator="\t"):
    return "".join(separator.join(row) + "\n" for row in rows)


def single_quoted(rows, **dialect):
    return delimited(rows, header=None, delimiter=";", quotechar="'", **dialect)


UNBALANCED = [['"Opens and never closes', "0"], *LABELLED, ['a 5" screen', "1"], ['"All of it"', "1"]]
NEWS = [[label, f'"Zitat" sagte er, {text}, und ging, wie immer'] for text, label in LABELLED]
COLA = [["gj04", str(number % 2), "" if number % 2 else "*", text] for number, text in enumerate(PROSE)]
PAIRS = [[str(n % 2), str(700 + n), f'"{text}', f'{text} he said."'] for n, text in enumerate(PROSE)]
TITLED = [[str(1 + n % 4), f"Headline number {n}", f"{text}\\"] for n, text in enumerate(PROSE)]
TWEETS = [
    [str(n // 12 * 4), str(1467 + n), f"Mon Apr 06 22:19:{n:02} PDT 2009", "NO_QUERY", f"user{n}", f"@bo café {text}"]
    for n, text in enumerate(PROSE)
]
RAW = {
    "label, tab, text": (plain(row[::-1] for row in LABELLED), [row[::-1] for row in LABELLED]),
    "unbalanced quotes": (plain(UNBALANCED), UNBALANCED),
    "single quotes": (single_quoted(NEWS), NEWS),
    "single quotes around all": (single_quoted(NEWS[2:5], quoting=csv.QUOTE_ALL), NEWS[2:5]),
    "late single quotes": (single_quoted(late := [["a", "so, it is"]] * 400 + NEWS), late),
    "four columns": (plain(COLA), COLA),
    "pairs": ("\ufeffQuality\t#1 ID\t#1 String\t#2 String\n" + plain(PAIRS), PAIRS),
    "backslashes": (delimited(TITLED, header=None, quoting=csv.QUOTE_ALL), TITLED),
    "six columns": (delimited(TWEETS, header=None, quoting=csv.QUOTE_ALL).encode("latin-1"), TWEETS),
    "at signs": (plain(signed := [["Sales rose in Seinäjoki .", "ham"], *LABELLED], "@").encode("latin-1"), signed),
    "as many commas in each": (plain(commas := [[f"a,b,c {n}", str(n % 2)] for n in range(9)]), commas),
    "single quotes around lines": (single_quoted(long := [["a", "it's so\nand so\nand on"]] * 130), long),
    "a rare first label": (plain(rare := [["it came in a box that was torn open", "other"], *LABELLED]), rare),
    "short first text": (plain(short := [["Wow!", "ham"], *LABELLED]), short),
    "chinese": (plain(chinese := [[f"水壶用了一周就坏了{n}", "好差"[n % 2]] for n in range(6)]), chinese),
    "spaces after commas": (plain(spaced := [[f"lamp number {n}", "ab"[n % 2]] for n in range(6)], ", "), spaced),
}


@pytest.mark.parametrize("shape", RAW)
def test_a_raw_file_gives_every_cell_as_it_was_written(tmp_path, shape):
    content, rows = RAW[shape]
    assert table(tmp_path, content, "raw.txt").cells.to_numpy().tolist() == rows


def test_cells_that_spill_into_nameless_columns_are_kept_but_are_no_labels(tmp_path):
    rows = [[label, f"Win £{number} now: {text}", "", "", ""] for number, (text, label) in enumerate(LABELLED)]
    rows[4][2:4], rows[9][2] = [" and more", " still more"], " the rest"
    dataset = read(tmp_path, delimited(rows, header=("v1", "v2", "", "", "")).encode("latin-1"))
    assert cells(dataset) == [[row[1], row[0]] for row in rows]
    assert dataset.other.loc[4].tolist() == [" and more", " still more"]
    assert any("2 rows: line 6, 11" in warning for warning in dataset.warnings)


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        ("cp1254", TURKISH),
        ("cp1250", POLISH),
        ("cp932", JAPANESE),
        ("cp1251", ["Очень хороший товар", "Сломался через день"]),
        ("cp1252", ["it costs £5"]),
        ("cp1252", ["a naïve plan"]),
        ("cp1252", ["they’ve gone for €1"]),
        ("cp1252", ["a café", "£5", "two bytes that pass for UTF-8: Ûª"]),
        ("latin-1", ["a café", "a byte that Windows lacks: \x9d"]),
    ],
)
@pytest.mark.parametrize("rows_before", [0, 1200])
@pytest.mark.slow
def test_letters_are_kept_wherever_the_first_one_comes(tmp_path, encoding, texts, rows_before):
    rows = [[text, "1"] for text in ["plain words " * 100] * rows_before + texts]
    found = table(tmp_path, delimited(rows, delimiter=";").encode(encoding))
    assert found.cells["text"].tolist()[rows_before:] == texts
    assert {"cp932": "cp932", "latin-1": "Windows-1252"}.get(encoding, f"Windows-{encoding[2:]}") in found.warnings[0]


def test_utf8_stays_utf8_whatever_it_says_and_with_a_damaged_line(tmp_path):
    texts = ['<meta charset="koi8-r"> +AGE- ~{<:Ky~}', *TURKISH, *JAPANESE]
    content = delimited([[text, "1"] for text in texts]).encode()
    found = table(tmp_path, content)
    assert (found.cells["text"].tolist(), found.warnings) == (texts, [])
    found = table(tmp_path, content + b"caf\xe9,1\r\n")
    assert (found.cells["text"].tolist(), "Line 9" in found.warnings[0]) == ([*texts, "café"], True)


@pytest.mark.parametrize("seed", range(40))
def test_prose_is_read_back_under_any_separator_with_or_without_a_header(tmp_path, seed):
    draw = random.Random(seed)
    rows = [[f"{draw.choice(TEXTS)} {draw.choice(TEXTS)}", str(draw.randrange(2))] for _ in range(draw.randint(4, 20))]
    dialect = {"delimiter": draw.choice(",;|\t"), "quoting": draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])}
    content = delimited(rows, header=draw.choice([None, ("text", "label"), ("Satz", "Klasse")]), **dialect)
    assert table(tmp_path, content).cells.to_numpy().tolist() == rows


def test_apostrophes_that_pair_up_are_no_quotes_unless_that_is_said(tmp_path):
    content = "text,label\n'Tis fine,a\nit is the dogs',b\n'all of it',a\n"
    assert table(tmp_path, content).cells["text"].tolist() == ["'Tis fine", "it is the dogs'", "'all of it'"]
    assert table(tmp_path, "text,label\n'all of it',a\n", quoting="single").cells["text"].tolist() == ["all of it"]
    assert table(tmp_path, single_quoted(NEWS), separator=";").cells.to_numpy().tolist() == NEWS


@pytest.mark.parametrize("header", [("text",), None])
def test_one_column_is_one_for_every_command(tmp_path, header):
    texts = ["Send my card", "It failed; it still says pending", *PROSE]
    path = written(tmp_path, delimited([[text] for text in texts], header=header))
    assert read_with_columns(path, ReadOptions(), False)[0].cells.iloc[:, 0].tolist() == streamed(path) == texts
    with pytest.raises(UserError, match="has no labels: it is one column"):
        read_with_columns(path, ReadOptions(), True)


def test_a_header_of_questions_is_told_from_the_labels_below_it(tmp_path):
    found = table(tmp_path, delimited(LABELLED, header=("What did you think of it?", "Verdict")))
    assert (found.cells.columns[1], len(found.cells)) == ("Verdict", len(LABELLED))


@pytest.mark.parametrize("gap", [" ", "\t"])
def test_fasttext_labels_leave_the_text(tmp_path, gap):
    lines = [
        f"__label__bad{gap}slow,  very slow",
        f"it is fine{gap}__label__good",
        "",
        f"__label__a __label__b{gap}both",
    ]
    path = written(tmp_path, "\n".join([*lines, "no label here"]), "train.txt")
    expected = [["bad", "slow,  very slow"], ["good", "it is fine"], ['["a", "b"]', "both"], ["", "no label here"]]
    found = read_table(path, ReadOptions())
    assert (list(found.cells), found.cells.to_numpy().tolist()) == (["label", "text"], expected)
    assert (found.lines.tolist(), streamed(path)) == ([1, 2, 4, 5], [text for _, text in expected])


@pytest.mark.parametrize("separator", [",", "\t"])
def test_a_table_with_fasttext_values_stays_a_table(tmp_path, separator):
    rows = [["__label__a", "one text"], ["__label__b", "another text"], ["__label__a", "a third text"]]
    assert table(tmp_path, plain([["label", "text"], *rows], separator)).cells.to_numpy().tolist() == rows


def test_mentions_are_no_labels(tmp_path):
    texts = [f"flight {number} is late again @airline" for number in range(9)]
    assert streamed(written(tmp_path, "\n".join(texts), "tweets.txt")) == texts


@pytest.mark.parametrize(("before", "after"), [("```jsonl\n", "\n```\n"), ("# exported, in May\n", ""), ("// a\n", "")])
@pytest.mark.parametrize("as_lines", [True, False])
def test_json_in_a_fence_or_under_a_comment(tmp_path, before, after, as_lines):
    records = [{"text": "# one", "label": "a"}, {"text": "```two", "label": "b"}]
    body = "\n".join(map(json.dumps, records)) if as_lines else json.dumps({"data": records})
    found = table(tmp_path, before + body + after)
    assert found.cells.to_dict("records") == records
    assert any("1 line of data.csv left out" in warning for warning in found.warnings) == (not after)


def test_a_sheet_of_notes_is_passed_over_but_a_second_table_is_not(tmp_path):
    notes = [["Exported from the shop"], ["Rows", 24], ["label", "whether the message is unwanted"]]
    rows = [["text", "label"], *LABELLED]
    found = table(tmp_path, workbook(notes=notes, rows=rows))
    assert (found.cells.to_numpy().tolist(), "not 'notes'" in found.warnings[0]) == (LABELLED, True)
    with pytest.raises(UserError, match='--sheet "more"'):
        secondguess.inspect(written(tmp_path, workbook(more=LABELLED, rows=rows)))
