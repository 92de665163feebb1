"""The estimators that a run cannot have, each with the reason."""

from collections.abc import Iterable

from secondguess.analysis.output_stages import CHOOSE_A_RATE
from secondguess.analysis.plan import Plan
from secondguess.estimators import ESTIMATORS, ClassRate, Estimator
from secondguess.messages import Message
from secondguess.models.imported import NO_MODEL
from secondguess.models.info import CANNOT, Capability
from secondguess.store.manifest import MANIFEST, manifest_if_whole
from secondguess.store.stages import Stage

NEEDED_CAPABILITIES: dict[str, Capability] = {
    "dropout_logits": "dropout",
    "head_probabilities": "head_dropout",
    "embeddings": "embeddings",
}
"""By the field of `Outputs` that an estimator reads."""
SKIPPED_ON_REQUEST = Message(
    "the analysis was run without MC dropout.", "To add it, leave out {mc_passes:0}", code="skipped_on_request"
)
NO_LABELS = Message("the rows have no labels to learn from", code="no_labels")
NO_ONE_CLASS = Message("a multi-label model has no one predicted class", code="multi_label")
NO_DROPOUT = Message("every dropout rate in this model is 0, so MC dropout has nothing to sample.", CHOOSE_A_RATE)
NOT_REGISTERED = Message("it is not registered here. To have it again, name its module in SECONDGUESS_PLUGINS")
EXPECTED_GAPS = (SKIPPED_ON_REQUEST.code, NO_LABELS.code, NO_MODEL.code, NO_ONE_CLASS.code, CANNOT)
"""An estimator that is left out for one of these reasons is worth no warning."""


def unscorable(plan: Plan, estimators: list[Estimator], outputs: Stage, head: Stage) -> dict[str, Message]:
    """By key. The first reason that applies is given."""
    earlier, passes = manifest_if_whole(plan.folder / MANIFEST), plan.settings.mc_passes
    known = [name.removeprefix("scores.") for name in earlier.stages if name.startswith("scores.")] if earlier else []
    found = {key: NOT_REGISTERED for key in known if key not in ESTIMATORS}

    def leave_out(some: Iterable[Estimator], reason: str) -> None:
        found.update({one.key: Message.of(reason) for one in some if one.key not in found})

    for need, capability in NEEDED_CAPABILITIES.items():
        if (reason := plan.model.info.lacks.get(capability)) and not (capability == "embeddings" and plan.lender):
            leave_out((one for one in estimators if need in one.needs), reason)
    if plan.task.multi_label:
        leave_out((one for one in estimators if isinstance(one, ClassRate)), NO_ONE_CLASS)
    if plan.dataset.columns.label is None:
        leave_out(
            (one for one in estimators if one.learns and not (one.prefers_reference and plan.passes_reference)),
            NO_LABELS,
        )
    if not (plan.has_texts and plan.dataset.columns.label):
        leave_out((one for one in estimators if "texts" in one.needs), "it needs labelled texts")
    if reason := head.info.get("left_out"):
        leave_out((one for one in estimators if "head_probabilities" in one.needs), reason)
    if not passes or not (outputs.info["has_dropout"] or plan.settings.mc_dropout):
        leave_out((one for one in estimators if one.needs_samples), NO_DROPOUT if passes else SKIPPED_ON_REQUEST)
    return found
