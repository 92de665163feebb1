import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import secondguess
from secondguess import UserError
from tests.samples import CLASSES, reviews, save, tiny_model


def analyse(model, data, **options):
    return secondguess.analyze(model, data, mc_passes=0, progress=False, **options)


@pytest.fixture(scope="module")
def data():
    return reviews(200)[["text", "label"]]


@pytest.mark.parametrize("numbers", [(-1, 0, 1), (1, 2, 3), (0, 2, 4)])
@pytest.mark.slow
def test_numbers_on_a_scale_give_what_the_names_give(model_folder, data, numbers):
    numbered = data.assign(label=data["label"].map(dict(zip(CLASSES, numbers, strict=True))))
    assert analyse(model_folder, numbered).rows["label"].equals(data["label"].map(CLASSES.index))


def test_a_scale_that_runs_the_other_way_is_refused_with_its_map(model_folder, data):
    numbered = data.assign(label=3 - data["label"].map(CLASSES.index))
    with pytest.raises(UserError, match="--label-map=1=positive,2=neutral,3=negative,"):
        analyse(model_folder, numbered)


def test_minus_one_beside_all_positions_marks_no_label(model_folder, data):
    labels = data["label"].map(CLASSES.index).mask(data.index < 5, -1)
    assert analyse(model_folder, data.assign(label=labels)).rows["label"].equals(labels[5:])


def test_one_class_s_column_is_not_read_as_positions(model_folder, data):
    with pytest.raises(UserError, match="--label negative,neutral,positive"):
        analyse(
            model_folder, pd.get_dummies(data, columns=["label"], prefix="", prefix_sep="", dtype=int), label="positive"
        )


@pytest.mark.parametrize("sign", ["score", "checked"])
@pytest.mark.slow
def test_the_model_s_own_predictions_are_not_taken_for_labels(model_folder, data, sign):
    found = analyse(model_folder, data).to_frame()
    beside = {"score": found["confidence"].round(4), "checked": found["label"].map(CLASSES.index)}[sign]
    predicted = pd.DataFrame({"text": found["text"], "label": found["prediction"], sign: beside})
    with pytest.raises(UserError, match=f"own predictions.*'{sign}'"):
        analyse(model_folder, predicted)
    assert analyse(model_folder, predicted, label="label").summary()["accuracy"] == 1


def test_rejections_that_leave_the_label_open_certify_nothing(model_folder, data):
    run = analyse(model_folder, data.assign(answer=["accept", "accept", "accept", "reject"] * 50))
    assert len(run.rows) == 150
    assert "rejected label" in secondguess.gate(run, risk=0.9).summary()["reason"]


def test_the_command_that_repeats_a_run_ignores_the_same_labels(model_folder, data, tmp_path, cli):
    data.assign(label=data["label"].mask(data.index < 9, "unsure")).to_csv(tmp_path / "rows.csv", index=False)
    run = analyse(model_folder, tmp_path / "rows.csv", ignore_label="unsure")
    assert cli(*run.manifest["command"][1:])[0] == 0
    assert len(secondguess.Run(run.folder).rows) == 191


@pytest.mark.slow
def test_a_head_that_may_be_multi_label_is_asked_about(tmp_path, data):
    model, tokenizer = tiny_model()
    folder = save(tmp_path / "plain", model, tokenizer)
    lists = data.assign(label=[[label, "positive"] for label in data["label"]])
    with pytest.raises(UserError, match=r"several labels.*--target"):
        analyse(folder, lists)
    assert analyse(folder, lists, target="negative").rows["label"].equals((data["label"] == "negative").astype(int))

    model.classifier.bias.data -= 8
    folder = save(tmp_path / "silent", model, tokenizer)
    with pytest.raises(UserError, match=r"say no.*--softmax"):
        analyse(folder, data)
    assert analyse(folder, data, softmax=True).classes == CLASSES


@pytest.fixture
def outputs():
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet([0.3] * 3, size=120)
    return probabilities, np.array(CLASSES)[[rng.choice(3, p=row) for row in probabilities]]


@pytest.mark.parametrize("form", ["prob_{}", "{}_probability", "P({})", "logit_{}", "list"])
@pytest.mark.parametrize("saved", [None, ",", ";"])
@pytest.mark.slow
def test_a_table_of_outputs_is_imported(tmp_path, outputs, form, saved):
    probabilities, labels = outputs
    values = np.log(probabilities) if "logit" in form else probabilities
    table = pd.DataFrame(values, columns=[form.format(name) for name in CLASSES]).assign(label=labels)
    if form == "list":
        table = pd.DataFrame({"probabilities": values.tolist(), "label": [CLASSES.index(label) for label in labels]})
    if saved:
        table.to_csv(tmp_path / "outputs.csv", index=False, sep=saved, decimal="." if saved == "," else ",")
    run = secondguess.import_(tmp_path / "outputs.csv" if saved else table, progress=False)
    assert run.probabilities() == pytest.approx(probabilities, abs=1e-6)
    assert np.array(CLASSES)[run.rows["label"]].tolist() == labels.tolist()


def test_one_array_a_little_over_one_and_sparse_embeddings_are_imported(tmp_path, outputs):
    probabilities, labels = outputs
    probabilities[0] = 1.00001, 0.00001, 0.00001
    np.save(tmp_path / "outputs.npy", probabilities)
    counts = sparse.random_array((120, 5000), density=0.01, rng=0).tocsr()
    run = secondguess.import_(
        tmp_path / "outputs.npy", labels=labels, classes=CLASSES, embeddings=counts, progress=False
    )
    assert run.probabilities() == pytest.approx(probabilities, abs=1e-4)
    assert run.embeddings @ run.embeddings.T == pytest.approx((counts @ counts.T).toarray(), abs=1e-3)


@pytest.mark.parametrize(("learned", "dev_rows"), [(False, 0), (True, 0), (True, 300)])
def test_rows_marked_train_calibrate_unless_the_model_has_learned_them(learned, dev_rows):
    rng, split = np.random.default_rng(0), np.array(["train"] * 1000 + ["dev"] * dev_rows + ["test"] * 1000)
    logits = 3 * rng.normal(size=len(split))
    labels = np.where((split == "train") & learned, logits > 0, rng.logistic(size=len(split)) < logits / 2)
    run = secondguess.import_(logits=logits, labels=labels.astype(int), split=split, progress=False)
    assert run.evaluation["temperature"] > 1.3  # It is truly 2, and rows that were learned would put it below 1.
    assert (run.is_test == (split == "test")).all() == (not learned or dev_rows > 0)


def test_a_target_is_found_among_labels_that_are_parted_by_semicolons(tmp_path, data):
    folder = save(tmp_path / "model", *tiny_model())
    run = analyse(folder, data.assign(label=data["label"] + ["", ";other"] * 100), target="neutral")
    assert run.rows["label"].equals((data["label"] == "neutral").astype(int))
