"""The texts that each gate meets after it is certified. A label that is none of its classes is always an error."""

import random
import string
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchmarks.decisions.tasks import load_task, read_file
from secondguess.shift.perturb import with_typos

ROWS, FOREIGN_ROWS = 800, 150
TRANSLATOR, LANGUAGES = "google-t5/t5-small", ("German", "French", "Romanian")
SENTIMENT = {"positive": "POSITIVE", "negative": "NEGATIVE"}
TOXIC = {"toxic", "offensive", "hate_speech"}
FILES = {
    "sst2": "dev",
    "financial_phrasebank": "all",
    "fiqa": "all",
    "hummingbird": "all",
    "jigsaw": "train",
    "paradetox": "all",
    "davidson": "all",
    "hatexplain": "dev",
    "openi": "all",
    "banking77": "test",
    "medical_abstracts": "test",
}
NATURAL = {
    "demo": ("sst2", "financial_phrasebank", "fiqa", "hummingbird"),
    "jigsaw": ("jigsaw", "paradetox", "davidson", "hatexplain"),
    "paradetox": ("jigsaw", "davidson", "hatexplain"),
    "davidson": ("paradetox", "hatexplain"),
}
"""Other data sets with the same task. Jigsaw's training file has a quarter of its test file's share of toxic rows."""
OTHER_DOMAINS = ("openi", "medical_abstracts", "banking77", "financial_phrasebank")


class Traffic(NamedTuple):
    unshifted: pd.DataFrame | None
    shifted: dict[str, pd.DataFrame]
    foreign: dict[str, pd.DataFrame]
    """In another language or domain."""
    out_of_scope: pd.DataFrame | None


def traffic_for(name: str, classes: list[str], tested: pd.DataFrame, data: Path, work: Path) -> Traffic:
    """`tested` are the run's test rows, with their labels by name."""
    shifted = {other: _relabelled(read_file(data / other, FILES[other]), classes) for other in NATURAL.get(name, ())}
    shifted = {other: _some(rows) for other, rows in shifted.items()}
    plain = _some(tested)
    shifted["typos"] = plain.assign(text=with_typos(plain["text"].tolist(), seed=0, rate=0.3))
    unshifted = out_of_scope = None
    if name in ("banking77", "clinc150"):
        queries = pd.read_csv(data / "clinc150" / "oos.csv").query("split == 'test'")
        out_of_scope = queries[["text", "label"]]
        shifted["a fifth out of scope"] = pd.concat([_some(tested, 4 * 200), _some(out_of_scope, 200)])
        shifted["a tenth of the intents"] = tested[tested["label"].isin(classes[::10])]
    if name == "clinc150":
        shifted["its dev file"] = _some(read_file(data / name, "dev"))  # As a whole, it differs from the test file.
    elif name in ("paradetox", "davidson", "jigsaw"):
        unshifted = _some(load_task(data, name).unused, 2 * ROWS)

    # Banking queries are in scope for both sets of intents.
    domains = [one for one in OTHER_DOMAINS if one not in shifted and (one != "banking77" or out_of_scope is None)]
    foreign = {other: _some(read_file(data / other, FILES[other]), FOREIGN_ROWS) for other in domains}
    foreign |= {"translated": _translated(tested, work / f"{name}-translated.csv"), "gibberish": _gibberish()}
    return Traffic(unshifted, shifted, {key: rows.assign(label="") for key, rows in foreign.items()}, out_of_scope)


def _some(rows: pd.DataFrame, most: int = ROWS) -> pd.DataFrame:
    return rows.sample(min(most, len(rows)), random_state=1)[["text", "label"]]


def _relabelled(rows: pd.DataFrame, classes: list[str]) -> pd.DataFrame:
    if "POSITIVE" in classes:
        return rows.assign(label=rows["label"].map(SENTIMENT)).dropna(subset="label")
    clean, toxic = next(one for one in classes if one not in TOXIC), "toxic" if "toxic" in classes else "offensive"
    labels = [label if label in classes else toxic if label in TOXIC else clean for label in rows["label"]]
    return rows.assign(label=labels)


def _translated(tested: pd.DataFrame, file: Path) -> pd.DataFrame:
    """The gate's own texts, so that only the language differs. Any that came back in English are dropped."""
    if not file.exists():
        import transformers

        tokenizer = transformers.AutoTokenizer.from_pretrained(TRANSLATOR)
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(TRANSLATOR)
        texts = _some(tested[tested["text"].str.len().between(20, 110)], FOREIGN_ROWS)["text"].tolist()
        asked = [f"translate English to {LANGUAGES[turn % 3]}: {text}" for turn, text in enumerate(texts)]
        found = model.generate(**tokenizer(asked, return_tensors="pt", padding=True), max_new_tokens=32, num_beams=1)
        pd.DataFrame({"source": texts, "text": tokenizer.batch_decode(found, skip_special_tokens=True)}).to_csv(file)
    rows = pd.read_csv(file, keep_default_na=False)
    words = (rows[column].str.lower().str.findall(r"\w+") for column in ("text", "source"))
    return rows[[len(set(new) - set(old)) > len(set(new)) / 2 for new, old in zip(*words, strict=True)]][["text"]]


def _gibberish() -> pd.DataFrame:
    generator = random.Random(1)

    def word() -> str:
        return "".join(generator.choices(string.ascii_lowercase, k=generator.randint(2, 9)))

    return pd.DataFrame(
        {"text": [" ".join(word() for _ in range(generator.randint(1, 12))) for _ in range(FOREIGN_ROWS)]}
    )
