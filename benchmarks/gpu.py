"""Run the GPU's tests and its benchmark: python -m benchmarks.gpu

It works in a checkout that is not installed, and downloads nothing. It needs torch, transformers, accelerate, pytest,
hypothesis and the numeric stack: NumPy, SciPy, pandas, pyarrow, scikit-learn, numba and array-api-compat.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from benchmarks.plain import plain_pass
from benchmarks.results import Result, print_results, speed_up, timed

ROOT = Path(__file__).resolve().parents[1]
WORDS, ROUNDS = 20_000, 3
LENGTHS = {"short": (20_000, 20), "long": (2_000, 350)}
"""How many texts, and their median words."""


def run_tests() -> bool:
    """SHAP and Integrated Gradients are tested only where their libraries are."""
    has_saliency = all(map(importlib.util.find_spec, ("shap", "captum")))
    folders = ["estimators", "metrics", "gates", "models", "training", "shift", "analysis", "inference"]
    paths = [f"tests/{name}" for name in ([*folders, "saliency"] if has_saliency else folders)]
    parallel = ["--numprocesses=6"] * bool(importlib.util.find_spec("xdist"))
    search = os.pathsep.join([str(ROOT / "core"), *sys.path])
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-m", "cuda", *parallel, *paths]
    environment = os.environ | {"PYTHONPATH": search, "OMP_NUM_THREADS": "1"}
    return subprocess.run(command, cwd=ROOT, env=environment, check=False).returncode == 0


def stand_in(**sizes: int) -> tuple[Any, Any]:
    """BERT-base with random weights, which take as long as trained ones. Its bias keeps it from close calls."""
    vocabulary = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", *(f"w{number}" for number in range(WORDS))]
    backend = Tokenizer(models.WordPiece({word: i for i, word in enumerate(vocabulary)}, unk_token="[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    backend.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="[PAD]", model_max_length=512)
    torch.manual_seed(0)
    model = transformers.BertForSequenceClassification(transformers.BertConfig(**sizes)).eval()
    model.classifier.bias.data[0] = 3.0
    return model, tokenizer


def measure(device: str, scale: float) -> Iterator[Result]:
    from secondguess.inference.runner import Runner
    from secondguess.models.resolve import find_predictor
    from secondguess.options import Settings

    model, tokenizer = stand_in()
    settings = Settings(device=device)
    work = Runner(find_predictor(model.to(device), settings, None, tokenizer=tokenizer), settings)
    generator = np.random.default_rng(0)
    for name, (rows, words) in LENGTHS.items():
        sizes = np.clip(generator.lognormal(np.log(words), 0.5, max(int(rows * scale), 2)), 3, 510).astype(int)
        texts = [" ".join(f"w{word}" for word in generator.integers(WORDS, size=size)) for size in sizes]
        yield from compare(f"{len(texts):,} {name} texts", work, texts)
    few = work.model.encode([text[:120] for text in texts[:20]])
    apart, _ = timed(lambda: [few.samples(passes=1, seed=seed, rate=None) for seed in range(10)], ROUNDS)
    together, _ = timed(lambda: work.dropout_logits(few, lambda share: None), ROUNDS)
    yield speed_up("10 MC passes over 20 texts, together against one by one", apart, together, None)


def compare(title: str, work: Any, texts: list[str]) -> Iterator[Result]:
    from secondguess.inference.chunk_passes import Predicting
    from secondguess.inference.chunks import Chunk, answers
    from secondguess.inference.passes import CHUNK_CHARACTERS

    classifier, plain = work.model.classifier, partial(plain_pass, work.model.info.model, work.model.info.tokenizer)
    parts = np.array_split(np.array(texts, dtype=object), sum(map(len, texts)) // CHUNK_CHARACTERS + 1)
    chunks, job = [Chunk(Path(), part.tolist(), None, 0.0, {}) for part in parts], Predicting(attention=False)

    def ours() -> list[Any]:
        return [table for _, table in answers(job, work, chunks, lambda share: None)]

    def in_turn() -> list[Any]:
        return [job.answer(work, one, job.prepare(work, one), lambda share: None, lambda: None) for one in chunks]

    plain(texts[:256])
    (plain_seconds, (expected, _)), (seconds, tables) = timed(lambda: plain(texts)), timed(ours, ROUNDS)
    yield speed_up(f"{title}: against plain fp32 batches of 32", plain_seconds, seconds, 1)
    with torch.autocast(classifier.device.type, torch.bfloat16), torch.nn.attention.sdpa_kernel(fair_kernels()):
        yield speed_up(f"{title}: against the same in bf16", timed(lambda: plain(texts))[0], seconds, 1)
    yield speed_up(f"{title}: against tokenising between the chunks", timed(in_turn, ROUNDS)[0], seconds, None)
    logits = np.concatenate([table["logits"].to_pylist() for table in tables])
    yield Result(f"{title}: largest drift in a margin", f"{np.ptp(logits - expected, axis=1).max():.3f}")
    tokens = classifier.tokenize(texts)
    seconds, _ = timed(lambda: classifier.logits(tokens), ROUNDS)
    yield Result(f"{title}: tokens a second, once tokenised", f"{tokens.lengths.sum() / seconds:,.0f}")


def fair_kernels() -> list[Any]:
    """The baseline is spared cuDNN's planning for each new shape too."""
    from secondguess.models.huggingface.network import CUDA_KERNELS

    return CUDA_KERNELS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--only", choices=("tests", "benchmark"))
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("torch finds no NVIDIA GPU here.")
    sys.path.insert(0, str(ROOT / "core"))
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, transformers {transformers.__version__}\n")
    passed = options.only == "benchmark" or run_tests()
    met = options.only == "tests" or print_results(measure("cuda", 1.0))
    sys.exit(not (passed and met))


if __name__ == "__main__":
    main()
