"""What the form starts with: nothing, or the choices of an analysis that is to be mended."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import streamlit as st

from secondguess.serving.jobs import job_in
from secondguess.store.contents import UPLOAD
from secondguess.store.workspace import Workspace
from secondguess_dashboard.widgets import controls

FORMS_SENT = "forms_sent"


@dataclass(frozen=True)
class Draft:
    id: str
    name: str | None = None
    model: str | None = None
    file: Path | None = None
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, run_name: str | None) -> "Draft":
        job = job_in(Workspace().folder(run_name)) if run_name else None
        if job is None or job.form is None:
            return cls(str(st.session_state.get(FORMS_SENT, 0)))
        file = job.run_folder / UPLOAD / Path(job.form["file"]).name
        return cls(f"{job.name} {job.started}", job.name, job.form["model"], file, job.form["options"])

    def kept(self, name: str) -> dict[str, Any]:
        """Until the form is sent."""
        return controls.kept(name if self.id == "0" else f"{name} {self.id}")


def start_afresh() -> None:
    st.session_state[FORMS_SENT] = st.session_state.get(FORMS_SENT, 0) + 1


def place_of(value: object, offered: list[Any]) -> int | None:
    return offered.index(value) if value is not None and value in offered else None
