"""A measured figure beside its target."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

T = TypeVar("T")

PRINT_PEAK = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
"""A child's peak memory in kB, on Linux. getrusage would count its parent's too."""


class Result(NamedTuple):
    name: str
    measured: str
    target: str = ""
    met: bool = True


def timed(work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The median seconds, and the last result."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return sorted(seconds)[repeats // 2], result


def speed_up(name: str, baseline: float, ours: float, target: float | None, *, digits: int = 1) -> Result:
    measured = f"{baseline / ours:.{digits}f}x ({baseline:.3g} s against {ours:.3g} s)"
    return (
        Result(name, measured) if target is None else Result(name, measured, f"{target:g}x", baseline / ours >= target)
    )


def print_table(headers: Iterable[str], lines: Iterable[Iterable[str]]) -> None:
    """In Markdown."""
    headers = list(headers)
    for line in (headers, ["---"] * len(headers), *lines):
        print(f"| {' | '.join(line)} |")
    print(flush=True)


def print_results(results: Iterable[Result]) -> bool:
    """In Markdown, as they come. It says whether every target is met."""
    print("| Figure | Measured | Target |\n| --- | --- | --- |")
    all_met = True
    for result in results:
        print(f"| {result.name} | {result.measured} | {result.target}{'' if result.met else ' (missed)'} |", flush=True)
        all_met &= result.met
    return all_met
