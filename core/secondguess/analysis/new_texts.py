"""Scoring new texts as a run scored its own rows."""

from secondguess.analysis.refitting import estimators_in, fit_again
from secondguess.analysis.text_stages import encoder_in
from secondguess.inference.runner import Runner
from secondguess.inference.scorer import Scorer
from secondguess.models.predictor import on_backend
from secondguess.models.sentences import Sentences
from secondguess.store.stages import StageStore


def scorer_for(store: StageStore, runner: Runner) -> Scorer:
    estimators = estimators_in(store, runner.settings)
    fitted = on_backend(runner.model.backend, lambda where: [fit_again(store, one, where[1]) for one in estimators])
    own = encoder_in(store)
    encoder = Sentences(own.name, runner.settings.device, own.probe) if own else None
    return Scorer(runner, fitted, runner.head_temperatures if "head" in store else {}, encoder=encoder)
