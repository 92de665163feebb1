"""One pass and one MC dropout pass, against plain fp32 batches of 32 in file order. Both sides tokenise."""

from collections.abc import Iterator

import numpy as np

from benchmarks.plain import plain_pass
from benchmarks.results import Result, speed_up, timed
from secondguess.data.demo_data import DEMO_MODEL, demo_data
from secondguess.models.huggingface.classifier import Classifier
from secondguess.models.huggingface.loading import load_model
from secondguess.models.huggingface.resolve import find_model


def measure(rows: int | None, device: str) -> Iterator[Result]:
    texts = demo_data()["text"].tolist()[:rows]
    model, tokenizer = load_model(find_model(DEMO_MODEL))
    tuned = Classifier(model, tokenizer, device=device)
    model.to(tuned.device)

    def plain(texts: list[str]) -> np.ndarray:
        return plain_pass(model, tokenizer, texts)[0]

    plain(texts[:64])
    tuned.predict(tuned.tokenize(texts[:64]))
    targets = (None, None) if tuned.device.type != "cpu" else (6, 5) if tuned.precision == "bf16" else (2, 2)

    plain_seconds, expected = timed(lambda: plain(texts))
    seconds, found = timed(lambda: tuned.predict(tuned.tokenize(texts)))
    yield speed_up(
        f"One pass over {len(texts):,} rows, {tuned.precision} on {tuned.device}", plain_seconds, seconds, targets[0]
    )
    changed = int((expected.argmax(axis=1) != found.logits.argmax(axis=1)).sum())
    yield Result("Predictions that differ", str(changed), "0", changed == 0)
    drift = np.ptp(found.logits - expected, axis=1).max()
    yield Result("Largest drift in a margin; texts redone in fp32", f"{drift:.3f}; {found.rechecked:,}")

    if tuned.precision == "bf16":
        exact = Classifier(model, tokenizer, device=device, precision="fp32")
        seconds, _ = timed(lambda: exact.predict(exact.tokenize(texts)))
        yield speed_up("One pass with --precision fp32", plain_seconds, seconds, targets[0] and 2)

    model.train()
    plain_seconds, _ = timed(lambda: plain(texts))
    seconds, _ = timed(lambda: tuned.sample(tuned.tokenize(texts), seed=0))
    yield speed_up("One MC dropout pass", plain_seconds, seconds, targets[1])
