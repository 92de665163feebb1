"""One pass against the transformers pipeline, plain batches and ONNX Runtime, and where its time goes."""

import re
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from benchmarks.plain import plain_pass
from benchmarks.results import Result, speed_up, timed
from secondguess.data.demo_data import DEMO_MODEL, demo_data
from secondguess.models.huggingface.classifier import Classifier
from secondguess.models.huggingface.loading import load_model
from secondguess.models.huggingface.resolve import find_model

SHORT_TEXTS, LONG_TEXTS, ROUNDS = 300, 16, 3
PARTS = {"linear layers and GELU": "linear|addmm", "attention": "attention", "LayerNorm": "layer_norm"}

Engine = Callable[[list[str]], np.ndarray]


def measure() -> Iterator[Result]:
    sentences = demo_data()["text"].sample(frac=1, random_state=0).tolist()
    ends = np.cumsum(np.random.default_rng(0).integers(10, 25, LONG_TEXTS + 1)) + SHORT_TEXTS
    long = [" ".join(sentences[start:end]) for start, end in pairwise(ends)]
    model, tokenizer = load_model(find_model(DEMO_MODEL))
    default = Classifier(model, tokenizer, device="cpu")
    ours = {"ours": default}
    if default.precision != "fp32":
        ours["ours in fp32"] = Classifier(model, tokenizer, device="cpu", precision="fp32")
    pipeline = transformers.pipeline("text-classification", model, tokenizer=tokenizer, device="cpu")
    others: dict[str, Engine] = {
        "the pipeline": lambda texts: np.array(
            [model.config.label2id[found["label"]] for found in pipeline(texts, truncation=True)]
        ),
        "plain batches": lambda texts: plain_pass(model, tokenizer, texts)[0].argmax(axis=1),
        "ONNX Runtime": _onnx_engine(default),
    }
    engines = others | {name: partial(_predict, classifier) for name, classifier in ours.items()}
    most = _matrix_rate(default)
    for kind, texts in (("Short", sentences[:SHORT_TEXTS]), ("Long", long)):
        for engine in engines.values():
            engine(texts[:3])
        # They take turns, so that a change in the machine's load falls on all.
        rounds = [{name: _after_a_pause(engine, texts) for name, engine in engines.items()} for _ in range(ROUNDS)]
        seconds = {name: float(np.median([one[name][0] for one in rounds])) for name in engines}
        for own in ours:
            for name in others:
                is_fp32 = ours[own].precision == "fp32"
                target = (1.3 if is_fp32 else None) if name == "ONNX Runtime" else 1
                yield speed_up(f"{kind} texts: {own} against {name}", seconds[name], seconds[own], target, digits=2)
        differing = sum(int((found != rounds[0]["ours"][1]).sum()) for _, found in rounds[0].values())
        yield Result(f"{kind} texts: predictions that differ", str(differing), "0", differing == 0)
        yield from _account(kind, default, texts, seconds["ours"], most)
        yield from _shortcuts(kind, default, texts, seconds["ours"])


def _after_a_pause(engine: Engine, texts: list[str]) -> tuple[float, np.ndarray]:
    """ONNX Runtime's threads go on spinning for a while, which would slow whatever comes next."""
    time.sleep(1)
    return timed(partial(engine, texts))


def _predict(classifier: Classifier, texts: list[str]) -> np.ndarray:
    return classifier.predict(classifier.tokenize(texts)).logits.argmax(axis=1)


