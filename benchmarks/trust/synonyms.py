"""The attack's synonyms for each task. They do not depend on the victim, so every model shares them."""

import json
from pathlib import Path

import pandas as pd

from benchmarks.trust.tasks import Task
from secondguess.data.dataset import pairs_of
from secondguess.models.huggingface.resolve import find_model
from secondguess.models.resolve import find_predictor
from secondguess.options import Settings
from secondguess.progress import Progress
from secondguess.shift.adversary import Proposals, read_stretches
from secondguess.shift.synonyms.substitutes import Substitutes
from secondguess.training.bases import build_model

SAMPLE_ROWS = {"fiqa": 300, "financial_phrasebank": 300, "openi": 300, "echr_article10": 100}


def sample(name: str, task: Task) -> pd.DataFrame:
    """The test rows that are attacked and explained."""
    rows = task.test.sample(SAMPLE_ROWS[name], random_state=0)
    return rows if "text_pair" in rows else rows.assign(text_pair="")


def write_synonyms(name: str, task: Task, base: str, path: Path) -> None:
    rows = sample(name, task)
    texts = rows["text"].tolist()
    model, tokenizer = build_model(find_model(base, as_base=True), ["a", "b"], seed=0, trust_remote_code=False)
    reader = find_predictor(model, Settings(), None, tokenizer=tokenizer)
    stretches = read_stretches(reader, texts, pairs_of(rows))
    passages = [text[start:end] for text, spans in zip(texts, stretches, strict=True) for start, end in spans]
    with Progress().task(f"Synonyms for {name}") as advance:
        proposed = Substitutes().propose(passages, advance)
    path.write_text(json.dumps({text: list(found.items()) for text, found in zip(passages, proposed, strict=True)}))


def read_synonyms(path: Path) -> dict[str, Proposals]:
    return {text: {tuple(span): words for span, words in found} for text, found in json.loads(path.read_text()).items()}
