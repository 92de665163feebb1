"""Where a model's files are, and which kind of model they hold. Nothing is loaded."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from secondguess.errors import OptionError, UserError
from secondguess.models.card import CARD, CHECKPOINT
from secondguess.models.huggingface.adapters import ADAPTER, adapted_config, base_name, is_adapter_folder
from secondguess.models.huggingface.hub import CONFIG, hub_config, hub_file, is_cached, is_hub_name, read_config

SETFIT_HEAD = "model_head.pkl"


class Located(NamedTuple):
    name: str
    path: Path
    """That of its configuration, or of an adapter's."""
    commit: str | None
    """If it is on the hub."""

    def config(self, base: "Located | None") -> dict[str, Any]:
        if base is None:
            return read_config(self.path, self.name)
        return adapted_config(base.config(None), self.path, self.name, self.commit)


def locate(model: str | Path, revision: str | None) -> Located:
    folder = Path(model).expanduser()
    if folder.is_dir():
        if (folder / CHECKPOINT).is_file() and not (folder / CARD).is_file():
            raise UserError(f"The training of {folder} has not finished. Repeat its train command to resume it.")
        if not (path := folder.resolve() / (ADAPTER if is_adapter_folder(folder) else CONFIG)).is_file():
            steps = sorted(
                (one for one in folder.glob("checkpoint-*") if one.is_dir()), key=lambda one: (len(one.name), one)
            )
            raise UserError(
                f"The folder {folder} has no config.json. Give the folder in which save_pretrained() wrote the model"
                + (
                    f", or one of its checkpoints, of which the last is {steps[-1]}."
                    if steps
                    else " and its tokenizer."
                )
            )
        return Located(str(path.parent), path, None)
    if not is_hub_name(model) or folder.exists():
        raise UserError(
            f"There is no model folder at {folder}. The model comes first and the data second: "
            "give a folder written by save_pretrained(), or a Hugging Face name such as owner/model."
        )
    return locate_on_hub(str(model), revision)


def locate_on_hub(name: str, revision: str | None) -> Located:
    from huggingface_hub.errors import RemoteEntryNotFoundError

    try:
        path = hub_config(name, revision)
    except UserError as error:
        is_there = isinstance(error.__cause__, RemoteEntryNotFoundError) or is_cached(name, revision, ADAPTER)
        if not (is_there and (adapter := hub_file(name, revision, ADAPTER))):
            raise
        path = adapter
    return Located(name, path, path.parent.name)


def locate_base(model: Located, given: str | None, commit: str | None = None) -> Located | None:
    """That of an adapter: the one that is `given`, or else the one that it names."""
    if model.path.name != ADAPTER:
        if given is not None:
            raise OptionError("base", f"is for an adapter, and {model.name} is a whole model.")
        return None
    stated = base_name(model.path, model.name)
    if given is not None:
        return locate(given, commit)
    if not stated:
        raise UserError(
            f"The adapter {model.name} does not say which model it was trained on, and it has none of its weights.",
            "Give that model's folder or name with {base}. In Python, you can also pass the PeftModel itself.",
        )
    try:
        # A folder that an adapter on the hub names is its uploader's.
        return locate(stated, None) if model.commit is None else locate_on_hub(stated, None)
    except UserError as error:
        raise UserError(
            f"The adapter {model.name} was trained on {stated}, which cannot be found.", "Say where it is with {base}."
        ) from error


def is_setfit(model: Any, revision: str | None = None) -> bool:
    """It reads no pickle."""
    if not isinstance(model, str | Path):
        return type(model).__module__.partition(".")[0] == "setfit"
    if (folder := Path(model).expanduser()).exists() or not is_hub_name(model):
        return (folder / SETFIT_HEAD).is_file()
    return _is_bare_encoder(str(model), revision) and hub_file(str(model), revision, SETFIT_HEAD) is not None


def _is_bare_encoder(name: str, revision: str | None) -> bool:
    """Only such a model on the hub is worth another request."""
    with suppress(UserError):
        return all(
            kind.endswith("Model") for kind in read_config(hub_config(name, revision), name).get("architectures") or []
        )
    return False
