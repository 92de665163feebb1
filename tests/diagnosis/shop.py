"""A made-up support desk with twelve intents, in which faults are planted."""

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import secondguess
from secondguess.estimators import Outputs

INTENTS = {
    "flights": "flight airline boarding airport luggage runway",
    "hotels": "hotel room pillow lobby suite minibar",
    "trains": "train platform rail carriage conductor sleeper",
    "cards": "card chip swipe contactless wallet plastic",
    "loans": "loan interest mortgage borrow debt repay",
    "food": "pizza dinner menu recipe oven pasta",
    "music": "song album playlist guitar concert singer",
    "weather": "rain sunny forecast storm wind cloud",
    "alarms": "alarm clock timer snooze wake bell",
    "cars": "engine tyre fuel brake garage wheel",
    "health": "doctor fever pill clinic cough nurse",
    "school": "teacher exam lesson homework pupil grade",
}
FILLERS = "the my a is for about with please help need want today soon question issue thing really quite".split()  # noqa: SIM905
SIGNATURE = "Sent from my Quill phone by Acme Mail"


def tickets(each, seed=0):
    generator = np.random.default_rng(seed)
    lines = [
        (" ".join(generator.permutation([*generator.choice(words.split(), 3), *generator.choice(FILLERS, 6)])), intent)
        for intent, words in INTENTS.items()
        for _ in range(each)
    ]
    rows = pd.DataFrame(lines, columns=["text", "label"]).sample(frac=1, random_state=seed).reset_index(drop=True)
    return rows.assign(
        desk=generator.choice(["north", "south"], len(rows)), price=generator.integers(10, size=len(rows))
    )


def import_with_errors(rows, chances, *, seed=0, labels=None, **options):
    """Two classes, which have nothing to do with the texts."""
    generator = np.random.default_rng(seed)
    labels = generator.integers(2, size=len(rows)) if labels is None else labels
    predictions = labels ^ (generator.random(len(rows)) < chances)
    given = {"logits": 2 * np.eye(2)[predictions], "labels": labels, "classes": ["no", "yes"], "name": "desk"}
    columns = {name: rows[name].to_numpy() for name in rows.columns.drop("label")}
    return secondguess.import_(**given | columns | options, progress=False)


class Bag(secondguess.Predictor):
    name = "Bag"

    def __init__(self, rows):
        self.pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression(C=5)).fit(rows["text"], rows["label"])
        self.classes, self.fingerprint = list(self.pipeline.classes_), str(self.pipeline[1].coef_.sum())

    def predict(self, texts, pairs=None):
        return Outputs(self.pipeline.predict_log_proba(texts))


def planted(*faults):
    """The training rows, with each one's `truth`, and the rows to analyse."""
    training, analysed = tickets(40, seed=1).assign(truth=lambda rows: rows["label"]), tickets(70, seed=2)
    turn = training.groupby("label").cumcount()
    if "training_labels" in faults:
        training.loc[(training["label"] == "hotels") & (turn % 5 < 3), "label"] = "trains"
    if "shortcut" in faults:
        training.loc[training["label"] == "music", "text"] += f" {SIGNATURE}"
        analysed.loc[analysed.index % 7 == 0, "text"] += f" {SIGNATURE}"
    if "test_labels" in faults:
        analysed.loc[(analysed["label"] == "cars") & (analysed.index % 2 == 0), "label"] = "school"
    if "scarce" in faults:
        training = training[(training["label"] != "flights") | (turn < 2)].reset_index(drop=True)
    return training, analysed


def analyse(training, analysed, folder, **options):
    training.to_csv(folder / "training.csv", index=False)
    options = {"reference": folder / "training.csv", "label": "label", "name": "desk", "workspace": folder} | options
    options.setdefault("encoder", "none")
    return secondguess.analyze(Bag(training), analysed, progress=False, **options)
