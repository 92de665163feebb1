"""A study's set-up and results, in sentences and in tables of text."""

import shlex

import numpy as np
import pandas as pd

from secondguess.declaring import flags_of
from secondguess.phrasing import count, listing, signed, with_interval
from secondguess.store.commands import words_on
from secondguess.studies.raters import require_rater
from secondguess.studies.results import ESTIMATE, StudyResults
from secondguess.studies.study import Study

MIN_SHARED_ITEMS = 20
GROUP_NAMES = {"all": "All", "correct": "Correct predictions", "incorrect": "Incorrect predictions", "mixed": "Mixed"}


def description(study: Study) -> str:
    outcomes = ", ".join(f"{rows} {name}" for name, rows in sorted(study.rated["outcome"].value_counts().items()))
    layout = "one map at a time" if study.design.layout == "single" else "two maps side by side"
    return (
        f"{count(len(study.rated), 'text')} ({outcomes}) under {len(study.conditions)} conditions, {layout}: "
        f"{count(study.items, 'item')} and {len(study.practised)} for practice, about {count(study.minutes, 'minute')}."
    )


def headline(results: StudyResults) -> str:
    """The two conditions with the highest means, and what their paired difference says of that lead."""
    means = results.means.query("split == 'all'").set_index("condition")["mean"].dropna().nlargest(2)
    overall = results.differences.query("split == 'all'")
    between = overall[overall["first"].isin(means.index) & overall["second"].isin(means.index)].dropna(subset="mean")
    if between.empty:
        return "It is too early to compare: no rater has yet met one text under both of the leading conditions."
    ahead, behind, mean, low, high, reason = between.iloc[0][
        ["first", "second", "mean", "low", "high", "why_no_interval"]
    ]
    if mean < 0 or (np.isclose(mean, 0) and means[ahead] < means[behind]):
        ahead, behind, mean, low, high = behind, ahead, -mean, -high, -low
    means_part = "" if results.is_pair else f", with a mean of {means[ahead]:.2f} against {means[behind]:.2f}"
    difference = f"{'preference' if results.is_pair else 'paired difference'} is "
    difference += signed(mean) if pd.notna(reason) else with_interval(mean, low, high)
    is_reversed = means[ahead] < means[behind] - 1e-9
    if results.is_pair and is_reversed and pd.isna(reason) and low > 0:
        means_part = f", though against all the others its mean is {signed(means[ahead])} to {signed(means[behind])}"
    elif is_reversed or np.isclose(mean, 0) != np.isclose(means[ahead], means[behind]):
        return (
            f"Neither {ahead} nor {behind} leads yet: their means are {signed(means[ahead])} and "
            f"{signed(means[behind])}, but on the texts that a rater met under both, the {difference}."
        )
    leads = f"{ahead} and {behind} are level" if np.isclose(mean, 0) else f"{ahead} leads {behind}"
    if pd.notna(reason):
        return f"{leads} so far{means_part}. There is no interval to say whether that is chance: {reason}."
    if low > 0:
        return f"{ahead} is rated above {behind}{means_part}: the {difference}."
    return f"{leads}{means_part}, within noise: the {difference}."


def progress(results: StudyResults) -> str:
    raters, withdrawn = results.raters, results.study.withdrawn
    if raters.empty:
        return "Nobody is invited yet."
    finished = int((raters["status"] == "finished").sum())
    return (
        f"{finished} of {count(len(raters), 'rater')} {'has' if finished == 1 else 'have'} finished, and there "
        f"{'is' if raters['rated'].sum() == 1 else 'are'} {count(int(raters['rated'].sum()), 'rating')}."
        + (f" {withdrawn} withdrew." if withdrawn else "")
    )


def agreement(results: StudyResults) -> str:
    if reason := results.agreement["why_undefined"]:
        return f"Agreement is undefined: {reason}."
    alpha, items = results.agreement["alpha"], results.agreement["items"]
    reading = "reliable" if alpha >= 0.8 else "enough for tentative conclusions" if alpha >= 0.667 else "low"
    verdict = f"Agreement is {reading}" if items >= MIN_SHARED_ITEMS else "It is too early to judge agreement"
    return f"{verdict}: Krippendorff's alpha is {signed(alpha)}, on {count(items, 'shared item')}."


def attentiveness(results: StudyResults) -> str | None:
    tells = results.raters.set_index("rater")["tells_random"].dropna()
    if tells.empty:
        return None
    if tells.all():
        return "Every rater with enough answers rates some condition clearly above the random control."
    return f"{listing(tells.index[~tells.astype(bool)])} rated no condition clearly above the random control."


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
    place = flags_of({"workspace": study.database.path.parent})
    return shlex.join(words_on(study.name, ["study", verb, *flags, *place]))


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


def scale_names(results: StudyResults) -> list[str]:
    return [
        f"{value} {label}".replace("-", "−", value < 0)
        for value, label in zip(results.scale, results.scale_labels, strict=True)
    ]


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
    paired = " A text counts once the rater has met it under both conditions." if "counts" not in table else ""
    return f"Where no interval is given, {', or '.join(reasons)}.{paired}" if len(reasons) else None
