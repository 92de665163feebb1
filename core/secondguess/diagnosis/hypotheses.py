"""Testing a user's own guess at rows that fail, and keeping it."""

import json
import operator
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from secondguess.analysis import browsing
from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.sampling import one_per_group
from secondguess.analysis.strata import stratified_rows
from secondguess.analysis.terms import whole_texts
from secondguess.arrays import unit_rows
from secondguess.caching import cached
from secondguess.data.labels import class_position
from secondguess.diagnosis import stored
from secondguess.diagnosis.excess import verdict_on
from secondguess.diagnosis.options import Hypothesis
from secondguess.diagnosis.phrases import matches, pattern_of
from secondguess.diagnosis.problem import Problem
from secondguess.diagnosis.results import problems_of
from secondguess.diagnosis.rules import quoted
from secondguess.diagnosis.space import nearest
from secondguess.errors import UserError
from secondguess.phrasing import listing, shorten
from secondguess.store.database import Database, insert, now

LEVEL = 0.05
MOST_OF_CLASS = 0.6
MIN_ROWS, SAME_ROWS = 4, 0.8
MAX_KEPT = 20
UNKEPT = "new"
CLOSEST, REACH = 30, 0.65
"""A description takes in the rows that are at least this share as near as the closest few."""
COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
CONDITION = re.compile(r"(.+?)\s*(>=|<=|==|!=|=|~|>|<)\s*(.*)", re.DOTALL)


class Guess(NamedTuple):
    """A hypothesis with its description's embedding, so that testing it again needs no encoder."""

    id: str
    hypothesis: Hypothesis
    encoder: str | None = None
    embedding: tuple[float, ...] = ()


def guess_for(run: BaseRun, hypothesis: Hypothesis, embed: Callable[[str, str], np.ndarray]) -> Guess:
    """`embed` is given the encoder's name and the description."""
    if hypothesis.about and (encoder := stored.encoder_of(run)):
        return Guess(
            UNKEPT, hypothesis, encoder, tuple(embed(encoder, hypothesis.about).astype(float).round(5).tolist())
        )
    return Guess(UNKEPT, hypothesis)


@cached(MAX_KEPT + 8)
def tested(run: BaseRun, guess: Guess) -> Problem:
    """Its rows are found without regard to the errors, so all of them can test it."""
    hypothesis, members = guess.hypothesis, members_of(run, guess)
    counted = one_per_group(run, ~run.is_spare)
    if not members.any() or members.all():
        raise UserError(
            f"{name_of(hypothesis)}: {'every' if members.any() else 'no'} row fits, so there is nothing to compare."
        )
    classes = stratified_rows(run)["label"].to_numpy()
    # Rows that are most of their classes cannot be told from those, so they are compared with all other rows.
    is_class = bool(
        (np.bincount(classes, members) / np.bincount(classes).clip(1))[classes[members]].mean() > MOST_OF_CLASS
    )
    wrong, labels = (stratified_rows(run)[name].to_numpy()[counted] for name in ("wrong", "label"))
    verdict = verdict_on(members[counted], wrong, labels, is_class=is_class)
    in_sample, confirmed = (
        members[run.stage(stored.PROBLEMS).array("sample")],
        verdict.p_value <= LEVEL and verdict.rows >= MIN_ROWS,
    )
    finding = stored.diagnosis_of(run).finding(in_sample, verdict, is_problem=confirmed)
    # A problem's cause was also tried on the model.
    twins = (one for one in problems_of(run) if _overlap(members, run.rows.index.isin(one.members)) >= SAME_ROWS)
    if confirmed and (twin := next(twins, None)):
        finding = finding.model_copy(update={"cause": twin.finding.cause})
    names, belongs = (name_of(hypothesis), "A hypothesis"), pd.Series(members, run.rows.index)
    return Problem(run, guess.id, names, belongs, finding, is_class=is_class, confirmed=confirmed)


def name_of(hypothesis: Hypothesis) -> str:
    parts = [
        hypothesis.about and f"about {quoted(hypothesis.about, 80)}",
        hypothesis.phrase and f"with {quoted(hypothesis.phrase, 80)}",
        hypothesis.where and f"where {shorten(hypothesis.where, 80)}",
    ]
    subject = "Texts" if hypothesis.of_class is None else f"{quoted(hypothesis.of_class)} texts"
    return f"{subject} {', '.join(filter(None, parts))}" if any(parts) else f"All {subject}"


def kept_guesses(database: Database, run: BaseRun) -> list[Guess]:
    """Those of a run of this name, or of any run of the same rows, such as a retrained model's."""
    with database.reading() as connection:
        query = "SELECT * FROM hypotheses WHERE run = ? OR data = ? ORDER BY id"
        found = connection.execute(query, (run.name, run.record.data.hash)).fetchall()
    return [
        Guess(
            f"H{row['id']}",
            Hypothesis.stored(json.loads(row["conditions"])),
            row["encoder"],
            tuple(json.loads(row["embedding"])),
        )
        for row in found
    ]


