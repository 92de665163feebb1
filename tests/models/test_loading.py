import json
import shutil

import pytest
import transformers

from secondguess import UserError
from secondguess.models.huggingface.loading import load_model
from secondguess.models.huggingface.resolve import find_model
from tests.samples import CLASSES, save, tiny_model

CUSTOM_CODE = """
from pathlib import Path
import transformers
Path({marker!r}).touch()
class Config(transformers.BertConfig):
    model_type = "homemade"
class Model(transformers.BertForSequenceClassification):
    config_class = Config
"""


def load(model, **options):
    return load_model(find_model(model), **options)


def test_a_checkpoint_without_a_head_is_refused(tmp_path):
    model, tokenizer = tiny_model()
    with pytest.raises(UserError, match=r"no trained classification head.*classifier.bias.*Fine-tune"):
        load(save(tmp_path, model.bert, tokenizer))
    for loaded in (model.bert, transformers.BertForMaskedLM(model.config)):
        with pytest.raises(UserError, match="no classification head"):
            find_model(loaded, tokenizer=tokenizer)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": ["score"]}, "regression"),
        ({"problem_type": "multi_label_classification", "classes": ["toxic"]}, "--target"),
    ],
)
def test_heads_that_take_no_softmax_are_refused(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        find_model(save(tmp_path, *tiny_model(**options)))


def test_a_language_model_is_refused_from_its_configuration_alone(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"architectures": ["LlamaForCausalLM"]}))
    with pytest.raises(UserError, match="no trained classification head"):
        find_model(tmp_path)


def test_missing_and_damaged_folders_are_refused(tmp_path):
    with pytest.raises(UserError, match="no model folder"):
        find_model(str(tmp_path / "absent"))
    with pytest.raises(UserError, match=r"no config\.json"):
        find_model(tmp_path)
    (save(tmp_path, *tiny_model()) / "model.safetensors").write_bytes(b"half a file")
    with pytest.raises(UserError, match="Cannot load"):
        load(tmp_path)


def test_remote_code_runs_only_on_request(tmp_path, monkeypatch):
    monkeypatch.setattr(transformers.dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path / "modules")
    folder, marker = save(tmp_path / "custom", *tiny_model()), tmp_path / "ran"
    (folder / "homemade.py").write_text(CUSTOM_CODE.format(marker=str(marker)))
    config = json.loads((folder / "config.json").read_text())
    auto_map = {"AutoConfig": "homemade.Config", "AutoModelForSequenceClassification": "homemade.Model"}
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "homemade", "auto_map": auto_map}))
    with pytest.raises(UserError, match="--trust-remote-code"):
        load(folder)
    assert not marker.exists()
    assert type(load(folder, trust_remote_code=True)[0]).__name__ == "Model"


def test_a_model_is_known_by_its_content(tmp_path):
    model, tokenizer = tiny_model()
    first = find_model(save(tmp_path / "a", model, tokenizer))
    in_memory = find_model(model, tokenizer=tokenizer)
    assert first.classes == in_memory.classes == CLASSES
    assert find_model(shutil.copytree(tmp_path / "a", tmp_path / "b")).revision == first.revision
    assert find_model(model, tokenizer=tokenizer).revision == in_memory.revision
    model.classifier.bias.data[0] += 1
    assert find_model(save(tmp_path / "a", model, tokenizer)).revision != first.revision
    assert find_model(model, tokenizer=tokenizer).revision != in_memory.revision


@pytest.mark.parametrize("problem_type", [None, "single_label_classification"])
def test_a_source_says_whether_its_problem_type_is_declared(tmp_path, problem_type):
    model, tokenizer = tiny_model(problem_type=problem_type)
    sources = find_model(save(tmp_path, model, tokenizer)), find_model(model, tokenizer=tokenizer)
    assert [source.declares_problem_type for source in sources] == [problem_type is not None] * 2
