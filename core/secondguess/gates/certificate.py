"""The answer of `secondguess.gate`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from secondguess.analysis.base_run import BaseRun
from secondguess.files.writing import strict_json
from secondguess.gates import findings
from secondguess.gates.certification import Certification
from secondguess.gates.options import Promise
from secondguess.reporting import notebook


class Certificate(Certification):
    """Whether a promise holds on a run's rows, and at what threshold. `secondguess.gate` makes one.

    Attributes
    ----------
    certified : bool
        Whether any threshold keeps the promise.
    threshold : float or None
        The highest uncertainty that is accepted.
    coverage : float
        The share of the test rows that is accepted.
    classes : DataFrame
        What the threshold does to each class.
    out : Path or None
        Where the gate was saved.

    Examples
    --------
    >>> certificate = secondguess.gate("reviews", risk=0.001)
    >>> certificate.certified, certificate.threshold
    (False, None)
    """

    def __init__(self, run: BaseRun, promise: Promise, scores: np.ndarray | None = None) -> None:
        super().__init__(run, promise, scores)
        self.out: Path | None = None
        self.notes: list[str] = []

    def __repr__(self) -> str:
        return f"Certificate({findings.verdict(self)})"

    def _repr_html_(self) -> str:
        told = [*findings.details(self), *findings.warnings(self), *self.notes]
        return notebook.card(findings.verdict(self), told, self.classes if self.certified else None)

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return strict_json(
            {
                "run": self.run.name,
                "certified": self.certified,
                "estimator": self.estimator,
                "threshold": self.threshold,
                "coverage": self.coverage,
                "risk_bound": self.promise.risk if self.certified else None,
                "test_risk": self.test_risk,
                "reason": findings.reason(self),
                "lowest_risk": self.lowest("risk"),
                "promise": asdict(self.promise),
                "evidence": self.counts(),
                "accepts_truncated": self.evidence.accepts_truncated,
                "unfamiliar": self.unfamiliar_share,
                "out_of_scope": self.out_of_scope(),
                "shortlists": self.shortlists,
                "watched_class": self.watched_class,
                "classes": self.classes.to_dict("records"),
                "out": self.out and str(self.out),
                "warnings": [*findings.warnings(self), *self.notes],
            }
        )
