"""Train a plain and a TATU model for each task with rationales, explain both, and print the tables for the docs.

A repeat resumes. WORK is an ordinary workspace, so `secondguess serve --workspace WORK` shows the runs.
"""

import argparse
from pathlib import Path

import pandas as pd

import secondguess
from benchmarks.results import print_table
from secondguess.data.demo_data import DEMO_BASE
from secondguess.models.card import read_card
from secondguess.phrasing import with_interval

TASKS = ("hatexplain", "hummingbird")
SST2_ROWS = 5000
MIN_SHARED_WORDS = 4


def load_task(data: Path, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows to train on, and those to analyse."""

    def read(file: str) -> pd.DataFrame:
        return pd.read_csv(data / file, dtype=str, keep_default_na=False)

    if name == "hatexplain":
        return read("hatexplain/dev.csv")[["text", "label"]], read("hatexplain/test.csv")
    rows = read("hummingbird/all.csv").query("label != 'neutral'")
    # Hummingbird has sentences of SST-2, whose training file holds their phrases.
    train, seen = read("sst2/train.csv"), "\n".join(_letters(rows["text"]))
    shared = _letters(train["text"]).map(seen.__contains__) & (train["text"].str.split().str.len() >= MIN_SHARED_WORDS)
    return train[~shared].head(SST2_ROWS), rows


def _letters(texts: pd.Series) -> pd.Series:
    return texts.str.lower().str.replace(r"[^a-z0-9]", "", regex=True)


def print_tables(runs: list[secondguess.Run]) -> None:
    from secondguess.saliency import results as reports

    for run in runs:
        table, marked = reports.method_table(run), run.saliency["random"]["rationale_rows"]
        print(f"\n{run.name}: accuracy {run.summary()['accuracy']:.1%}, {marked} rows with a rationale")
        print(reports.verdict(run), *reports.caveats(run), sep="\n", end="\n\n")
        print_table(table.columns, table.to_numpy())
        for line in reports.agreement(run).query("first < second").itertuples():
            print(f"{line.first} and {line.second}: {with_interval(line.agreement, line.low, line.high)}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faithfulness", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds hatexplain, hummingbird and sst2")
    parser.add_argument("work", type=Path, help="where the models and the runs go")
    parser.add_argument("--base", default=DEMO_BASE)
    parser.add_argument("--rows", type=int, default=100, help="test rows to explain")
    options = parser.parse_args()
    runs = []
    for task in TASKS:
        train, rows = load_task(options.data, task)
        for method in ("plain", "tatu"):
            if read_card(folder := options.work / "models" / (name := f"{task}-{method}")) is None:
                secondguess.train(options.base, train, method=method, out=folder)
            secondguess.analyze(folder, rows, name=name, mc_passes=0, workspace=options.work)
            runs.append(secondguess.explain(name, rows=options.rows, failures=0, workspace=options.work))
    print_tables(runs)


if __name__ == "__main__":
    main()
