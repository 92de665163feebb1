"""A model's configuration, from a folder or from Hugging Face, with a quick and plain answer where there is none."""

import json
import re
import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from secondguess.errors import UserError

CONFIG = "config.json"
WAIT_SECONDS = 12.0
"""The hub's own client retries for minutes."""


def read_config(path: Path, name: str) -> dict[str, Any]:
    try:
        config = dict(json.loads(path.read_bytes()))
        [int(position) for position in config.get("id2label") or {}]
    except (OSError, ValueError, TypeError) as error:
        raise UserError(f"Cannot read the config.json of {name} ({error}). Save the model again.") from error
    return config


def hub_config(name: str, revision: str | None, file: str = CONFIG) -> Path:
    """Where the hub does not answer, a cached model is used, and the hub is not asked again in this process."""
    from huggingface_hub import constants, errors, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, file, revision=revision)
        return _fetched(name, revision, file, is_cached=isinstance(cached, str))
    except errors.GatedRepoError as error:
        problem = f"{name} is gated. Accept its terms on huggingface.co, then run: hf auth login"
        cause: Exception = error
    except errors.RevisionNotFoundError as error:
        raise UserError(f"{name} has no revision '{revision}'.", "Check {revision}.") from error
    except errors.RemoteEntryNotFoundError as error:
        raise UserError(f"{name} has no {file}. Name a transformers text classifier.") from error
    except errors.HFValidationError as error:
        raise UserError(f"Cannot find the model '{name}': it is no folder, and no name such as owner/model.") from error
    except Exception as error:  # noqa: BLE001 (The HTTP client's own errors share no base with the hub's.)
        cause, status = error, getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            problem = (
                f"Cannot find the model '{name}': it is no folder, and Hugging Face has no public model of that name. "
                "Check the spelling. For a private model, run: hf auth login"
            )
        elif constants.HF_HUB_OFFLINE:
            problem = (
                f"The model '{name}' is not cached, and HF_HUB_OFFLINE is set. Unset it, or give a model's folder."
            )
        else:
            problem = (
                f"Cannot reach Hugging Face for the model '{name}', which is not cached. Check the connection and any "
                "proxy, or give a model's folder."
            )
    if not isinstance(cached, str):
        raise UserError(problem) from cause
    _unanswered.add(name)
    return Path(cached)


def is_cached(name: str, revision: str | None, file: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):
        return isinstance(try_to_load_from_cache(name, file, revision=revision), str)
    return False


def hub_file(name: str, revision: str | None, file: str) -> Path | None:
    """One that a model may or may not have."""
    with suppress(UserError):
        return hub_config(name, revision, file)
    return None


def is_hub_name(name: str | Path) -> bool:
    """As opposed to a path, of any system."""
    if isinstance(name, Path) or name.startswith((".", "/", "~")) or name.count("/") > 1:
        return False
    return "\\" not in name and not PureWindowsPath(name).drive


def is_commit(revision: str) -> bool:
    """Any other revision is the hash of a folder or of a loaded model."""
    return re.fullmatch(r"[0-9a-f]{40}", revision) is not None


def own_revision(revision: str) -> str:
    """Without the part that stands for a base or a separate tokenizer."""
    return revision.partition("+")[0]


def is_unanswered(name: str) -> bool:
    """Whether only the cache is to be read for this model."""
    return name in _unanswered


_unanswered: set[str] = set()


def _fetched(name: str, revision: str | None, file: str, *, is_cached: bool) -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    found: Future[str] = Future()

    def fetch() -> None:
        try:
            # Unlike the download, this tells why it fails, and does not retry.
            get_hf_file_metadata(hf_hub_url(name, file, revision=revision))
            found.set_result(hf_hub_download(name, file, revision=revision))
        except Exception as error:  # noqa: BLE001
            found.set_exception(error)

    _unanswered.discard(name)
    threading.Thread(target=fetch, daemon=True).start()
    return Path(found.result(WAIT_SECONDS / 3 if is_cached else WAIT_SECONDS))
