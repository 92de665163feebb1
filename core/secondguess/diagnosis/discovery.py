"""The stage that finds a run's problems and their causes, and ranks its training labels."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.browsing import AnyRun
from secondguess.analysis.embedding import embed_files
from secondguess.analysis.encoder_choice import default_encoder
from secondguess.analysis.locked_run import LockedRun, locked_run
from secondguess.analysis.sampling import one_per_group
from secondguess.analysis.strata import Strata, strata_of, stratified_rows
from secondguess.analysis.text_stages import (
    TEXT_INPUTS,
    TRAINING_ROWS,
    drop_other_sentences,
    encoder_in,
    sentences_name,
)
from secondguess.arrays import take_rows
from secondguess.diagnosis import stored
from secondguess.diagnosis.causes import Diagnosis, Training
from secondguess.diagnosis.corpus import Corpus, sample_of
from secondguess.diagnosis.excess import expected_rate
from secondguess.diagnosis.label_noise import LabelDoubt, LabelJudge
from secondguess.diagnosis.records import StoredProblem
from secondguess.diagnosis.rules import Rule, compared_rows, first_match
from secondguess.diagnosis.search import search
from secondguess.diagnosis.shortcuts import Predict
from secondguess.errors import UserError
from secondguess.models.sentences import Sentences, encoder_name
from secondguess.options import NO_ENCODER, Loading
from secondguess.progress import Progress
from secondguess.saliency.drivers import words_of_rows
from secondguess.saliency.stored import DISTILLED
from secondguess.store.stages import StageResult, StageSpec

VERSION = 1
ENCODER_SHARE, MODEL_SHARE = 0.85, 0.7
"""The weight of the embeddings against the words. A classifier's own have often lost much of the topic."""


def with_problems(run: AnyRun, encoder: str | None, loading: Loading, progress: Progress) -> AnyRun:
    """The run, once its problems have been looked for. One that has them as they are asked for is only read."""
    run.require("labels", "Finding problems")
    run.require("texts", "Finding problems")
    encoder, stage = encoder and encoder_name(encoder), run.store().get(stored.PROBLEMS)
    if stage and stage.is_whole() and encoder in (None, stage.info["asked"]):
        return run
    with locked_run(run, loading, progress) as target:
        find_problems(target, progress, encoder=encoder, device=loading.device)
    return run.reopened()


def find_problems(target: LockedRun, progress: Progress, *, encoder: str | None, device: str) -> None:
    """Bring the stage up to date."""
    store = target.store
    asked = encoder or (store[stored.PROBLEMS].info["asked"] if stored.PROBLEMS in store else None)
    used = None if asked == NO_ENCODER else asked or _usual_encoder(target.run)
    if used:
        try:
            embed_files(store, Sentences(used, device), progress)
        except UserError as error:
            if asked:
                raise
            used = None
            progress.say(f"Topics are looked for without a sentence encoder. {error}")
    drop_other_sentences(store, used)
    if stored.PROBLEMS in store and store[stored.PROBLEMS].info["encoder"] != used:
        del store[stored.PROBLEMS]
    target.publish()
    embedded = [sentences_name(file, used) for file in ("rows", TRAINING_ROWS)] if used else []
    names = "rows", "outputs", "evaluation", TRAINING_ROWS, DISTILLED, *embedded
    inputs = {"asked": asked, "encoder": used}
    spec = StageSpec(
        stored.PROBLEMS, VERSION, inputs, tuple(store[name] for name in names if name in store), is_addition=True
    )

    def work() -> StageResult:
        with progress.task("Problems"):
            result = _discover(target.run, used, partial(_predict, target))
        return replace(result, info=result.info | inputs)

    store.compute(spec, work)
    target.publish()


def _usual_encoder(run: BaseRun) -> str | None:
    """The analysis's own, if it came to choose one."""
    if run.has_stage(TEXT_INPUTS):
        return own.name if (own := encoder_in(run.store())) else None
    return default_encoder(
        run.rows["text"], run.embeddings.shape[1] if run.has("model") and run.has("embeddings") else 0
    )


def _predict(target: LockedRun, texts: list[str], pairs: list[str] | None) -> np.ndarray | None:
    with suppress(UserError):  # The outputs were imported, or the model has gone.
        logits = target.runner.encode(texts, pairs, "Testing a shortcut").predict().logits
        return strata_of(target.run).of(target.run.task.predict(logits))
    return None


