"""The models that a browser may name: those on the hub, and those that the workspace's owner has already used."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from secondguess.data.demo_data import DEMO_MODEL
from secondguess.errors import UserError
from secondguess.models.huggingface.hub import CONFIG, hub_config, is_commit, read_config
from secondguess.store.manifest import read_manifest
from secondguess.store.workspace import Workspace

HUB_NAME = re.compile(r"\w[\w.-]{0,95}(/\w[\w.-]{0,95})?", re.ASCII)
FOLDER = "models"


def offered_models(workspace: Workspace) -> list[str]:
    """The models of its runs, and the folders in its `models/`."""
    found = [str(path.parent) for path in sorted(workspace.root.glob(f"{FOLDER}/*/{CONFIG}"))]
    for name in workspace.names():
        with suppress(UserError):
            manifest = read_manifest(workspace.folder(name))
            if manifest.model.kind != "huggingface":
                continue
            model = manifest.model.name
            on_hub = is_commit(manifest.model.revision)
            # A browser cannot name a tokenizer, and only that of a checkpoint's parent is found by itself.
            tokenizer = manifest.model.tokenizer
            needs_naming = tokenizer and Path(tokenizer["name"]) != Path(model).parent
            if on_hub or (Path(model).is_absolute() and Path(model).is_dir() and not needs_naming):
                found.append(model)
    return list(dict.fromkeys([*found, DEMO_MODEL]))


def model_config(name: str, workspace: Workspace) -> dict[str, Any]:
    """A name that was typed is only ever a hub's, whatever folders the server has."""
    if Path(name).is_absolute() and name in offered_models(workspace):
        config = read_config(Path(name) / CONFIG, name)
    elif HUB_NAME.fullmatch(name) and ".." not in name:
        config = read_config(hub_config(name, None), name)
    else:
        raise UserError(
            f"Name a model on Hugging Face, as owner/model. A folder on the server is offered once it is in the "
            f"workspace's {FOLDER}/, or has been analysed from the command line."
        )
    return config
