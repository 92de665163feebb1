"""Made-up tickets with any number of labels, and two models for them."""

import numpy as np
import pandas as pd
import torch
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

from tests.samples import FILLERS, tiny_model

LABELS = ["damage", "delay", "praise"]
CUES = ["broken", "slow", "lovely"]


def tickets(rows, seed=0, negated=0.25, noise=0.03):
    """The frame, and its labels as a matrix. "not slow" is no delay, which a model trained without it misses."""
    generator, found = np.random.default_rng(seed), {}
    while len(found) < rows:
        has = generator.random(3) < [0.35, 0.4, 0.2]
        words = [*generator.choice(FILLERS, generator.integers(4, 9)), *np.array(CUES)[has]]
        text = " ".join(generator.permutation(words))
        if has[1] and generator.random() < negated:
            text, has[1] = text.replace("slow", "not slow"), False
        found[text] = has != (generator.random(3) < noise)
    members = np.array(list(found.values()))
    return pd.DataFrame({"text": list(found), "labels": [";".join(np.array(LABELS)[has]) for has in members]}), members


def linear_model():
    rows, members = tickets(300, seed=9, negated=0)
    return make_pipeline(CountVectorizer(), OneVsRestClassifier(LogisticRegression())).fit(rows["text"], members)


def trained_model():
    model, tokenizer = tiny_model(classes=LABELS, initializer_range=0.05, problem_type="multi_label_classification")
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=3e-3)
    for step in range(150):
        rows, members = tickets(32, seed=100 + step, negated=0)
        inputs = tokenizer(rows["text"].tolist(), padding=True, return_tensors="pt")
        model(**inputs, labels=torch.tensor(members).float()).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return model.eval(), tokenizer
