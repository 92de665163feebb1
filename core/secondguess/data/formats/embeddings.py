"""The large arrays of an .npz file, which are read a piece at a time."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from secondguess.arrays import in_pieces, rows_per_piece
from secondguess.data.formats.opening import BROKEN_ARCHIVE
from secondguess.errors import UserError


class Archived(NamedTuple):
    """A matrix that stays in its .npz file."""

    path: Path
    member: str
    shape: tuple[int, ...]


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """An .npy file's shape, whether it is stored by columns, and its type."""
    is_first = np.lib.format.read_magic(file) == (1, 0)
    return (np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0)(file)


def pieces_of(matrix: np.ndarray | Archived) -> Iterator[np.ndarray]:
    if not isinstance(matrix, Archived):
        yield from in_pieces(matrix)
        return
    try:
        with zipfile.ZipFile(matrix.path) as archive, archive.open(matrix.member) as file:
            (rows, width), _, dtype = read_header(file)
            if (rows, width) != matrix.shape:
                raise ValueError("it changed while it was being read")
            for start in range(0, rows, step := rows_per_piece(width)):
                size = min(step, rows - start)
                yield np.frombuffer(file.read(size * width * dtype.itemsize), dtype).reshape(size, width)
    except BROKEN_ARCHIVE as error:
        raise broken_archive(matrix.path, error) from error


def read_strings(file: IO[bytes], rows: int, dtype: np.dtype) -> np.ndarray:
    """From just past the header. NumPy gives every text the room of the longest, so a few are read at a time."""
    step = rows_per_piece(dtype.itemsize // 4)
    pieces = (file.read(min(step, rows - start) * dtype.itemsize) for start in range(0, rows, step))
    return np.array([text for piece in pieces for text in np.frombuffer(piece, dtype).tolist()], dtype=object)


def broken_archive(path: Path, error: Exception) -> UserError:
    return UserError(
        f"{path} is not a whole .npz file ({error}). Write one with numpy.savez(path, logits=..., labels=...)."
    )
