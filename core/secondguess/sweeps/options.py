"""The options of `sweep`. The defaults are the SUE paper's grid."""

from collections.abc import Sequence
from dataclasses import dataclass

from secondguess.declaring import Options, option

Numbers = str | float | Sequence[float]


@dataclass(frozen=True)
class SweepOptions(Options):
    penalties: Numbers = option((0.01, 0.02, 0.04, 0.06, 0.08, 0.1), "SUE's lambdas.", kind="numbers")
    atoms: Numbers = option((256, 512, 768), "SUE's numbers of atoms.", kind="numbers")
    shares: Numbers = option(
        (0.2, 0.4, 0.6, 0.8), "The shares of the calibration rows that the dictionary learns from.", kind="numbers"
    )
    mc_passes: Numbers = option((10, 25, 50), "The numbers of MC dropout passes to try; 0 skips them.", kind="numbers")
    adopt: bool = option(False, "Make the settings that do best on dev the run's own.")
