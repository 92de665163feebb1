"""Scoring new texts as a run scored its own rows."""

from secondguess.analysis.refitting import estimators_in, fit_again
from secondguess.analysis.text_stages import encoder_in
from secondguess.inference.runner import Runner
from secondguess.inference.scorer import Scorer
from secondguess.models.sentences import Sentences
from secondguess.store.stages import StageStore


def scorer_for(store: StageStore, runner: Runner) -> Scorer:
    fitted = [fit_again(store, one, runner.model.backend[1]) for one in estimators_in(store, runner.settings)]
    own = encoder_in(store)
    encoder = Sentences(own.name, runner.settings.device, own.probe) if own else None
    return Scorer(runner, fitted, runner.head_temperatures if "head" in store else {}, encoder=encoder)
