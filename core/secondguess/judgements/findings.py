"""A study's set-up and results, in sentences and in tables of text."""

import shlex

import numpy as np
import pandas as pd

from secondguess.judgements.raters import require_rater
from secondguess.judgements.results import ESTIMATE, StudyResults
from secondguess.judgements.study import Study
from secondguess.phrasing import count, listing, signed, with_interval

GROUP_NAMES = {"all": "All", "correct": "Correct predictions", "incorrect": "Incorrect predictions", "mixed": "Mixed"}


def description(study: Study) -> str:
    outcomes = ", ".join(f"{rows} {name}" for name, rows in sorted(study.rated["outcome"].value_counts().items()))
    layout = "one map at a time" if study.design.layout == "single" else "two maps side by side"
    return (
        f"{count(len(study.rated), 'text')} ({outcomes}) under {len(study.conditions)} conditions, {layout}: "
        f"{count(study.items, 'item')} and {len(study.practised)} for practice, about {count(study.minutes, 'minute')}."
    )


def headline(results: StudyResults) -> str:
    """The best condition, and whether it is clear of the next."""
    means = results.means.query("split == 'all'").dropna(subset="mean").sort_values("mean", ascending=False)
    if len(means) < 2:
        return "No two conditions have been rated yet."
    best, second = means.iloc[0], means.iloc[1]
    both = results.differences.query("split == 'all'").set_index(["first", "second"])
    forward = (best["condition"], second["condition"]) in both.index
    found = both.loc[(best["condition"], second["condition"])[:: 1 if forward else -1]]
    mean, low, high = found[["mean", "low", "high"]] if forward else -found[["mean", "high", "low"]]
    if pd.notna(reason := found["why_no_interval"]):
        return f"{best['condition']} leads so far, but there is no interval to say whether that is chance: {reason}."
    means_part = "" if results.is_pair else f", with a mean of {best['mean']:.2f} against {second['mean']:.2f}"
    difference = f"{'preference' if results.is_pair else 'paired difference'} is {with_interval(mean, low, high)}"
    if low > 0:
        return f"{best['condition']} is rated above {second['condition']}{means_part}: the {difference}."
    return f"{best['condition']} leads {second['condition']}{means_part}, but that is within noise: the {difference}."


def progress(results: StudyResults) -> str:
    raters, withdrawn = results.raters, results.study.withdrawn
    if raters.empty:
        return "Nobody is invited yet."
    finished = int((raters["status"] == "finished").sum())
    return (
        f"{finished} of {count(len(raters), 'rater')} {'has' if finished == 1 else 'have'} finished, and there "
        f"{'is' if raters['rated'].sum() == 1 else 'are'} {count(int(raters['rated'].sum()), 'rating')}."
        + f" {withdrawn} withdrew."
        * bool(withdrawn)
    )


def agreement(results: StudyResults) -> str:
    if reason := results.agreement["why_undefined"]:
        return f"Agreement is undefined: {reason}."
    alpha = results.agreement["alpha"]
    reading = "reliable" if alpha >= 0.8 else "enough for tentative conclusions" if alpha >= 0.667 else "low"
    return f"Agreement on single items is {reading}: Krippendorff's alpha is {signed(alpha)}."


def attentiveness(results: StudyResults) -> str | None:
    tells = results.raters.set_index("rater")["tells_random"].dropna()
    if tells.empty:
        return None
    if tells.all():
        return "Every rater with enough answers rates the random control clearly below the rest."
    return f"{listing(tells.index[~tells.astype(bool)])} did not rate the random control clearly below the rest."


def faithfulness(results: StudyResults) -> str:
    found, within = results.faithfulness, results.faithfulness["within_texts"]
    if np.isnan(found["across_maps"]):
        return (
            "There are too few rated and measured maps, or too little spread, to set helpfulness against faithfulness."
        )
    across = (
        f"Across maps, helpfulness and comprehensiveness have a rank correlation of {signed(found['across_maps'])}."
    )
    if reason := within["why_no_interval"]:
        return f"{across} There is no interval: {reason}."
    return f"{across} Among the maps of one text it is {with_interval(within['mean'], within['low'], within['high'])}."


def purge_notice(study: Study, rater: str | None) -> str:
    """What would be erased."""
    if rater is None:
        held = f"{count(len(study.texts), 'text')} and {count(len(study.answers), 'answer')}"
        return f"This erases the study '{study.name}' for good, with its {held}."
    require_rater(study, rater)
    answers = count(int((study.answers["rater"] == rater).sum()), "answer")
    return f"This erases the rater '{rater}' from the study '{study.name}' for good, with {answers}."


def command(study: Study, verb: str, *flags: str) -> str:
    place = f"--workspace={study.database.path.parent}"
    return shlex.join(["secondguess", "study", verb, *flags, place, *["--"] * study.name.startswith("-"), study.name])


def all_differences(results: StudyResults) -> pd.DataFrame:
    """The differences of the groups and then of the raters, each with its `comparison` and its `name`."""
    groups, raters = results.differences, results.rater_differences
    parts = [
        groups.assign(name=group_names(groups), is_rater=False),
        raters.assign(name=raters["rater"], is_rater=True),
    ]
    table = pd.concat([part for part in parts if len(part)], ignore_index=True)
    table["comparison"] = table["first"] + (", preferred to " if results.is_pair else ", less ") + table["second"]
    return table[["comparison", "name", "is_rater", *ESTIMATE]]


def with_counts(results: StudyResults, means: pd.DataFrame) -> pd.DataFrame:
    """A column for each step of the scale."""
    columns = [f"answers_{value}" for value in results.scale]
    return means.drop(columns="counts").join(pd.DataFrame(means["counts"].tolist(), means.index, columns))


def estimates(table: pd.DataFrame) -> list[str]:
    """Each line's mean as text, with its interval if it has one."""
    return [
        "no answers" if np.isnan(mean) else signed(mean) if np.isnan(low) else with_interval(mean, low, high)
        for mean, low, high in table[["mean", "low", "high"]].to_numpy(dtype=float)
    ]


def group_names(table: pd.DataFrame) -> pd.Series:
    return ("Field: " + table["group"]).where(table["split"] == "expertise", table["group"].map(GROUP_NAMES))


def missing_intervals(table: pd.DataFrame) -> str | None:
    reasons = table["why_no_interval"].dropna().unique()
    return f"Where no interval is given, {', or '.join(reasons)}." if len(reasons) else None
