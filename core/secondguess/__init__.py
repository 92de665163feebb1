"""See where a text classifier is confidently wrong, why, and which predictions to hand to a person.

Each command of the command line is a function here: `demo`, `inspect`, `analyze`, `import_`, `train`, `attack`,
`explain`, `sweep`, `review`, `gate`, `score`, `compare`, `figure`, `report`, `list`, `show`, `delete`, `export` and
`serve`. `load` gives a model that returns prediction, uncertainty and saliency together, or a gate that accepts or
defers. `secondguess.estimators` and `secondguess.metrics` work on plain arrays, and `secondguess.study` has the
commands for rating studies.
"""

import importlib
from typing import TYPE_CHECKING, Any

from secondguess.errors import NotEnoughDataError, UserError
from secondguess.version import __version__

if TYPE_CHECKING:
    from secondguess import estimators, metrics, study
    from secondguess.commands.analysis import analyze, attack, demo, explain
    from secondguess.commands.browsing import delete, export, inspect, review, serve, show
    from secondguess.commands.browsing import list_runs as list  # noqa: F401
    from secondguess.commands.gates import gate, score
    from secondguess.commands.importing import import_
    from secondguess.commands.models import load, train
    from secondguess.commands.presenting import compare, figure, report
    from secondguess.commands.sweeps import sweep
    from secondguess.gating.certificate import Certificate
    from secondguess.judgements.review import Review
    from secondguess.pipeline.gate import Decision, Gate
    from secondguess.presenting.exhibit import Exhibit
    from secondguess.runs.comparison import Comparison
    from secondguess.runs.run import Run
    from secondguess.runs.tables import Table
    from secondguess.saliency.maps import SaliencyMap
    from secondguess.tatu.output import Training
    from secondguess.tatu.triplet import Triplet, TrustModel

# `list` is left out so that a star import does not hide the built-in.
__all__ = [
    "Certificate",
    "Comparison",
    "Decision",
    "Exhibit",
    "Gate",
    "NotEnoughDataError",
    "Review",
    "Run",
    "SaliencyMap",
    "Table",
    "Training",
    "Triplet",
    "TrustModel",
    "UserError",
    "__version__",
    "analyze",
    "attack",
    "compare",
    "delete",
    "demo",
    "estimators",
    "explain",
    "export",
    "figure",
    "gate",
    "import_",
    "inspect",
    "load",
    "metrics",
    "report",
    "review",
    "score",
    "serve",
    "show",
    "study",
    "sweep",
    "train",
]

_HOMES = {
    "commands.analysis": ("analyze", "attack", "demo", "explain"),
    "commands.browsing": ("delete", "export", "inspect", "list", "review", "serve", "show"),
    "commands.importing": ("import_",),
    "commands.presenting": ("compare", "figure", "report"),
    "presenting.exhibit": ("Exhibit",),
    "runs.comparison": ("Comparison",),
    "runs.tables": ("Table",),
    "commands.sweeps": ("sweep",),
    "commands.gates": ("gate", "score"),
    "gating.certificate": ("Certificate",),
    "judgements.review": ("Review",),
    "pipeline.gate": ("Decision", "Gate"),
    "commands.models": ("load", "train"),
    "runs.run": ("Run",),
    "saliency.maps": ("SaliencyMap",),
    "tatu.output": ("Training",),
    "tatu.triplet": ("Triplet", "TrustModel"),
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `secondguess --help` starts at once."""
    name = "import_" if name == "import" else name  # For getattr, which can spell the command's own name.
    if name in ("estimators", "metrics", "study"):
        return importlib.import_module(f"secondguess.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"secondguess.{home}"), "list_runs" if name == "list" else name)
    raise AttributeError(f"module 'secondguess' has no attribute '{name}'")


def __dir__() -> Any:
    return [*__all__, "list"]