def kept_hypotheses(database: Database, run: BaseRun) -> list[Problem]:
    """As tested on this run. One that fits none of its rows is passed over."""
    found = []
    for guess in kept_guesses(database, run) if run.has_stage(stored.PROBLEMS) else ():
        with suppress(UserError):
            found.append(tested(run, guess))
    return found


def keep_guess(database: Database, run: BaseRun, guess: Guess) -> None:
    if guess.hypothesis in [one.hypothesis for one in kept_guesses(database, run)]:
        return
    if len(kept_guesses(database, run)) >= MAX_KEPT:
        raise UserError(f"This run has {MAX_KEPT} hypotheses, which is the limit. Forget one first.")
    packed = {"conditions": json.dumps(asdict(guess.hypothesis)), "embedding": json.dumps(guess.embedding)}
    with database.for_readers(run.origin.readers).writing() as connection:
        insert(
            connection,
            "hypotheses",
            run=run.name,
            data=run.record.data.hash,
            encoder=guess.encoder,
            time=now(),
            **packed,
        )


def forget_guess(database: Database, run: BaseRun, key: str) -> None:
    if (key := key.upper()) not in (known := [guess.id for guess in kept_guesses(database, run)]):
        raise UserError(f"The run '{run.name}' has no hypothesis {listing([key])}. It has {listing(known) or 'none'}.")
    with database.writing() as connection:
        connection.execute("DELETE FROM hypotheses WHERE id = ?", (int(key[1:]),))


def members_of(run: BaseRun, guess: Guess) -> np.ndarray:
    hypothesis, members = guess.hypothesis, np.ones(len(run.rows), dtype=bool)
    if hypothesis.of_class is not None:
        members &= run.task.has(run.rows["label"], class_position(hypothesis.of_class, run.classes))
    if hypothesis.where:
        members &= _meet_condition(run, hypothesis.where)
    if hypothesis.phrase:
        members &= matches(pattern_of(hypothesis.phrase), whole_texts(run.rows))
    if hypothesis.about:
        members &= _fit_description(run, guess, hypothesis.about)
    return members


def _meet_condition(run: BaseRun, where: str) -> np.ndarray:
    if not (found := CONDITION.fullmatch(where.strip())):
        raise UserError(f"{quoted(where)} is no condition. Write it as shop=north, shop!=north, price>5 or note~late.")
    column, sign, value = found.groups()
    if column not in run.other_columns:
        raise UserError(
            f"The file has no other column {listing([column])}. It has {listing(run.other_columns) or 'none'}."
        )
    cells, number = run.other_columns[column], browsing.as_numbers(pd.Series([value])).iloc[0]
    shown, wanted = browsing.as_shown(cells), (value or browsing.EMPTY).casefold()
    if sign == "~":
        return shown.str.casefold().str.contains(wanted, regex=False).to_numpy()
    if sign in COMPARISONS:
        if pd.isna(number):
            raise UserError(f"{sign} needs a number after it, such as 2.5, and not {listing([value])}.")
        return COMPARISONS[sign](browsing.as_numbers(cells), number).to_numpy()
    if not (equal := (shown.str.casefold() == wanted) | (browsing.as_numbers(cells) == number)).any():
        raise UserError(
            f"No row has {listing([value])} in {listing([column])}. It has {listing(shown.value_counts().index)}."
        )
    return (~equal if sign == "!=" else equal).to_numpy()


def _overlap(one: np.ndarray, other: np.ndarray) -> float:
    return (one & other).sum() / (one | other).sum()


def _fit_description(run: BaseRun, guess: Guess, description: str) -> np.ndarray:
    sample = stored.sampled_corpus(run)
    embedding = np.array([guess.embedding]) if guess.encoder and guess.encoder == stored.encoder_of(run) else None
    wanted = sample.space.place(terms := sample.space.vocabulary.presence([description]), embedding)
    if embedding is None and not (terms.toarray()[0] * sample.space.vocabulary.is_content(sample.presence)).any():
        raise UserError(f"No word of {quoted(description)} is common in these texts. Describe them in their own words.")
    # The closest rows show how such texts are really worded.
    closest = sample.points[nearest(wanted, sample.points, CLOSEST)[0]]
    centre = unit_rows(wanted[0] + 2 * closest.mean(axis=0))
    radius = REACH * (closest @ centre).mean()
    return np.concatenate([chunk.points @ centre >= radius for chunk in stored.whole_corpus(run).chunks()])


def problem_by_id(database: Database, run: BaseRun, key: str) -> Problem | None:
    """One of the run's problems, or of the hypotheses that are kept for it."""
    offered = kept_hypotheses(database, run) if key.startswith("H") else problems_of(run)
    return next((problem for problem in offered if problem.id == key), None)
