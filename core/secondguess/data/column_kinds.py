"""What a column's name and cells suggest that it holds."""

import re

import pandas as pd

from secondguess.data.cells import Table, as_text

LABEL_NAMES = ("label", "labels", "goldlabel", "class", "target", "category", "sentiment", "intent", "y")
TRUTH_NAMES = {"gold", "truth", "groundtruth", "gt", "actual", "expected", "goldlabel", "truelabel", "ytrue"}
TRUTH_WORDS = {"gold", "truth", "gt", "actual", "expected", "true", "human", "correct", "corrected", "manual", "real"}
PREDICTION_WORDS = {"model", "suggestion", "suggested", "hat", "yhat", "ypred", "auto", "machine", "guess", "inferred"}
SAMPLE_ROWS = 2000


def plain_name(name: str) -> str:
    """The name without case, punctuation or the "(column 2)" that marks a repeated one."""
    return re.sub(r"\(column \d+\)$|[\W_]", "", name.casefold())


def words_of(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def names_a_label(name: str) -> bool:
    return bool(words_of(name) & set(LABEL_NAMES))


def names_the_truth(name: str) -> bool:
    """`correct` alone is more often a mark for each prediction, and `actual_price` is no label."""
    words = words_of(name)
    is_qualified = words & TRUTH_WORDS and names_a_label(name) and words <= {*TRUTH_WORDS, *LABEL_NAMES, "ground"}
    return plain_name(name) in TRUTH_NAMES or bool(is_qualified)


def names_a_prediction(name: str) -> bool:
    return any(
        word in PREDICTION_WORDS or re.fullmatch(r"pred(s|ict\w*|label|class)?", word) for word in words_of(name)
    )


def sample_of(table: Table, column: str) -> pd.Series:
    """From all over, since a file may be sorted by its labels. Every column gives the same rows."""
    return table.cells[column].sample(min(len(table.cells), SAMPLE_ROWS), random_state=0).map(as_text)


def is_json(cell: str) -> bool:
    return cell.startswith(('{"', '[{"', '["')) and cell.endswith(("}", "]"))


def is_prose(cells: pd.Series) -> bool:
    has_words = cells.map(lambda cell: len(cell.split()) > 2 or (len(cell) > 8 and not cell.isascii()))
    has_words &= ~cells.map(is_json).astype(bool)
    return bool(has_words.mean() > 0.5 and cells.nunique() > len(cells) / 2)


def is_categorical(cells: pd.Series) -> bool:
    return bool(2 <= cells[cells != ""].nunique() <= max(len(cells) / 2, 2))
