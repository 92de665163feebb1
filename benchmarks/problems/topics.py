"""Planted weak topics, and false alarms where nothing is planted."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import secondguess
from benchmarks.problems.encoding import embeddings_of
from benchmarks.problems.planting import DATA_SETS, topics_of, weak_topic
from benchmarks.results import Result

FIRST, FOUND_AT = 5, 0.5


def measure(data: Path, seeds: range, work: Path, *, peers: bool) -> Iterator[Result]:
    lines = []
    for name in DATA_SETS:
        rows = topics_of(data, name)
        embeddings = embeddings_of(rows["text"].tolist())
        for seed in seeds:
            line = {"data": name}
            for is_planted in (True, False):
                outputs, topic = weak_topic(rows, seed, planted=is_planted)
                for kind, given in (("embeddings", embeddings), ("words", None)):
                    groups = _our_groups(rows, outputs, given, work)
                    line[kind if is_planted else f"alarm_{kind}"] = (
                        _best_f1(groups, topic) if is_planted else bool(groups)
                    )
                if peers and is_planted:
                    line["cleanlab"] = _best_f1(_cleanlab_groups(outputs, embeddings), topic)
            lines.append(line)
    table = pd.DataFrame(lines).set_index("data")
    for kind, title in (("embeddings", "with embeddings"), ("words", "from words alone"), ("cleanlab", "by cleanlab")):
        if kind in table:
            found = table[kind] >= FOUND_AT
            measured = f"{by_data_set(found)}; mean F1 {table[kind].mean():.2f}"
            target = ("80%", found.mean() >= 0.8) if kind == "embeddings" else ()
            yield Result(f"Weak topics found {title}", measured, *target)
    alarms = pd.concat([table["alarm_embeddings"], table["alarm_words"]])
    yield Result("Runs with nothing planted that confirm a problem", by_data_set(alarms), "5%", alarms.mean() <= 0.05)


def by_data_set(shares: pd.Series) -> str:
    parts = ", ".join(f"{name} {share:.0%}" for name, share in shares.groupby(level=0).mean().items())
    return f"{shares.mean():.0%} of {len(shares)} ({parts})"


def _our_groups(rows: pd.DataFrame, outputs: dict, embeddings: np.ndarray | None, work: Path) -> list[np.ndarray]:
    options = {"name": "topic", "workspace": work, "progress": False}
    run = secondguess.import_(text=rows["text"].to_numpy(), embeddings=embeddings, **outputs, **options)
    return [(run.to_frame()["problem"] == problem.id).to_numpy() for problem in list(run.problems)[:FIRST]]


def _cleanlab_groups(outputs: dict, embeddings: np.ndarray) -> list[np.ndarray]:
    from cleanlab import Datalab

    lab = Datalab({"label": outputs["labels"]}, label_name="label", verbosity=0)
    probabilities = np.exp(outputs["logits"]) / np.exp(outputs["logits"]).sum(axis=1, keepdims=True)
    lab.find_issues(features=embeddings, pred_probs=probabilities, issue_types={"underperforming_group": {}})
    return [lab.get_issues("underperforming_group")["is_underperforming_group_issue"].to_numpy()]


def _best_f1(groups: list[np.ndarray], topic: np.ndarray) -> float:
    return max((2 * (group & topic).sum() / (group.sum() + topic.sum()) for group in groups), default=0.0)
