"""A study's answers as one tidy table."""

import pandas as pd

from secondguess.studies.study import Study


def reading_seconds(answers: pd.DataFrame) -> pd.Series:
    """Of each answer's item, the time to its first rating, or else to its skip. A change of mind takes no reading."""
    item = ["rater", "position"]
    first = answers.sort_values("rating", key=pd.isna, kind="stable").drop_duplicates(item)
    return answers[item].join(first.set_index(item)["seconds"], on=item)["seconds"]


def answer_table(study: Study, *, texts: bool = True, comments: bool = True, history: bool = False) -> pd.DataFrame:
    """A line for each rater and item. `history` adds the practice, and the answers that were later changed."""
    answers, of_text = study.answers, study.texts.loc[study.answers["text_number"]].set_axis(study.answers.index)
    table = answers[["rater"]].assign(
        study=study.name,
        expertise=answers["rater"].map(study.raters["expertise"]),
        position=answers["position"],
        practice=of_text["practice"],
        text_number=answers["text_number"],
        label=of_text["label"],
    )
    table.insert(0, "study", table.pop("study"))
    sides = {"": "condition"} if study.design.layout == "single" else {"a_": "condition", "b_": "right_condition"}
    maps = study.maps.join(study.conditions[["name", "run", "method"]], on="condition")
    maps = maps.set_index(["text_number", "condition"]).rename(columns={"name": "condition"})
    for prefix, column in sides.items():
        shown = maps.reindex(pd.MultiIndex.from_arrays([answers["text_number"], answers[column].astype(int)]))
        shown = shown[["condition", "run", "method", "prediction", "correct", "comprehensiveness"]]
        table = table.join(shown.set_axis(answers.index).add_prefix(prefix))
    table = table.assign(
        rating=answers["rating"].astype("Int64"),
        skipped=answers["rating"].isna(),
        seconds=answers["seconds"],
        time=answers["time"],
        attempt=answers.groupby(["rater", "position"]).cumcount() + 1,
        final=~answers.duplicated(["rater", "position"], keep="last"),
    )
    if comments:
        table["comment"] = answers["comment"]
    if texts:
        table = table.join(of_text[["text", "text_pair"]])
    if not history:
        table["seconds"] = reading_seconds(answers)
        table = table[table["final"] & ~table["practice"]].drop(columns=["final", "practice"])
    return table.reset_index(drop=True)
