"""Where rows come from: a file, a folder, the hub, or a table in memory."""

from pathlib import Path
from typing import TypeAlias

import pandas as pd

Source: TypeAlias = str | Path | pd.DataFrame
"""A `datasets.Dataset` is taken wherever a DataFrame is."""

HUB_PREFIX = "hf:"


def is_on_hub(source: str | Path) -> bool:
    return str(source).startswith(HUB_PREFIX) and not Path(source).exists()


def address_of(source: str | Path) -> str:
    """It means the same from any folder."""
    return str(source) if is_on_hub(source) else str(Path(source).expanduser().resolve())


SPLIT_FILE_NAMES = ("all", "data", "dev", "eval", "test", "train", "val", "valid", "validation")
"""A file with such a name is known by its folder."""
