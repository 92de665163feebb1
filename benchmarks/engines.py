"""One pass against the transformers pipeline, plain batches and ONNX Runtime, and where its time goes."""

import re
import tempfile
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

SHORT_TEXTS, LONG_TEXTS, ROUNDS = 300, 16, 5
PARTS = {"linear layers": "linear|addmm", "attention": "attention", "GELU": "gelu", "LayerNorm": "layer_norm"}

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
        rounds = [{name: timed(partial(engine, texts)) for name, engine in engines.items()} for _ in range(ROUNDS)]
        seconds = {name: float(np.median([one[name][0] for one in rounds])) for name in engines}
        for own in ours:
            for name in others:
                target = 1 if own == "ours" else None
                yield speed_up(f"{kind} texts: {own} against {name}", seconds[name], seconds[own], target, digits=2)
        differing = sum(int((found != rounds[0]["ours"][1]).sum()) for _, found in rounds[0].values())
        yield Result(f"{kind} texts: predictions that differ", str(differing), "0", differing == 0)
        yield from _account(kind, default, texts, seconds["ours"], most)
        yield from _shortcuts(kind, default, texts, seconds["ours"])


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
    lengths, padded = tokens.lengths.astype(float), []
    weights = sum(m.weight.numel() for m in classifier.network.encoder.modules() if isinstance(m, torch.nn.Linear))
    pooled = sum(layer.weight.numel() for layer in classifier.shortcuts.pooled_layers)
    linear = 2 * ((weights - pooled) * lengths.sum() + pooled * len(lengths))
    attention = 4 * config.num_hidden_layers * config.hidden_size * (lengths**2).sum()
    rate = (linear + attention) / seconds
    measured = f"{rate / most:.0%} ({rate / 1e9:.0f} of {most / 1e9:.0f} GFLOP/s)"
    yield Result(f"{kind} texts: share of the matrix-multiply rate", measured)

    classifier.batcher.run(
        np.arange(len(tokens)),
        tokens.lengths,
        classifier.kinds(tokens),
        lambda b: padded.append(len(b) * lengths[b[0]]),
    )
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        whole, _ = timed(lambda: _predict(classifier, texts))
    own = {event.key: event.self_cpu_time_total / 1e6 for event in profile.key_averages()}
    parts = {name: sum(time for key, time in own.items() if re.search(word, key)) for name, word in PARTS.items()}
    parts |= {
        "other operators": sum(own.values()) - sum(parts.values()),
        "Python and tokenising": whole - sum(own.values()),
    }
    shares = ", ".join(f"{name} {time / whole:.0%}" for name, time in parts.items())
    yield Result(f"{kind} texts: time", f"{shares}; {1 - lengths.sum() / sum(padded):.0%} of the tokens are padding")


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
    classifier.shortcuts.skips_positions = False
    whole, _ = timed(lambda: _predict(classifier, texts), ROUNDS)
    classifier.shortcuts.skips_positions = True
    yield speed_up(f"{kind} texts: the last block at one position, against all", whole, seconds, 1, digits=2)

    # A second copy keeps torch's own dropout, and is the same in all else.
    slow = Classifier(*load_model(find_model(DEMO_MODEL)), device="cpu")
    for module in slow.network.model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.__class__ = torch.nn.Dropout
    slow.network.model.train()
    tokens = classifier.tokenize(texts)
    sides = (lambda: slow.logits(tokens), lambda: classifier.sample(tokens, seed=0))
    theirs, ours = np.median([[timed(side)[0] for side in sides] for _ in range(ROUNDS)], axis=0)
    yield speed_up(f"{kind} texts: an MC pass with our masks, against torch's", theirs, ours, 1, digits=2)