def _discover(run: BaseRun, encoder: str | None, predict: Predict) -> StageResult:
    sample, chooses = _sides(run)
    embeddings = stored.embeddings_for(run, encoder)
    share = 0.0 if embeddings is None else ENCODER_SHARE if encoder else MODEL_SHARE
    strata, analysed = strata_of(run), stratified_rows(run)
    if run.has_stage(DISTILLED):
        analysed = analysed.assign(driving=words_of_rows(run))
    rows = stored.stratified_training_rows(run) if run.has_stage(TRAINING_ROWS) else analysed.iloc[:0]
    taught = sample_of(rows, np.arange(len(rows)), stored.SAMPLE_ROWS, run.record.seed)
    sampled = None if embeddings is None else take_rows(embeddings, sample)
    corpus, their_terms = Corpus.learn(analysed.iloc[sample], sampled, share, rows.iloc[taught])

    by_words = Corpus(rows.iloc[taught], corpus.space, None)
    by_words.presence = their_terms
    found = search(corpus, chooses, by_words)
    rules = [rule for rule, _ in found.confirmed]
    members = np.full(len(run.rows), -1, dtype=np.int8)
    if rules:
        members[sample] = first_match(rules, corpus)
        if len(rest := np.setdiff1d(np.arange(len(members)), sample)):
            members[rest] = first_match(rules, Corpus(analysed, corpus.space, embeddings), rest)

    # A model's own embeddings have learned its training labels, so they cannot judge those.
    compared, training, skill = corpus if encoder else corpus.by_words(), None, None
    if len(rows):
        whole = Corpus(rows, compared.space, stored.sentences_of(run, TRAINING_ROWS, encoder) if encoder else None)
        (part := whole.take(taught)).presence = their_terms
        training, skill = _judged(whole, part, taught, compared.take(np.flatnonzero(~run.is_test[sample])), strata)
    diagnosis, records = Diagnosis(compared, len(strata.names), training, predict), []
    order = sorted(range(len(rules)), key=lambda place: -_excess_errors(run, rules, members, place))
    for place in order:
        finding = diagnosis.finding(members[sample] == place, found.confirmed[place][1])
        records.append(StoredProblem(rule=replace(rules[place], centre=[]), **dict(finding)).model_dump_json())

    space = corpus.space
    arrays: dict[str, Any] = {"members": np.append(np.argsort(order), -1).astype(np.int8)[members], "sample": sample}
    arrays |= {"term_vectors": space.term_vectors.astype(np.float16), "word_centre": space.word_centre}
    arrays |= {"embedding_centre": space.embedding_centre}
    arrays |= training.doubt._asdict() | {"training_sample": taught} if training else {}
    tables = {"problems": {"record": records}, "terms": {"term": space.vocabulary.terms}}
    info = {"chosen": found.chosen, "choosing_rows": int(chooses.sum()), "confirming_rows": int((~chooses).sum())}
    info |= {"choosing_errors": int(corpus.rows["wrong"][chooses].sum())}
    return StageResult(
        info | {"embedding_share": share, "probe_skill": skill},
        {name: pd.DataFrame(one, dtype="str") for name, one in tables.items()},
        arrays,
    )


def _sides(run: BaseRun) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the rows to look at, and which of those choose. No group of copies is on both sides."""
    rows, seed, confirms, is_usable = run.rows, run.record.seed, stored.held_out(run), ~run.is_spare
    choosing = sample_of(
        rows, one_per_group(run, ~confirms & is_usable, rows["text_id"].to_numpy()), stored.SAMPLE_ROWS, seed
    )
    confirming = sample_of(rows, one_per_group(run, confirms & is_usable), stored.SAMPLE_ROWS, seed)
    sample = np.union1d(choosing, confirming)
    return sample, np.isin(sample, choosing)


def _judged(
    whole: Corpus, sample: Corpus, taught: np.ndarray, analysed: Corpus, strata: Strata
) -> tuple[Training, float]:
    judge = LabelJudge(sample, analysed, len(strata.names))
    doubt = LabelDoubt(np.zeros(len(whole)), np.zeros(len(whole), dtype=np.int64))
    doubt.doubt[taught], doubt.suggested[taught] = judge.of_sample
    if len(rest := np.setdiff1d(np.arange(len(whole)), taught)):
        doubt.doubt[rest], doubt.suggested[rest] = map(
            np.concatenate, zip(*map(judge.of_others, whole.chunks(rest)), strict=True)
        )
    # Rare sets of labels have nothing in common to be judged by, and there is no one of them to suggest.
    doubt.doubt[strata.is_pooled(whole.labels) | strata.is_pooled(doubt.suggested)] = 0
    return Training(whole, doubt, sample), judge.skill


def _excess_errors(run: BaseRun, rules: list[Rule], places: np.ndarray, place: int) -> float:
    wrong, labels, is_class = (
        run.rows["wrong"].to_numpy(),
        stratified_rows(run)["label"].to_numpy(),
        rules[place].kind == "class",
    )
    members, others = places == place, compared_rows(places, rules, is_class=is_class)
    return wrong[members].sum() - members.sum() * expected_rate(members, others, wrong, labels, is_class=is_class)
