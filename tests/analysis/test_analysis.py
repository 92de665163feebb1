import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from scipy.special import softmax
from sklearn import metrics as sk

import secondguess
from secondguess import UserError
from secondguess.analysis import browsing, findings, reports
from secondguess.estimators import ESTIMATORS, Estimator, Mahalanobis, Outputs
from secondguess.models.huggingface import hardware
from tests.samples import CLASSES, plain_logits, reviews, tiny_model


def analyze(model, data, **options):
    return secondguess.analyze(model, data, **{"mc_passes": 0, "precision": "fp32", "progress": False} | options)


def with_splits(data):
    return data.assign(split=np.resize(["calibration", "test", "calibration", "test", "dev"], len(data)))


@pytest.mark.slow
def test_the_figures_equal_plain_transformers_and_scikit_learn(model_folder, data_file):
    run, data = analyze(model_folder, data_file), pd.read_csv(data_file)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(model_folder)
    logits = plain_logits(model, transformers.AutoTokenizer.from_pretrained(model_folder), data["text"])
    test = (run.to_frame()["split"] == "test").to_numpy()
    labels, p = data["label"].map(CLASSES.index)[test], softmax(logits.astype(float), axis=1)[test]
    found = run.summary()
    assert found["rows"] == run.to_frame()["split"].value_counts().to_dict()
    assert 0.75 < found["accuracy"] == sk.accuracy_score(labels, p.argmax(axis=1)) < 0.95
    assert found["macro_f1"] == pytest.approx(sk.f1_score(labels, p.argmax(axis=1), average="macro"))
    assert found["calibration"]["raw"]["nll"] == pytest.approx(sk.log_loss(labels, p), abs=1e-4)
    assert found["calibration"]["scaled"]["nll"] < found["calibration"]["raw"]["nll"]
    auroc = sk.roc_auc_score(labels != p.argmax(axis=1), -p.max(axis=1))
    assert found["estimators"]["sr"]["auroc"] == pytest.approx(auroc, abs=1e-3)


def test_every_row_has_every_score(run):
    assert list(run.estimators) == list(ESTIMATORS)
    assert np.isfinite(run.scores).all(axis=None)
    assert all(stage["device"] and stage["seconds"] >= 0 for stage in run.manifest["stages"].values())


def test_force_bars_add_up_to_the_score_in_every_split(run):
    sums = run.sue_terms.groupby(level=0)["contribution"].sum()
    np.testing.assert_allclose(sums, run.scores["sue"], atol=1e-12)


@pytest.mark.slow
def test_scrambled_test_labels_change_nothing_that_is_fitted(model_folder):
    data = with_splits(reviews(500))
    scrambled = data.copy()
    test = data["split"] == "test"
    scrambled.loc[test, "label"] = np.random.default_rng(0).permutation(data.loc[test, "label"].tolist())
    honest, other = (analyze(model_folder, frame, mc_passes=2) for frame in (data, scrambled))
    assert list(honest.scores) == list(ESTIMATORS)
    pd.testing.assert_frame_equal(honest.scores, other.scores, check_exact=True)
    assert honest.recommendation == other.recommendation
    assert honest.atoms.index.equals(other.atoms.index)
    assert honest.evaluation["temperature"] == other.evaluation["temperature"]
    assert other.evaluation["accuracy"] < honest.evaluation["accuracy"] - 0.3


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda:0", marks=pytest.mark.cuda)])
@pytest.mark.slow
def test_the_gpu_path_gives_the_cpus_results(model_folder, data_file, monkeypatch, device):
    expected = analyze(model_folder, data_file, name="numpy", device="cpu")
    if device == "cpu":
        monkeypatch.setattr(hardware, "numeric_backend", lambda _: ("tensors", lambda a: torch.tensor(np.asarray(a))))
    found = analyze(model_folder, data_file, name="tensors", device=device)
    stages = found.manifest["stages"]
    assert stages["scores.sue"]["device"] == stages["metrics.md"]["device"] != "cpu"
    pd.testing.assert_frame_equal(
        reports.estimator_numbers(found),
        reports.estimator_numbers(expected),
        atol=1e-8 if device == "cpu" else 5e-3,
    )


