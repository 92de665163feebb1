"""What the address of each page can say. Where a default is None, the page chooses one that suits the run."""

from dataclasses import dataclass

from secondguess.checks.options import CheckOptions
from secondguess.metrics.calibration import BINS
from secondguess_dashboard.address import View

OF_ANY_RUN = (
    "show",
    "search",
    "confidence",
    "colour",
    "layout",
    "list",
    "binning",
    "bins",
    "coverage",
    "max_risk",
    "sure",
)
"""The keys that keep their meaning when another run is chosen."""


@dataclass(frozen=True)
class RunView(View):
    run: str | None = None


@dataclass(frozen=True)
class RowView(RunView):
    row: int | None = None


@dataclass(frozen=True)
class FailuresView(RowView):
    estimator: str | None = None
    true: str | None = None
    predicted: str | None = None
    mistaken: str | None = None
    search: str = ""
    show: str = "Errors"
    split: str | None = None
    confidence: tuple[float, float] = (0.0, 100.0)
    column: str | None = None
    is_: tuple[str, ...] = ()
    contains: str = ""
    min: float | None = None
    max: float | None = None
    atom: int | None = None
    length: str | None = None
    region: str | None = None
    problem: str | None = None
    method: str | None = None
    class_: str | None = None


@dataclass(frozen=True)
class AtomsView(RunView):
    atom: int | None = None
    colour: str | None = None
    layout: str = "PCA"


@dataclass(frozen=True)
class ProblemsView(RunView):
    problem: str | None = None
    """The one whose evidence is open."""
    layout: str | None = None


@dataclass(frozen=True)
class ReviewView(RowView):
    list: str = "Queue"
    file: str = "Analysed rows"
    problem: str | None = None
    """Only the rows that this problem's action is about."""


@dataclass(frozen=True)
class SaliencyView(RowView):
    class_: str | None = None
    beside: str | None = None
    words_by: str | None = None
    words_of: str | None = None


@dataclass(frozen=True)
class CalibrationView(RunView):
    class_: str | None = None
    variant: str | None = None
    binning: str = "Equal width"
    bins: int = BINS
    bin: str | None = None
    page: int = 1
    shift: str | None = None
    probabilities: str | None = None
    texts_page: int = 1


@dataclass(frozen=True)
class RiskView(RunView):
    estimator: str | None = None
    coverage: int = 80
    max_risk: float = 5.0
    sure: str = "95%"
    gate_by: str | None = None
    watch: str | None = None
    max_missed: float | None = None
    max_false_flags: float | None = None
    shortlist: float = 90.0
    by_class: bool = False
    sweep_on: str = "Dev"


@dataclass(frozen=True)
class TryItView(RowView):
    own: bool = False
    """Whether the text is the viewer's own, and no row."""
    first: str | None = None
    edit: str | None = None
    """Both are keys of `cache.typed_texts`, since a text may be too long or too private for an address."""
    methods: tuple[str, ...] | None = None
    class_: str | None = None


@dataclass(frozen=True)
class RunsView(View):
    runs: tuple[str, ...] | None = None


@dataclass(frozen=True)
class CompareView(RunsView):
    seeds: bool = True
    set: str | None = None
    by: str | None = None
    from_: str | None = None
    to: str | None = None
    tolerance: float = 100 * CheckOptions.tolerance
    line: str | None = None
    """The line of the check whose rows are listed."""
    fixed: int = 1
    broken: int = 1


@dataclass(frozen=True)
class ReportView(RunsView):
    texts: bool = True
    appendix: bool = True
    page: int = 1
    slide: int | None = None


@dataclass(frozen=True)
class StudiesView(View):
    study: str | None = None
    view: str | None = None
    text: int = 1
    condition: str | None = None
    comparison: str | None = None


@dataclass(frozen=True)
class NewAnalysisView(View):
    mend: str | None = None
    """The run whose file and choices fill the form."""


@dataclass(frozen=True)
class GatesView(View):
    gate: str | None = None
    batch: int | None = None
