"""Parquet files, and data sets of the `datasets` library: saved in a folder, or on the hub."""

import hashlib
import io
import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from secondguess import limits
from secondguess.data.cells import PIECE_CHARACTERS, Table, as_text, distinct_names, from_frame, require_few_columns
from secondguess.data.formats.opening import FORMATS, Content
from secondguess.data.sources import HUB_PREFIX
from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.phrasing import listing, shorten

SIZING_ROWS = 4096
HUB_ADDRESS = re.compile(rf"{HUB_PREFIX}(?P<name>\w[\w.-]*(?:/\w[\w.-]*)?)(?::(?P<config>[^#]+))?(?:#(?P<split>\w+))?")


class ParquetRows:
    format = "Parquet"

    def __init__(self, content: Content) -> None:
        self._content, self.name = content, content.name
        self.warnings: list[Message] = []

    def digest(self) -> str:
        return self._content.digest()

    def whole(self) -> Table:
        with self._opened() as file:
            self._require_small(file)
            return from_frame(self.name, pd.read_parquet(file), self.format)

    def pieces(self, rows: int) -> Iterator[Table]:
        with self._opened() as file:
            parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
            widest = max((group.total_byte_size / max(group.num_rows, 1) for group in groups), default=1)
            batches = parquet.iter_batches(_piece_rows(widest, rows)) if parquet.metadata.num_rows else None
            yield from _tables(self.name, self.format, parquet.schema_arrow, batches, {})

    def _require_small(self, file: Any) -> None:
        """A text that is repeated is stored once, so the stated size is not that in memory."""
        parquet = pq.ParquetFile(file)
        limits.require_at_most(parquet.metadata.num_rows, limits.MAX_ROWS, self.name, "rows")
        require_few_columns(len(parquet.schema_arrow), self.name)
        size = sum(parquet.metadata.row_group(group).total_byte_size for group in range(parquet.num_row_groups))
        limits.require_at_most(size, limits.MAX_BYTES, self.name, "bytes, packed or unpacked")
        leaves = map(parquet.schema.column, range(len(parquet.schema)))
        texts, size = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"], 0
        for batch in pq.ParquetFile(file, read_dictionary=texts).iter_batches(SIZING_ROWS):
            size += sum(map(_unpacked_bytes, batch.columns))
            limits.require_at_most(size, limits.MAX_BYTES, self.name, "bytes, packed or unpacked")

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            with self._content.open() as file:
                # Parquet is read from its end, which a compressed stream reaches only by unpacking all again.
                yield file if isinstance(file, io.BufferedReader | io.BytesIO) else io.BytesIO(file.read())
        except UserError:
            raise
        except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(f"{self.name} is a damaged Parquet file ({error}). Copy or save it again.") from error


class DatasetRows:
    """One split. Its table is mapped from the disk, and its class numbers become their names."""

    format = "a Hugging Face data set"

    def __init__(self, name: str, table: pa.Table, features: dict[str, Any], fingerprint: str) -> None:
        self.name, self._table, self._fingerprint = name, table, fingerprint
        self._names = {
            key: one["names"]
            for key, one in features.items()
            if isinstance(one, dict) and "names" in one and one.get("_type") == "ClassLabel"
        }
        self.warnings: list[Message] = []

    def digest(self) -> str:
        return hashlib.sha256(ascii((self._fingerprint, len(self._table), self._table.nbytes)).encode()).hexdigest()

    def whole(self) -> Table:
        limits.require_at_most(len(self._table), limits.MAX_ROWS, self.name, "rows")
        limits.require_at_most(self._table.nbytes, limits.MAX_BYTES, self.name, "bytes")
        return from_frame(self.name, _with_names(self._table.to_pandas(), self._names), self.format)

    def pieces(self, rows: int) -> Iterator[Table]:
        step, table = _piece_rows(self._table.nbytes / max(len(self._table), 1), rows), self._table
        batches = (table.slice(start, step) for start in range(0, len(table), step)) if len(table) else None
        return _tables(self.name, self.format, table.schema, batches, self._names)


def saved_dataset(folder: Path) -> DatasetRows:
    """From `save_to_disk`."""
    try:
        if (folder / "dataset_dict.json").is_file():
            splits = json.loads((folder / "dataset_dict.json").read_bytes())["splits"]
            if len(splits) > 1:
                raise UserError(f"{folder} has the splits {listing(splits)}. Name one, as in {folder / splits[-1]}.")
            folder = folder / splits[0]
        if not (folder / "state.json").is_file():
            raise UserError(f"{folder} is a folder, but no saved data set. Give the path of a {FORMATS} file.")
        state, info = (json.loads((folder / name).read_bytes()) for name in ("state.json", "dataset_info.json"))
        parts = [pa.memory_map(str(folder / part["filename"])) for part in state["_data_files"]]
        table = pa.concat_tables(pa.ipc.open_stream(part).read_all() for part in parts)
        return DatasetRows(folder.resolve().name, table, info.get("features") or {}, state["_fingerprint"])
    except UserError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        raise UserError(f"The data set in {folder} is damaged ({error!r}). Copy or save it again.") from error


