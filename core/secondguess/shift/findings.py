"""What a shifted set shows, in plain sentences computed from its numbers."""

from typing import Any

from secondguess.analysis.base_run import BaseRun
from secondguess.phrasing import count, listing, percent
from secondguess.shift import results as shifts

NOTICEABLE_RISE, NOTICEABLE_AUROC = 0.6, 0.55
VARIANT_PHRASES = {"raw": "raw", "scaled": "scaled", "head_dropout": "with head dropout", "tatu": "as TATU"}


def effect(results: dict[str, Any], variant: str) -> str:
    """`results` is one of a run's `shifts`."""
    clean, shifted = results["clean"], results["shifted"]
    before, after = (side["calibration"][variant] for side in (clean, shifted))
    return (
        f"On {count(results['rows'], 'shifted text')}, accuracy goes from {percent(clean['accuracy'])} to "
        f"{percent(shifted['accuracy'])} and confidence from {percent(before['confidence'])} to "
        f"{percent(after['confidence'])}, so the ECE ({VARIANT_PHRASES[variant]}) goes from {before['ece']:.3f} to "
        f"{after['ece']:.3f}."
    )


def making(results: dict[str, Any]) -> list[str]:
    """How the set came about, and what to bear in mind."""
    sentences = list(results.get("warnings", []))
    if cut := results["rows_cut"]:
        sentences.append(f"The model read only a part of {count(cut, 'text')}, for their length.")
    if names := results.get("made_for"):
        sentences.append(
            f"These texts come in equal shares from the attacks on {len(names)} runs ({listing(names)}), so none "
            "is favoured."
        )
    if not (attack := results.get("attack")):
        return sentences
    if attack["success_rate"] is None:
        return [*sentences, "The model was wrong on all these rows already, so there was nothing to attack."]
    sentences.append(
        f"The attack flipped {attack['flipped']:,} of the {count(attack['flipped'] + attack['failed'], 'prediction')} "
        f"that were right ({percent(attack['success_rate'], 0)}), with up to {attack['budget']:,} queries each. "
        f"The set keeps the {attack['failed']:,} that held, and the {attack['already_wrong']:,} already wrong."
    )
    if check := attack["check"]:
        found, checked = check["contradictory"], count(check["rows"], "changed text")
        doubt = ", whose labels may no longer hold" if found else ""
        sentences.append(
            f"An NLI model that took no part finds the original contradicted in {found:,} of {checked} "
            f"({percent(found / check['rows'], 0)}){doubt}."
        )
    return sentences


def movement(run: BaseRun, key: str) -> str:
    best = shifts.movement_table(run, key).iloc[0]
    if best["median"] < NOTICEABLE_RISE or best["auroc"] < NOTICEABLE_AUROC:
        return "No estimator finds the shifted texts clearly less certain than the clean ones."
    return (
        f"{best['name']} reacts most: it rates the median shifted text less certain than "
        f"{percent(best['median'], 0)} of the clean ones."
    )