@pytest.mark.slow
def test_mahalanobis_is_fitted_on_the_reference(model_folder):
    data, training = reviews(200), reviews(150, seed=5, negated=0)
    run = analyze(model_folder, data, reference=pd.concat([training, data[:2]]))
    known = analyze(model_folder, pd.concat([training, data[:2]]))
    expected = Mahalanobis().fit(Outputs(known.logits, known.embeddings), known.rows["label"])
    np.testing.assert_allclose(run.scores["md"], expected.score(Outputs(run.logits, run.embeddings)), rtol=1e-6)
    assert (run.estimators["md"]["fitted_on"], known.estimators["md"]["fitted_on"]) == (
        "reference",
        "calibration",
    )
    assert "trained on 2 of these 200 rows" in run.manifest["warnings"][0]


def test_separate_files_are_the_splits(model_folder):
    data = reviews(400)
    run = analyze(model_folder, data[:100], calibration=data[100:350], dev=data[350:].drop(columns="shop"))
    assert run.split_sizes == {"calibration": 250, "dev": 50, "test": 100}
    assert run.to_frame()["row"].tolist() == [*range(100), *range(250), *range(50)]
    assert run.to_frame()["text"].tolist() == data["text"].tolist()


def test_separate_files_outrank_a_split_column(model_folder):
    data = reviews(400).assign(split=["train", "test"] * 200)
    run = analyze(model_folder, data[:100], calibration=data[100:])
    assert (run.split_sizes["test"], run.manifest["warnings"]) == (100, [])
    assert run.to_frame()["file_split"].tolist() == data["split"].tolist()


def test_a_notebooks_habits(model_folder):
    with torch.inference_mode():
        run = analyze(model_folder, reviews(300), seed=np.int64(2), label_map={"nuetral": "positive"})
    assert run.manifest["seed"] == 2
    assert "'nuetral', which no row has" in run.manifest["warnings"][0]


def test_a_pipeline_and_pairs(model_folder):
    pipeline = transformers.pipeline("text-classification", str(model_folder), device="cpu")
    data = reviews(60).assign(text_pair="lovely lamp")
    expected = pipeline([{"text": text, "text_pair": "lovely lamp"} for text in data["text"]])
    frame = analyze(pipeline, data).to_frame()
    assert frame["prediction"].tolist() == [answer["label"] for answer in expected]
    np.testing.assert_allclose(frame["confidence"], [answer["score"] for answer in expected], atol=1e-4)


def test_classes_in_another_order_are_noticed(model_folder):
    data = reviews(300)
    data["label"] = data["label"].map({"positive": 0, "negative": 1, "neutral": 2})
    with pytest.raises(UserError, match="--label-map=0=positive,1=negative,2=neutral,"):
        analyze(model_folder, data)
    assert analyze(model_folder, data, label_map="0=positive,1=negative,2=neutral").evaluation["accuracy"] > 0.75


@pytest.mark.parametrize("rows", [1, 2, 12])
@pytest.mark.slow
def test_a_tiny_file_gets_what_can_be_computed(model_folder, rows):
    summary = analyze(model_folder, reviews(rows)).summary()
    assert list(summary["estimators"]) == ["sr", "entropy", "tatu"] + ["class_rate"] * (rows == 12)
    assert "10 rows" in summary["left_out"]["md"]
    assert any(warning.startswith("SUE is left out") for warning in summary["warnings"])
    assert summary["calibration"]["scaled"] is None


def test_no_errors_at_all(model_folder):
    run = analyze(model_folder, reviews(200, negated=0))
    assert (run.evaluation["accuracy"], run.estimators["md"]["e_aurc"], run.estimators["md"]["auroc"]) == (
        1,
        0,
        None,
    )
    assert "5 errors" in run.manifest["left_out"]["sue"]
    assert "no errors" in findings.best_estimator(run)


