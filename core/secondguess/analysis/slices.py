"""The sets of test rows, by class, length, atom or the file's own columns, that the model does worse on."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from secondguess.analysis import atoms, browsing
from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.browsing import ColumnFilter, RowFilter
from secondguess.analysis.sampling import one_per_group
from secondguess.caching import cached
from secondguess.metrics.slices import MIN_ROWS, compare_slices
from secondguess.multi_label import MultiLabel
from secondguess.phrasing import count, percent, shorten

BINS = 5
MOST_ATOMS = 3
"""Of the weak slices that are listed. The Atoms page has the rest."""


class Slice(NamedTuple):
    kind: str
    name: str
    conditions: RowFilter
    members: np.ndarray
    """Positions among the rows that were sliced."""


@cached()
def slice_table(run: BaseRun) -> pd.DataFrame:
    run.require("labels", "Finding weak slices")
    rows, found = (
        run.rows[run.is_test],
        [*_by_class(run), *_by_length(run), *column_slices(run, run.other_columns[run.is_test]), *_by_atom(run)],
    )
    members = membership([one.members for one in found], len(rows)).tocsr()
    counted = np.searchsorted(np.flatnonzero(run.is_test), one_per_group(run, run.is_test))
    table = pd.DataFrame(found).drop(columns="members")
    table = table.join(compare_slices(members, rows["wrong"].to_numpy(), rows["group"].to_numpy(), counted))
    table = table[table.pop("tried")]
    return table.sort_values(["weak", "excess_errors"], ascending=False, kind="stable", ignore_index=True)


def weakest(run: BaseRun, most: int, *, texts: bool = True) -> pd.DataFrame:
    """Without `texts`, no name has an atom's words or a cell of the file in it."""
    weak = slice_table(run)[slice_table(run)["weak"]]
    if not texts:
        weak = weak.assign(name=list(map(discreet_name, weak["name"], weak["conditions"])))
    is_atom = weak["kind"] == "atom"
    return weak[~is_atom | (is_atom.cumsum() <= MOST_ATOMS)].head(most)


def finding(run: BaseRun, *, texts: bool = True) -> str:
    weak, tried = slice_table(run)[slice_table(run)["weak"]], count(len(slice_table(run)), "slice")
    if weak.empty:
        return f"None of the {tried} tried has more errors than chance would give."
    first = weakest(run, 1, texts=texts).iloc[0]
    return (
        f"{len(weak):,} of the {tried} tried {'is' if len(weak) == 1 else 'are'} weak beyond chance. Look first at "
        f"“{first['name']}”: {percent(first['error_rate'], 0)} of its {count(first['rows'], 'test row')} are wrong."
    )


def membership(sets: list[np.ndarray], rows: int) -> sparse.csc_array:
    """Shaped (rows, sets), from the positions of each set's rows."""
    places, ends = np.concatenate(sets), np.cumsum([0, *map(len, sets)])
    return sparse.csc_array((np.ones(len(places)), places, ends), shape=(rows, len(sets)))


def discreet_name(name: str, conditions: RowFilter) -> str:
    if conditions.column is not None:
        return f"Some values of {shorten(conditions.column.column, 40)}"
    return name if conditions.atom is None else f"Atom {conditions.atom}"


def rows_of_classes(run: BaseRun, labels: pd.Series) -> dict[str, np.ndarray]:
    """The positions among some of the run's labels of each class that any of them has."""
    if isinstance(run.task, MultiLabel):
        columns = zip(run.classes, run.task.members(labels).T, strict=True)
        return {name: np.flatnonzero(has) for name, has in columns if has.any()}
    return {run.classes[label]: members for label, members in _positions(labels).items()}


def _by_class(run: BaseRun) -> Iterator[Slice]:
    for name, members in rows_of_classes(run, run.rows["label"][run.is_test]).items():
        yield Slice("class", f"True class: {shorten(name, 60)}", RowFilter(label=name), members)


def _by_length(run: BaseRun) -> Iterator[Slice]:
    for low, high, members in _bins(run.lengths[run.is_test]) if run.has("texts") else ():
        name = f"Length: {_span(low, high)} word{'' if high == 1 else 's'}"
        yield Slice("length", name, RowFilter(length=(int(low), int(high))), members)


def column_slices(run: BaseRun, columns: pd.DataFrame) -> Iterator[Slice]:
    """Of some rows of the run's other columns."""
    for column, cells in columns.items():
        kind, title = browsing.describe_column(run, column)[0], shorten(column, 40)
        if kind == "number":
            for low, high, members in _bins(browsing.as_numbers(cells)):
                condition = ColumnFilter(column, low=low, high=high)
                yield Slice("column", f"{title}: {_span(low, high)}", RowFilter(column=condition), members)
        elif kind == "category":
            for value, members in _positions(browsing.as_shown(cells)).items():
                condition = ColumnFilter(column, values=(value,))
                yield Slice("column", f"{title}: {shorten(value, 60)}", RowFilter(column=condition), members)


def _by_atom(run: BaseRun) -> Iterator[Slice]:
    if "sue" in run.estimators:
        codes = atoms.weights(run)[run.is_test].tocsc()
        for atom, (start, end) in enumerate(pairwise(codes.indptr)):
            yield Slice("atom", atoms.title(run, atom), RowFilter(atom=atom), codes.indices[start:end])


def _positions(values: pd.Series) -> dict:
    return values.groupby(values.to_numpy()).indices


def _bins(values: pd.Series) -> Iterator[tuple[float, float, np.ndarray]]:
    """Fifths, as far as equal values allow, each with its lowest and highest value."""
    numbers = values.to_numpy(dtype=float)
    if (known := np.isfinite(numbers)).sum() < MIN_ROWS:
        return
    edges = np.quantile(numbers[known], np.arange(1, BINS) / BINS, method="inverted_cdf")
    places = np.where(known, np.searchsorted(edges, numbers), -1)
    for place in np.unique(places[known]):
        members = np.flatnonzero(places == place)
        yield float(numbers[members].min()), float(numbers[members].max()), members


def _span(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys(f"{value:.0f}" if value.is_integer() else f"{value:.4g}" for value in (low, high)))
