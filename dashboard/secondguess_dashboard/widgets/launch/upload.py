"""Uploading a file, seeing how it was read, and putting that right."""

import tempfile
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st

from secondguess import limits
from secondguess.data.annotations import with_annotations
from secondguess.data.columns import NO_LABEL, NO_PAIR, Columns
from secondguess.data.dataset import Dataset
from secondguess.data.formats.opening import FORMATS
from secondguess.data.formats.table import read_table
from secondguess.data.targets import read_for_target
from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.options import ReadOptions
from secondguess.phrasing import count, shorten
from secondguess.serving.jobs import safe_file_name
from secondguess_dashboard.widgets import controls, text
from secondguess_dashboard.widgets.launch.draft import Draft, place_of
from secondguess_dashboard.widgets.launch.model_choice import Choice
from secondguess_dashboard.wording import BOXES

HELD = "held_upload"
NONE, GUESS = "(none)", "Guess"
PREVIEW_ROWS = 5
SEPARATORS = {"Comma": ",", "Semicolon": ";", "Tab": "tab", "Bar": "|", "None: one column": "none"}
HEADERS = {"Names the columns": True, "Is a row": False}
QUOTES = {"csv: double ones enclose cells": "csv", "single: single ones do": "single", "none: plain characters": "none"}


class Upload(NamedTuple):
    path: Path
    dataset: Dataset
    options: dict[str, Any]


class _Held:
    """A file on disk, with its last few readings."""

    def __init__(self, path: Path, id: str, folder: object = None) -> None:
        self.path, self.id, self._folder = path, id, folder
        self._readings: dict[str, tuple[object, Any]] = {}

    @classmethod
    def of_upload(cls, uploaded: Any) -> "_Held":
        """Its folder goes when the viewer's session does."""
        folder = tempfile.TemporaryDirectory(prefix="secondguess-")
        (path := Path(folder.name) / safe_file_name(uploaded.name)).write_bytes(uploaded.getbuffer())
        return cls(path, uploaded.file_id, folder)

    def dataset(self, options: ReadOptions, model: Choice | None, slot: str) -> Dataset | UserError:
        target, several = (
            (model.options.get("target"), model.classes if model.multi_label else None) if model else (None, None)
        )
        read = partial(read_for_target, self.path, options, target, needs_labels=False, multi_label=several)
        return self._kept(slot, (options, target, several), read)

    def column_names(self, options: ReadOptions) -> list[str] | UserError:
        return self._kept("names", options, lambda: list(with_annotations(read_table(self.path, options)).table.cells))

    def _without_folder(self, message: Message) -> UserError:
        text = message.text.replace(str(self.path), self.path.name)
        return UserError(message.replace_parts(text=text))

    def _kept(self, slot: str, options: object, read: Callable[[], Any]) -> Any:
        known = [found for asked, found in self._readings.values() if asked == options and not isinstance(found, list)]
        if self._readings.get(slot, (None,))[0] != options:
            try:
                with st.spinner("Reading the file"):
                    self._readings[slot] = options, known[0] if known and slot != "names" else read()
            except UserError as error:
                self._readings[slot] = options, self._without_folder(error.message)
        return self._readings[slot][1]


def choose_file(draft: Draft, model: Choice | None) -> Upload | None:
    key = f"upload_{draft.id}"

    def changed() -> None:
        uploaded = st.session_state.get(key)
        st.session_state[HELD] = draft.id, uploaded and _Held.of_upload(uploaded)

    options: dict[str, Any] = {"max_upload_size": limits.MAX_UPLOAD_MEGABYTES, "label_visibility": "collapsed"}
    uploaded = st.file_uploader("File", key=key, on_change=changed, **options)
    if st.session_state.get(HELD, (None,))[0] != draft.id:
        st.session_state[HELD] = draft.id, draft.file and _Held(draft.file, draft.id)
    held: _Held | None = st.session_state[HELD][1]
    if held is None:
        text.note(f"{FORMATS}, compressed or not, of texts that the model was not trained on. Labels are optional.")
        return None
    if uploaded is None:  # An uploader is emptied by a visit to another page.
        text.facts([("file", held.path.name)])
    earlier = draft.options if held.path == draft.file else {}
    roles, outcome = st.container(), st.container()
    form = _form_options(held.id, earlier)
    guessed = held.dataset(form, model, "guessed")
    with roles:
        chosen = _columns(held, form, guessed, earlier)
    dataset = held.dataset(chosen, model, "chosen")
    with outcome:
        if isinstance(dataset, UserError):
            text.notice([dataset.message], warning=True)
            return None
        _preview(dataset)
    return Upload(held.path, dataset, asdict(chosen))


