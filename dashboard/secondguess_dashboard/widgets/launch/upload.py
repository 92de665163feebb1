"""Uploading a file, seeing how it was read, and putting that right."""

import re
import tempfile
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st

from secondguess import limits
from secondguess.data.annotations import with_annotations
from secondguess.data.columns import NO_LABEL, NO_PAIR, Columns
from secondguess.data.dataset import Dataset
from secondguess.data.opening import FORMATS
from secondguess.data.options import ReadOptions
from secondguess.data.table import read_table
from secondguess.data.targets import read_for_target
from secondguess.errors import UserError
from secondguess.launching.jobs import safe_file_name
from secondguess.phrasing import count, shorten
from secondguess_dashboard.widgets import text

UPLOADS, HELD = "uploads_made", "held_upload"
NONE = "(none)"
VERBS = {"pass": "set", "Pass": "Set"}
PREVIEW_ROWS = 5
BOXES = {
    "text": "Text",
    "pair": "Second text",
    "label": "Label",
    "group": "Keep together by",
    "separator": "Separator",
    "header": "The first row",
    "quoting": "Quotes",
    "encoding": "Encoding",
    "sheet": "Excel sheet",
}
SEPARATORS = {"Comma": ",", "Semicolon": ";", "Tab": "tab", "Bar": "|", "None: one column": "none"}
HEADERS = {"Names the columns": True, "Is a row": False}
QUOTES = {"csv: double ones enclose cells": "csv", "single: single ones do": "single", "none: plain characters": "none"}


class Upload(NamedTuple):
    path: Path
    dataset: Dataset
    options: dict[str, Any]


class _Held:
    """An upload on disk, with its last few readings. Its folder goes when the viewer's session does."""

    def __init__(self, uploaded: Any) -> None:
        self.id, self._folder = uploaded.file_id, tempfile.TemporaryDirectory(prefix="secondguess-")
        self.path = Path(self._folder.name) / safe_file_name(uploaded.name)
        self.path.write_bytes(uploaded.getbuffer())
        self._readings: dict[str, tuple[object, Any]] = {}

    def dataset(self, options: ReadOptions, target: str | None, slot: str) -> Dataset | UserError:
        return self._kept(
            slot, (options, target), lambda: read_for_target(self.path, options, target, needs_labels=False)
        )

    def column_names(self, options: ReadOptions) -> list[str] | UserError:
        return self._kept("names", options, lambda: list(with_annotations(read_table(self.path, options)).table.cells))

    def _kept(self, slot: str, options: object, read: Callable[[], Any]) -> Any:
        known = [found for asked, found in self._readings.values() if asked == options and not isinstance(found, list)]
        if self._readings.get(slot, (None,))[0] != options:
            try:
                with st.spinner("Reading the file"):
                    self._readings[slot] = options, known[0] if known and slot != "names" else read()
            except UserError as error:
                self._readings[slot] = options, UserError(str(error).replace(str(self.path), self.path.name))
        return self._readings[slot][1]


def for_this_page(message: str) -> str:
    """It names boxes where the command line has options."""

    def box(found: re.Match[str]) -> str:
        verb, option, value = found.groups()
        return f"{VERBS.get(verb, verb)} “{BOXES[option]}”" + f" to{value}" * bool(value)

    return re.sub(rf"(\w+) --(?:no-)?({'|'.join(BOXES)})(?![\w-])( none| csv| single)?", box, message)


def forget() -> None:
    """An uploader empties only under a new key."""
    st.session_state[UPLOADS] = st.session_state.get(UPLOADS, 0) + 1
    st.session_state.pop(HELD, None)


def choose_file(target: str | None) -> Upload | None:
    uploaded = st.file_uploader(
        "File",
        key=f"upload_{st.session_state.get(UPLOADS, 0)}",
        max_upload_size=limits.MAX_UPLOAD_MEGABYTES,
        label_visibility="collapsed",
    )
    if uploaded is None:
        st.session_state.pop(HELD, None)
        text.note(f"{FORMATS}, compressed or not, of texts that the model was not trained on. Labels are optional.")
        return None
    if HELD not in st.session_state or st.session_state[HELD].id != uploaded.file_id:
        st.session_state[HELD] = _Held(uploaded)
    held: _Held = st.session_state[HELD]
    roles, outcome = st.container(), st.container()
    form = _form_options(held.id)
    guessed = held.dataset(form, target, "guessed")
    with roles:
        options = _columns(held, form, guessed)
    dataset = held.dataset(options, target, "chosen")
    with outcome:
        if isinstance(dataset, UserError):
            text.notice([for_this_page(str(dataset))], warning=True)
            return None
        _preview(dataset)
    return Upload(held.path, dataset, asdict(options))


def _form_options(key: str) -> ReadOptions:
    def choice(place: Any, label: str, values: dict[str, Any]) -> Any:
        return values.get(place.selectbox(label, list(values), None, placeholder="Guess", key=f"{label} {key}"))

    with st.expander("Separator, header, quotes, encoding and sheet"):
        first, second, third = st.columns(3)
        separator, header = choice(first, BOXES["separator"], SEPARATORS), choice(second, BOXES["header"], HEADERS)
        quoting = choice(third, BOXES["quoting"], QUOTES)
        encoding = first.text_input(BOXES["encoding"], placeholder="Guess", key=f"encoding {key}").strip() or None
        sheet = second.text_input(BOXES["sheet"], placeholder="The only one", key=f"sheet {key}") or None
    return ReadOptions(encoding=encoding, quoting=quoting, header=header, separator=separator, sheet=sheet)


def _columns(held: _Held, form: ReadOptions, guessed: Dataset | UserError) -> ReadOptions:
    """Only what the viewer changes is passed on, so the warnings about guesses stay."""
    if isinstance(guessed, Dataset):
        usual = guessed.columns._asdict()
        names: list[str] | UserError = [*filter(None, guessed.columns[:3]), *guessed.other]
    else:
        usual, names = {}, held.column_names(form)
    if isinstance(names, UserError):
        return form
    chosen: dict[str, Any] = {}
    for place, role in zip(st.columns(4), Columns._fields, strict=True):
        offered = names if role == "text" else [NONE, *names]
        start = offered.index(usual[role] or NONE) if usual else None
        name = place.selectbox(
            BOXES[role], offered, start, placeholder="Guess", key=f"{role} {held.id} {hash((form, *usual.values()))}"
        )
        if name is not None and (start is None or name != offered[start]):
            chosen[role] = {"pair": NO_PAIR, "label": NO_LABEL}.get(role) if name == NONE else name
    return replace(form, **chosen)


def _preview(dataset: Dataset) -> None:
    described, rows = dataset.describe(), dataset.rows.head(PREVIEW_ROWS)
    classes = count(len(described["classes"]), "class", "classes") if dataset.columns.label else "no labels"
    text.lead(f"{count(described['rows'], 'row')} with {classes}, read as {described['format']}.")
    if dataset.warnings:
        text.notice(map(for_this_page, dataset.warnings), warning=True)
    shown = {"Text": "text", "Second text": "text_pair", "Label": "file_label"}
    width = 38 if dataset.columns.pair else 85
    table = {
        title: rows[column].map(lambda cell: shorten(cell, width))
        for (title, column), source in zip(shown.items(), dataset.columns, strict=False)
        if source
    }
    st.dataframe(table, hide_index=True, height="content", alt="The first rows")
