import pytest

import secondguess
from tests.samples import reviews


@pytest.fixture(scope="session")
def sound_gate(shared, model_folder):
    """The folder of a gate that promises 10% for a model that is wrong on 4%, and cannot tell on which."""

    def make(folder):
        run = secondguess.analyze(
            model_folder, reviews(2000, negated=0.04), mc_passes=0, workspace=folder, progress=False
        )
        secondguess.gate(run, risk=0.1, estimator="sr", prespecified=True, out=folder / "gate")

    return shared("sound", make) / "gate"
