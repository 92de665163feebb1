"""The sets of paired rows whose accuracy is compared."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from secondguess.analysis import browsing, slices
from secondguess.checks.pairing import Pairs, Subset
from secondguess.diagnosis import hypotheses, stored
from secondguess.diagnosis.problem import Problem
from secondguess.diagnosis.results import problems_of
from secondguess.errors import UserError
from secondguess.store.database import Database

SAME_CELLS = 0.95
"""A column that differs more between the runs, such as a confidence, is about a model and not about the rows."""


def whole_and_classes(pairs: Pairs) -> Iterator[Subset]:
    yield Subset("overall", "All rows", np.arange(len(pairs.rows)))
    labels = pairs.new.rows["label"].iloc[pairs.in_new]
    for name, members in slices.rows_of_classes(pairs.new, labels).items():
        yield Subset("class", name, members)


def old_problems(pairs: Pairs) -> Iterator[Subset]:
    """The rows that chose a problem were picked for their errors, so any other model would do better on them."""
    places, is_unbiased = stored.row_places(pairs.old)[pairs.in_old], stored.held_out(pairs.old)[pairs.in_old]
    is_claimed, after = stored.row_places(pairs.new)[pairs.in_new] >= 0, pairs.rows["after"].to_numpy()
    for place, problem in enumerate(problems_of(pairs.old)):
        errors = (places == place) & after
        remains = bool(2 * is_claimed[errors].sum() > errors.sum()) if pairs.new.has_stage(stored.PROBLEMS) else None
        details = {"discreet_name": problem.discreet_name, "remains": remains}
        yield Subset("problem", problem.name, np.flatnonzero((places == place) & is_unbiased), details)


def new_problems(pairs: Pairs) -> list[tuple[Problem, Subset]]:
    """Those of the new run that have most of their errors outside the old run's problems."""
    if not pairs.old.has_stage(stored.PROBLEMS):
        return []
    places, is_unbiased = stored.row_places(pairs.new)[pairs.in_new], stored.held_out(pairs.new)[pairs.in_new]
    was_claimed, found = stored.row_places(pairs.old)[pairs.in_old] >= 0, []
    for place, problem in enumerate(problems_of(pairs.new)):
        if 2 * was_claimed[(places == place) & pairs.rows["after"].to_numpy()].sum() <= problem.errors:
            members = np.flatnonzero((places == place) & is_unbiased)
            found.append(
                (problem, Subset("new_problem", problem.name, members, {"discreet_name": problem.discreet_name}))
            )
    return found


def saved_slices(pairs: Pairs, database: Database) -> Iterator[Subset]:
    """The hypotheses that are kept for either run."""
    seen = set()
    for run, positions in ((pairs.old, pairs.in_old), (pairs.new, pairs.in_new)):
        for guess in hypotheses.kept_guesses(database, run) if run.has_stage(stored.PROBLEMS) else ():
            with suppress(UserError):  # It names a column or a class that this run lacks.
                if guess.id not in seen:
                    members, name = hypotheses.members_of(run, guess)[positions], hypotheses.name_of(guess.hypothesis)
                    seen.add(guess.id)
                    yield Subset("slice", name, np.flatnonzero(members), {"discreet_name": f"Hypothesis {guess.id}"})


def metadata_groups(pairs: Pairs) -> Iterator[Subset]:
    ours, theirs = pairs.old.other_columns.iloc[pairs.in_old], pairs.new.other_columns.iloc[pairs.in_new]
    alike = [
        name
        for name in theirs.columns.intersection(ours.columns)
        if np.mean(browsing.as_shown(ours[name]).to_numpy() == browsing.as_shown(theirs[name]).to_numpy()) >= SAME_CELLS
    ]
    for one in slices.column_slices(pairs.new, theirs[alike]):
        if slices.MIN_ROWS <= len(one.members) < len(pairs.rows):
            yield Subset(
                "group", one.name, one.members, {"discreet_name": slices.discreet_name(one.name, one.conditions)}
            )
