"""A model's outputs from any framework, as arrays or in an .npz file."""

import hashlib
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from secondguess import limits
from secondguess.arrays import to_numpy
from secondguess.data.cells import as_text, require_short
from secondguess.data.formats.embeddings import Archived, broken_archive, pieces_of, read_header, read_strings
from secondguess.data.formats.opening import BROKEN_ARCHIVE
from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.phrasing import listing

SPELLINGS = {"probs": "probabilities", "label": "labels", "texts": "text", "text_pairs": "text_pair", "groups": "group"}
KNOWN = ("logits", "probabilities", "labels", "embeddings", "classes", "text", "text_pair", "group", "split")
SUM_TOLERANCE = 0.02
RANGE_TOLERANCE = 1e-3
"""fastText adds 0.00001 to every probability."""
SPARSE_WIDTH = 256


@dataclass(frozen=True)
class Imported:
    logits: np.ndarray
    embeddings: np.ndarray | Archived | None
    classes: list[str]
    columns: pd.DataFrame
    """Any of `text`, `text_pair`, `label`, `group` and `split`, and every other array with a value for each row."""
    digest: str
    warnings: list[Message]


def holds_arrays(path: Path) -> bool:
    """By its name, or for an archive that NumPy was made to write under another, by what is in it."""
    with suppress(OSError, *BROKEN_ARCHIVE), zipfile.ZipFile(path) as archive:
        return any(name.endswith(".npy") for name in archive.namelist())
    return path.suffix.lower() in (".npz", ".npy")


def read_arrays(path: Path) -> dict[str, Any]:
    """Nothing is unpickled, and nothing is unpacked before its size is known to be within the limits."""
    try:
        if path.suffix.lower() == ".npy":
            return _one_array(path)
        with zipfile.ZipFile(path) as archive:
            sizes = {member.filename: member.file_size for member in archive.infolist()}
            limits.require_at_most(
                sum(sizes.values()), limits.MAX_ARRAY_BYTES, path.name, "bytes of arrays", "Take fewer rows."
            )
            names, found = [name for name in sizes if name.endswith(".npy")], dict[str, Any]()
            for name in names:
                with archive.open(name) as file:
                    shape, by_columns, dtype = _checked_header(file, f"'{name[:-4]}' in {path.name}", sizes[name])
                    if dtype.kind == "U" and dtype.itemsize and len(shape) == 1:
                        found[name[:-4]] = read_strings(file, shape[0], dtype)
                if name == "embeddings.npy" and not by_columns:
                    found["embeddings"] = Archived(path, name, shape)
        with np.load(path, allow_pickle=False) as arrays:
            return {name[:-4]: found[name[:-4]] if name[:-4] in found else arrays[name] for name in names}
    except UserError:
        raise
    except FileNotFoundError:
        raise UserError(
            f"There is no file at {path}. Write one with numpy.savez(path, logits=..., labels=...)."
        ) from None
    except BROKEN_ARCHIVE as error:
        raise broken_archive(path, error) from error


def check_arrays(given: Mapping[str, Any], name: str) -> Imported:
    arrays = {SPELLINGS.get(key, key): _as_array(values, key) for key, values in given.items() if values is not None}
    logits, warnings = _logits(arrays, name)
    rows, width = logits.shape
    classes = [as_text(one).strip() for one in np.ravel(arrays["classes"]).tolist()] if "classes" in arrays else None
    if classes is not None and not (len(classes) == len(set(classes)) == width and all(classes)):
        raise UserError(f"classes must be {width} different names, one for each column, but it is {listing(classes)}.")
    embeddings = arrays.get("embeddings")
    if embeddings is not None and (len(shape := embeddings.shape) != 2 or shape[0] != rows or shape[1] < 2):
        raise UserError(
            f"embeddings must be shaped ({rows}, width), with a width of 2 or more, not {embeddings.shape}."
        )
    if embeddings is not None:
        limits.require_at_most(embeddings.shape[1], limits.MAX_WIDTH, "embeddings", "columns", "Project them to fewer.")

    columns = {}
    for key, values in arrays.items():
        if (
            key == "labels"
            and values.shape == logits.shape
            and np.isin(values, (0, 1)).all()
            and (values.sum(axis=1) == 1).all()
        ):
            values = (
                values.argmax(axis=1) if classes is None else np.array(classes, dtype=object)[values.argmax(axis=1)]
            )
        if key in ("logits", "probabilities", "embeddings", "classes"):
            continue
        if values.shape in ((rows,), (rows, 1)):
            values = values.astype(int) if key == "labels" and values.dtype == bool and classes is None else values
            columns["label" if key == "labels" else key] = _column(values.ravel(), key)
        elif key in KNOWN:
            raise UserError(
                f"{key} must have one value for each of the {rows:,} rows, but its shape is {values.shape}."
            )
        else:
            warnings.append(
                Message(
                    f"The array '{key}' is left out, since it does not have one value for each row.",
                    code="unused_array",
                )
            )
    if "text_pair" in columns and "text" not in columns:
        raise UserError("text_pair needs text too.")
    digest = hashlib.sha256(ascii((logits.shape, classes)).encode())
    for piece in pieces_of(logits):
        digest.update(np.ascontiguousarray(piece, dtype=np.float64).data.cast("B"))
    start = 0
    for piece in () if embeddings is None else pieces_of(embeddings):
        digest.update(np.ascontiguousarray(_matrix(piece, "embeddings", np.float32, start)).data.cast("B"))
        start += len(piece)
    names = classes or [f"LABEL_{position}" for position in range(width)]
    return Imported(logits, embeddings, names, pd.DataFrame(columns, index=range(rows)), digest.hexdigest(), warnings)


