"""Making a run's folder ready, before an analysis writes anything there."""

from pathlib import Path

from secondguess.permissions import OWNER, make_folder, narrowest, readers_of_source
from secondguess.pipeline.plan import Plan
from secondguess.runs.contents import restrict_run
from secondguess.runs.manifest import restore_manifest
from secondguess.runs.workspace import locked
from secondguess.storage import writing_to


def prepare_folder(plan: Plan) -> None:
    """It becomes no more readable than any file that the rows came from, and a damaged manifest is restored."""
    sources = [plan.data_record["source"], *plan.data_record["other_sources"]]
    # Only a plan whose every input is a file has a command. A DataFrame goes by its hash, which is no path.
    from_files = plan.command is not None and all(Path(source).is_absolute() for source in sources)
    readers = narrowest(map(readers_of_source, sources)) if from_files else OWNER
    with writing_to(plan.folder, "Choose another --workspace or --name."):
        make_folder(plan.folder, readers)
    with locked(plan.folder):
        restrict_run(plan.folder, readers)
        restore_manifest(plan.folder)
