"""See where a text classifier is confidently wrong, why, and which predictions to hand to a person.

Each command of the command line is a function here: `demo`, `inspect`, `analyze`, `import_`, `problems`, `audit`,
`train`, `attack`, `explain`, `sweep`, `review`, `gate`, `score`, `confirm`, `check`, `suite`, `compare`, `figure`,
`report`, `list`, `show`, `delete`, `export` and `serve`. `load` gives a model that returns prediction, uncertainty and
saliency together, or a gate that accepts or defers. `secondguess.estimators` and `secondguess.metrics` work on plain
arrays, and `secondguess.study` has the commands for rating studies.
"""

from typing import TYPE_CHECKING, Any

from secondguess import study
from secondguess.api.additions import attack, explain, sweep
from secondguess.api.analysis import analyze, demo, import_
from secondguess.api.browsing import delete, export, inspect, review, serve, show
from secondguess.api.browsing import list_runs as list  # noqa: F401
from secondguess.api.checks import check, suite
from secondguess.api.diagnosis import audit, problems
from secondguess.api.gates import confirm, gate, score
from secondguess.api.models import load, train
from secondguess.api.presenting import compare, figure, report
from secondguess.errors import NotEnoughDataError, NotFittedError, UserError
from secondguess.plugins import lazy_attribute
from secondguess.version import __version__

if TYPE_CHECKING:
    from secondguess import estimators, metrics
    from secondguess.checks.result import Check
    from secondguess.checks.suite import Suite
    from secondguess.comparison.side_by_side import Comparison
    from secondguess.diagnosis.problem import Problem
    from secondguess.diagnosis.results import Problems
    from secondguess.diagnosis.training_review import Audit
    from secondguess.estimators import register_estimator
    from secondguess.gates.certificate import Certificate
    from secondguess.gates.deciding import Decision
    from secondguess.gates.gate import Gate
    from secondguess.labels.review import Review
    from secondguess.models.predictor import Predictor
    from secondguess.models.saliency_map import SaliencyMap
    from secondguess.reporting.exhibit import Exhibit
    from secondguess.reporting.tables import Table
    from secondguess.run import Run
    from secondguess.saliency.flips import Flip
    from secondguess.saliency.methods import register_saliency_method
    from secondguess.saliency.methods.base import SaliencyMethod
    from secondguess.training.output import Training
    from secondguess.training.triplet import Triplet, TrustModel

# `list` is left out so that a star import does not hide the built-in.
__all__ = [
    "Audit",
    "Certificate",
    "Check",
    "Comparison",
    "Decision",
    "Exhibit",
    "Flip",
    "Gate",
    "NotEnoughDataError",
    "NotFittedError",
    "Predictor",
    "Problem",
    "Problems",
    "Review",
    "Run",
    "SaliencyMap",
    "SaliencyMethod",
    "Suite",
    "Table",
    "Training",
    "Triplet",
    "TrustModel",
    "UserError",
    "__version__",
    "analyze",
    "attack",
    "audit",
    "check",
    "compare",
    "confirm",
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
    "problems",
    "register_estimator",
    "register_saliency_method",
    "report",
    "review",
    "score",
    "serve",
    "show",
    "study",
    "suite",
    "sweep",
    "train",
]

_HOMES = {
    "Audit": "diagnosis.training_review",
    "Certificate": "gates.certificate",
    "Check": "checks.result",
    "Comparison": "comparison.side_by_side",
    "Decision": "gates.deciding",
    "Exhibit": "reporting.exhibit",
    "Gate": "gates.gate",
    "Predictor": "models.predictor",
    "Problem": "diagnosis.problem",
    "Problems": "diagnosis.results",
    "Review": "labels.review",
    "Run": "run",
    "SaliencyMap": "models.saliency_map",
    "Flip": "saliency.flips",
    "SaliencyMethod": "saliency.methods.base",
    "Suite": "checks.suite",
    "Table": "reporting.tables",
    "Training": "training.output",
    "Triplet": "training.triplet",
    "TrustModel": "training.triplet",
    "register_estimator": "estimators",
    "register_saliency_method": "saliency.methods",
    "estimators": "estimators",
    "metrics": "metrics",
}


def __getattr__(name: str) -> Any:
    # getattr can spell the command's own name.
    return import_ if name == "import" else lazy_attribute(_HOMES, __name__, name)


def __dir__() -> Any:
    return [*__all__, "list"]
