"""Our figures beside the paper's, in Markdown: python -m benchmarks.sue.tables results.csv"""

import sys
from pathlib import Path

import pandas as pd

from benchmarks.sue.tasks import HARD_TASK, HARD_TITLE, TASKS
from secondguess.estimators import ESTIMATORS
from secondguess.runs.tables import Table, over_seeds

HERE = Path(__file__).parent
TITLES = {name: task.title for name, task in TASKS.items()} | {HARD_TASK: HARD_TITLE}
PAPERS = {key: ESTIMATORS[key].name for key in ("sr", "entropy", "md", "md_pp", "mc_smp", "mc_pv", "mc_bald", "sue")}
OURS = {
    "sue_default": "SUE, untuned",
    "sue_l1": "SUE, L1 rows",
    "class_rate": "Class rate",
    "knn": "kNN",
    "combined": "Combined",
}
GLUE = ("cola", "mrpc", "qnli", "sst2", "qqp")


def by_estimator(results: pd.DataFrame) -> pd.DataFrame:
    """A line for each run, of e-AURC x100. `sue` is tuned on dev, as the paper's is, wherever dev could choose."""
    runs = results.pivot(index=["base", "task", "seed", "accuracy"], columns="estimator", values="e_aurc") * 100
    runs = runs.reindex(columns=[*PAPERS, *OURS, "sue_tuned"])
    return runs.assign(sue_default=runs["sue"], sue=runs["sue_tuned"].fillna(runs["sue"])).reset_index()


def areas(title: str, ours: pd.DataFrame, papers: pd.DataFrame, tasks: list[str]) -> Table:
    """Bold marks the best of the paper's eight. The other lines are no part of that contest."""
    runs = pd.concat([ours, papers.assign(base="Paper: " + papers["base"])])
    runs = pd.concat(runs[runs["task"] == task] for task in tasks)
    parts = [
        runs.melt(["base", "task"], list(names), "key").assign(kind=kind) for kind, names in (("", PAPERS), ("+", OURS))
    ]
    values = pd.concat([runs.assign(key="accuracy", value=100 * runs["accuracy"], kind="%"), *parts])
    names = values["key"].map(PAPERS | OURS | {"accuracy": "Accuracy, %"})
    values = values.assign(model=values["base"], estimator=names, column=values["task"].map(TITLES))
    table = over_seeds(title, "", values, ["model", "estimator"], within=["model"], digits=2, best="min")
    contest = over_seeds(
        title, "", values[values["kind"] == ""], ["model", "estimator"], within=["model"], digits=2, best="min"
    )
    winners = {
        (*contest.cells.iloc[line, : contest.names], contest.cells.columns[column]) for line, column in contest.best
    }
    best = frozenset(
        (line, column)
        for line, cells in enumerate(table.cells.to_numpy())
        for column, name in enumerate(table.cells)
        if (*cells[: table.names], name) in winners
    )
    return Table(title, table.cells, table.numbers, table.names, best)


def sizes(results: pd.DataFrame) -> Table:
    rows = results.drop_duplicates("task").set_index("task").reindex(TITLES).dropna(subset="test")
    cells = rows[["training", "calibration", "dev", "test"]].map("{:,.0f}".format).rename(columns=str.capitalize)
    cells = cells.rename(index=TITLES).reset_index(names="Task")
    return Table("Rows", cells, cells)


def markdown(results: pd.DataFrame) -> str:
    ours, papers = by_estimator(results), pd.read_csv(HERE / "paper.csv")
    groups = {"The paper's Table 2": [task for task in TITLES if task not in GLUE], "The paper's Table 3": list(GLUE)}
    tables = [
        areas(title, ours, papers, [task for task in tasks if task in set(ours["task"])])
        for title, tasks in groups.items()
        if ours["task"].isin(tasks).any()
    ]
    text = "\n".join(f"### {table.title}\n\n{table.to_markdown()}" for table in (*tables, sizes(results)))
    untuned = ours[ours["sue"].notna() & ours["sue_tuned"].isna()]["task"].map(TITLES).value_counts(sort=False)
    runs = ", ".join(f"{runs} of {task}" for task, runs in untuned.items())
    return (
        text
        + f"\nDev had too few errors to tune SUE in these runs, which count with its defaults: {runs}.\n" * bool(runs)
    )


if __name__ == "__main__":
    print(markdown(pd.read_csv(sys.argv[1])))
