"""What a check found, in sentences. They are plain text."""

from collections import Counter

import pandas as pd

from secondguess.checks.lines import Line
from secondguess.checks.verdicts import Verdicts
from secondguess.diagnosis.rules import quoted
from secondguess.phrasing import count, percent
from secondguess.reporting.tables import Table

VERDICTS = {"worse": "Worse", "tolerated": "Worse, within the tolerance", "same": "No clear change", "better": "Better"}
OPENINGS = {"problem": "Old problem", "new_problem": "New problem", "slice": "Saved slice", "shift": "Shifted"}
PLURALS = {"class": "classes", "group": "groups"}
"""The kinds that have too many lines to list those that did not change."""
HEADERS = ["Compared on", "Verdict", "Rows", "Before", "After", "Points"]
NAMED, MOST_LISTED = 3, 40


def title(line: Line, *, texts: bool = True) -> str:
    name = line.called(texts=texts)
    if line.kind == "class":
        return f"Class {quoted(name)}"
    return f"{OPENINGS[line.kind]}: {name}" if line.kind in OPENINGS else name


def outcome(line: Line) -> str:
    if line.kind == "suite":
        failing = round(line.rows * (1 - line.after))
        return f"{failing:,} not right" if failing else "All right"
    if line.verdict == "tolerated" and line.is_harmless:
        return "Too modest, which is let pass"
    if line.verdict == "better" and line.remains is not None:
        return "Better, but still a problem" if line.remains else "Fixed"
    return VERDICTS[line.verdict]


def verdict(found: Verdicts, *, texts: bool = True) -> str:
    return f"{'Passed' if found.passed else 'Failed'}: {reason(found, texts=texts)}"


def reason(found: Verdicts, *, texts: bool = True) -> str:
    new, old = found.new.name, found.old.name
    if not found.passed:
        return f"{new} is worse than {old} on {_named(found.regressions, texts)}."
    how = "much" if any(line.verdict == "tolerated" for line in found.lines) else "clearly"
    opening = f"{new} is nowhere {how} worse than {old}"
    if found.improvements:
        return f"{opening}, and is better on {_named(found.improvements, texts)}."
    return f"{opening}, nor clearly better."


def changes(found: Verdicts, *, texts: bool = True) -> list[str]:
    """On the accuracy, the old problems and the new ones."""
    told = []
    for line in (one for one in found.lines if one.kind == "overall"):
        is_clear = "a change that chance could explain" if line.verdict == "same" else "which is more than chance"
        told.append(
            f"Accuracy went from {_both(line)}, {is_clear}."
            if line.change
            else f"Accuracy stays at {percent(line.after)}."
        )
    if problems := [line for line in found.lines if line.kind == "problem"]:
        tally = Counter(map(outcome, problems))
        states = {"Fixed": "fixed", "No clear change": "not clearly changed"}
        parts = [f"{n:,} {'is' if n == 1 else 'are'} {states.get(state, state.lower())}" for state, n in tally.items()]
        several = f"Of the old model's {len(problems):,} problems, {_and(parts)}."
        told.append(several if len(problems) > 1 else f"The old model's one problem {parts[0].removeprefix('1 ')}.")
    if arisen := found.new_problems:
        names = [_lower(one.name if texts else one.discreet_name) for one in arisen[:NAMED]]
        told.append(
            f"It has {count(len(arisen), 'new problem')}{', first' if len(arisen) > NAMED else ''}: {'; '.join(names)}."
        )
    return told


def details(found: Verdicts, *, texts: bool = True) -> list[str]:
    return [*changes(found, texts=texts), pairing(found)]


def notes(found: Verdicts) -> list[str]:
    """The warnings for others to read. Their advice is for whoever ran the command, and may name their folders."""
    return [getattr(warning, "text", warning) for warning in found.warnings]


def pairing(found: Verdicts) -> str:
    counts = found.counts
    told = [f"The models are compared on {count(counts['paired'], 'row')}."]
    alone = {"only_old": f"only in {found.old.name}", "only_new": f"only in {found.new.name}"}
    alone["set_aside"] = "that a run sets aside, such as training rows"
    if parts := [f"{count(counts[key], 'row')} {where}" for key, where in alone.items() if counts[key]]:
        told.append(f"That leaves out {_and(parts)}.")
    if counts["relabelled"]:
        told.append(
            f"For {count(counts['relabelled'], 'row')} whose label has changed, both are judged by the new one."
        )
    return " ".join(told)


def listed(found: Verdicts) -> list[Line]:
    """Regressions first. Of the classes and groups, only those that changed."""
    lines = [line for line in found.lines if line.verdict != "same" or line.kind not in PLURALS]
    return sorted(lines, key=lambda line: (line.verdict != "worse", line.kind in PLURALS))[:MOST_LISTED]


def cells(line: Line, *, texts: bool = True) -> list[str]:
    points = f"{100 * line.change:+z.1f}".replace("-", "−").replace("+0.0", "0.0")
    return [
        title(line, texts=texts),
        outcome(line),
        f"{line.rows:,}",
        percent(line.before),
        percent(line.after),
        points,
    ]


def table(found: Verdicts, *, texts: bool = True) -> Table:
    lines = listed(found)
    frame = pd.DataFrame([cells(line, texts=texts) for line in lines], columns=HEADERS)
    bold = frozenset((place, 1) for place, line in enumerate(lines) if line.verdict == "worse")
    return Table(
        "What changed",
        frame,
        pd.DataFrame([line.summary() for line in found.lines]),
        2,
        bold,
        caption(found),
        is_grouped=False,
    )


def caption(found: Verdicts) -> str:
    shown = {line.id for line in listed(found)}
    rest = [line for line in found.lines if line.id not in shown]
    quiet = Counter(line.kind for line in rest if line.verdict == "same" and line.kind in PLURALS)
    told = ["The figures are accuracy, unless the line names another."]
    if quiet:
        told.append(f"No clear change in {_and([count(n, kind, PLURALS[kind]) for kind, n in quiet.items()])}.")
    if more := len(rest) - quiet.total():
        told.append(f"{count(more, 'more line is', 'more lines are')} not shown.")
    points = f"{100 * found.options.tolerance:g}"
    return " ".join(
        [*told, f"A loss fails if it is beyond chance and above {points} point{'' if points == '1' else 's'}."]
    )


def _named(lines: list[Line], texts: bool) -> str:
    """A problem within a class that is named would only repeat it."""
    classes = tuple(f"of the class {quoted(line.name)}" for line in lines if line.kind == "class")
    lines = [line for line in lines if not (line.kind.endswith("problem") and line.name.endswith(classes))]
    names = [f"{_lower(_subject(line, texts))} ({_both(line)})" for line in lines[:NAMED]]
    return _and([*names, *([f"{len(lines) - NAMED:,} more"] if len(lines) > NAMED else [])])


def _subject(line: Line, texts: bool) -> str:
    name = line.called(texts=texts)
    wordings = {
        "class": f"the class {quoted(name)}",
        "group": f"the group {quoted(name)}",
        "shift": f"the shifted set {quoted(name)}",
    }
    return wordings.get(line.kind, name)


def _both(line: Line) -> str:
    return f"{percent(line.before)} to {percent(line.after)}"


def _lower(name: str) -> str:
    return name[:1].lower() + name[1:]


def _and(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
