"""What a user can say about how a file is to be read."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from secondguess.data.columns import Column, is_familiar_name
from secondguess.data.separators import Quoting

Source: TypeAlias = str | Path | pd.DataFrame
Labels: TypeAlias = str | int | Iterable[str | int]

HUB_PREFIX = "hf:"
FORM_OPTIONS = ("encoding", "quoting", "header", "separator", "sheet")


@dataclass(frozen=True)
class ReadOptions:
    text: Column | None = None
    pair: Column | None = None
    label: Column | None = None
    group: Column | None = None
    encoding: str | None = None
    quoting: Quoting | None = None
    header: bool | None = None
    separator: str | None = None
    sheet: str | None = None
    ignore_label: tuple[str, ...] = ()

    def is_column_name(self, cell: str) -> bool:
        """Whether a cell of the first row shows it to be a header. A number may be a position instead."""
        named = {str(column).strip().casefold() for column in (self.text, self.pair, self.label, self.group) if column}
        return is_familiar_name(cell) or (cell.strip().casefold() in named - {"none"} and not cell.strip().isdecimal())


def ignored(labels: Labels | None) -> tuple[str, ...]:
    if isinstance(labels, Iterable) and not isinstance(labels, str):
        return tuple(map(str, labels))
    return () if labels is None else (str(labels),)


def is_on_hub(source: str | Path) -> bool:
    return str(source).startswith(HUB_PREFIX) and not Path(source).exists()


def address_of(source: str | Path) -> str:
    """It means the same from any folder."""
    return str(source) if is_on_hub(source) else str(Path(source).expanduser().resolve())
