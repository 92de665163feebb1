"""A table as a paper prints it, in each form that a writer may want."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from secondguess.data.formats.writers import spreadsheet_csv
from secondguess.files.outputs import Origin, Output
from secondguess.files.writing import require_file_name
from secondguess.reporting import notebook
from secondguess.reporting.templating import FRAGMENTS

LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "–": "--",
}
FORMS = {".csv": "to_csv", ".md": "to_markdown", ".tex": "to_latex"}


@dataclass(frozen=True, eq=False)
class Table:
    """A table as a paper prints it, which can be written as CSV, Markdown, LaTeX or HTML.

    Attributes
    ----------
    cells : DataFrame
        The figures as text. The first `names` columns name the line.
    numbers : DataFrame
        The figures in full.

    Examples
    --------
    >>> secondguess.compare("reviews").scores().to_markdown().splitlines()[0]
    '| Model | Accuracy | Macro-F1 |'
    """

    title: str
    cells: pd.DataFrame
    numbers: pd.DataFrame
    names: int = 1
    best: frozenset[tuple[int, int]] = frozenset()
    """The line and the column of each cell in bold."""
    caption: str = ""
    origin: Origin = field(default_factory=Origin)
    is_grouped: bool = True
    """Whether its lines are grouped by their first names."""

    def __repr__(self) -> str:
        return self.to_markdown()

    def _repr_html_(self) -> str:
        return notebook.card(self.title, [], self)

    def to_frame(self) -> pd.DataFrame:
        """A copy of the `numbers`."""
        return self.numbers.copy()

    def to_csv(self) -> str:
        return spreadsheet_csv(self.numbers).decode()

    def to_markdown(self) -> str:
        rule = ["---"] * self.names + ["---:"] * (self.cells.shape[1] - self.names)
        lines = [list(map(markdown_text, self.cells)), rule]
        for _, line in self._lines():
            lines.append([f"**{markdown_text(text)}**" if bold else markdown_text(text) for text, bold in line])
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def to_latex(self) -> str:
        """A tabular, for the booktabs package."""

        def plain(text: str) -> str:
            return "".join(LATEX.get(character, character) for character in " ".join(text.split()))

        alignment = "l" * self.names + "r" * (self.cells.shape[1] - self.names)
        lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", " & ".join(map(plain, self.cells)) + r" \\"]
        for number, (opens_group, line) in enumerate(self._lines()):
            lines += [r"\midrule"] if opens_group or number == 0 else []
            lines.append(" & ".join(rf"\textbf{{{plain(t)}}}" if bold else plain(t) for t, bold in line) + r" \\")
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])

    def to_html(self) -> str:
        return str(FRAGMENTS.table(list(self.cells), self._lines(), self.names))

    def save(self, out: str | Path, *, force: bool = False) -> Path:
        """As .csv, .md or .tex. Without `force`, it replaces only a table that was saved so and has not changed."""
        output = saved_table(out, self.origin, force=force)
        return output.write(getattr(self, FORMS[output.path.suffix.lower()])().encode())

    def _lines(self) -> list[tuple[bool, list[tuple[str, bool]]]]:
        """Whether each opens a group, and its cells. A group's name is written once."""
        found, before = [], list[str]()
        for number, texts in enumerate(self.cells.to_numpy().tolist()):
            same = next((n for n in range(self.names - 1) if texts[: n + 1] != before[: n + 1]), self.names - 1)
            same = same if self.is_grouped else 0
            line = [("" if column < same else text, (number, column) in self.best) for column, text in enumerate(texts)]
            found.append((self.is_grouped and same < self.names - 1, line))
            before = texts
        return found


def markdown_text(text: str) -> str:
    """On one line, and with no markup. GitHub would notify whoever follows an @, even an escaped one."""
    return re.sub(r"[\\`*_\[\]<>|&$~#!@:]", r"\\\g<0>", " ".join(text.split())).replace("@", "@&#8203;")


def saved_table(out: str | Path, origin: Origin, *, force: bool) -> Output:
    require_file_name(Path(out).expanduser(), FORMS, f"a {', '.join(FORMS)}")
    return Output(out, "compare", origin, force=force)


def over_seeds(
    title: str, caption: str, values: pd.DataFrame, names: list[str], *, within: list[str], digits: int, best: str
) -> Table:
    """Means with their deviations, from a `value` for each run, each line of `names` and each `column`.

    The `best`, `min` or `max`, of each column is marked among the lines that share `within`. Figures that print alike
    are marked alike.
    """
    numbers = values.groupby([*names, "column"], sort=False)["value"].agg(mean="mean", deviation="std", runs="count")
    numbers = numbers[numbers["runs"] > 0].reset_index()
    rivals = numbers["mean"].round(digits).groupby([numbers[name] for name in (*within, "column")])
    is_best = (numbers["mean"].round(digits) == rivals.transform(best)) & (rivals.transform("nunique") > 1)
    lines = list(dict.fromkeys(numbers[names].itertuples(index=False, name=None)))
    firsts = {line[:size]: None for size in range(1, len(names) + 1) for line in lines}
    order = {prefix: place for place, prefix in enumerate(firsts)}
    lines.sort(key=lambda line: [order[line[: size + 1]] for size in range(len(names))])
    columns = list(dict.fromkeys(numbers["column"]))
    # A name that every line has says nothing.
    shown = [n for n, name in enumerate(names) if numbers[name].nunique() > 1] or [len(names) - 1]
    cells, bold = [[line[n] for n in shown] + ["–"] * len(columns) for line in lines], set()
    for one, marked in zip(numbers.to_dict("records"), is_best, strict=True):
        place = lines.index(tuple(one[name] for name in names)), len(shown) + columns.index(one["column"])
        spread = f" ± {one['deviation']:.{digits}f}" if one["runs"] > 1 else ""
        cells[place[0]][place[1]] = f"{one['mean']:.{digits}f}{spread}"
        bold |= {place} if marked else set()
    frame = pd.DataFrame(cells, columns=[*(names[n].capitalize() for n in shown), *columns])
    caption += " Over seeds: the mean ± the standard deviation." if (numbers["runs"] > 1).any() else ""
    return Table(title, frame, numbers, len(shown), frozenset(bold), caption)