@pytest.mark.slow
def test_a_model_that_never_predicts_the_rare_class():
    model, tokenizer = tiny_model(classes=["fine", "fraud"])
    model.classifier.bias.data[0] = 20
    data = reviews(1000).assign(label=["fraud"] * 30 + ["fine"] * 970)
    sentences = " ".join(findings.overview(run := analyze(model, data, tokenizer=tokenizer)))
    share = f"{(data['label'][run.is_test] == 'fine').mean():.1%}"
    assert f"{share} of {run.is_test.sum()} test rows, which is no clear gain" in sentences
    assert f"always answering “fine” ({share})" in sentences
    assert "never predicts “fraud”" in sentences


def test_a_model_that_is_never_sure_has_its_surest_error_named():
    model, tokenizer = tiny_model(classes=["fine", "fraud"])
    model.classifier.weight.data.zero_()
    model.classifier.bias.data = torch.tensor([0.7, 0.3]).log()
    run = analyze(model, reviews(100).assign(label=["fraud"] * 30 + ["fine"] * 70), tokenizer=tokenizer)
    expected = "The model made 30 errors in all 100 rows, none with more than 70.0% confidence."
    assert findings.confident_errors(run) == expected


def test_every_class_that_is_never_predicted_is_counted():
    model, tokenizer = tiny_model(classes=["fine", "fraud", "spam"])
    model.classifier.bias.data[0] = 20
    data = reviews(200).assign(label=["fraud"] * 30 + ["spam"] * 20 + ["fine"] * 150)
    run = analyze(model, data, tokenizer=tokenizer, mc_passes=0)
    assert findings.weakest_class(run) == "It never predicts “fraud” or 1 other class of the test rows."


def test_a_model_without_dropout_says_so_and_takes_a_rate():
    model, tokenizer = tiny_model("modernbert")
    run = analyze(model, reviews(60), tokenizer=tokenizer, mc_passes=2)
    assert "mc_pv" not in run.estimators
    assert any("nothing to sample" in warning and "--mc-dropout" in warning for warning in run.manifest["warnings"])
    assert analyze(model, reviews(60), tokenizer=tokenizer, mc_passes=2, mc_dropout=0.1).scores["mc_pv"].min() > 0


def test_cut_texts_are_counted(model_folder):
    data = reviews(100)
    cut = int((data["text"].str.split().str.len() > 6).sum())
    warnings = analyze(model_folder, data, max_length=8).manifest["warnings"]
    assert warnings[0].startswith(f"{cut} rows of the DataFrame ran past 8 tokens")


def test_with_a_file_for_each_split_rows_are_told_apart(model_folder):
    run = analyze(model_folder, reviews(40), calibration=reviews(60, seed=1), max_length=8, mc_passes=0)
    assert [run.row_title(row_id) for row_id in (3, 43)] == ["Row 3 of test", "Row 3 of calibration"]
    assert any("and the other splits' files ran past" in warning for warning in run.manifest["warnings"])
    assert (run.recommendation.rows, run.recommendation.dev_e_aurc) == (60, {})


def test_a_new_estimator_takes_one_line(model_folder, data_file, monkeypatch):
    class Length(Estimator):
        key, name, description, colour, needs = "length", "Length", "", "#000000", ("embeddings",)

        def score(self, outputs):
            return np.linalg.norm(outputs.embeddings.astype(float), axis=1)

    monkeypatch.setitem(ESTIMATORS, "length", Length)
    run = analyze(model_folder, data_file)
    assert "u_length" in run.to_frame()
    assert "Length" in reports.estimator_table(run)["Estimator"].tolist()
    assert "length" in browsing.percentiles(run, run.scores.loc[0])["estimator"].tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"mc_passes": 1},
        {"mc_dropout": 1.0},
        {"seed": -1},
        {"precision": "fp8"},
        {"device": "tpu"},
        {"sue_atoms": 0},
        {"name": "../out"},
        {"name": ""},
        {"dev": "x.csv"},
    ],
)
def test_bad_options_write_nothing(model_folder, data_file, workspace, options):
    with pytest.raises(UserError):
        analyze(model_folder, data_file, **options)
    assert list(workspace.iterdir()) == []
