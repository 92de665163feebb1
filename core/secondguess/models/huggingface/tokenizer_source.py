"""A tokenizer that does not lie with its model: finding it, telling whether it fits, and knowing it again."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.models.huggingface.hub import hub_config, is_hub_name, is_unanswered

FILES = ("tokenizer*", "vocab*", "*.model", "*.spm", "*.tiktoken", "tekken.json")
PROBE = ("Éa b. The Quick-witted fox wasn't  12,345 km away!", "C d")
SPARE_SHARE = 0.025
"""Of the rows of an embedding table that is padded to a round size."""


class TokenizerPlace(NamedTuple):
    """A folder, or a hub name with its commit if that is known."""

    name: str
    commit: str | None = None


class FoundTokenizer(NamedTuple):
    tokenizer: Any
    place: TokenizerPlace | None
    """None for one that was built in memory."""


def find_tokenizer(given: Any) -> FoundTokenizer:
    """From a folder, a hub name, a `TokenizerPlace` or a loaded tokenizer."""
    from transformers import PreTrainedTokenizerBase

    if isinstance(given, PreTrainedTokenizerBase):
        origin = str(given.name_or_path)
        place = TokenizerPlace(str(Path(origin).resolve()) if Path(origin).is_dir() else origin)
        return FoundTokenizer(given, place if origin else None)
    if not isinstance(given, str | Path | TokenizerPlace):
        raise UserError(
            f"The tokenizer must be a hub name, a folder or a transformers tokenizer, not {type(given).__name__}."
        )
    name, commit = given if isinstance(given, TokenizerPlace) else (str(given), None)
    if commit is None and (folder := Path(name).expanduser()).is_dir():
        if not has_tokenizer(folder):
            raise UserError(f"The folder {folder} has no tokenizer.", "Give {tokenizer} the one in which it was saved.")
        place = TokenizerPlace(str(folder.resolve()))
    elif is_hub_name(name):
        place = TokenizerPlace(name, _commit_of(name, commit))
    else:
        raise UserError(f"There is no tokenizer folder at {name}.", "Give {tokenizer} a folder or a Hugging Face name.")
    options = {"revision": place.commit, "local_files_only": is_unanswered(place.name)}
    return FoundTokenizer(load_tokenizer(place.name, is_separate=True, trust_remote_code=False, **options), place)


def tokenizer_above(folder: Path, config: dict[str, Any]) -> FoundTokenizer | None:
    """For a Trainer's checkpoint that has none: that of the Trainer's own folder, if it fits."""
    is_checkpoint = folder.name.startswith("checkpoint") or (folder / "trainer_state.json").is_file()
    if not (is_checkpoint and _vocabulary_size(config)) or has_tokenizer(folder) or not has_tokenizer(folder.parent):
        return None
    try:
        found = find_tokenizer(folder.parent)
        require_fit(found, config, str(folder))
    except UserError:
        return None
    return found


def has_tokenizer(folder: Path) -> bool:
    return any(path.is_file() for pattern in FILES for path in folder.glob(pattern))


def require_fit(found: FoundTokenizer, config: dict[str, Any], model: str, *, may_be_smaller: bool = False) -> None:
    """A smaller vocabulary raises no error in the model, but its numbers stand for other words."""
    if not (size := _vocabulary_size(config)):
        return
    tokenizer = found.tokenizer
    ids, known = set(tokenizer.get_vocab().values()), len(tokenizer)
    # A padding token is often added to the tokenizer alone, and never reaches the model.
    highest = max(ids - set(tokenizer.all_special_ids) | set(tokenizer(*PROBE, verbose=False)["input_ids"]))
    is_rounded_up = any(size == -(-known // step) * step for step in (8, 16, 32, 64, 128))
    is_padded = is_rounded_up or ((size % 8 == 0 or size % 100 == 0) and size - known <= SPARE_SHARE * size)
    if highest >= size or not (known >= size or is_padded or may_be_smaller):
        which = f"The tokenizer of {found.place.name}" if found.place else "This tokenizer"
        sure = "" if highest >= size else "If this is the one, save it in the model's folder with save_pretrained()."
        raise UserError(
            which_to_name(f"{which} does not fit {model}: it has {known:,} tokens, and the model {size:,}.", config),
            sure,
        )


def which_to_name(cause: str, config: dict[str, Any]) -> Message:
    """The cause, with advice on the tokenizer that the model needs."""
    if (base := config.get("_name_or_path")) and is_hub_name(str(base)):
        return Message(cause, "Its configuration says that it was made from {}, so try {tokenizer:{}}.", base, base)
    return Message(
        cause,
        "Give {tokenizer} the one that it was trained with: a folder, or the Hugging Face name of its base model.",
    )


def fingerprint(tokenizer: Any) -> str:
    """By what it does, so that it is the same whether it comes from a folder, from the hub or from memory."""
    limits = tokenizer.model_max_length, tokenizer.truncation_side
    content = sorted(tokenizer.get_vocab().items()), limits, sorted(tokenizer(*PROBE, verbose=False).items())
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:16]


def _vocabulary_size(config: dict[str, Any]) -> int | None:
    size = config.get("vocab_size") or (config.get("text_config") or {}).get("vocab_size")
    return size if isinstance(size, int) else None


def _commit_of(name: str, commit: str | None) -> str:
    from huggingface_hub.errors import RemoteEntryNotFoundError

    try:
        return hub_config(name, commit).parent.name
    except UserError as error:
        if not isinstance(error.__cause__, RemoteEntryNotFoundError):
            raise UserError(error.message.after(f"Cannot load the tokenizer {name}. ")) from error
    return hub_config(name, commit, "tokenizer_config.json").parent.name  # A repository may hold a tokenizer alone.


class NoTokenizerError(UserError):
    """There are no files to build a tokenizer from."""


def load_tokenizer(name: str, *, is_separate: bool = False, **options: Any) -> Any:
    """A separate one is loaded in order to identify the model, before any code may be trusted."""
    import transformers

    from secondguess.models.huggingface.load_errors import explained

    step = "save the tokenizer in the model's folder and pass" if is_separate else "pass"
    own_code = Message(
        f"The tokenizer of {name} needs Python code that comes with it.",
        "If you trust that code, {} {trust_remote_code}.",
        step,
    )
    try:
        with explained(f"the tokenizer of {name}"):
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    except UserError as error:
        if "trust_remote_code" in str(error.__cause__):
            raise UserError(own_code) from error
        if Path(name).is_dir() and not has_tokenizer(Path(name)):
            raise NoTokenizerError(which_to_name(f"{name} has no tokenizer.", {})) from error
        raise
    if tokenizer.init_kwargs.get("auto_map") and not options.get("trust_remote_code"):
        raise UserError(own_code)
    return checked_tokenizer(tokenizer, name)


def checked_tokenizer(tokenizer: Any, name: str) -> Any:
    # With no files to read, transformers quietly builds a tokenizer that knows only its special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:
        raise NoTokenizerError(which_to_name(f"{name} has no tokenizer.", {}))
    return tokenizer
