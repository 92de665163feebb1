"""Roughly how long an analysis will take on this machine's CPU."""

import time
from functools import cache
from typing import Any

import numpy as np

from secondguess.data.dataset import Dataset
from secondguess.models.chat.predictor import requests_for
from secondguess.options import Settings
from secondguess.phrasing import count

CHARACTERS_A_TOKEN = 4.3
EFFICIENCY = 0.7
"""A pass's share of the rate of one large matrix product."""
START_SECONDS = 15
ESTIMATOR_SECONDS_A_ROW = 0.002
SAMPLED_PASS = 1.15


def seconds_needed(dataset: Dataset, config: dict[str, Any], mc_passes: int, readings: int = 1) -> tuple[float, float]:
    """Until the first results, and until all, with the download left out. A text takes so many `readings` in a pass."""

    def stated(default: int, *names: str) -> int:
        return next((config[name] for name in names if isinstance(config.get(name), int)), default)

    width = stated(768, "hidden_size", "dim", "d_model", "n_embd")
    inner = stated(4 * width, "intermediate_size", "hidden_dim", "encoder_ffn_dim", "n_inner")
    layers = stated(12, "num_hidden_layers", "n_layers", "n_layer", "encoder_layers") + stated(0, "decoder_layers")
    texts = dataset.rows[["text", "text_pair"]].drop_duplicates()
    tokens = (texts["text"].str.len() + texts["text_pair"].str.len()).to_numpy() / CHARACTERS_A_TOKEN + 2
    tokens = np.minimum(tokens, stated(512, "max_position_embeddings", "n_positions"))
    work = layers * float(np.sum(tokens * (8 * width**2 + 4 * width * inner + 4 * width * tokens)))
    one_pass = readings * work / (EFFICIENCY * _operations_a_second())
    first = START_SECONDS + one_pass + ESTIMATOR_SECONDS_A_ROW * len(dataset.rows)
    return first, first + mc_passes * SAMPLED_PASS * one_pass


def sentence(first: float, whole: float) -> str:
    rest = f", and {_duration(whole)} with MC dropout" if _duration(whole) != _duration(first) else ""
    return (
        f"Expect {_duration(first)} until the first results{rest}. A model's first download adds to that, and a GPU or "
        "a CPU with bf16 is quicker."
    )


def requests_sentence(dataset: Dataset, settings: Settings) -> str:
    """For a chat model."""
    texts = len(dataset.rows[["text", "text_pair"]].drop_duplicates())
    return f"This takes up to {requests_for(texts, settings.samples, str(settings.endpoint))}."


def _duration(seconds: float) -> str:
    if seconds < 50:
        return "under a minute"
    minutes = float(f"{seconds / 60:.1g}") if seconds > 1200 else seconds / 60
    return f"about {count(round(minutes), 'minute')}" if minutes < 100 else f"about {round(minutes / 60):,} hours"


@cache
def _operations_a_second() -> float:
    matrix, fastest = np.ones((768, 768), dtype=np.float32), np.inf
    for _ in range(6):
        started = time.perf_counter()
        matrix @ matrix
        fastest = min(fastest, time.perf_counter() - started)
    return 2 * 768**3 / fastest
