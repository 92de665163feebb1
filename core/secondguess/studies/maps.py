"""Computing the maps that a study lacks, with one model in memory at a time."""

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.locked_run import runner_of
from secondguess.errors import MissingModelError, UserError
from secondguess.models.batch import Texts
from secondguess.models.predictor import Predictor
from secondguess.options import Loading
from secondguess.phrasing import count
from secondguess.progress import Progress
from secondguess.saliency.explanation import Explanation
from secondguess.saliency.stored import maps_of
from secondguess.store.database import Database
from secondguess.studies.making import Draft, freeze
from secondguess.studies.study import Study


def complete_study(database: Database, draft: Draft, loading: Loading, progress: Progress) -> Study:
    """The maps stay in their runs too, so a repeat resumes."""
    models: dict[str, Predictor] = {}

    def supply(run: BaseRun, texts: Texts, method: str, target: int) -> Explanation:
        if (key := maps_of(run).model_key) not in models:
            while models:
                models.popitem()[1].unload()
            try:
                models[key] = runner_of(run, loading, progress).model
            except MissingModelError as error:
                raise UserError(
                    error.cause,
                    "Tell the run where it is with `secondguess explain RUN {rows:0} {model:DIR}`, or pass "
                    "{stored_only} to take only texts whose maps are stored.",
                ) from error
        return maps_of(run).measured(models[key], texts, method, target)

    with progress.task(f"Gathering {count(draft.ids.size, 'map')}") as advance:
        return freeze(database, draft, supply, advance)
