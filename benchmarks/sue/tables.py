"""Our figures beside the paper's, in Markdown.

`python -m benchmarks.sue.tables` prints every table, and writes the summary into the docs.
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.sue import ledger
from benchmarks.sue.tasks import HARD_TASK, HARD_TITLE, TASKS
from secondguess.estimators import ESTIMATORS
from secondguess.reporting.tables import Table, over_seeds

HERE = Path(__file__).parent
RESULTS, PAGE = HERE / "results.csv", HERE.parents[1] / "docs" / "figures.md"
PLACE = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
TITLES = {name: task.title for name, task in TASKS.items()} | {HARD_TASK: HARD_TITLE}
PAPERS = {key: ESTIMATORS[key].name for key in ("sr", "entropy", "md", "md_pp", "mc_smp", "mc_pv", "mc_bald", "sue")}
OURS = {"sue_default": "SUE, untuned", "sue_l1": "SUE, L1 rows"}
OURS |= {key: ESTIMATORS[key].name for key in ("class_rate", "knn", "combined")}
GLUE = ("cola", "mrpc", "qnli", "sst2", "qqp")
RIVALS = ("sr", "md", "mc_smp", "class_rate", "combined")
NAMES = PAPERS | OURS | {"accuracy": "Accuracy, %"}


def all_tables(results: pd.DataFrame) -> dict[str, Table]:
    """Those that the results have anything for."""
    results = results.sort_values("task", key=lambda tasks: tasks.map(list(TITLES).index), kind="stable")
    runs = results.pivot_table("e_aurc", ["task", "base", "seed", "accuracy"], "estimator", sort=False) * 100
    runs = runs.reindex(columns=[*PAPERS, *OURS]).reset_index()
    papers = pd.read_csv(HERE / "paper.csv").query("task in @runs.task")
    papers = papers.assign(model=papers["base"] + " in the paper")
    runs = pd.concat([runs.assign(model=runs["base"]), papers], ignore_index=True)
    found = {}
    for name, title, part in (
        ("toxicity", "The paper's Table 2", runs[~runs["task"].isin(GLUE)]),
        ("glue", "The paper's Table 3", runs[runs["task"].isin(GLUE)]),
    ):
        if len(part):
            found[name] = areas(title, part)
    return found | {one.__name__: one(results) for one in (summary, verdicts, settings, sizes)}


def areas(title: str, runs: pd.DataFrame) -> Table:
    """e-AURC x100. Bold marks the best of the paper's eight: the other lines are no part of that contest."""
    values = runs.assign(accuracy=100 * runs["accuracy"]).melt(["model", "task"], ["accuracy", *PAPERS, *OURS], "key")
    values = values.assign(estimator=values["key"].map(NAMES), column=values["task"].map(TITLES))
    contest = values["key"].isin(PAPERS)
    table, winners = (
        over_seeds(title, "", part, ["model", "estimator"], within=["model"], digits=2, best="min")
        for part in (values, values[contest])
    )
    marked = {(*winners.cells.iloc[line, : winners.names], winners.cells.columns[at]) for line, at in winners.best}
    best = frozenset(
        (line, column)
        for line, cells in enumerate(table.cells.to_numpy())
        for column, name in enumerate(table.cells)
        if (*cells[: table.names], name) in marked
    )
    return Table(title, table.cells, table.numbers, table.names, best)


def summary(results: pd.DataFrame) -> Table:
    """The mean e-AURC x100 of three estimators, and SUE's verdict against SR in each seed."""
    means = results.pivot_table("e_aurc", ["task", "base"], "estimator", sort=False) * 100
    cells = means.reindex(columns=["sr", "sue", "combined"]).map("{:.2f}".format).rename(columns=NAMES)
    return _by_model("In brief", cells.assign(**{"SUE against SR": _verdict_words(results)["sr"]}))


def verdicts(results: pd.DataFrame) -> Table:
    """In each seed, whether the paired 95% interval puts SUE ahead of a rival, level with it, or behind."""
    cells = _verdict_words(results).rename(columns=lambda key: f"Against {NAMES[key]}")
    return _by_model("SUE against each rival", cells)


def _verdict_words(results: pd.DataFrame) -> pd.DataFrame:
    rivals = results[results["estimator"].isin(RIVALS) & results["low"].notna()]
    words = np.select([rivals["low"] > 0, rivals["high"] < 0], ["better", "worse"], "level")
    cells = rivals.assign(word=words).pivot_table("word", ["task", "base"], "estimator", ", ".join, sort=False)
    return cells.reindex(columns=RIVALS).astype(object).fillna("–")


def settings(results: pd.DataFrame) -> Table:
    """What dev chose in each seed. SUE keeps its defaults where dev has too few errors."""
    lines = results[results["estimator"].isin(["sue", "sue_l1"])].replace({"setting": {"": "the defaults"}})
    cells = lines.pivot_table("setting", ["task", "base"], "estimator", "; ".join, sort=False)
    return _by_model("The chosen settings", cells.rename(columns=NAMES))


def _by_model(title: str, cells: pd.DataFrame) -> Table:
    cells = cells.rename(index=TITLES, level="task").reset_index(names=["Task", "Model"])
    return Table(title, cells, cells, cells.shape[1])


def sizes(results: pd.DataFrame) -> Table:
    models = results.groupby(["task", "base"], sort=False)
    cells = models[["training", "calibration", "dev", "test"]].first().map("{:,}".format).rename(columns=str.capitalize)
    return _by_model("What was run", cells.assign(Seeds=models["seed"].nunique().astype(str)))


def markdown(results: pd.DataFrame) -> str:
    return "\n".join(f"### {table.title}\n\n{table.to_markdown()}" for table in all_tables(results).values())


def filled(page: str, results: pd.DataFrame) -> str:
    """The page, with each table between its two comments."""
    tables = all_tables(results)
    return PLACE.sub(lambda place: f"{place[1]}\n{tables[place[2]].to_markdown()}\n{place[3]}", page)


if __name__ == "__main__":
    PAGE.write_text(filled(PAGE.read_text(encoding="utf-8"), ledger.read(RESULTS)), encoding="utf-8")
    print(markdown(ledger.read(RESULTS)))
