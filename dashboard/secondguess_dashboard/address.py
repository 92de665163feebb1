"""The query of the page's address, which is the only place where a view is kept."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from math import isfinite
from typing import Any, NamedTuple, Self, get_args, get_origin, get_type_hints

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

Query = dict[str, list[str]]

PAGE, MOVES = "open_page", "recent_moves"
ARRIVAL_SECONDS = 3
LARGEST_NUMBER = 10**17


class _Moves(NamedTuple):
    left: list[Query]
    reached: Query
    time: float


@dataclass(frozen=True)
class View:
    """A page's address as a typed value. A field is its key, less any last `_`, and a default is left out."""

    @classmethod
    def read(cls) -> Self:
        given, values = query(), {}
        for name, kind in get_type_hints(cls).items():
            with suppress(KeyError, IndexError, ValueError):
                values[name] = _parse(kind, given[name.removesuffix("_")])
        return cls(**values)

    def change(self, *forgotten: str, **values: Any) -> None:
        """One step in the history. It starts from the address as it now is, which another callback may have changed."""
        defaults = {field.name: field.default for field in fields(self)}
        values = {name: None if value == defaults[name] else value for name, value in values.items()}
        kept = {key: value for key, value in query().items() if key not in _keys([*forgotten, *values])}
        move_to(kept | as_query(values))


def query() -> Query:
    """A poll or a quick key that left the browser before our last change arrived still names the address before it."""
    given = {key: st.query_params.get_all(key) for key in st.query_params}
    moves: _Moves | None = st.session_state.get(MOVES)
    if moves is None or given == moves.reached:
        return given
    context = get_script_run_ctx()
    is_recent = time.monotonic() - moves.time < ARRIVAL_SECONDS
    if given in moves.left and is_recent and not (context and context.is_history_navigation):
        st.query_params.from_dict(moves.reached)
        return moves.reached
    st.session_state[MOVES] = None
    return given


def move_to(wanted: Query) -> None:
    """A move that no click or key led to only completes the address, and `browser.js` keeps it out of the history."""
    if wanted != (given := query()):
        moves = st.session_state.get(MOVES)
        earlier = moves.left if moves and time.monotonic() - moves.time < ARRIVAL_SECONDS else []
        st.session_state[MOVES] = _Moves([*earlier, given], wanted, time.monotonic())
        st.query_params.from_dict(wanted)


def enter(page: str) -> None:
    if st.session_state.get(PAGE) != page:
        st.session_state.update({PAGE: page, MOVES: None})


def as_query(values: Mapping[str, Any]) -> Query:
    return {
        name.removesuffix("_"): [*map(_format, value if isinstance(value, tuple | list) else [value])] or [""]
        for name, value in values.items()
        if value is not None
    }


def page_index(number: int, total: int, per_page: int) -> int:
    """From 0, for a page that is numbered from 1 and may lie past the end."""
    return min(max(number, 1) - 1, max(total - 1, 0) // per_page)


def _keys(names: Iterable[str]) -> set[str]:
    return {name.removesuffix("_") for name in names}


def _format(value: Any) -> str:
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _parse(kind: Any, values: list[str]) -> Any:
    if type(None) in get_args(kind):
        kind = get_args(kind)[0]
    if get_origin(kind) is tuple:
        parts = get_args(kind)
        if parts[-1] is Ellipsis:
            return tuple(dict.fromkeys(filter(None, values)))
        return tuple(_parse(part, [value]) for part, value in zip(parts, values, strict=True))
    if kind is bool:
        return {"true": True, "false": False}[values[-1].lower()]
    value = kind(values[-1])
    if (kind is float and not isfinite(value)) or (kind is int and not 0 <= value < LARGEST_NUMBER):
        raise ValueError(value)
    return value
