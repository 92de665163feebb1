"""Each way of doing less work, against the general path."""

import numpy as np
import pytest
import torch

from secondguess.models.huggingface.classifier import Classifier
from secondguess.models.huggingface.dropout import FastFunctionalDropout
from secondguess.models.huggingface.network import Network
from tests.samples import DEVICES, plain_logits, reviews, tiny_model, with_biases

TEXTS = reviews(60)["text"].tolist()
POOLED_LAYERS = {"bert": 4, "roberta": 4, "distilbert": 4, "electra": 4, "deberta-v2": 4, "gpt2": 3, "bart": 6}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", [*POOLED_LAYERS, "modernbert", "xlnet"])
@pytest.mark.slow
def test_the_shortcuts_change_no_output(family, device):
    classifier = Classifier(*tiny_model(family), device=device, precision="fp32")
    shortcuts, attention = classifier.shortcuts, classifier.why_no_attention is None
    assert len(shortcuts.pooled_layers) == POOLED_LAYERS.get(family, 0)
    assert shortcuts.skips_positions == (family in POOLED_LAYERS)
    assert shortcuts.prepares_mask == (family in ("bert", "roberta", "distilbert", "electra"))
    tokens = classifier.tokenize(TEXTS, words=attention)
    assert shortcuts.skips_padding == (shortcuts.prepares_mask and device == "cpu")
    found = [classifier.predict(tokens, attention=attention)]
    shortcuts.skips_padding = False
    found.append(classifier.predict(tokens, attention=attention))
    shortcuts.skips_positions = shortcuts.prepares_mask = False
    whole = classifier.predict(tokens, attention=attention)
    for short in found:
        np.testing.assert_allclose(short.logits, whole.logits, atol=2e-5)
        np.testing.assert_allclose(short.embeddings, whole.embeddings, atol=2e-5)
        if attention:
            np.testing.assert_allclose(np.concatenate(short.attention), np.concatenate(whole.attention), atol=2e-5)


@pytest.mark.parametrize("family", ["bert", "distilbert"])
def test_unpadded_layers_give_the_features_and_the_dropout_of_the_models_own(family):
    classifier, sides = Classifier(*with_biases(family), device="cpu", precision="fp32"), []
    tokens, few = classifier.tokenize(TEXTS, words=True), classifier.tokenize(TEXTS[:3])
    for classifier.shortcuts.skips_padding in (True, False):
        features = np.concatenate([one.features for one in classifier.word_features(tokens)])
        sides.append((features, classifier.samples(few, passes=3000, seed=0, rate=0.2)))
    (ours, our_draws), (theirs, their_draws) = sides
    np.testing.assert_allclose(ours, theirs, atol=0.01, rtol=0.002)
    spread = their_draws.std(axis=1)
    assert (np.abs(our_draws.mean(axis=1) - their_draws.mean(axis=1)) < 0.1 * spread).all()
    np.testing.assert_allclose(our_draws.std(axis=1), spread, rtol=0.08)


def test_layers_that_a_user_has_changed_run_by_their_own_code():
    model, tokenizer = tiny_model()
    model.bert.encoder.layer[0].intermediate.register_forward_hook(lambda module, given, found: 2 * found)
    classifier = Classifier(model, tokenizer, device="cpu", precision="fp32")
    assert not classifier.shortcuts.skips_padding
    found = classifier.predict(classifier.tokenize(TEXTS)).logits
    np.testing.assert_allclose(found, plain_logits(model, tokenizer, TEXTS), atol=1e-5)


def test_a_gpus_layers_keep_their_weights_in_bf16_until_training_changes_them():
    """They differ from a CPU's only in not using oneDNN."""
    network = Network(tiny_model()[0], torch.device("cpu"), bf16=True)
    layer, values = (
        network.encoder.encoder.layer[0].intermediate.dense,
        torch.randn(4, network.model.config.hidden_size),
    )
    layer.on_onednn, layer.packed = False, None
    for _ in range(2):
        with torch.no_grad(), torch.autocast("cpu"):
            assert torch.equal(layer(values), torch.nn.functional.linear(values, layer.weight, layer.bias))
            assert layer.packed.dtype == torch.bfloat16
            layer.weight += 1
        network.after_training()


def test_the_last_block_runs_on_one_position():
    classifier, sizes = Classifier(*tiny_model(), device="cpu", precision="fp32"), []
    classifier.shortcuts.skips_padding = False
    activation = classifier.network.encoder.encoder.layer[-1].intermediate.intermediate_act_fn
    activation.register_forward_hook(lambda module, values, _: sizes.append(len(values[0][0].unique(dim=0))))
    classifier.predict(classifier.tokenize(TEXTS[:1]))
    assert sizes == [1]


def test_a_text_that_ends_in_the_padding_token_is_read_as_gpt2_reads_it():
    (model, tokenizer), texts = tiny_model("gpt2", pad_token_id=2), ["the phone was awful </s>", "the lamp was quick"]
    classifier = Classifier(model, tokenizer, device="cpu", precision="fp32")
    found = classifier.predict(classifier.tokenize(texts)).logits
    np.testing.assert_allclose(found, plain_logits(model, tokenizer, texts), atol=1e-5)


@pytest.mark.parametrize("causal", [False, True])
def test_our_attention_dropout_has_the_mean_and_the_spread_of_torchs(causal):
    torch.manual_seed(0)
    query, key, value = torch.randn(3, 1, 2, 5, 4).expand(3, 20_000, 2, 5, 4)
    options = {"is_causal": True} if causal else {"attn_mask": torch.arange(5)[None] < 4, "scale": 0.8}
    attend = torch.nn.functional.scaled_dot_product_attention
    theirs = attend(query, key, value, dropout_p=0.3, **options)
    with FastFunctionalDropout():
        ours = attend(query, key, value, dropout_p=0.3, **options)
    torch.testing.assert_close(ours.mean(dim=0), attend(query[0], key[0], value[0], **options), atol=0.04, rtol=0)
    torch.testing.assert_close(ours.std(dim=0), theirs.std(dim=0), atol=0.01, rtol=0.04)


@pytest.mark.parametrize("device", DEVICES)
def test_passes_that_share_batches_are_distinct_samples_of_their_own_rows(device):
    classifier = Classifier(*tiny_model(), device=device, precision="fp32")
    tokens = classifier.tokenize([*TEXTS[:5], TEXTS[0]])
    samples = classifier.samples(tokens, passes=4, seed=0, rate=1e-4)
    np.testing.assert_allclose(np.median(samples, axis=1), classifier.predict(tokens).logits, atol=0.02)
    samples = classifier.samples(tokens, passes=4, seed=0)
    assert len(np.unique(samples.reshape(-1, 3), axis=0)) == 5 * 4


@pytest.mark.cuda
@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert"])
def test_no_batch_waits_for_the_gpu(family):
    classifier = Classifier(*tiny_model(family), device="cuda")
    classifier.batcher.token_budget = 64
    tokens = classifier.tokenize(TEXTS, words=True)
    try:
        for work in (
            lambda done: classifier.predict(tokens, attention=True, safe_margin=0.0, meanwhile=done),
            lambda done: classifier.logits(tokens, meanwhile=done),
        ):
            torch.cuda.set_sync_debug_mode("error")
            work(lambda: torch.cuda.set_sync_debug_mode("default"))
            assert torch.cuda.get_sync_debug_mode() == 0
    finally:
        torch.cuda.set_sync_debug_mode("default")
