"""Texts as the model reads them: windows of token ids, and the words that those spell."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

NO_WORD = -1
NO_OFFSETS = "its tokenizer does not say where in a text each token lies"


class Words(NamedTuple):
    """The words that the model reads of each distinct text."""

    spans: list[np.ndarray]
    """For each text, a line for each word: 0 for the text or 1 for its pair, the start and the end."""
    of_token: list[np.ndarray]
    """For each window, each token's word, or `NO_WORD`."""
    texts: list[tuple[str, ...]]
    """Each text, with its pair if it has one."""


@dataclass(frozen=True)
class Tokens:
    """Each distinct text once. `distinct_of_row` leads from the rows to them, and `windows` on to the `inputs`.

    A text has one window unless it is long and read in several.
    """

    inputs: dict[str, list[np.ndarray]]
    windows: list[Sequence[int]]
    truncated: np.ndarray
    distinct_of_row: np.ndarray
    words: Words | None = None

    def __len__(self) -> int:
        return len(self.windows)

    @property
    def ids(self) -> list[np.ndarray]:
        return self.inputs["input_ids"]

    @cached_property
    def lengths(self) -> np.ndarray:
        """Of the windows."""
        return np.array([len(ids) for ids in self.ids])

    @cached_property
    def sizes(self) -> np.ndarray:
        """Each text's tokens, in all its windows."""
        windows, owners = self.windows_of(range(len(self)))
        return np.bincount(owners, self.lengths[windows]).astype(np.int64)

    def windows_of(self, texts: Iterable[int]) -> tuple[np.ndarray, np.ndarray]:
        """The windows of these texts in turn, and for each the position of its text among them."""
        groups = [self.windows[text] for text in texts]
        windows = np.array([window for group in groups for window in group], dtype=np.int64)
        return windows, np.repeat(np.arange(len(groups)), [len(group) for group in groups])

    def padded(self, windows: Sequence[int], pad_id: int) -> dict[str, np.ndarray]:
        """The model's inputs, padded on the right."""
        lengths = self.lengths[windows]
        arrays = {
            name: pad(sequences, windows, pad_id * (name == "input_ids")) for name, sequences in self.inputs.items()
        }
        return arrays | {"attention_mask": (np.arange(lengths.max()) < lengths[:, None]).astype(np.int64)}

    def repeated(self, times: int) -> "Tokens":
        """All the rows, and all of them again, with windows of their own each time."""
        if times == 1:
            return self
        shifts = range(0, times * len(self.ids), len(self.ids))
        return Tokens(
            {name: sequences * times for name, sequences in self.inputs.items()},
            [[window + shift for window in own] for shift in shifts for own in self.windows],
            np.tile(self.truncated, times),
            (self.distinct_of_row + len(self) * np.arange(times)[:, None]).ravel(),
        )

    def without(self, deletions: Iterable[tuple[int, np.ndarray]], *, filler: int, mask: int | None = None) -> "Tokens":
        """A row for each text and the positions of the words to delete from it.

        Tokens are deleted, not characters, so that nothing from past the cut slides into view. Equal windows
        are kept once. `filler` stands in a window that would otherwise be empty. With `mask`, one such token takes
        the place of each word.
        """
        assert self.words is not None
        inputs: dict[str, list[np.ndarray]] = {name: [] for name in self.inputs}
        known: dict[bytes, int] = {}
        windows: list[Sequence[int]] = []
        for text, deleted in deletions:
            stays = np.ones(len(self.words.spans[text]) + 1, dtype=bool)  # NO_WORD reads the last place.
            stays[deleted] = False
            found = []
            for window in self.windows[text]:
                words = self.words.of_token[window]
                whole, kept = {name: sequences[window] for name, sequences in self.inputs.items()}, stays[words]
                if mask is not None:
                    whole["input_ids"] = np.where(kept, whole["input_ids"], mask)
                    kept |= np.diff(words, prepend=NO_WORD) != 0
                rest = {name: sequence[kept] for name, sequence in whole.items()}
                if not kept.any():
                    rest = {name: np.array([filler * (name == "input_ids")], dtype=np.int32) for name in rest}
                found.append(known.setdefault(b"".join(map(np.ndarray.tobytes, rest.values())), len(known)))
                if len(known) > len(inputs["input_ids"]):
                    for name, sequence in rest.items():
                        inputs[name].append(sequence)
            windows.append(found)
        return Tokens(inputs, windows, np.zeros(len(windows), dtype=bool), np.arange(len(windows)))

    def word_scores(self, text: int, token_scores: Sequence[np.ndarray], *, all_windows: bool = False) -> np.ndarray:
        """Add up each word's pieces, and average over the windows that hold the word, or over `all_windows`."""
        assert self.words is not None
        places = len(self.words.spans[text]) + 1
        sums = [
            np.bincount(self.words.of_token[window] + 1, scores, minlength=places)[1:]
            for window, scores in zip(self.windows[text], token_scores, strict=True)
        ]
        if len(sums) == 1:
            return sums[0]
        if all_windows:
            return np.mean(sums, axis=0)
        held = [np.bincount(self.words.of_token[window] + 1, minlength=places)[1:] > 0 for window in self.windows[text]]
        return np.sum(sums, axis=0) / np.sum(held, axis=0)


def pad(sequences: Sequence[np.ndarray], chosen: Sequence[int], value: int) -> np.ndarray:
    parts = [sequences[position] for position in chosen]
    lengths = np.array([len(part) for part in parts])
    filled = np.arange(lengths.max()) < lengths[:, None]
    array = np.full(filled.shape, value, dtype=np.int64)
    array[filled] = np.concatenate(parts)
    return array
