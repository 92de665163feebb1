"""Telling what secondguess wrote in a run's folder from what else lies there."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from secondguess.files.permissions import Readers, make_folder, restrict
from secondguess.files.writing import TEMPORARY
from secondguess.models.card import CARD, CHECKPOINT, CURVES, ROW_HASHES, TRAINING_LOCK, WORD_HEAD
from secondguess.store.stages import RECORD, STAGE_FOLDER

LOCK, DELETED = ".lock", ".deleted"
JOB, JOB_RECORD, UPLOAD = "job", "job.json", "upload"

OWN_FOLDER = re.compile(
    rf"{JOB}|{UPLOAD}|maps(/[0-9a-f]{{24}})?|stages(/({STAGE_FOLDER}|\.unfinished-{STAGE_FOLDER}(/\d+)?|{TEMPORARY}))?"
)
OWN_FILE = re.compile(
    "|".join(
        [
            r"manifest(\.backup)?\.json|activity\.json|answers\.jsonl|\.lock|\.deleted",
            rf"{JOB}/(job\.json|result\.json|log\.txt)",
            r"maps/[0-9a-f]{24}/\w+-[0-9a-f]{24}\.json",
            r"stages/[^/]+/(stage\.json|\w+\.(npy|parquet))",
            r"stages/\.unfinished-[^/]+/(cells\.json|(\d+/)?\d+-\d+\.(shard|parquet))",
            rf"(.*/)?{TEMPORARY}",
        ]
    )
)
MODEL_MARKS = ("config.json", CARD, CHECKPOINT)
MODEL_FILE = re.compile(
    r"(model|pytorch_model)[\w.-]*\.(safetensors|bin)(\.index\.json)?|(tokenizer|vocab|spiece|spm|sentencepiece)[\w.]*"
    r"\.(json|txt|model)|merges\.txt|(special_tokens_map|added_tokens|generation_config)\.json|chat_template\.jinja|"
    + "|".join(map(re.escape, (*MODEL_MARKS, CURVES, ROW_HASHES, TRAINING_LOCK, WORD_HEAD)))
)


def own_paths(run_folder: Path) -> Iterator[Path]:
    """Files and folders, but for an uploaded file. A folder comes after what is in it, and no link is followed."""

    def inside(folder: Path) -> Iterator[Path]:
        foreign = _not_of_stage(folder) if folder.parent == run_folder / "stages" else set()
        for path in sorted(folder.iterdir()):
            name = path.relative_to(run_folder).as_posix()
            if path.is_symlink() or path.name in foreign:
                continue
            if path.is_dir() and OWN_FOLDER.fullmatch(name):
                yield from inside(path)
                yield path
            elif path.is_file() and OWN_FILE.fullmatch(name):
                yield path

    return inside(run_folder)


def models_in(run_folder: Path) -> list[Path]:
    """The folder of each model, finished or not."""
    return sorted(Path(folder) for folder, _, files in os.walk(run_folder) if _is_model(files))


def model_files(folder: Path) -> list[Path]:
    """Those that mark it as a model come last."""
    found = [path for path in folder.iterdir() if MODEL_FILE.fullmatch(path.name) and not path.is_dir()]
    return sorted(found, key=lambda path: (path.name in MODEL_MARKS, path.name))


def restrict_run(run_folder: Path, readers: Readers) -> None:
    """Make its folder if need be. What is written there later takes after the folder."""
    make_folder(run_folder, readers)
    restrict(run_folder, readers)
    for path in own_paths(run_folder):
        restrict(path, readers)


def _is_model(files: list[str]) -> bool:
    """Many a program has a config.json."""
    has_weights = any(name.endswith((".safetensors", ".bin")) for name in files)
    return CARD in files or CHECKPOINT in files or ("config.json" in files and has_weights)


def _not_of_stage(folder: Path) -> set[str]:
    """The names that a stage's record does not list. Without a record, the names' form alone decides."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        listed = {RECORD, *json.loads((folder / RECORD).read_bytes())["files"]}
        return {path.name for path in folder.iterdir()} - listed
    return set()
