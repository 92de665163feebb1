"""What a certificate says, in sentences. They are plain text."""

import pandas as pd

from secondguess.gates.certification import Certification
from secondguess.phrasing import count, exact_percent, listing, percent, shorten

SCOPE = "The promise holds only for texts like the test rows, and against labels like the file's."
LIMIT_NAMES = {"risk": "risk", "max_missed": "missed share", "max_false_flags": "falsely flagged share"}


def promise(certificate: Certification) -> str:
    asked, name = certificate.promise, _watched(certificate)
    wordings = {
        "risk": "errors among accepted predictions",
        "max_missed": f"of {name} missed",
        "max_false_flags": f"of the other rows falsely flagged as {name}",
    }
    limits = " and ".join(f"at most {exact_percent(limit)} {wordings[key]}" for key, limit in asked.limits.items())
    return f"{limits}, with {exact_percent(asked.confidence)} confidence"


def verdict(certificate: Certification) -> str:
    if not certificate.certified:
        return f"Cannot be certified: {promise(certificate)}."
    return f"Certified: {promise(certificate)}. The gate automates {percent(certificate.coverage)} of the rows."


def details(certificate: Certification) -> list[str]:
    run, name = certificate.run, certificate.run.estimator_name(certificate.estimator)
    if certificate.promise.estimator is None:
        choice = f"{name} is the recommended estimator."
    elif certificate.choices > 1:
        choice = (
            f"The test is stricter because {name} was picked from {certificate.choices} with their results in view."
        )
    else:
        choice = f"{name} counts as chosen before any test result was seen."
    if not certificate.certified:
        return [reason(certificate) or "", choice]
    line = certificate.classes.iloc[run.classes.index(certificate.watched_class)]
    missed, flagged = ("none" if pd.isna(line[key]) else percent(line[key]) for key in ("missed", "falsely_flagged"))
    return [
        f"Accept where the uncertainty by {name} is at most {certificate.threshold:.6g}. On the test rows, "
        f"{percent(certificate.test_risk or 0)} of the accepted predictions are wrong.",
        f"Of the rows of {_watched(certificate)}, {missed} are missed. Of the others, {flagged} are falsely flagged "
        "as it.",
        *filter(None, [_also_deferred(certificate), _out_of_scope(certificate), _shortlists(certificate)]),
        choice,
        SCOPE,
    ]


def reason(certificate: Certification) -> str | None:
    """Why it is not certified, and what could be."""
    if certificate.certified:
        return None
    if objections := certificate.evidence.objections:
        return " ".join(["The rows of this run are no fair test of the model.", *objections])
    if not certificate.has_candidates:
        return "The run has no dev or calibration rows that could propose thresholds. Analyse more rows."
    limits = certificate.promise.limits
    alone = {name: certificate.lowest(name, alone=True) for name in limits}
    failing = [name for name, lowest in alone.items() if lowest is None or lowest > limits[name]]
    sentences = [_cause(certificate, name) for name in failing] or ["No one threshold keeps all of these limits."]
    for name in failing or limits:
        if lowest := certificate.lowest(name) or (alone[name] if failing else None):
            sentences.append(f"The lowest {LIMIT_NAMES[name]} that can be certified is {exact_percent(lowest)}.")
    return " ".join(sentences)


def warnings(certificate: Certification) -> list[str]:
    asked, found = certificate.promise, certificate.run.evaluation
    sentences = []
    if restored := certificate.evidence.restored:
        sentences.append(
            f"{count(restored, 'test row counts', 'test rows count')} as wrong, by the label from before the review. "
            "A review looks where the model disagrees, so its corrections favour the model unless it covers all rows."
        )
    about_majority = certificate.watched_class == found["majority_class"]
    guarded = (asked.max_false_flags if about_majority else asked.max_missed) is not None
    if 1 - found["majority_accuracy"] <= asked.risk and not guarded:
        sentences.append(
            f"Always answering “{shorten(found['majority_class'], 60)}” is wrong on only "
            f"{percent(1 - found['majority_accuracy'])} of the test rows, so a model that flags nothing would keep "
            "this promise. Bound the missed share of the class that matters too."
        )
    table = certificate.classes
    if certificate.certified and len(never := table["class"][(table["rows"] > 0) & table["risk"].isna()]):
        sentences.append(f"On the test rows, the gate accepts no prediction of {listing(never, 5)}.")
    if len(certificate.counted) < 0.95 * (tested := int(certificate.rows["is_test"].sum())):
        sentences.append(
            f"Only {len(certificate.counted):,} of the {count(tested, 'test row')} count as evidence: "
            "one for each text, group or repeated output that is in no other split. The promise is about such a row."
        )
    return sentences


def _also_deferred(certificate: Certification) -> str | None:
    defers_cut = certificate.run.has("model") and not certificate.evidence.accepts_truncated
    if (share := certificate.unfamiliar_share) is None:
        return "A text that is too long for the model to read whole is deferred." if defers_cut else None
    cut = ", or too long for the model to read whole" if defers_cut else ""
    return (
        f"Whatever its uncertainty, a text is deferred if it is unfamiliar in its language or topic, as "
        f"{percent(share)} of the test rows are{cut}."
    )


def _out_of_scope(certificate: Certification) -> str | None:
    if (found := certificate.out_of_scope()) is None:
        return None
    rest = " The rest count as errors." if found["deferred"] < found["rows"] else ""
    return f"It defers {found['deferred']:,} of the {count(found['rows'], 'test row')} that no class fits.{rest}"


def _shortlists(certificate: Certification) -> str | None:
    if (found := certificate.shortlists) is None:
        return None
    asked, held, whole = certificate.promise, "its class", "it"
    if certificate.run.task.multi_label:
        held, whole = "each of its labels" if asked.shortlist_by_class else "all its labels", "them all"
    sentence = (
        f"A deferred row gets a shortlist that is to hold {held} {exact_percent(asked.shortlist_rate)} of the time"
        f"{', whichever class that is' if asked.shortlist_by_class else ''}. On the test rows it has "
        f"{found['size']:.1f} classes on average, and holds {whole} {percent(found['held'], 0)} of the time."
    )
    if always := int(found["always_listed"]):
        sentence += (
            f" {count(always, 'class is', 'classes are')} always listed, for want of deferred rows to learn from."
        )
    return sentence


def _cause(certificate: Certification, name: str) -> str:
    needed, most = certificate.rows_needed(name)
    limit, watched = exact_percent(certificate.promise.limits[name]), _watched(certificate)
    if most < needed:
        rows = {"risk": "accepted rows", "max_missed": f"rows of {watched}", "max_false_flags": "other rows"}[name]
        return (
            f"A {LIMIT_NAMES[name]} of {limit} takes {needed:,} {rows} even with no error among them, and the test "
            f"split has {most:,}."
        )
    return f"At no threshold do the test rows show a {LIMIT_NAMES[name]} clearly below {limit}."


def _watched(certificate: Certification) -> str:
    return f"“{shorten(certificate.watched_class, 60)}”"
