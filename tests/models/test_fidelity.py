"""A checkpoint is loaded as the model that was saved, or refused."""

import copy
import json

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import secondguess
from secondguess import UserError
from secondguess.models.huggingface.loading import load_model
from secondguess.models.huggingface.resolve import find_model
from secondguess.shift.synonyms.similarity import Similarity
from secondguess.training.bases import build_model
from tests.samples import plain_logits, reviews, save, tiny_model

TEXTS = reviews(3)["text"]
OWN_CODE = """
import transformers
class Negated(transformers.BertForSequenceClassification):
    def forward(self, **inputs):
        output = super().forward(**inputs)
        output.logits = -output.logits
        return output
"""


def checkpoint(folder, kind="bert", extra=(), **config):
    save(folder, *tiny_model(kind))
    weights = {name: weight.clone() for name, weight in load_file(folder / "model.safetensors").items()}
    save_file(weights | {name: torch.ones(2) for name in extra}, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | config))
    return folder


def load(folder, **options):
    return load_model(find_model(folder), **options)


def with_new_head(folder):
    return build_model(find_model(folder, as_base=True), ["a", "b"], seed=0, trust_remote_code=False)[0]


@pytest.mark.parametrize(
    ("kind", "weight"),
    [
        ("bert", "pre_classifier.weight"),
        ("bert", "norm.bias"),
        ("bert", "pooler.dense.weight"),
        ("bert", "cls.weight"),
        ("bert", "layer_weights"),
        ("bert", "decoder.weight"),
        ("roberta", "classifier.hidden.weight"),
        ("roberta", "roberta.pooler.attention.weight"),
        ("gpt2", "transformer.h.0.adapter.weight"),
    ],
)
def test_a_weight_that_would_be_dropped_is_refused_by_name(tmp_path, kind, weight):
    with pytest.raises(UserError, match=rf"leave out.*{weight}.*own class in Python.*import"):
        load(checkpoint(tmp_path, kind, [weight]))


@pytest.mark.parametrize(
    ("kind", "extra"),
    [
        ("roberta", ["roberta.pooler.dense.weight", "roberta.pooler.dense.bias", "lm_head.dense.weight"]),
        ("bert", ["cls.predictions.bias", "cls.seq_relationship.weight", "bert.embeddings.position_ids"]),
        ("bert", ["class_weights", "loss_fct.weight", "criterion.pos_weight"]),
        ("distilbert", ["vocab_transform.weight", "vocab_projector.bias"]),
        ("deberta-v2", ["config", "lm_predictions.lm_head.bias", "deberta.embeddings.word_embeddings._weight"]),
        ("gpt2", ["transformer.h.0.attn.bias", "transformer.h.0.attn.masked_bias", "lm_head.weight"]),
    ],
)
@pytest.mark.slow
def test_harmless_leftovers_are_accepted(tmp_path, kind, extra):
    found = plain_logits(*load(checkpoint(tmp_path, kind, extra)), TEXTS)
    np.testing.assert_allclose(found, plain_logits(*tiny_model(kind), TEXTS), atol=1e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"num_hidden_layers": 1}, r"leave out.*encoder\.layer\.1\."),
        ({"intermediate_size": 48}, r"do not fit.*dense\.bias' has the shape \[64\] and not \[48\]"),
        ({"extra": ["bert.encoder.layer.0.attention.self.query.lora_A.weight"]}, "lora_A.*merge_and_unload"),
    ],
)
def test_an_encoder_that_would_differ_is_refused_for_every_use(tmp_path, changes, message):
    folder = checkpoint(tmp_path, **changes)
    for use in (load, with_new_head):
        with pytest.raises(UserError, match=message):
            use(folder)
    with pytest.raises(UserError, match="Use another as the model that measures"):
        Similarity(str(folder))(["a lamp"], ["a chair"])


@pytest.mark.parametrize("layout", ["shards", "pickle"])
def test_a_second_pooler_is_noticed_in_every_layout(tmp_path, layout):
    model, tokenizer = tiny_model()
    model.pooler = copy.deepcopy(model.bert.pooler)
    tokenizer.save_pretrained(tmp_path)
    if layout == "shards":
        model.save_pretrained(tmp_path, max_shard_size="50KB")
    else:
        model.config.save_pretrained(tmp_path)
        torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(UserError, match=r"leave out.*'pooler\.dense\.weight"):
        load(tmp_path)


def test_an_adapter_beside_the_weights_is_not_left_out(tmp_path):
    (checkpoint(tmp_path) / "adapter_config.json").write_text("{}")
    with pytest.raises(UserError, match="adapter"):
        load(tmp_path)


def test_a_custom_head_is_not_mistaken_for_an_untrained_one(tmp_path):
    model, tokenizer = tiny_model()
    model.classifier = torch.nn.Sequential(torch.nn.Linear(32, 8), torch.nn.Linear(8, 3))
    with pytest.raises(UserError, match=r"leave out.*classifier\.0\.bias"):
        load(save(tmp_path, model, tokenizer))


def test_training_keeps_no_head_that_would_differ_and_can_replace_it(tmp_path, training_rows):
    folder = checkpoint(tmp_path / "base", extra=["pre_classifier.weight"])
    with pytest.raises(UserError, match="pre_classifier"):
        secondguess.train(folder, training_rows, out=tmp_path / "out", progress=False)
    assert with_new_head(folder).config.num_labels == 2


@pytest.mark.slow
def test_the_class_that_the_configuration_names_is_heeded(tmp_path):
    with pytest.raises(UserError, match="does not classify whole texts"):
        load(checkpoint(tmp_path / "tokens", architectures=["BertForTokenClassification"]))
    with pytest.raises(UserError, match=r"saved by the class MeanPooled.*put BertForSequenceClassification under"):
        load(checkpoint(tmp_path / "own", architectures=["MeanPooled"]))
    same = [
        {"architectures": ["BertForMaskedLM"]},
        {"architectures": None},
        {"architectures": ["BertForMultiLabelClassification"]},
        {"architectures": ["Balanced"], "extra": ["class_weights"]},
    ]
    for number, changes in enumerate(same):
        assert type(load(checkpoint(tmp_path / str(number), **changes))[0]).__name__ == "BertForSequenceClassification"


def test_a_models_own_class_is_not_passed_over_for_the_stock_one(tmp_path, monkeypatch):
    monkeypatch.setattr(transformers.dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path / "modules")
    auto_map = {"AutoModelForSequenceClassification": "negated.Negated"}
    folder = checkpoint(tmp_path / "negating", architectures=["Negated"], auto_map=auto_map)
    (folder / "negated.py").write_text(OWN_CODE)
    with pytest.raises(UserError, match=r"negated\.Negated.*--trust-remote-code"):
        load(folder)
    found = plain_logits(*load(folder, trust_remote_code=True), TEXTS)
    np.testing.assert_allclose(found, -plain_logits(*tiny_model(), TEXTS), atol=1e-6)
    assert load(save(tmp_path / "new", with_new_head(folder), tiny_model()[1]))[0].config.num_labels == 2


def test_a_tokenizers_own_class_is_not_passed_over(tmp_path):
    path = checkpoint(tmp_path) / "tokenizer_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"auto_map": {"AutoTokenizer": ["own.Own", None]}}))
    with pytest.raises(UserError, match=r"tokenizer.*--trust-remote-code"):
        load(tmp_path)
