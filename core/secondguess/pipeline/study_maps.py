"""Computing the maps that a study lacks, with one model in memory at a time."""

from secondguess.errors import UserError
from secondguess.judgements.database import Database
from secondguess.judgements.making import Draft, freeze
from secondguess.judgements.study import Study
from secondguess.phrasing import count
from secondguess.pipeline.model_work import ModelWork
from secondguess.pipeline.stored_run import MissingModelError, model_of, model_work
from secondguess.progress import Progress
from secondguess.runs.run import Run
from secondguess.saliency.explanation import Explanation, Texts


def complete_study(
    database: Database, draft: Draft, progress: Progress, *, device: str, trust_remote_code: bool
) -> Study:
    """The maps stay in their runs too, so a repeat resumes."""
    models: dict[str, ModelWork] = {}

    def supply(run: Run, texts: Texts, method: str, target: int) -> Explanation:
        if (key := run.maps.model_key) not in models:
            while models:
                models.popitem()[1].unload()
            try:
                models[key] = model_work(
                    run, model_of(run), progress, device=device, trust_remote_code=trust_remote_code
                )
            except MissingModelError as error:
                raise UserError(
                    f"{error.cause} Tell the run where it is with `secondguess explain RUN --rows 0 --model DIR`, or "
                    "pass --stored-only to take only texts whose maps are stored."
                ) from error
        return run.maps.measured(models[key].classifier, texts, method, target)

    with progress.task(f"Gathering {count(draft.ids.size, 'map')}") as advance:
        return freeze(database, draft, supply, advance)
