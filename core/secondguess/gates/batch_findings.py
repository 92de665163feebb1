"""What `score` and `confirm` found, in sentences. They are plain text."""

from typing import Any

from secondguess.gates.history import Entry
from secondguess.gates.reasons import REASONS
from secondguess.phrasing import count, percent, shorten

OUTCOMES = {
    "confirmed": "The promise holds on texts like these.",
    "broken": "The promise is broken on texts like these.",
    "undecided": "These labels neither confirm the promise nor show it broken.",
}


def reasons(found: dict[str, Any]) -> str | None:
    sizes = sorted(found["reasons"].items(), key=lambda item: -item[1])
    told = [f"{rows:,} {REASONS[reason]}" for reason, rows in sizes if rows]
    return f"Deferred: {', '.join(told)}." if told else None


def accuracy(found: dict[str, Any]) -> str | None:
    def told(key: str) -> str:
        low, high = found[f"{key}_interval"]
        return f"{percent(found[key])} ({percent(low)} to {percent(high)})"

    if found["estimated_accuracy"] is None:
        return None
    accepted = f", and on {told('estimated_accuracy_accepted')} of the accepted" if found["accepted"] else ""
    return f"Without labels, the model is estimated to be right on {told('estimated_accuracy')} of the rows{accepted}."


def confirmation(found: dict[str, Any]) -> list[str]:
    told = [OUTCOMES[found["outcome"]]]
    if found["accepted"]:
        low, high = found["risk_interval"]
        told.append(
            f"The gate accepts {found['accepted']:,} of the {count(found['rows'], 'labelled row')}, and "
            f"{percent(found['risk'])} of those are wrong ({percent(low)} to {percent(high)}). It promises at most "
            f"{percent(found['risk_bound'])}."
        )
    else:
        told.append(f"The gate accepts none of the {count(found['rows'], 'labelled row')}.")
    if found["outcome"] == "confirmed":
        return told
    if found["certified"]:
        return [
            *told,
            f"A stricter threshold is certified on them. It automates {percent(found['certified_coverage'])} of such "
            f"rows in place of {percent(found['coverage'])}.",
        ]
    return [
        *told,
        "No stricter threshold is certified either. Label a larger sample, or analyse the model on labelled texts like "
        "these, and make a new gate from that run.",
    ]


def status(history: list[Entry]) -> str:
    """Where a gate stands after its latest entry."""
    latest, scored = history[-1], [one.found for one in history if one.kind == "scored"]
    name = f"“{shorten(latest.name, 60)}”"
    if latest.kind == "labelled":
        return f"The labels of {name} are in. {OUTCOMES[latest.found['outcome']]}"
    verdict = "The promise is in doubt" if latest.found["in_doubt"] else "Nothing puts the promise in doubt"
    doubted = sum(one["in_doubt"] for one in scored)
    past = f" It has been in doubt for {doubted:,} of {len(scored):,} batches." if doubted and len(scored) > 1 else ""
    return (
        f"{verdict} for the latest batch, {name}, of which {percent(latest.found['coverage'], 0)} was automated.{past}"
    )
