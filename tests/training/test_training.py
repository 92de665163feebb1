import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from safetensors.torch import load_file

import secondguess
from secondguess import metrics
from secondguess.models.card import hash_rows
from secondguess.training.batches import TOKEN_BUDGETS, epoch_batches, within_budget
from secondguess.training.options import TrainingOptions
from secondguess.training.trainer import Trainer
from tests.samples import CLASSES, DEVICES, QUICK_TRAINING, free_port, plain_logits, reviews, save, tiny_model

pytestmark = pytest.mark.slow

FRESH = reviews(200, seed=99, negated=0)


@pytest.fixture
def train(tmp_path, base_folder, training_rows):
    def call(base=base_folder, rows=training_rows, out="out", **options):
        return secondguess.train(base, rows, out=tmp_path / out, **QUICK_TRAINING | options)

    return call


def accuracy(folder, rows=FRESH):
    found = secondguess.load(folder).predict(rows["text"], rows.get("text_pair"))
    return np.mean([triplet.prediction for triplet in found] == rows["label"])


def weights(result):
    return load_file(result.folder / "model.safetensors")


def same_weights(first, second):
    return all(torch.equal(tensor, weights(second)[name]) for name, tensor in weights(first).items())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("kind", "method"),
    [("bert", "plain"), *((kind, "tatu") for kind in ("roberta", "distilbert", "deberta-v2", "gpt2"))],
)
def test_a_trained_model_has_learned_and_loads_in_plain_transformers(train, tmp_path, kind, method, device):
    model, tokenizer = tiny_model(kind, initializer_range=0.05)
    base = save(tmp_path / "base", model.base_model, tokenizer)
    folder = train(base, method=method, epochs=6, device=device, precision="auto").folder
    plain = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    logits = plain_logits(plain, transformers.AutoTokenizer.from_pretrained(folder), FRESH["text"])
    names = [plain.config.id2label[top] for top in logits.argmax(axis=1)]
    assert np.mean(names == FRESH["label"]) > 0.9
    assert names == [found.prediction for found in secondguess.load(folder, mc_dropout=0.1).predict(FRESH["text"])]


@pytest.mark.cuda
def test_fp16_trains_with_loss_scaling(train):
    result = train(device="cuda", precision="fp16", epochs=8)
    assert (result.summary()["precision"], accuracy(result.folder) > 0.9) == ("fp16", True)


def test_the_folder_holds_weights_tokenizer_curves_and_row_hashes(tatu_folder, training_rows):
    names = {path.name for path in tatu_folder.iterdir()}
    model_files = {"config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"}
    assert names == {*model_files, "curves.csv", "secondguess.json", "training_rows.npy"}
    result = secondguess.Training(tatu_folder)
    assert sum(result.summary()["rows"].values()) == len(training_rows)
    assert result.curves["task_loss"].iloc[-1] < result.curves["task_loss"].iloc[0]
    assert result.curves["learned_temperature"].iloc[-1] != 1
    assert set(np.load(tatu_folder / "training_rows.npy")) == set(hash_rows(training_rows["text"], [""] * 500))


def test_tatu_points_at_the_deciding_word_and_the_printed_loss_flattens(train, tatu_folder):
    def maps(folder):
        return [found.saliency for found in secondguess.load(folder).predict(FRESH["text"])]

    ours, printed = maps(tatu_folder), maps(train(as_printed=True, beta=1.0, epochs=8).folder)
    assert np.mean([saliency.entropy for saliency in ours]) < 0.5
    assert np.mean([saliency.entropy for saliency in printed]) > 0.9
    assert np.mean([saliency.top(1)[0] == saliency.words[-1] for saliency in ours]) > 0.9


def test_the_kept_weights_and_temperature_are_the_best_epochs(train, training_rows):
    dev = reviews(150, seed=3)
    result = train(method="plain", dev=dev, epochs=20, patience=2, precision="fp32")
    record, curves = result.summary(), result.curves
    assert record["best_epoch"] == curves["held_out_loss"].idxmin() + 1 == len(curves) - 2 < 18
    model = transformers.AutoModelForSequenceClassification.from_pretrained(result.folder)
    logits, labels = plain_logits(model, tiny_model()[1], dev["text"]), dev["label"].map(CLASSES.index)
    assert record["temperature"] == pytest.approx(metrics.fit_temperature(logits, labels), rel=1e-3)
    assert record["held_out"]["nll"] == pytest.approx(metrics.nll(logits / record["temperature"], labels), rel=1e-3)