def hub_dataset(address: str, *, whole: bool) -> DatasetRows:
    if not (found := HUB_ADDRESS.fullmatch(address)):
        raise UserError(f"Cannot read {address}. Write hf:OWNER/NAME#SPLIT, or hf:OWNER/NAME:CONFIG#SPLIT.")
    try:
        import datasets
    except ImportError:
        raise UserError("A data set on the hub needs an extra. Run: pip install 'secondguess[datasets]'") from None
    try:
        builder = datasets.load_dataset_builder(found["name"], found["config"])
        splits = list(builder.info.splits or builder.config.data_files or [])
        if (split := found["split"] or (splits[0] if len(splits) == 1 else None)) not in splits:
            example = f"{address.partition('#')[0]}#{splits[-1]}"
            raise UserError(f"{found['name']} has the splits {listing(map(str, splits))}. Name one, as in {example}.")
        if whole and (stated := (builder.info.splits or {}).get(split)):  # Said before the download.
            limits.require_at_most(stated.num_examples or 0, limits.MAX_ROWS, address, "rows")
        rows = datasets.load_dataset(found["name"], found["config"], split=split)
    except UserError:
        raise
    except Exception as error:  # The library raises many kinds, each with a message of its own.
        raise UserError(
            f"Cannot load the data set {found['name']}: {shorten(str(error), 500)}\nCheck the spelling and the "
            "connection. A configuration goes after a colon, as in hf:nyu-mll/glue:sst2#validation."
        ) from error
    return DatasetRows(address.removeprefix(HUB_PREFIX), rows.data.table, rows.features.to_dict(), rows._fingerprint)


def frame_of(source: Any) -> pd.DataFrame | None:
    """The rows of a DataFrame or a `datasets.Dataset`, and None for anything else."""
    datasets = sys.modules.get("datasets.dataset_dict")  # Whoever has one has imported the library.
    if datasets and isinstance(source, datasets.DatasetDict):
        raise UserError(f"This DatasetDict has the splits {listing(map(str, source))}. Pass one of them.")
    if datasets and isinstance(source, datasets.Dataset):
        # Its `data` has the rows from before any select, filter or shuffle.
        rows = DatasetRows("the Dataset", source.with_format("arrow")[:], source.features.to_dict(), "")
        return rows.whole().cells
    return source if isinstance(source, pd.DataFrame) else None


def _unpacked_bytes(values: Any) -> int:
    if pa.types.is_dictionary(values.type) and str(values.type.value_type).endswith(("string", "binary")):
        return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
    if pa.types.is_struct(values.type):
        return sum(map(_unpacked_bytes, values.flatten()))
    return _unpacked_bytes(values.values) if pa.types.is_nested(values.type) else values.nbytes


def _piece_rows(bytes_a_row: float, most: int) -> int:
    return int(np.clip(PIECE_CHARACTERS / max(bytes_a_row, 1), 1, most))


def _tables(name: str, format: str, schema: pa.Schema, batches: Any, classes: dict[str, list[str]]) -> Iterator[Table]:
    # An index that pandas stored may be the only key to join on.
    names, start = distinct_names([column.replace("__index_level_0__", "index") for column in schema.names], name), 0
    for batch in batches or [schema.empty_table()]:
        cells = pd.DataFrame(dict(zip(names, map(_column, batch.columns), strict=True)))
        yield Table(name, _with_names(cells, classes), start + np.arange(len(batch)), "row", format)
        start += len(batch)


def _with_names(cells: pd.DataFrame, classes: dict[str, list[str]]) -> pd.DataFrame:
    """-1 stands for a label that is withheld."""
    look_ups: dict[str, Callable[..., Any]] = {key: dict(enumerate(names)).get for key, names in classes.items()}
    named = {
        key: [name(number, "") for number in cells[key].tolist()] for key, name in look_ups.items() if key in cells
    }
    return cells.assign(**{key: pd.Series(values, cells.index, dtype="str") for key, values in named.items()})


def _column(column: Any) -> pd.Series:
    """Its type must not depend on whether this piece has a gap."""
    if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        return column.to_pandas(types_mapper=pd.ArrowDtype)
    if pa.types.is_floating(column.type) or pa.types.is_timestamp(column.type):
        return column.to_pandas()
    return pd.Series(map(as_text, column.to_pylist()), dtype="str")
