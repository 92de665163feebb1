"""The words that drive each class and its errors, going by the distilled maps of all rows."""

import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.caching import cached
from secondguess.errors import UserError
from secondguess.models.saliency_map import WORD_SEPARATOR
from secondguess.phrasing import count, listing
from secondguess.saliency.stored import DISTILLED

FEWEST_ROWS, FEWEST_ERRORS = 2, 2


def words_of_rows(run: BaseRun) -> pd.Series:
    """By id, the few words that drive each row, with a comma and a space between them."""
    if not run.has_stage(DISTILLED):
        raise UserError(f"The run '{run.name}' has no distilled maps. To add them, run: {run.command('explain')}")
    return run.stage(DISTILLED).table("words")["driving"].set_axis(run.rows.index)


def row_words(run: BaseRun) -> pd.Series:
    """The same with a line for each word, so that an id comes up to three times."""
    words = words_of_rows(run).str.split(WORD_SEPARATOR).explode()
    return words[words != ""].rename("word")


@cached()
def driver_table(run: BaseRun) -> pd.DataFrame:
    """Each `word` that drives several `rows` to a predicted `class`, the commonest first, with its `errors`.

    Its `excess_errors` are those beyond the error rate of all the predictions of that class.
    """
    rows = pd.DataFrame({"class": run.task.leading(run.logits), "errors": run.rows["wrong"]}, index=run.rows.index)
    rows["expected"] = rows.groupby("class")["errors"].transform("mean")
    words = rows.assign(rows=1).join(row_words(run), how="inner")
    table = words.groupby(["class", "word"], as_index=False)[["rows", "errors", "expected"]].sum()
    table = table[table["rows"] >= FEWEST_ROWS].sort_values(["class", "rows"], ascending=[True, False], kind="stable")
    table["excess_errors"] = table["errors"] - table.pop("expected")
    table["class"] = table["class"].map(run.classes.__getitem__)
    return table.reset_index(drop=True).drop(columns=[] if run.has("labels") else ["errors", "excess_errors"])


def misleading(table: pd.DataFrame) -> pd.DataFrame:
    """The lines of a `driver_table` whose words go with errors, worst first."""
    found = table[(table["errors"] >= FEWEST_ERRORS) & (table["excess_errors"] > 0)]
    return found.sort_values("excess_errors", ascending=False, kind="stable")


def finding(run: BaseRun) -> str:
    if not run.has("labels") or (worst := misleading(driver_table(run))).empty:
        return f"All {count(len(run.rows), 'row')} have a distilled map."
    line = worst.iloc[0]
    return (
        f"Of the words that drive the predictions, {listing([line['word']])} misleads most: it leads "
        f"{count(line['rows'], 'row')} to {listing([line['class']])}, {line['errors']:,} of them wrongly."
    )


def summary_table(run: BaseRun, words: int = 5) -> pd.DataFrame:
    """A line of text for each class, with its top words."""
    table = driver_table(run)
    parts = {"Driven by": table} | ({"Its errors are driven by": misleading(table)} if run.has("labels") else {})
    columns = {
        title: part.groupby("class", sort=False).head(words).groupby("class", sort=False)["word"].agg(", ".join)
        for title, part in parts.items()
    }
    return pd.DataFrame(columns, index=table["class"].unique()).fillna("").reset_index(names="Prediction")
