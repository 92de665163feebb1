"""A run's saliency figures, arranged as the tables, charts and sentences show them."""

from functools import partial

import numpy as np
import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.models.saliency_map import leading_words
from secondguess.phrasing import count, percent, signed, with_interval
from secondguess.saliency.drivers import FEWEST_ERRORS, row_words
from secondguess.saliency.methods import METHODS
from secondguess.saliency.methods.control import RandomControl
from secondguess.saliency.methods.distilled import Distilled
from secondguess.saliency.stored import MIN_VERDICT_ROWS, method_figures, method_name, saliency_warnings, usual_method

CONTROL = RandomControl.key
MEASURES = {
    "comprehensiveness": "Comprehensiveness",
    "sufficiency": "Sufficiency",
    "plausibility": "Plausibility",
    "entropy": "Map entropy",
    "seconds": "Seconds per text",
}


def ranked_methods(run: BaseRun) -> list[str]:
    """Keys by comprehensiveness, best first."""
    return sorted(method_figures(run), key=lambda key: -method_figures(run)[key]["comprehensiveness"])


def method_numbers(run: BaseRun) -> pd.DataFrame:
    """A line for each method, best first, with each measure that it has as `NAME`, `NAME_low` and `NAME_high`."""
    lines = []
    for key in ranked_methods(run):
        line = {"method": key, "name": method_name(run, key)}
        for measure in MEASURES:
            values = np.array(
                [method_figures(run)[key][measure], *method_figures(run)[key][f"{measure}_interval"]], dtype=float
            )
            line |= dict(zip((measure, f"{measure}_low", f"{measure}_high"), values, strict=True))
        lines.append(line)
    return pd.DataFrame(lines).dropna(axis=1, how="all")


def method_table(run: BaseRun) -> pd.DataFrame:
    """`method_numbers` as text, each figure with its 95% interval once there are enough rows."""
    numbers, has_intervals = method_numbers(run), method_figures(run)[CONTROL]["rows"] >= MIN_VERDICT_ROWS
    table = {"Method": numbers["name"]}
    for measure, title in MEASURES.items():
        if measure in numbers:
            figures = numbers[[measure, f"{measure}_low", f"{measure}_high"]].to_numpy()
            table[title] = [with_interval(*line) if has_intervals else signed(line[0]) for line in figures]
    return pd.DataFrame(table)


def curves(run: BaseRun, kind: str) -> pd.DataFrame:
    """Each method's mean `probability`, from `low` to `high`, with each `percent` of words `deleted` or `kept`."""
    table = run.stage("saliency").table("curves").query("kind == @kind").drop(columns="kind")
    colours = {key: METHODS.get(key, RandomControl).colour for key in method_figures(run)}
    return table.assign(name=table["method"].map(partial(method_name, run)), colour=table["method"].map(colours))


def agreement(run: BaseRun) -> pd.DataFrame:
    """For each two methods by name, their mean rank `agreement`, from `low` to `high`."""
    lines = [
        (method_name(run, key), method_name(run, other), value, *found["agreement_interval"][other])
        for key, found in method_figures(run).items()
        for other, value in found.get("agreement", {}).items()
    ]
    table = pd.DataFrame(lines, columns=["first", "second", "agreement", "low", "high"])
    return table.astype(dict.fromkeys(["agreement", "low", "high"], float))


def verdict(run: BaseRun) -> str:
    """Which method deserves belief on this model, going by the paired 95% intervals."""
    if not (ranked := [key for key in ranked_methods(run) if key != CONTROL]):
        return "No method has been measured against chance on this model yet, so take each map as a hint."
    best, *others = ranked
    found, name = method_figures(run)[best], method_name(run, best)
    rows, fall = count(found["rows"], "test row"), found["comprehensiveness"]
    chance = f"{method_figures(run)[CONTROL]['comprehensiveness']:z.2f} for random words"
    if found["rows"] < MIN_VERDICT_ROWS:
        return f"{name} leads so far, but {rows} cannot tell the methods apart: explain {MIN_VERDICT_ROWS} or more."
    if found["lead_interval"][CONTROL][0] <= 0:
        return f"On {rows}, no method is clearly more faithful than chance: the best has {fall:z.2f}, against {chance}."
    level = [method_name(run, key) for key in others if found["lead_interval"][key][0] <= 0]
    caveat = f", though its lead over {' and '.join(level)} is within noise" if level else ""
    return (
        f"{name} is the most faithful on this model{caveat}: on {rows}, deleting its top words lowers the "
        f"prediction's probability by {fall:.2f}, against {chance}."
    )


def caveats(run: BaseRun) -> list[str]:
    """What is missing from the figures, and which maps do not add up."""
    return [*saliency_warnings(run)] + [
        f"{method_name(run, key)} has a large completeness gap on {percent(share, 0)} of these texts."
        for key, found in method_figures(run).items()
        if (share := found["incomplete"])
    ]


def error_words(run: BaseRun, method: str | None) -> pd.DataFrame:
    """Each `word` that leads a map in several `errors`, and in more than are expected of its `rows`.

    Those with most errors beyond what the error rate explains come first, or common words would fill the list.
    A `method` is read on the seeded sample. None takes the usual maps of the whole test split.
    """
    if method is None and usual_method(run) == Distilled.key:
        ids = run.rows.index[run.is_test]
        leading = row_words(run).rename_axis("id").reset_index().query("id in @ids")
    elif method is None:
        positions = np.flatnonzero(run.is_test)
        ids = run.rows.index[positions]
        pairs = [
            (i, word) for i, at in zip(ids, positions, strict=True) for word in leading_words(run.attention(int(at)))
        ]
        leading = pd.DataFrame(pairs, columns=["id", "word"])
    else:
        ids, leading = sample_ids(run), run.stage("saliency").table("words").query("method == @method")
    wrong = run.rows.loc[leading["id"], "wrong"].to_numpy()
    table = pd.DataFrame({"rows": 1, "errors": wrong}).groupby(leading["word"].to_numpy()).sum()
    excess = table["errors"] - table["rows"] * run.rows.loc[ids, "wrong"].mean()
    excess = excess[(table["errors"] >= FEWEST_ERRORS) & (excess > 0)]
    return table.loc[excess.sort_values(ascending=False, kind="stable").index].reset_index(names="word")


def sample_ids(run: BaseRun) -> pd.Index:
    """The seeded sample, in its order."""
    return pd.Index(run.stage("saliency").table("rows")["id"].unique() if method_figures(run) else [], dtype=np.int64)
