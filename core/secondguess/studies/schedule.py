"""The order in which one rater meets the maps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from secondguess.studies.options import Design


class Turn(NamedTuple):
    text: int
    condition: int
    right_condition: int | None = None


def schedule(design: Design, texts: Sequence[int], practice: Sequence[int], conditions: int, slot: int) -> list[Turn]:
    """For the rater in this `slot`: the practice, and then rounds that each show every text once.

    The conditions rotate from text to text, from round to round and from slot to slot, as in a Latin square, and every
    other square runs backwards. Sides alternate from text to text and from slot to slot. Give `texts` sorted by
    outcome, so that both rotations are also even within one. A round is two halves, each shuffled by itself, so at
    least half of the texts come between two showings of one.
    """
    generator = np.random.default_rng([design.seed, slot])
    showings = design.showings(conditions)
    direction = -1 if slot // len(showings) % 2 else 1

    # With an even number of showings, the place's own parity would tie each to one side for a whole round.
    places = np.arange(max(len(texts), len(practice)))
    sides = (places + places // len(showings) * (len(showings) % 2 == 0) + slot).tolist()

    def turn(text: int, place: int, round_number: int) -> Turn:
        showing = (place + slot + direction * round_number) % len(showings)
        return Turn(text, *showings[showing][:: -1 if sides[place] % 2 else 1])

    turns = [turn(text, place, 0) for place, text in enumerate(practice)]
    halves = np.array_split(generator.permutation(len(texts)), 2)
    for round_number in range(len(showings)):
        turns += [turn(texts[at], at, round_number) for half in halves for at in generator.permutation(half).tolist()]
    return turns
