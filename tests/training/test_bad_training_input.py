"""Each mistake gets a message that names it, and leaves the output folder as it was."""

import pandas as pd
import pytest
import transformers

import secondguess
from secondguess import UserError
from secondguess.training.output import claimed
from tests.samples import WORDS, reviews, run_command, save, tiny_tokenizer

ROWS = reviews(120)
RARE = pd.concat([ROWS, pd.DataFrame({"text": ["the lamp", "a chair"], "label": "odd"})])


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (ROWS.assign(label="good"), {}, "Every row of .* has the label 'good'"),
        (ROWS.assign(label=["Good", "good "] * 60), {}, "Training needs two classes"),
        (RARE, {}, r"at least 5 rows .* 'odd \(2\)'"),
        (ROWS.assign(shop="one"), {"group": "shop"}, "too few distinct texts or groups"),
        (ROWS.assign(split=["train", "test", "holdout"] * 40), {}, "but also holds 'holdout'"),
        (ROWS, {"learning_rate": 1e30}, "The loss became NaN or infinite at step"),
        (ROWS, {"method": "best"}, "--method must be plain or tatu"),
        (ROWS, {"method": "plain", "beta": 0.3}, "--beta concerns TATU's loss"),
        (ROWS, {"method": "plain", "as_printed": True}, "--as-printed concerns TATU's loss"),
        (ROWS, {"gamma": float("nan")}, "--gamma must be 0 or more"),
        (ROWS, {"epochs": 0}, "--epochs must be above 0"),
        (ROWS, {"long": "middle"}, "--long must be start, ends or windows"),
        (ROWS, {"precision": "fp16", "device": "cpu"}, "needs an NVIDIA GPU"),
        (ROWS, {"dev": ROWS.assign(text_pair="the lamp")}, "has pairs of texts"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, base_folder, rows, options, message):
    with pytest.raises(UserError, match=message):
        secondguess.train(base_folder, rows, out=tmp_path / "out", progress=False, **options)
    assert not (tmp_path / "out").exists()


def test_a_rare_class_can_be_merged(tmp_path, base_folder):
    options = {"label_map": "odd=neutral", "method": "plain", "epochs": 1, "progress": False}
    assert len(secondguess.train(base_folder, RARE, out=tmp_path / "out", **options).summary()["classes"]) == 3


def test_a_base_without_attention_can_only_be_trained_plain(tmp_path):
    config = transformers.FNetConfig(vocab_size=len(WORDS), hidden_size=16, num_hidden_layers=1, intermediate_size=16)
    base = save(tmp_path / "base", transformers.FNetModel(config), tiny_tokenizer())
    with pytest.raises(UserError, match=r"attention of .* cannot be read.*--method plain"):
        secondguess.train(base, ROWS, out=tmp_path / "out", progress=False)
    assert not (tmp_path / "out").exists()
    options = {"method": "plain", "epochs": 1, "precision": "fp32", "progress": False}
    assert secondguess.train(base, ROWS, out=tmp_path / "out", **options).summary()["best_epoch"] == 1


@pytest.mark.slow
def test_no_folder_with_content_is_written_to(tmp_path, base_folder, tatu_folder, data_file):
    (tmp_path / "notes.txt").write_text("mine")
    for out in (tmp_path, tmp_path / "notes.txt", base_folder, tatu_folder):
        before = {path: path.read_bytes() for path in out.glob("*")}
        with pytest.raises(UserError, match="Give --out a new or empty folder"):
            secondguess.train(base_folder, ROWS, out=out)
        assert {path: path.read_bytes() for path in out.glob("*")} == before
    result = run_command("train", base_folder, data_file, "--out", tmp_path)
    assert (result.returncode, "Traceback" in result.stderr, "notes.txt" in result.stderr) == (2, False, True)


def test_two_trainings_cannot_share_a_folder(tmp_path, base_folder):
    with claimed(tmp_path / "out"), pytest.raises(UserError, match="Another training is writing"):
        secondguess.train(base_folder, ROWS, out=tmp_path / "out", progress=False)


def test_a_damaged_checkpoint_says_how_to_go_on(tmp_path, base_folder):
    (tmp_path / "checkpoint.state").write_bytes(b"half")
    with pytest.raises(UserError, match=r"is damaged .* Delete it to start again"):
        secondguess.train(base_folder, ROWS, out=tmp_path)
