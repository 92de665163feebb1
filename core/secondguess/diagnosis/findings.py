"""Problems, their causes and what to do, in sentences."""

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.strata import strata_of
from secondguess.analysis.text_stages import TRAINING_ROWS
from secondguess.diagnosis.records import Cause
from secondguess.diagnosis.rules import quoted
from secondguess.diagnosis.stored import can_judge_labels
from secondguess.messages import Message
from secondguess.phrasing import count, percent

CAUSES = {
    "scarce": "Too few training examples",
    "training_labels": "Wrong training labels",
    "shortcut": "A shortcut",
    "test_labels": "Wrong labels in the analysed file",
    "truncated": "Truncation",
    "unknown": "Unknown",
}
OVERLAP = 0.3
"""The share of labels near a problem that the rest of their own file would not give."""


def explanation(run: BaseRun, cause: Cause, *, texts: bool = True) -> str:
    """The evidence for the cause. Without `texts`, it quotes no phrase."""
    found, (label, prediction) = cause.evidence, _classes(run, cause)
    match cause.kind:
        case "scarce" if "class_rows" in found:
            return (
                f"The training file has {count(round(found['class_rows']), 'row')} of {label}, and the model's "
                f"classes have "
                f"{found['mean_class_rows']:,.0f} on average."
            )
        case "scarce":
            return (
                f"For its size, the training file has {percent(found['coverage'], 0)} as many rows like these errors "
                "as the analysed file."
            )
        case "training_labels":
            return (
                f"{count(len(cause.training_rows), 'training row')} like these errors have "
                f"{f'the label {prediction}' if prediction else 'the labels that the model predicts'}, though the "
                f"other rows suggest {label or 'otherwise'}."
            )
        case "shortcut":
            return " ".join(_shortcut(cause, prediction or "", texts))
        case "test_labels":
            return (
                f"{percent(found['like_prediction'], 0)} of the training rows nearest to these errors are labelled as "
                f"the model predicts. Among such texts, {percent(found['analysed_discord'], 0)} of the analysed labels "
                f"disagree with the rest of their own file, and {percent(found['training_discord'], 0)} of the "
                "training labels do."
            )
        case "truncated":
            return f"The model read only part of the text in {found['cut']:,.0f} of {found['errors']:,.0f} errors."
    if "conflict" in found:
        return "The two files label such texts differently, and nothing shows which of them is right."
    if not run.has_stage(TRAINING_ROWS):
        return "Without the training file, too few examples cannot be told from wrong labels."
    if not can_judge_labels(run):
        return "Words and topics say too little about these labels to compare the two files."
    if found.get("discord", 0) >= OVERLAP:
        return "Both files give such texts mixed labels, so the classes may overlap, and neither file is clearly wrong."
    if "discord" in found:
        return "The training file has rows like these, and their labels look right. No shortcut was found."
    return "There is too little evidence to decide."


def action(run: BaseRun, cause: Cause, errors: int, *, texts: bool = True) -> Message:
    rows, (label, prediction) = count(len(cause.training_rows), "training row"), _classes(run, cause)
    match cause.kind:
        case "scarce":
            more = int(float(f"{cause.evidence['to_add']:.2g}"))
            return Message(f"Add about {more:,} {f'{label} ' if label else ''}examples like these, and train again.")
        case "training_labels":
            change = f"from {prediction} to {label}" if label and prediction else "as the audit suggests"
            return Message(f"Relabel these {rows} {change}, and train again.")
        case "shortcut":
            phrase = quoted(cause.phrase, 80) if texts else "the phrase"
            where = f"the {rows} that have it" if cause.training_rows else "the training rows"
            return Message(f"Remove {phrase} from {where}, or add it to rows of every class, and train again.")
        case "test_labels":
            return Message(f"Review the labels of these {count(errors, 'error')}. The model may well be right.")
        case "truncated" if run.stage("outputs").info["long"] == "windows":
            return Message("Let the model read more windows of each text.", "Raise {max_windows}.")
        case "truncated":
            return Message("Let the model read long texts whole, in windows.", "To try it, pass {long:windows}.")
    if "conflict" in cause.evidence:
        return Message("Decide which label such texts should have, and correct the file that differs.")
    if cause.evidence.get("discord", 0) >= OVERLAP and can_judge_labels(run):
        return Message("Check that the classes' definitions tell such texts apart. Meanwhile, hand them to a person.")
    if not run.has_stage(TRAINING_ROWS):
        return Message(
            "Hand such texts to a person for now, and analyse again with the model's training file to find the cause.",
            "Give it as {reference}.",
        )
    return Message("Read the errors next to the nearest training rows. Meanwhile, hand such texts to a person.")


def _shortcut(cause: Cause, prediction: str, texts: bool) -> list[str]:
    found, phrase, sentences = cause.evidence, quoted(cause.phrase, 80) if texts else "the phrase", []
    if "class_rows" in found:
        sentences.append(
            f"The model learned {prediction} with {phrase}: {found['training_of_class']:,.0f} of that class's training "
            f"rows have it, and {found['class_rows_with_it']:,.0f} of its {found['class_rows']:,.0f} analysed rows."
        )
        if "fixed_by_adding" in found:
            sentences.append(
                f"Adding it corrects {found['fixed_by_adding']:,.0f} of {count(round(found['added_to']), 'error')}."
            )
        return sentences
    analysed = f"{found['of_class']:,.0f} of the {found['rows']:,.0f} analysed rows"
    if cause.training_rows:
        sentences.append(
            f"Of the {count(len(cause.training_rows), 'training row')} with {phrase}, "
            f"{found['training_of_class']:,.0f} are {prediction}, against {analysed} with it."
        )
    else:
        sentences.append(f"The model takes {phrase} for a sign of {prediction}, the label of only {analysed} with it.")
    if "fixed" in found:
        sentences.append(
            f"Removing it corrects {found['fixed']:,.0f} of {count(round(found['removed_from']), 'error')}, and adding "
            f"it turns {found['flipped']:,.0f} of {count(round(found['added_to']), 'right answer')} into {prediction}."
        )
    if found.get("mapped"):
        sentences.append(
            f"The distilled maps point at it in {found['driven']:,.0f} of {count(round(found['mapped']), 'error')}."
        )
    return sentences


def _classes(run: BaseRun, cause: Cause) -> list[str | None]:
    return [
        None if position is None else quoted(strata_of(run).names[position])
        for position in (cause.label, cause.prediction)
    ]
