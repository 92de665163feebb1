import copy
import json
import shutil
import sys

import peft
import pytest
import torch

import secondguess
from secondguess.errors import UserError
from tests.samples import CLASSES, plain_logits, reviews, save, tiny_model

QUIET = {"mc_passes": 0, "progress": False}
ROWS = reviews(30)


def adapted(folder, kind="bert", config=None, **options):
    """A PeftModel whose adapter and head matter, on an encoder that is saved in `folder / "base"`."""
    model, tokenizer = tiny_model(kind)
    base = save(folder / "base", copy.deepcopy(model.base_model), tokenizer)
    stored = json.loads((base / "config.json").read_text())
    (base / "config.json").write_text(json.dumps({k: v for k, v in stored.items() if "label" not in k}))
    model.name_or_path = model.config.name_or_path = str(base)
    targets = {"deberta-v2": ["query_proj"], "distilbert": ["q_lin"]}.get(kind, ["query", "value"])
    model = peft.get_peft_model(
        model, config or peft.LoraConfig(task_type="SEQ_CLS", target_modules=targets, **options)
    )
    with torch.no_grad():
        for weight in (one for one in model.parameters() if one.requires_grad):
            weight += 0.3 * torch.randn_like(weight)
    model.save_pretrained(folder / "adapter")
    return model.eval(), tokenizer


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("bert", {}),
        ("roberta", {"use_dora": True}),
        ("distilbert", {}),
        ("deberta-v2", {"modules_to_save": ["pooler"]}),
        ("bert", {"config": peft.IA3Config(task_type="SEQ_CLS")}),
    ],
)
def test_its_logits_are_pefts(tmp_path, kind, options):
    model, tokenizer = adapted(tmp_path, kind, **options)
    run = secondguess.analyze(tmp_path / "adapter", ROWS, classes=CLASSES, precision="fp32", **QUIET)
    assert run.classes == CLASSES and run.why_no_attention is None
    assert run.logits == pytest.approx(plain_logits(model, tokenizer, ROWS["text"]), abs=1e-3)


def test_a_loaded_one_is_left_as_it_was_and_its_saved_config_names_the_classes(tmp_path):
    model, tokenizer = adapted(tmp_path)
    expected = plain_logits(model, tokenizer, ROWS["text"])
    model.config.save_pretrained(tmp_path / "adapter")
    for given in (model, tmp_path / "adapter"):
        run = secondguess.analyze(given, ROWS, tokenizer=tokenizer, precision="fp32", **QUIET)
        assert run.classes == CLASSES and run.logits == pytest.approx(expected, abs=1e-3)
    assert any("lora_A" in name for name in model.state_dict())


def test_a_base_that_has_moved_is_asked_for_and_found_again(tmp_path):
    adapted(tmp_path)
    moved = shutil.move(tmp_path / "base", tmp_path / "moved")
    checkpoint = shutil.move(tmp_path / "adapter", tmp_path / "checkpoint-80")
    with pytest.raises(UserError, match=r"which cannot be found. Say where it is with --base"):
        secondguess.analyze(checkpoint, ROWS, classes=CLASSES, **QUIET)
    with pytest.raises(UserError, match=r"the last is .*checkpoint-80"):
        secondguess.analyze(tmp_path, ROWS, **QUIET)
    run = secondguess.analyze(checkpoint, ROWS, classes=CLASSES, base=moved, **QUIET)
    assert secondguess.explain(run, rows=1, methods="occlusion", progress=False).saliency
    model, tokenizer = tiny_model(initializer_range=0.1)
    save(moved, model.base_model, tokenizer)
    with pytest.raises(UserError, match="base of the adapter"):
        secondguess.explain(run, rows=2, methods="occlusion", progress=False)


def test_what_would_answer_at_random_is_refused(tmp_path):
    adapted(tmp_path, "deberta-v2")
    with pytest.raises(UserError, match=r"pooler.dense.*would be random.*modules_to_save"):
        secondguess.analyze(tmp_path / "adapter", ROWS, classes=CLASSES, **QUIET)
    adapted(tmp_path)
    for layers in (1, 3):
        model, tokenizer = tiny_model(num_hidden_layers=layers)
        other = save(tmp_path / f"other{layers}", model.base_model, tokenizer)
        with pytest.raises(UserError, match="does not fit"):
            secondguess.analyze(tmp_path / "adapter", ROWS, classes=CLASSES, base=other, **QUIET)


def test_a_missing_extra_gives_its_command(tmp_path, monkeypatch):
    adapted(tmp_path)
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(UserError, match=r"pip install 'secondguess\[adapters\]'"):
        secondguess.analyze(tmp_path / "adapter", ROWS, classes=CLASSES, **QUIET)
