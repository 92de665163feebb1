"""The models that a browser may name: those on the hub, and those that the workspace's owner has already used."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from secondguess.data.demo_data import DEMO_MODEL
from secondguess.declaring import Effect
from secondguess.errors import UserError
from secondguess.models import consent
from secondguess.models.chat.predictor import consent_subject
from secondguess.models.huggingface.adapters import ADAPTER
from secondguess.models.huggingface.hub import CONFIG, is_commit, own_revision
from secondguess.models.huggingface.locating import SETFIT_HEAD, is_setfit, locate, locate_base, locate_on_hub
from secondguess.models.importing import is_function_name
from secondguess.models.info import TRANSFORMERS_KINDS, Kind
from secondguess.store.manifest import Manifest, read_manifest
from secondguess.store.workspace import Workspace
from secondguess.task import label_classes

HUB_NAME = re.compile(r"\w[\w.-]{0,95}(/\w[\w.-]{0,95})?", re.ASCII)
FOLDER = "models"
FROM_A_TERMINAL = "is offered here once it has been analysed from the command line."


class KnownModel(NamedTuple):
    """A function, a SetFit model or a chat model that the owner has consented to, as their latest run used it."""

    name: str
    kind: Kind
    classes: list[str]
    multi_label: bool
    options: dict[str, Any]


def offered_models(workspace: Workspace) -> list[str]:
    """The transformers models of its runs, and the folders in its `models/`."""
    files = (path for file in (CONFIG, ADAPTER) for path in sorted(workspace.root.glob(f"{FOLDER}/*/{file}")))
    found = [str(path.parent) for path in files if not path.with_name(SETFIT_HEAD).exists()]
    for manifest in _manifests(workspace):
        model, tokenizer = manifest.model.name, manifest.model.tokenizer
        # A browser cannot name a tokenizer, and only that of a checkpoint's parent is found by itself.
        needs_naming = tokenizer and Path(tokenizer["name"]) != Path(model).parent
        is_folder = Path(model).is_absolute() and Path(model).is_dir()
        is_there = is_folder or is_commit(own_revision(manifest.model.revision))
        if manifest.model.kind in TRANSFORMERS_KINDS and is_there and not needs_naming:
            found.append(model)
    return list(dict.fromkeys([*found, DEMO_MODEL]))


def known_models(workspace: Workspace) -> dict[str, KnownModel]:
    """By a title. It imports nothing and asks no server."""
    found: dict[str, KnownModel] = {}
    for manifest in _manifests(workspace):
        model, settings = manifest.model, manifest.settings
        with suppress(UserError):
            subjects = {"function": [model.name], "setfit": [SETFIT_HEAD, model.revision]}
            subject = consent_subject(settings) if model.kind == "chat" else subjects.get(model.kind)
            if subject and consent.earlier(subject):
                chosen = {*settings.affecting(Effect.MODEL), "classes", "multi_label"}
                options = {name: value for name, value in settings.changed().items() if name in chosen}
                multi_label = "thresholds" in manifest.stages["evaluation"].info
                title = f"{model.name} at {settings.endpoint}" if settings.endpoint else model.name
                found.setdefault(
                    title, KnownModel(model.name, model.kind, label_classes(manifest.classes), multi_label, options)
                )
    return found


def base_of(name: str, workspace: Workspace) -> str | None:
    """The one that the owner gave this adapter."""
    return next((one.settings.base for one in _manifests(workspace) if one.model.name == name), None)


def model_config(name: str, workspace: Workspace) -> dict[str, Any]:
    """A name that was typed is only ever a hub's, whatever folders the server has."""
    if Path(name).is_absolute() and name in offered_models(workspace):
        found = locate(name, None)
    elif HUB_NAME.fullmatch(name) and ".." not in name:
        found = locate_on_hub(name, None)
        if not Path(name).exists() and is_setfit(name):
            raise UserError(f"A SetFit model holds a pickle, which a page does not consent to. It {FROM_A_TERMINAL}")
    elif is_function_name(name) or "://" in name:
        raise UserError(f"A page runs no code and asks no server that is typed here. Such a model {FROM_A_TERMINAL}")
    else:
        raise UserError(
            f"Name a model on Hugging Face, as owner/model. A folder on the server is offered once it is in the "
            f"workspace's {FOLDER}/, or has been analysed from the command line."
        )
    return found.config(locate_base(found, base_of(name, workspace)))


def _manifests(workspace: Workspace) -> Iterator[Manifest]:
    """Newest first."""
    for name in workspace.names():
        with suppress(UserError):
            yield read_manifest(workspace.folder(name))
