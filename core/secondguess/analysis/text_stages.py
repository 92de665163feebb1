"""The stages that give estimators the texts: a sentence encoder's embeddings, and the model's training rows."""

import hashlib
from collections.abc import Container

import numpy as np

from secondguess.analysis.terms import whole_texts
from secondguess.data.dataset import hash_frame
from secondguess.estimators.base import Examples
from secondguess.models.info import EncoderRecord
from secondguess.store.stages import StageResult, StageSpec, StageStore

TRAINING_ROWS, OUT_OF_SCOPE = "reference_rows", "out_of_scope"
FILES = {"rows": "Topics", TRAINING_ROWS: "Topics of the training rows", OUT_OF_SCOPE: "Topics out of scope"}
"""The stages that hold texts, each with the title of the work of embedding them."""
TEXT_INPUTS = "text_inputs"
"""It says that the estimators read the texts, and names the encoder that they go by."""


def sentences_name(file: str, encoder: str) -> str:
    return f"sentences.{file}.{hashlib.sha256(encoder.encode(errors='replace')).hexdigest()[:8]}"


def adopt_sentences(store: StageStore, encoder: str) -> bool:
    """Take the embeddings from the cache, and say whether all are there."""
    return all(store.adopt(sentences_spec(store, file, encoder)) for file in FILES if file in store)


def drop_other_sentences(store: StageStore, encoder: str | None) -> None:
    """All but this encoder's and the estimators'."""
    own = encoder_in(store)
    kept: Container[str] = {
        sentences_name(file, name) for file in FILES for name in (encoder, own and own.name) if name
    }
    for name in [name for name in store if name.startswith("sentences.") and name not in kept]:
        del store[name]


def settle_text_inputs(store: StageStore, encoder: str | None) -> None:
    """Any embeddings must be in the store."""
    files = [file for file in FILES if file in store]
    embedded = [store[sentences_name(file, encoder)] for file in files] if encoder else []
    spec = StageSpec(TEXT_INPUTS, 1, {}, (*(store[file] for file in files), *embedded))
    store.compute(spec, lambda: StageResult({"encoder": embedded[0].info["encoder"] if embedded else None}))


def encoder_in(store: StageStore) -> EncoderRecord | None:
    """The one that the run's estimators go by."""
    stored = store[TEXT_INPUTS].info["encoder"] if TEXT_INPUTS in store else None
    return stored and EncoderRecord(**stored)


def stored_texts(store: StageStore, file: str) -> tuple[np.ndarray, np.ndarray | None]:
    """The `texts` and the `sentences` of one of the `FILES`."""
    encoder, texts = encoder_in(store), np.array(whole_texts(store[file].table("rows")), dtype=object)
    return texts, store[sentences_name(file, encoder.name)].array("embeddings") if encoder else None


def training_examples(store: StageStore) -> Examples | None:
    if not {TEXT_INPUTS, TRAINING_ROWS} <= set(store):
        return None
    return Examples(*stored_texts(store, TRAINING_ROWS), store[TRAINING_ROWS].table("rows")["label"].to_numpy())


def sentences_spec(store: StageStore, file: str, encoder: str) -> StageSpec:
    inputs = {"encoder": encoder, "texts": hash_frame(store[file].table("rows")[["text", "text_pair"]])}
    # New labels change the rows' stage and not the outputs', and must cost no new pass.
    source = store["outputs" if file == "rows" else file]
    return StageSpec(sentences_name(file, encoder), 1, inputs, (source,), is_addition=True)