def _onnx_engine(classifier: Classifier) -> Engine:
    """With all its graph optimisations, on the batches that we would make."""
    import onnxruntime

    model = transformers.AutoModelForSequenceClassification.from_pretrained(DEMO_MODEL, attn_implementation="eager")
    example, options = classifier.tokenize(["A short one.", "A rather longer one."]), onnxruntime.SessionOptions()
    inputs = classifier.network.inputs(example, [0, 1])
    names = ["input_ids", "attention_mask"]
    options.intra_op_num_threads = torch.get_num_threads()
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path, axes = str(Path(folder) / "model.onnx"), {name: {0: "rows", 1: "tokens"} for name in names}
        given = tuple(inputs[name] for name in names)
        torch.onnx.export(model.eval(), given, path, input_names=names, dynamic_axes=axes, dynamo=False)
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def engine(texts: list[str]) -> np.ndarray:
        tokens = classifier.tokenize(texts)
        found = np.empty(len(tokens), dtype=np.int64)

        def work(batch: np.ndarray) -> None:
            padded = tokens.padded(batch.tolist(), model.config.pad_token_id)
            found[batch] = session.run(None, {name: padded[name] for name in names})[0].argmax(axis=1)

        classifier.batcher.run(np.arange(len(tokens)), tokens.lengths, classifier.kinds(tokens), work)
        return found[tokens.distinct_of_row]

    return engine


def _account(kind: str, classifier: Classifier, texts: list[str], seconds: float, most: float) -> Iterator[Result]:
    """Only the arithmetic that is done counts, and none of it on padding."""
    config, tokens = classifier.network.model.config, classifier.tokenize(texts)
    lengths, per_layer = tokens.lengths.astype(float), 4 * config.dim**2 + 2 * config.dim * config.hidden_dim
    whole_layers = config.num_hidden_layers - 1  # The last runs on one position.
    linear = 2 * per_layer * (whole_layers * lengths.sum() + len(lengths))
    attention = 4 * whole_layers * config.dim * (lengths**2).sum()
    rate = (linear + attention) / seconds
    measured = f"{rate / most:.0%} ({rate / 1e9:.0f} of {most / 1e9:.0f} GFLOP/s)"
    yield Result(f"{kind} texts: share of the matrix-multiply rate", measured)

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        whole, _ = timed(lambda: _predict(classifier, texts))
    own = {event.key: event.self_cpu_time_total / 1e6 for event in profile.key_averages()}
    parts = {name: sum(spent for key, spent in own.items() if re.search(word, key)) for name, word in PARTS.items()}
    parts |= {
        "other operators": sum(own.values()) - sum(parts.values()),
        "Python and tokenising": whole - sum(own.values()),
    }
    shares = ", ".join(f"{name} {spent / whole:.0%}" for name, spent in parts.items())
    yield Result(f"{kind} texts: time", shares)


@torch.inference_mode()
def _matrix_rate(classifier: Classifier) -> float:
    """The best of ten tries of a large square product, and of the model's widest layer as we run it."""
    dtype = torch.bfloat16 if classifier.precision == "bf16" else torch.float32
    square, layer = torch.randn(2048, 2048).to(dtype), classifier.network.encoder.transformer.layer[0].ffn.lin1
    rows = torch.randn(2048, layer.in_features).to(dtype)
    with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
        products: list[tuple[int, Any]] = [
            (2048**3, lambda: square @ square),
            (2048 * layer.weight.numel(), lambda: layer(rows)),
        ]
        return max(2 * size / timed(product)[0] for size, product in products for _ in range(10))


def _shortcuts(kind: str, classifier: Classifier, texts: list[str], seconds: float) -> Iterator[Result]:
    classifier.shortcuts.skips_padding = False
    padded, _ = timed(lambda: _predict(classifier, texts), ROUNDS)
    classifier.shortcuts.skips_padding = True
    yield speed_up(f"{kind} texts: our unpadded layers, against the model's own", padded, seconds, 1, digits=2)

    tokens = classifier.tokenize(texts)
    if int8 := classifier.int8_guard.for_dropout(tokens, partial(classifier.sample, seed=0)):
        sides = [partial(classifier.samples, tokens, passes=1, seed=0, int8=layers) for layers in (None, int8)]
        floats, integers = np.median([[timed(side)[0] for side in sides] for _ in range(ROUNDS)], axis=0)
        yield speed_up(
            f"{kind} texts: an MC pass in int8, against {classifier.precision}", floats, integers, 1, digits=2
        )
