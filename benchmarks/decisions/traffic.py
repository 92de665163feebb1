"""Default gates on traffic that they were not certified on: what they defer, estimate and raise an alarm about."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import secondguess
from benchmarks.decisions.shifts import Traffic, traffic_for
from benchmarks.results import Result
from secondguess.gates.monitor import Monitor
from secondguess.inference.chunks import Chunk, answers

GATES = ("paradetox", "davidson", "clinc150", "demo", "banking77", "jigsaw")
DEVELOPED_ON = GATES[:-1]
"""The width of the interval was set on their shifts."""
RISK, BROKEN = 0.05, 1.5
BATCH_ROWS, BATCHES, UNSHIFTED_BATCHES = 400, 10, 50


def measure(
    runs: dict[str, secondguess.Run], data: Path, work: Path, names: tuple[str, ...] = GATES
) -> Iterator[pd.DataFrame | Result]:
    batches, foreign, gates = [], [], {}
    for name in names:
        run, folder = runs[name], work / "gates" / name
        if not (folder / "gate.json").exists():
            secondguess.gate(run, risk=RISK, out=folder)
        gate = secondguess.Gate(folder)
        traffic = traffic_for(name, run.classes, run.named_rows(run.rows.index[run.is_test]), data, work)
        batches += [{"gate": name} | line for line in _batches(gate, traffic)]
        for kind, rows in traffic.foreign.items():
            foreign.append({"gate": name, "kind": kind, "accepted": _accepted(_answered(gate, kind, rows))})
        gates[name] = _gate_line(gate, traffic)
    yield pd.DataFrame(gates).T.fillna("").rename_axis("Gate")
    yield from _foreign_results(pd.DataFrame(foreign))
    yield from _batch_results(pd.DataFrame(batches))


def _answered(gate: secondguess.Gate, kind: str, rows: pd.DataFrame) -> pd.DataFrame:
    """Each set goes through the model once, and its batches are drawn from these answers."""
    if not (file := gate.folder / f"{kind}.parquet").exists():
        chunk = Chunk(Path(), rows["text"].tolist(), None, 0.0, {})
        ((_, table),) = answers(gate.work, gate.runner, [chunk], lambda share: None)
        table.to_pandas().assign(text=chunk.texts, label=rows["label"].tolist()).to_parquet(file)
    return pd.read_parquet(file)


def _accepted(rows: pd.DataFrame) -> float:
    return (rows["decision"] == "accept").mean()


def _gate_line(gate: secondguess.Gate, traffic: Traffic) -> dict[str, str]:
    found = gate.certificate
    line = {"Deferred in scope": f"{1 - found['coverage']:.1%}", "As unfamiliar": f"{found['unfamiliar']:.1%}"}
    line |= {"Shortlist holds": f"{found['shortlists']['held']:.0%}", "Its size": f"{found['shortlists']['size']:.1f}"}
    if traffic.out_of_scope is not None:
        rows = _answered(gate, "out of scope", traffic.out_of_scope)
        line["Out of scope deferred"] = f"{1 - _accepted(rows):.1%}"
        line["By the guard alone"] = f"{rows['unfamiliar'].mean():.1%}"
    return line


def _batches(gate: secondguess.Gate, traffic: Traffic) -> Iterator[dict[str, object]]:
    for kind, rows in (traffic.shifted | {"unshifted": traffic.unshifted}).items():
        if rows is None:
            continue
        pool = _answered(gate, kind, rows)
        for seed in range(UNSHIFTED_BATCHES if kind == "unshifted" else BATCHES):
            batch = pool.sample(min(BATCH_ROWS, len(pool) * 3 // 4), random_state=seed)
            (monitor := Monitor(gate.record, gate.terms)).add(batch, batch[["text"]])
            found, right = monitor.summary(), batch["prediction"] == batch["label"]
            low, high = found["estimated_accuracy_interval"]
            yield {
                "shift": kind,
                "accuracy": right.mean(),
                "confidence": batch["confidence"].mean(),
                "estimate": found["estimated_accuracy"],
                "covered": low <= right.mean() <= high,
                "width": high - low,
                "drift": max(found["drifts"].values()),
                "accepted": found["coverage"],
                "risk": 1 - right[batch["decision"] == "accept"].mean(),
                "estimated risk": 1 - (found["estimated_accuracy_accepted"] or np.nan),
                "alarm": found["in_doubt"],
            }


def _foreign_results(table: pd.DataFrame) -> Iterator[pd.DataFrame | Result]:
    yield (
        table.pivot(index="gate", columns="kind", values="accepted").map("{:.0%}".format, na_action="ignore").fillna("")
    )
    is_language = table["kind"].isin(["translated", "gibberish"])
    for title, part in (("Another language or gibberish", table[is_language]), ("Another domain", table[~is_language])):
        share = part["accepted"].mean()
        yield Result(f"{title}, accepted", f"{share:.1%}", "5%", share <= 0.05)


def _batch_results(table: pd.DataFrame) -> Iterator[pd.DataFrame | Result]:
    yield table.groupby(["gate", "shift"], sort=False).mean().map("{:.1%}".format)
    shifted, unshifted = table[table["shift"] != "unshifted"], table[table["shift"] == "unshifted"]
    for title, part in (("All gates", shifted), ("Held-out gates", shifted[~shifted["gate"].isin(DEVELOPED_ON)])):
        if len(part):
            shifts, gap = part.groupby(["gate", "shift"]).ngroups, (part["estimate"] - part["accuracy"]).abs()
            plain = (part["confidence"] - part["accuracy"]).abs().mean()
            measured = f"{100 * gap.mean():.1f} (median {100 * gap.median():.1f}; mean confidence {100 * plain:.1f})"
            yield Result(
                f"{title}, error of the estimate over {shifts} shifts, in points", measured, "3", gap.mean() <= 0.03
            )
            covered = part["covered"].mean()
            yield Result(
                f"{title}, intervals that cover",
                f"{covered:.0%}, {100 * part['width'].mean():.0f} points wide",
                "95%",
                covered >= 0.95,
            )
    gap = (unshifted["estimate"] - unshifted["accuracy"]).abs().mean()
    yield Result(
        "Unshifted, error of the estimate and intervals that cover",
        f"{100 * gap:.1f}; {unshifted['covered'].mean():.0%}",
        "95%",
        unshifted["covered"].mean() >= 0.95,
    )
    broken = shifted[shifted["risk"] >= BROKEN * RISK]
    silent, alarms = 1 - broken["alarm"].mean(), unshifted["alarm"].mean()
    yield Result(
        "Batches that break the promise by half, with no alarm", f"{silent:.1%} of {len(broken)}", "10%", silent <= 0.1
    )
    kept = shifted[shifted["risk"] <= RISK]
    yield Result("Alarms on shifted batches that keep the promise", f"{kept['alarm'].mean():.0%} of {len(kept)}")
    yield Result("Alarms on unshifted batches", f"{alarms:.1%} of {len(unshifted)}", "5%", alarms <= 0.05)
