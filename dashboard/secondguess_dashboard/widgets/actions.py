"""Buttons whose work must happen once, however often they are clicked, and may be refused."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from secondguess.errors import UserError, explanation
from secondguess_dashboard.widgets import text


@dataclass
class _State:
    """Apart from the session's state, any use of which can end a run that a second click has overtaken."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    turn: int = 0
    problem: str | None = None


class Action:
    def __init__(self, name: str) -> None:
        self._name, self._state = name, st.session_state.setdefault(f"action {name}", _State())
        with self._state.lock:
            self.turn: int = self._state.turn

    def button(self, label: str, work: Callable[[], object], *, draw: Any = None, **options: Any) -> None:
        """It does not return after a click. A button that has done its work is replaced, so a late click finds none."""
        if (draw or st.button)(label, key=f"{self._name} {label} {self.turn}", **options):
            state = self._state
            with state.lock:
                if state.turn == self.turn:
                    try:
                        state.turn, state.problem = state.turn + 1, None
                        work()
                    except (UserError, OSError) as error:
                        state.problem = explanation(error)
            st.rerun()

    def confirm(self, label: str, warning: str, answer: str, work: Callable[[], object], **options: Any) -> None:
        with st.popover(label, key=f"{self._name} {label} asking {self.turn}", **options):
            text.notice([warning], warning=True)
            self.button(answer, work, type="primary")

    def show_problem(self) -> None:
        if self._state.problem:
            text.notice([self._state.problem], warning=True)
            self._state.problem = None
