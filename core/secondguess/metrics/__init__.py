"""Metrics on plain arrays: selective risk, calibration, classification, faithfulness and agreement."""

from secondguess.metrics.agreement import krippendorff_alpha
from secondguess.metrics.calibration import (
    brier,
    calibration_metrics,
    ece,
    ece_noise_floor,
    fit_temperature,
    nll,
    reliability_table,
)
from secondguess.metrics.certification import certified_threshold
from secondguess.metrics.classification import class_table, classification_metrics, confusion_counts
from secondguess.metrics.conformal import conformal_floors
from secondguess.metrics.crossed import crossed_mean
from secondguess.metrics.faithfulness import (
    comprehensiveness,
    map_entropy,
    plausibility,
    rank_agreement,
    sufficiency,
    top_words,
)
from secondguess.metrics.selective import (
    augrc,
    aurc,
    e_aurc,
    error_auroc,
    operating_point,
    risk_coverage_curve,
    selective_metrics,
)

__all__ = [
    "augrc",
    "aurc",
    "brier",
    "calibration_metrics",
    "certified_threshold",
    "class_table",
    "classification_metrics",
    "comprehensiveness",
    "conformal_floors",
    "confusion_counts",
    "crossed_mean",
    "e_aurc",
    "ece",
    "ece_noise_floor",
    "error_auroc",
    "fit_temperature",
    "krippendorff_alpha",
    "map_entropy",
    "nll",
    "operating_point",
    "plausibility",
    "rank_agreement",
    "reliability_table",
    "risk_coverage_curve",
    "selective_metrics",
    "sufficiency",
    "top_words",
]
