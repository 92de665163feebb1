"""Made-up data and tiny models for the tests."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

import secondguess
from secondguess.store.manifest import Manifest, write_manifest
from secondguess.studies.session import RaterSession

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
CLASSES = ["negative", "neutral", "positive"]
MOODS = {
    "negative": ["awful", "broken", "slow"],
    "neutral": ["plain", "usual", "grey"],
    "positive": ["lovely", "quick", "sturdy"],
}
FILLERS = [
    "the",
    "a",
    "this",
    "my",
    "phone",
    "kettle",
    "parcel",
    "lamp",
    "chair",
    "was",
    "is",
    "seems",
    "very",
    "rather",
    "quite",
    "today",
    "again",
    "really",
]
SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]
WORDS = [*SPECIAL, "not", *FILLERS, *(word for words in MOODS.values() for word in words)]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
QUICK_TRAINING = {"device": "cpu", "precision": "fp32", "progress": False}
"""A tiny model takes twice as long in bf16."""
CONDITIONS = ["trusted:attention", "reviews:shap", "reviews:random"]
AWKWARD = ["a<b <!-- x", "<script>alert(1)", "$5 *or* $6", "![x](y)", "=1+1"]


def reviews(rows, seed=0, negated=0.15):
    """Distinct sentences. "not" shifts the label, which a model trained without it gets confidently wrong."""
    generator = np.random.default_rng(seed)
    found = {}
    while len(found) < rows:
        mood = generator.integers(3)
        words = [
            *generator.choice(FILLERS, generator.integers(2, 12)),
            generator.choice(MOODS[CLASSES[mood]]),
        ]
        if generator.random() < negated:
            words.insert(-1, "not")
            mood = (mood + 1) % 3
        found[" ".join(words)] = CLASSES[mood]
    frame = pd.DataFrame({"text": list(found), "label": list(found.values())})
    return frame.assign(shop=generator.choice(["north", "south"], rows), price=generator.integers(100, size=rows))


def tiny_tokenizer(*, gpt=False, segments=False):
    """It states no maximum length. As GPT-2's, it has no padding token and adds nothing."""
    backend = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, unk_token="<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    if not gpt:
        backend.post_processor = processors.TemplateProcessing(
            single="<s> $A </s>", pair="<s> $A </s> $B:1 </s>:1", special_tokens=[("<s>", 0), ("</s>", 2)]
        )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        unk_token="<unk>",
        eos_token="</s>",
        pad_token=None if gpt else "<pad>",
        model_input_names=["input_ids", "attention_mask"] + ["token_type_ids"] * segments,
    )


def byte_tokenizer():
    """Byte-level BPE, as RoBERTa's: it cuts emoji and CJK into bytes, and joins signs into one token."""
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=400, special_tokens=SPECIAL, initial_alphabet=alphabet, show_progress=False
    )
    backend.train_from_iterator([f"{text}?!" for text in reviews(200)["text"]], trainer)
    backend.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), add_prefix_space=False)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, unk_token="<unk>", pad_token="<pad>")


def tiny_model(kind="bert", classes=CLASSES, **overrides):
    """A classifier with random weights, and its tokenizer."""
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    options = {
        "distilbert": {"dim": 32, "n_layers": 2, "n_heads": 2, "hidden_dim": 64},
        "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 2, "pad_token_id": None},
        "roberta": sizes | {"max_position_embeddings": 514},
        "xlm-roberta": sizes | {"max_position_embeddings": 514},
        "modernbert": sizes | {"cls_token_id": 0, "sep_token_id": 2, "classifier_pooling": "mean"},
        "xlnet": {"d_model": 32, "n_layer": 2, "n_head": 2, "d_head": 16, "d_inner": 64},
        "bart": {"d_model": 32, "init_std": 0.2, "decoder_start_token_id": 2}
        | {
            f"{side}_{name}": size
            for side in ("encoder", "decoder")
            for name, size in (("layers", 1), ("attention_heads", 2), ("ffn_dim", 64))
        },
    }.get(kind, sizes)
    shared = {
        "vocab_size": len(WORDS),
        "pad_token_id": 1,
        "bos_token_id": 0,
        "eos_token_id": 2,
        "initializer_range": 0.2,
    }
    config = transformers.AutoConfig.for_model(kind, id2label=dict(enumerate(classes)), **shared | options | overrides)
    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    return model, tiny_tokenizer(gpt=kind == "gpt2", segments=kind == "bert")


def trained_model():
    model, tokenizer = tiny_model(initializer_range=0.05)
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=3e-3)
    for step in range(90):
        batch = reviews(32, seed=100 + step, negated=0)
        labels = torch.tensor([CLASSES.index(label) for label in batch["label"]])
        model(**tokenizer(batch["text"].tolist(), padding=True, return_tensors="pt"), labels=labels).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return model.eval(), tokenizer


def save(folder, model, tokenizer):
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@torch.no_grad()
def plain_outputs(model, tokenizer, texts, pairs=None, **options):
    """What transformers gives for each row on its own."""
    rows = zip(texts) if pairs is None else zip(texts, pairs, strict=True)
    return [model(**tokenizer(*row, return_tensors="pt", **options), output_hidden_states=True) for row in rows]


def plain_logits(*arguments, **options):
    return np.concatenate([output.logits for output in plain_outputs(*arguments, **options)])


def shared_file(name):
    if not (SHARED_DATA / name).is_file():
        pytest.skip(f"needs the data set {name} in ../shared/data")
    return SHARED_DATA / name


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def simulate_rater(study, pseudonym, rate, *, expertise="", most=None, comment=""):
    """Invites a made-up rater, whose answer to each turn is `rate(turn)`, and gives the link."""
    (invitation,) = secondguess.study.invite(study, pseudonym, expertise=expertise)
    token = invitation.link.rpartition("/")[2]
    with study.database.writing() as connection:
        RaterSession(connection, token).consent()
        session = RaterSession(connection, token)
        for position in range(1, (most or session.positions) + 1):
            RaterSession(connection, token).answer(
                position, rate(session.turn(position)), comment * (position == 3), 4.0
            )
    return invitation.link


def command(*arguments):
    return [sys.executable, "-m", "secondguess", *map(str, arguments)]


def run_command(*arguments, **environment):
    return subprocess.run(
        command(*arguments),
        capture_output=True,
        text=True,
        env=os.environ | environment,
        timeout=600,
        check=False,
    )


def rewrite_manifest(folder, content):
    """From a changed copy of `Run.manifest`."""
    write_manifest(folder, Manifest.model_validate(content))


def with_biases(family="bert", **config):
    """A `tiny_model`'s are all 0, and its norms' weights all 1."""
    model, tokenizer = tiny_model(family, **config)
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.1 * torch.randn_like(weight) * (weight.ndim == 1)
    return model, tokenizer
