"""Controls that show one field of the view, and change it in the address. Each gives the value that is to be drawn.

Streamlit's own `bind="query-params"` keeps a value across pages and writes it back, so it is not used.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from secondguess_dashboard.address import ARRIVAL_SECONDS, View

REMADE, MADE_AT = "times_remade", "made_at"


def key_for(name: str, value: Any, *, has_no_default: bool = False) -> str:
    """The key of a widget that shows `value`, which it should also get as its default.

    One that holds another is replaced, and not set: until the browser had heard of that, any poll would report the old
    value as the viewer's choice. A value that is set is sent once, and is lost if another run overtakes that one, so
    it is set again at first for a widget that can be emptied, and so has no default.
    """
    remade, made_at = st.session_state.setdefault(REMADE, {}), st.session_state.setdefault(MADE_AT, {})
    key = f"{name}_v{remade[name]}" if name in remade else name
    if key in st.session_state and st.session_state[key] != value:
        remade[name] = remade.get(name, 0) + 1
        key = f"{name}_v{remade[name]}"
    if key not in st.session_state:
        st.session_state[key], made_at[name] = value, time.monotonic()
    elif has_no_default and value is not None and time.monotonic() - made_at.get(name, 0) < ARRIVAL_SECONDS:
        st.session_state[key] = value
    return key


def showing(
    name: str, value: Any, on_change: Callable[[Any], object], *, has_no_default: bool = False
) -> dict[str, Any]:
    """The `key` and `on_change` of such a widget."""
    key = key_for(name, value, has_no_default=has_no_default)

    def changed() -> None:
        nonlocal value
        # A poll can report a widget that the server has dropped, and Streamlit takes its old value for a change.
        if key in st.session_state and st.session_state[key] != value:
            on_change(value := st.session_state[key])

    return {"key": key, "on_change": changed}


def kept(key: str) -> dict[str, Any]:
    """For a box of a form, which is no part of the view, and keeps what was typed while it is hidden."""
    return {"key": key, "persist_state": "session"}


def select(
    view: View,
    field: str,
    label: str,
    offered: Sequence[str],
    *,
    start: int = 0,
    resets: Sequence[str] = (),
    **options: Any,
) -> str:
    value = _among(view, field, label, offered) or offered[start]
    st.selectbox(label, offered, offered.index(value), **_bound(view, field, value, resets), **options)
    return value


def select_any(
    view: View, field: str, label: str, offered: Sequence[str], *, resets: Sequence[str] = (), **options: Any
) -> str | None:
    """It can be left empty."""
    value = _among(view, field, label, offered)
    st.selectbox(label, offered, None, **_bound(view, field, value, resets, has_no_default=True), **options)
    return value


def segments(
    view: View,
    field: str,
    label: str,
    offered: Sequence[str],
    *,
    start: int = 0,
    resets: Sequence[str] = (),
    **options: Any,
) -> str:
    usual = getattr(type(view), field)
    value = _among(view, field, label, offered) or (usual if usual in offered else offered[start])
    st.segmented_control(label, offered, default=value, required=True, **_bound(view, field, value, resets), **options)
    return value


def several(
    view: View, field: str, label: str, offered: Sequence[str], *, resets: Sequence[str] = (), **options: Any
) -> list[str]:
    value = [one for one in getattr(view, field) if one in offered]
    if len(value) < len(getattr(view, field)):
        _give_up(view, field, label, tuple(value))
    st.multiselect(label, offered, value, **_bound(view, field, value, resets), **options)
    return value


def words(view: View, field: str, label: str, *, resets: Sequence[str] = (), **options: Any) -> str:
    value: str = getattr(view, field)
    st.text_input(label, value, **_bound(view, field, value, resets), **options)
    return value


def switch(view: View, field: str, label: str, **options: Any) -> bool:
    value: bool = getattr(view, field)
    st.toggle(label, value, **_bound(view, field, value, ()), **options)
    return value


def number(
    view: View, field: str, label: str, low: Any = None, high: Any = None, *, resets: Sequence[str] = (), **options: Any
) -> Any:
    """It can be left empty if the field's default is None."""
    value, can_be_empty = _within(getattr(view, field), low, high), getattr(type(view), field) is None
    bound = _bound(view, field, value, resets, has_no_default=can_be_empty)
    st.number_input(label, low, high, None if can_be_empty else value, **bound, **options)
    return value


def slider(
    view: View, field: str, label: str, low: Any, high: Any, *, resets: Sequence[str] = (), **options: Any
) -> Any:
    asked = getattr(view, field)
    value = (
        tuple(sorted(_within(end, low, high) for end in asked))
        if isinstance(asked, tuple)
        else _within(asked, low, high)
    )
    st.slider(label, low, high, value, **_bound(view, field, value, resets), **options)
    return value


def _bound(
    view: View, field: str, value: Any, resets: Sequence[str], *, has_no_default: bool = False
) -> dict[str, Any]:
    def changed(held: Any) -> None:
        view.change(*resets, **{field: tuple(held) if isinstance(held, list) else held})

    return showing(field.removesuffix("_"), value, changed, has_no_default=has_no_default)


def _among(view: View, field: str, label: str, offered: Sequence[str]) -> str | None:
    if (value := getattr(view, field)) is None or value in offered:
        return value
    _give_up(view, field, label, None)
    return None


def _give_up(view: View, field: str, label: str, instead: Any) -> None:
    st.toast(f"This link's choice for “{label}” is not to be had here, so it is left out.", icon=":material/info:")
    view.change(**{field: instead})


def _within(value: Any, low: Any, high: Any) -> Any:
    return value if value is None or low is None else min(max(value, low), high)