def _one_array(path: Path) -> dict[str, Any]:
    size = path.stat().st_size
    limits.require_at_most(size, limits.MAX_ARRAY_BYTES, path.name, "bytes", "Take fewer rows.")
    with path.open("rb") as file:
        _checked_header(file, f"in {path.name}", size)
    values = np.load(path, allow_pickle=False)
    is_numeric = values.dtype.kind == "f" and values.ndim in (1, 2) and values.size
    return {"probabilities" if is_numeric and _are_probabilities(values) else "logits": values}


def _checked_header(file: Any, name: str, size: int) -> tuple[tuple[int, ...], bool, np.dtype]:
    shape, by_columns, dtype = read_header(file)
    if dtype.hasobject:
        raise UserError(f"The array {name} is pickled, which could run code. Save it as np.array(values, dtype=str).")
    limits.require_at_most(shape[0] if shape else 1, limits.MAX_ROWS, f"The array {name}", "rows", "Take fewer.")
    if np.prod(shape, dtype=float) * dtype.itemsize > size:
        raise ValueError("an array is shorter than it says")
    return shape, by_columns, dtype


def _as_array(values: Any, key: str) -> Any:
    if isinstance(values, Archived):
        return values
    if sparse.issparse(values):
        return _dense(values, key)
    if isinstance(values, list | tuple) and any(isinstance(value, str) for value in values):
        return np.array(values, dtype=object)  # NumPy would give every text the room of the longest.
    if "bfloat16" in str(getattr(values, "dtype", "")) and hasattr(values, "float"):
        values = values.float()
    try:
        return to_numpy(values)
    except ValueError as error:
        raise UserError(f"{key} is no array: its rows differ in length.") from error


def _matrix(values: np.ndarray, key: str, dtype: type, first_row: int = 0) -> np.ndarray:
    try:
        matrix: np.ndarray = values.astype(dtype, copy=False)
    except (ValueError, TypeError):
        raise UserError(f"{key} must hold numbers.") from None
    if not np.isfinite(matrix).all():
        row = first_row + np.argwhere(~np.isfinite(np.atleast_1d(matrix)))[0][0]
        raise UserError(f"{key} has NaN or infinity, first in row {row}. Remove those rows.")
    return matrix


def _logits(arrays: dict[str, np.ndarray], name: str) -> tuple[np.ndarray, list[Message]]:
    if len(keys := [key for key in ("logits", "probabilities") if key in arrays]) != 1:
        raise UserError(f"{name} must have either logits or probabilities. It has {listing(arrays) or 'no array'}.")
    (key,), warnings = keys, list[Message]()
    values = arrays[key]
    if values.dtype.kind == "f" and np.isneginf(values).any():
        values = np.where(np.isneginf(values), -1e4, values)
    values = _matrix(values, key, np.float32 if key == "logits" and values.dtype == np.float32 else np.float64)
    if values.ndim not in (1, 2) or not values.size:
        raise UserError(f"{key} must be shaped (rows, classes), or (rows,) for the second of two, not {values.shape}.")
    limits.require_at_most(len(values), limits.MAX_ROWS, name, "rows", "Take fewer.")
    limits.require_at_most(values.size // len(values), limits.MAX_CLASSES, name, "classes", "Is the array transposed?")
    limits.require_at_most(values.size, limits.MAX_LOGITS, name, "rows times classes", "Take fewer rows.")
    is_single = values.size == len(values)
    if key == "logits":
        if _are_probabilities(values) and len(values) > 4:
            raise UserError("Every row of logits looks like probabilities. If they are, call the array probabilities.")
        return np.column_stack([np.zeros(len(values)), values]) if is_single else values, warnings
    if not _are_probabilities(values):
        raise UserError(
            "probabilities must be from 0 to 1, and add up to 1 in each row. If they are logits, call them that. Of a "
            "multi-label head, give one output's column alone."
        )
    values = values.clip(0, 1)
    values = np.column_stack([1 - values, values]) if is_single else values
    if (certain := (values == 0).any(axis=1).mean()) > 0.1:
        warnings.append(
            Message(
                f"{certain:.0%} of the rows have a probability of exactly 0, so they may tie. Logits rank better.",
                code="tied_probabilities",
            )
        )
    return np.log(np.maximum(values, 1e-45)), warnings


def _are_probabilities(values: np.ndarray) -> bool:
    in_range = values.min() >= -RANGE_TOLERANCE and values.max() <= 1 + RANGE_TOLERANCE
    return bool(in_range and (values.size == len(values) or np.abs(values.sum(axis=1) - 1).max() <= SUM_TOLERANCE))


def _dense(values: Any, key: str) -> np.ndarray:
    """Counts of words have thousands of columns, nearly all nought. Their leading directions stand in for them."""
    if key != "embeddings" or values.ndim != 2 or values.shape[1] <= SPARSE_WIDTH:
        return np.asarray(values.toarray())
    from sklearn.decomposition import TruncatedSVD

    _matrix(sparse.csr_array(values).data, key, np.float32)
    return np.asarray(TruncatedSVD(SPARSE_WIDTH, random_state=0).fit_transform(values.astype(np.float32)))


def _column(values: np.ndarray, key: str) -> pd.Series:
    if values.dtype.kind in "biuf" and key not in ("text", "text_pair"):
        return pd.Series(values.astype(np.float32) if values.dtype == np.float16 else values)
    texts = pd.Series(map(as_text, values.tolist()), dtype="str")
    require_short(int(texts.str.len().max()), f"The array {key}")
    return texts