def choose_training_file(draft: Draft) -> Path | None:
    key, held_as = f"training_upload_{draft.id}", f"{HELD} training {draft.id}"

    def changed() -> None:
        uploaded = st.session_state.get(key)
        st.session_state[held_as] = uploaded and _Held.of_upload(uploaded)

    with st.expander("The model's training file, to find the causes of its problems"):
        options: dict[str, Any] = {"max_upload_size": limits.MAX_UPLOAD_MEGABYTES, "label_visibility": "collapsed"}
        uploaded = st.file_uploader("Training file", key=key, on_change=changed, **options)
        earlier = (
            draft.file and "reference" in draft.options and draft.file.with_name(Path(draft.options["reference"]).name)
        )
        held: _Held | None = st.session_state.setdefault(held_as, _Held(earlier, draft.id) if earlier else None)
        if held and uploaded is None:
            text.facts([("file", held.path.name)])
        text.note("It is optional, and is read as the analysed file is.")
    return held.path if held else None


def _form_options(key: str, earlier: dict[str, Any]) -> ReadOptions:
    def choice(place: Any, name: str, values: dict[str, Any]) -> Any:
        start = place_of(earlier.get(name), list(values.values()))
        return values.get(
            place.selectbox(
                BOXES[name], [GUESS, *values], 0 if start is None else start + 1, **controls.kept(f"{name} {key}")
            )
        )

    def typed(place: Any, name: str, hint: str) -> str | None:
        return (
            place.text_input(
                BOXES[name], earlier.get(name) or "", placeholder=hint, **controls.kept(f"{name} {key}")
            ).strip()
            or None
        )

    with st.expander("Separator, header, quotes, encoding and sheet"):
        first, second, third = st.columns(3)
        return ReadOptions(
            separator=choice(first, "separator", SEPARATORS),
            header=choice(second, "header", HEADERS),
            quoting=choice(third, "quoting", QUOTES),
            encoding=typed(first, "encoding", GUESS),
            sheet=typed(second, "sheet", "The only one"),
        )


def _columns(held: _Held, form: ReadOptions, guessed: Dataset | UserError, earlier: dict[str, Any]) -> ReadOptions:
    """Only what the viewer changes is passed on, so the warnings about guesses stay."""
    if isinstance(guessed, Dataset):
        usual = guessed.columns._asdict()
        names: list[str] | UserError = [*filter(None, guessed.columns[:3]), *guessed.other]
    else:
        usual, names = {}, held.column_names(form)
    if isinstance(names, UserError):
        return form
    chosen: dict[str, Any] = {}
    line = st.container(horizontal=True, key="column_boxes")
    for role in Columns._fields:
        offered, guess = names if role == "text" else [NONE, *names], (usual[role] or NONE) if usual else None
        before = NONE if earlier.get(role) == NO_LABEL and NO_LABEL not in names else earlier.get(role)
        options = controls.kept(f"{role} {held.id} {hash((form, *usual.values()))}")
        name = line.selectbox(
            BOXES[role],
            offered,
            place_of(before if before in offered else guess, offered),
            placeholder=GUESS,
            **options,
        )
        if name is not None and name != guess:
            chosen[role] = {"pair": NO_PAIR, "label": NO_LABEL}.get(role) if name == NONE else name
    return replace(form, **chosen)


def _preview(dataset: Dataset) -> None:
    described, rows = dataset.describe(), dataset.rows.head(PREVIEW_ROWS)
    classes = count(len(described["classes"]), "class", "classes") if dataset.columns.label else "no labels"
    text.lead(f"{count(described['rows'], 'row')} with {classes}, read as {described['format']}.")
    if dataset.warnings:
        text.notice(dataset.warnings, warning=True)
    shown = {"Text": "text", "Second text": "text_pair", "Label": "file_label"}
    width = 38 if dataset.columns.pair else 85
    table = {
        title: rows[column].map(lambda cell: shorten(cell, width))
        for (title, column), source in zip(shown.items(), dataset.columns, strict=False)
        if source
    }
    st.dataframe(table, hide_index=True, height="content", alt="The first rows")