def test_the_seed_settles_everything_and_spares_the_callers_random_state(train):
    torch.manual_seed(5)
    state = torch.get_rng_state()
    first = train(out="first", epochs=1)
    assert torch.equal(state, torch.get_rng_state())
    torch.manual_seed(6)
    assert same_weights(first, train(out="again", epochs=1))
    assert not same_weights(first, train(out="other", epochs=1, seed=1))


@pytest.mark.parametrize("stop", [5, 27, 40])
def test_a_stopped_training_resumes_to_the_same_weights(train, tmp_path, monkeypatch, stop):
    whole, step, steps = train(out="whole", epochs=2), Trainer._step, []

    def counted(trainer, *arguments):
        steps.append(trainer.state.step)
        if len(steps) == stop + 1:
            raise KeyboardInterrupt
        step(trainer, *arguments)

    monkeypatch.setattr(Trainer, "_step", counted)
    with pytest.raises(KeyboardInterrupt):
        train(epochs=2)
    with pytest.raises(secondguess.UserError, match="stopped training that differs in"):
        train(epochs=2, seed=1)
    with pytest.raises(secondguess.UserError, match="has not finished"):
        secondguess.load(tmp_path / "out")
    resumed = train(epochs=2)
    assert steps[stop + 1] == stop
    assert same_weights(whole, resumed)
    pd.testing.assert_frame_equal(whole.curves, resumed.curves)


def test_a_classifier_keeps_its_head_and_the_callers_copy(train, model_folder):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(model_folder)
    before = model.classifier.weight.clone()
    two_classes = reviews(300, negated=0).query("label != 'neutral'")
    result = train(model, two_classes, epochs=1, learning_rate=1e-5)
    assert torch.equal(model.classifier.weight, before)
    assert 0 < (weights(result)["classifier.weight"] - before).abs().max() < 1e-3
    assert result.summary()["classes"] == CLASSES
    assert any("No row is of 'neutral'" in warning for warning in result.summary()["warnings"])


def test_other_classes_need_a_new_head(train, model_folder, training_rows):
    rows = training_rows.assign(label=training_rows["label"].map({"negative": 2, "neutral": 10, "positive": "2.0"}))
    with pytest.raises(secondguess.UserError, match="--new-head"):
        train(model_folder, rows)
    assert train(model_folder, rows, new_head=True, epochs=1).summary()["classes"] in (["2", "10"], ["2.0", "10"])


def test_numbered_labels_keep_their_order_and_their_names(train, training_rows):
    def numbered(rows):
        return rows.assign(label=rows["label"].map({"positive": 1, "negative": 2, "neutral": 3}))

    result = train(rows=numbered(training_rows), label_map="1=up,2=down,3=flat", method="plain", epochs=5)
    run = secondguess.analyze(result.folder, numbered(FRESH), mc_passes=0, progress=False)
    assert (run.classes, run.evaluation["accuracy"] > 0.9) == (["up", "down", "flat"], True)


def test_pairs_are_learned_from_their_second_text(train, training_rows):
    def paired(rows):
        return pd.DataFrame({"text": "the parcel was", "text_pair": rows["text"], "label": rows["label"]})

    assert accuracy(train(rows=paired(training_rows), epochs=8).folder, paired(FRESH)) > 0.9


@pytest.mark.parametrize(("long", "finds_it"), [("start", False), ("ends", True), ("windows", True)])
def test_long_texts_are_read_alike_in_training_and_analysis(train, training_rows, long, finds_it):
    def lengthened(rows):
        return rows.assign(text="the lamp is a chair " * 3 + rows["text"])

    result = train(rows=lengthened(training_rows), long=long, max_length=16, epochs=6)
    run = secondguess.analyze(result.folder, lengthened(FRESH), mc_passes=0, progress=False)
    assert (run.evaluation["accuracy"] > 0.85) == finds_it
    assert (result.summary()["rows_cut"], run.summary()["rows_cut"]) == ((0, 0) if long == "windows" else (500, 200))
    assert (run.attention(0).words[-1].end == len(run.rows["text"].iloc[0])) == finds_it


