"""What a sweep found: its cells, its choice, and those in sentences."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.recommendation import MIN_DEV_ERRORS
from secondguess.caching import cached
from secondguess.data.splits import in_use
from secondguess.declaring import flags_of
from secondguess.messages import clause_as_sentence
from secondguess.phrasing import count
from secondguess.reporting.tables import Table, over_seeds

STAGE = "sweep"
SUE_SETTINGS = ("sue_penalty", "sue_atoms", "sue_share")
ROUNDING = 1e-9
COLUMNS = ("estimator", *SUE_SETTINGS, "mc_passes", "dev_e_aurc", "test_e_aurc", "skipped")


@cached()
def cell_table(run: BaseRun) -> pd.DataFrame:
    table = pd.DataFrame(run.stage(STAGE).info["cells"] if run.has_stage(STAGE) else [], columns=COLUMNS)
    kinds = dict.fromkeys(("sue_penalty", "sue_share", "dev_e_aurc", "test_e_aurc"), "float64")
    table = table.astype(kinds | {"sue_atoms": "Int64", "mc_passes": "Int64", "skipped": "str"}).fillna({"skipped": ""})
    tried = table[table["dev_e_aurc"].notna()]
    best = tried.groupby("estimator")["dev_e_aurc"].idxmin() if run.recommendation.dev_e_aurc else []
    return table.assign(chosen=table.index.isin(best))


def chosen_settings(run: BaseRun) -> dict[str, Any]:
    """As `analyze` takes them, where they do no worse on dev than the run's own.

    The MC estimators share their passes, so the best of them on dev settles T.
    """
    chosen, settings = (
        cell_table(run)[cell_table(run)["chosen"]].sort_values("dev_e_aurc", kind="stable"),
        dict[str, Any](),
    )
    for is_sue, cells in chosen.groupby(chosen["estimator"] == "sue"):
        best, own = cells.to_dict("records")[0], run.recommendation.dev_e_aurc
        if best["dev_e_aurc"] <= min(own.get(key, 1.0) for key in cells["estimator"]) + ROUNDING:
            settings |= {name: best[name] for name in (SUE_SETTINGS if is_sue else ("mc_passes",))}
    return settings


def is_adopted(run: BaseRun) -> bool:
    return bool(chosen := chosen_settings(run)) and chosen.items() <= asdict(run.record.settings).items()


def grid_flags(grid: dict[str, list[float]]) -> list[str]:
    names = {"passes": "mc_passes"}
    return flags_of({names.get(name, name): ",".join(map(str, values or [0])) for name, values in grid.items()})


def repeat_sweep(run: BaseRun, *, adopt: bool) -> str:
    """The command that repeats the sweep of a run that has one."""
    return run.command("sweep", *grid_flags(run.stage(STAGE).info["grid"]), *flags_of({"adopt": adopt or None}))


def summary(run: BaseRun) -> dict[str, Any]:
    cells = cell_table(run).astype(object).where(cell_table(run).notna(), None).to_dict("records")
    chosen = chosen_settings(run)
    return {"run": run.name, "chosen": chosen, "adopted": is_adopted(run), "cells": cells}


def findings(run: BaseRun) -> list[str]:
    cells, sentences = cell_table(run), []
    if not run.recommendation.dev_e_aurc:
        errors = count(run.recommendation.dev_errors, "error")
        sentences.append(
            f"No setting is chosen: that takes {MIN_DEV_ERRORS} errors and as many correct rows on dev, and there "
            f"are {errors} in {count(int(in_use(run.rows, 'dev').sum()), 'row')}."
        )
    for cell in cells[cells["chosen"] & (cells["estimator"] == "sue")].itertuples():
        tried = cells[(cells["estimator"] == "sue") & cells["dev_e_aurc"].notna()]
        own, is_kept = run.recommendation.dev_e_aurc.get("sue"), "sue_atoms" not in chosen_settings(run)
        own_figure = (
            "" if own is None or (is_adopted(run) and not is_kept) else f", against {100 * own:.2f} as analysed"
        )
        sentences.append(
            f"On dev, SUE does best at {describe(cell)}, with an e-AURC ×100 of "
            f"{100 * cell.dev_e_aurc:.2f}{own_figure}. "
            + (
                "So the run's own settings stay."
                if is_kept
                else f"On the test rows it scores {100 * cell.test_e_aurc:.2f}."
            )
        )
        if len(tried) > 2 and (tried[["dev_e_aurc", "test_e_aurc"]].nunique() > 1).all():
            agreement = tried["dev_e_aurc"].rank().corr(tried["test_e_aurc"].rank())
            sentences.append(
                f"Its {len(tried):,} settings run from {100 * tried['test_e_aurc'].min():.2f} to "
                f"{100 * tried['test_e_aurc'].max():.2f} on test, and dev ranks them with a correlation of "
                f"{agreement:.2f}."
            )
    sampled = cells[cells["chosen"] & (cells["estimator"] != "sue")].nsmallest(1, "dev_e_aurc")
    for cell in sampled.itertuples():
        sentences.append(
            f"Of the MC estimators, {run.estimator_name(cell.estimator)} does best on dev, at {describe(cell)}, and "
            f"scores {100 * cell.test_e_aurc:.2f} on test."
        )
    skipped = cells[cells["skipped"] != ""]
    for _, group in skipped.groupby(skipped["estimator"] == "sue"):
        name = "SUE" if group["estimator"].iloc[0] == "sue" else "MC dropout"
        joint = ". For the first," if group["skipped"].nunique() > 1 else ":"
        reason = run.stage(STAGE).info["cells"][group.index[0]]["skipped"]
        sentences.append(
            clause_as_sentence(f"{count(len(group), 'cell')} of {name} could not be tried{joint} ", reason)
        )
    return sentences or ["Only one setting was tried."]


def passes_table(run: BaseRun) -> Table | None:
    """The MC estimators at each T."""
    if (cells := cell_table(run)[cell_table(run)["mc_passes"].notna() & cell_table(run)["dev_e_aurc"].notna()]).empty:
        return None
    values = [
        {"estimator": run.estimator_name(cell.estimator), "column": f"{split.capitalize()}, T = {cell.mc_passes}"}
        | {"value": 100 * getattr(cell, f"{split}_e_aurc")}
        for split in ("dev", "test")
        for cell in cells.itertuples()
    ]
    title, caption = "MC dropout at each number of passes", "e-AURC ×100; lower is better."
    return over_seeds(title, caption, pd.DataFrame(values), ["estimator"], within=[], digits=2, best="min")


def describe(cell: Any) -> str:
    if cell.estimator != "sue":
        return f"T = {cell.mc_passes}"
    return f"λ = {cell.sue_penalty:g}, K = {cell.sue_atoms} and a dictionary share of {cell.sue_share:g}"
