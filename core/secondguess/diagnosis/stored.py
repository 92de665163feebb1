"""Reading the stages that hold a run's problems and its training rows."""

import numpy as np
import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.strata import strata_of, stratified_rows
from secondguess.analysis.terms import Vocabulary
from secondguess.analysis.text_stages import TRAINING_ROWS, sentences_name
from secondguess.caching import cached
from secondguess.diagnosis.causes import Diagnosis, Training
from secondguess.diagnosis.corpus import Corpus
from secondguess.diagnosis.label_noise import LabelDoubt
from secondguess.diagnosis.records import StoredProblem
from secondguess.diagnosis.rules import Rule
from secondguess.diagnosis.space import TextSpace

PROBLEMS = "problems"
LEAST_SKILL = 0.2
SAMPLE_ROWS = 10_000
"""The most that choose, the most that confirm, and the most training rows that teach."""
LEAST_SHARE = 0.3
"""Of the rows, on each side. Where the file's own splits give less, its rows are halved anew."""
WANTED = "wants_problems"
"""The manifest's key that tells a stopped analysis from one that is older than this feature."""


def can_have_problems(run: BaseRun) -> bool:
    return run.has("labels") and run.has("texts")


def held_out(run: BaseRun) -> np.ndarray:
    """Which rows have no part in choosing the problems."""
    groups, is_usable = run.rows["group"].to_numpy(), ~run.is_spare
    confirms = np.isin(groups, groups[run.is_test & is_usable])
    sizes = [int((side & is_usable).sum()) for side in (confirms, ~confirms)]
    if min(sizes) < min(LEAST_SHARE * sum(sizes), SAMPLE_ROWS / 4):
        return (np.random.default_rng(run.record.seed).random(groups.max() + 1) < 0.5)[groups]
    return confirms


def problem_id(position: int) -> str:
    return f"P{position + 1}"


@cached()
def stored_problems(run: BaseRun) -> list[StoredProblem]:
    """Worst first."""
    if not run.has_stage(PROBLEMS):
        return []
    return list(map(StoredProblem.model_validate_json, run.stage(PROBLEMS).table("problems")["record"]))


def rules_of(run: BaseRun) -> list[Rule]:
    return [record.rule for record in stored_problems(run)]


def row_places(run: BaseRun) -> np.ndarray:
    """The position of each row's problem, or -1."""
    return run.stage(PROBLEMS).array("members") if run.has_stage(PROBLEMS) else np.full(len(run.rows), -1)


@cached()
def row_problems(run: BaseRun) -> pd.Series:
    """The id of each row's problem, or None, by the row's id."""
    ids = np.array([*map(problem_id, range(len(stored_problems(run)))), None], dtype=object)
    return pd.Series(ids[row_places(run)], run.rows.index, dtype="str")


@cached()
def training_rows(run: BaseRun) -> pd.DataFrame:
    """With the columns of `Dataset.rows`, and each `label` as the task has it."""
    return run.stage(TRAINING_ROWS).table("rows")


@cached()
def stratified_training_rows(run: BaseRun) -> pd.DataFrame:
    return strata_of(run).applied_to(training_rows(run))


@cached()
def training_doubt(run: BaseRun) -> LabelDoubt:
    return LabelDoubt(*(np.array(run.stage(PROBLEMS).array(name)) for name in LabelDoubt._fields))


def can_judge_labels(run: BaseRun) -> bool:
    """Whether the texts' words and topics say enough about the labels for an audit."""
    return run.stage(PROBLEMS).info["probe_skill"] >= LEAST_SKILL


def encoder_of(run: BaseRun) -> str | None:
    return run.stage(PROBLEMS).info["encoder"]


def sentences_of(run: BaseRun, file: str, encoder: str) -> np.ndarray:
    return run.stage(sentences_name(file, encoder)).array("embeddings")


def embeddings_for(run: BaseRun, encoder: str | None) -> np.ndarray | None:
    """The sentence encoder's, or else the model's own."""
    if encoder:
        return sentences_of(run, "rows", encoder)
    return run.embeddings if run.has("embeddings") else None


@cached()
def whole_corpus(run: BaseRun) -> Corpus:
    stage = run.stage(PROBLEMS)
    arrays = (np.array(stage.array(name), np.float32) for name in ("term_vectors", "word_centre", "embedding_centre"))
    vectors, words, embeddings = arrays
    vocabulary = Vocabulary(stage.table("terms")["term"])
    space = TextSpace(vocabulary, vectors, words, embeddings, stage.info["embedding_share"])
    return Corpus(stratified_rows(run), space, embeddings_for(run, encoder_of(run)))


@cached()
def sampled_corpus(run: BaseRun) -> Corpus:
    """The rows that the problems were looked for in."""
    return whole_corpus(run).take(np.array(run.stage(PROBLEMS).array("sample")))


@cached()
def diagnosis_of(run: BaseRun) -> Diagnosis:
    """It has no model to try changed texts on."""
    encoder, training = encoder_of(run), None
    analysed = sampled_corpus(run) if encoder else sampled_corpus(run).by_words()
    if run.has_stage(TRAINING_ROWS):
        embeddings = sentences_of(run, TRAINING_ROWS, encoder) if encoder else None
        whole = Corpus(stratified_training_rows(run), analysed.space, embeddings)
        training = Training(
            whole, training_doubt(run), whole.take(np.array(run.stage(PROBLEMS).array("training_sample")))
        )
    return Diagnosis(analysed, len(strata_of(run).names), training, None)