def test_analysis_warns_of_rows_that_the_model_or_its_base_has_seen(train, tatu_folder, training_rows):
    mixed = pd.concat([training_rows[:30].assign(text=lambda rows: rows["text"].str.upper() + " "), FRESH])
    overlap = int(FRESH["text"].isin(training_rows["text"]).sum())
    further = train(tatu_folder, reviews(100, seed=1234).query("text not in @FRESH.text"), epochs=1).folder
    for folder in (tatu_folder, further):
        warning = secondguess.analyze(folder, mixed, mc_passes=0, progress=False).summary()["warnings"][0]
        assert warning.startswith(f"The model was trained on {30 + overlap} of these 230 rows")
    unseen = FRESH[~FRESH["text"].isin(training_rows["text"])]
    assert "trained on" not in str(secondguess.analyze(tatu_folder, unseen, progress=False).summary()["warnings"])


def test_a_split_column_keeps_test_rows_out(train, training_rows):
    rows = training_rows.assign(split=["train"] * 300 + ["Validation"] * 120 + ["test"] * 80)
    result = train(rows=rows, method="plain", epochs=1)
    assert result.summary()["rows"] == {"training": 300, "calibration": 0, "held_out": 120}
    assert len(np.load(result.folder / "training_rows.npy")) == 420


def test_parts_of_a_batch_give_the_whole_batchs_gradient(train, tmp_path, monkeypatch):
    model, tokenizer = tiny_model(hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)
    options = {"base": save(tmp_path / "base", model, tokenizer), "method": "plain", "epochs": 1, "precision": "fp32"}
    whole = train(out="whole", **options)
    monkeypatch.setitem(TOKEN_BUDGETS, "cpu", 40)
    torch.testing.assert_close(weights(train(**options))["classifier.weight"], weights(whole)["classifier.weight"])


def test_two_processes_train_the_model_that_one_does(train, tmp_path, training_rows):
    model, tokenizer = tiny_model(hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)
    base = save(tmp_path / "base", model, tokenizer)
    training_rows.to_csv(tmp_path / "rows.csv", index=False)
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", f"--main_process_port={free_port()}"]
    command = [
        "--num_processes=2",
        "-m",
        "secondguess",
        "train",
        base,
        tmp_path / "rows.csv",
        "--out",
        tmp_path / "two",
    ]
    flags = ["--method=plain", "--epochs=2", "--precision=fp32", "--device=cpu", "--json"]
    done = subprocess.run([*launch, *command, *flags], capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["processes"] == 2
    alone, together = train(base, method="plain", epochs=2, precision="fp32"), secondguess.Training(tmp_path / "two")
    torch.testing.assert_close(weights(together)["classifier.weight"], weights(alone)["classifier.weight"])


def test_the_command_prints_what_to_do_next(tmp_path, base_folder, data_file, cli):
    status, out, log = cli(
        "train", base_folder, data_file, "--method", "tatu", "--out", tmp_path / "a b", "--epochs", 2
    )
    assert status == 0, log
    assert "Epoch 2 of 2: held-out accuracy" in log
    assert f"secondguess analyze '{tmp_path / 'a b'}' DATA" in out


@pytest.mark.parametrize(("rows", "epochs", "batch_size"), [(50, 20, 16), (850, 8, 16), (17_000, 3, 32)])
def test_the_schedule_follows_the_number_of_rows(rows, epochs, batch_size):
    schedule = TrainingOptions().schedule(rows, width=768)
    assert (schedule.epochs, schedule.batch_size, schedule.learning_rate) == (epochs, batch_size, 3.5e-5)
    factors = [schedule.rate_factor(step) for step in range(schedule.steps)]
    assert min(factors) > 0
    assert max(factors) == pytest.approx(1, abs=0.02)


def test_batches_hold_every_row_once_and_pad_little():
    sizes = np.random.default_rng(0).integers(5, 200, size=3001)
    batches = epoch_batches(sizes, 32, np.random.default_rng(1))
    parts = [part for batch in batches for part in within_budget(batch, sizes, 1000)]
    assert sorted(np.concatenate(parts)) == list(range(3001))
    assert sum(len(batch) * sizes[batch].max() for batch in batches) < 1.1 * sizes.sum()
    assert max(len(part) * sizes[part].max() for part in parts) <= 1000


def test_whoever_may_read_the_folder_may_read_the_weights(tatu_folder):
    assert len({path.stat().st_mode for path in tatu_folder.iterdir()}) == 1
