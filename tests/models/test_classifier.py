from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp

from secondguess import UserError
from secondguess.models.huggingface import hardware, network
from secondguess.models.huggingface.batching import Batcher
from secondguess.models.huggingface.classifier import Classifier
from tests.samples import DEVICES, plain_logits, plain_outputs, reviews, tiny_model

TEXTS = [*reviews(40)["text"], "!", "lovely </s> lamp", "ends with </s>", "<s>"]
POOLINGS = {
    "bert": "first",
    "roberta": "first",
    "distilbert": "first",
    "electra": "first",
    "deberta-v2": "first",
    "modernbert": "mean",
    "gpt2": "last",
    "bart": "last",
    "xlnet": "last",
}


def predict(classifier, texts=TEXTS, pairs=None):
    return classifier.predict(classifier.tokenize(texts, pairs))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("kind", "pooling"), POOLINGS.items())
@pytest.mark.slow
def test_batches_equal_plain_transformers_one_by_one(kind, pooling, device):
    model, tokenizer = tiny_model(kind)
    found = predict(Classifier(model, tokenizer, device=device, precision="fp32"))
    expected = plain_outputs(model, tokenizer, TEXTS)
    hidden = [(out.decoder_hidden_states if kind == "bart" else out.hidden_states)[-1][0] for out in expected]
    pooled = [{"first": h[0], "last": h[-1], "mean": h.mean(dim=0)}[pooling] for h in hidden]
    np.testing.assert_allclose(found.logits, np.concatenate([out.logits for out in expected]), atol=1e-4)
    np.testing.assert_allclose(found.embeddings, np.stack(pooled), atol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", POOLINGS)
@pytest.mark.slow
def test_bf16_keeps_every_prediction(kind, device):
    model, tokenizer = tiny_model(kind)
    texts = reviews(400)["text"].tolist()
    exact, fast = (predict(Classifier(model, tokenizer, device=device, precision=p), texts) for p in ("fp32", "bf16"))
    np.testing.assert_array_equal(fast.logits.argmax(axis=1), exact.logits.argmax(axis=1))
    np.testing.assert_allclose(fast.logits, exact.logits, atol=0.3)
    assert len(np.unique(fast.logits[:, 0])) > 390, "a head in bf16 would round logits into ties"


@pytest.mark.slow
def test_close_calls_that_bf16_would_flip_are_redone():
    model, tokenizer = tiny_model(classes=["a", "b"])
    texts = reviews(1500)["text"].tolist()
    with torch.no_grad():
        model.classifier.weight *= 30
        model.classifier.bias[0] += (
            np.median(np.diff(predict(Classifier(model, tokenizer, precision="fp32"), texts).logits)) + 1e-3
        )
    exact = predict(Classifier(model, tokenizer, precision="fp32"), texts).logits.argmax(axis=1)
    fast = Classifier(model, tokenizer, precision="bf16")
    unchecked, _ = fast._pass(fast.tokenize(texts), np.arange(len(texts)), bf16=True)
    found = predict(fast, texts)
    assert (unchecked.argmax(axis=1) != exact).any()
    assert (found.logits.argmax(axis=1) == exact).all()
    assert found.rechecked < len(texts) / 2


def test_the_general_path_equals_the_packed_one(monkeypatch):
    model, tokenizer = tiny_model()
    packed = predict(Classifier(model, tokenizer, precision="fp32"))
    monkeypatch.setattr(network, "has_onednn", lambda dtype: False)
    monkeypatch.setattr(network.Unpadded, "of", lambda encoder: None)
    np.testing.assert_allclose(predict(Classifier(model, tokenizer, precision="fp32")).logits, packed.logits, atol=1e-4)


@pytest.mark.parametrize("small_batches", [True, False])
def test_weights_are_held_twice_only_where_that_is_quicker(monkeypatch, small_batches):
    monkeypatch.setattr(network, "MKL_IS_QUICKER", True)
    model, tokenizer = tiny_model()
    ours = network.Network(model, torch.device("cpu"), bf16=False, small_batches=small_batches)
    with torch.no_grad():
        logits = ours(dict(tokenizer(TEXTS[:1], return_tensors="pt")), bf16=False).logits
    np.testing.assert_allclose(logits, plain_logits(model, tokenizer, TEXTS[:1]), atol=1e-4)
    held_twice = any(getattr(module, "packed", None) is not None for module in ours.model.modules())
    assert held_twice == (small_batches and network.has_onednn(torch.float32))


def test_pairs_keep_their_segments():
    model, tokenizer = tiny_model()
    found = predict(Classifier(model, tokenizer, precision="fp32"), TEXTS, TEXTS[::-1])
    np.testing.assert_allclose(found.logits, plain_logits(model, tokenizer, TEXTS, TEXTS[::-1]), atol=1e-4)


def test_roberta_reads_512_of_its_514_positions():
    model, tokenizer = tiny_model("roberta")
    texts = [" ".join(["lamp"] * words) for words in (600, 511, 510)]
    found = predict(Classifier(model, tokenizer, precision="fp32"), texts)
    assert found.truncated.tolist() == [True, True, False]
    np.testing.assert_allclose(
        found.logits, plain_logits(model, tokenizer, texts, truncation=True, max_length=512), atol=1e-4
    )
    with pytest.raises(UserError, match="--max-length must be from 5 to 512"):
        Classifier(model, tokenizer, max_length=513)


@pytest.mark.slow
def test_dropout_samples_follow_those_of_train_mode():
    model, tokenizer = tiny_model()
    # Distinct texts that give the same tokens, since equal texts share one pass.
    texts = [f"the lamp was unknown{i} lovely" for i in range(3000)]
    classifier = Classifier(model, tokenizer, precision="fp32")
    ours = classifier.sample(classifier.tokenize(texts), seed=0)
    with torch.no_grad():
        theirs = model.train()(**tokenizer(texts, return_tensors="pt")).logits.numpy()
    assert min(ks_2samp(ours[:, i], theirs[:, i]).pvalue for i in range(3)) > 0.001
    np.testing.assert_allclose(ours.std(axis=0), theirs.std(axis=0), rtol=0.08)


def test_attention_dropout_alone_is_sampled():
    assert Classifier(*tiny_model(hidden_dropout_prob=0.0)).has_dropout
    assert not Classifier(*tiny_model(hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)).has_dropout


@pytest.mark.parametrize("device", DEVICES)
def test_samples_are_seeded_and_leave_the_callers_random_state(device):
    classifier = Classifier(*tiny_model(), device=device)
    tokens, state = classifier.tokenize(TEXTS), torch.get_rng_state()
    first, again, other = (classifier.sample(tokens, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)
    assert torch.equal(state, torch.get_rng_state())


def test_a_model_without_dropout_can_be_given_a_rate():
    classifier = Classifier(*tiny_model("modernbert"), precision="fp32")
    tokens, exact = classifier.tokenize(TEXTS), predict(classifier).logits
    assert not classifier.has_dropout
    assert np.abs(classifier.sample(tokens, seed=0, rate=0.1) - exact).max() > 0.05
    np.testing.assert_allclose(classifier.sample(tokens, seed=0), exact, atol=1e-5)


def test_interrupted_dropout_leaves_predictions_as_they_were():
    classifier = Classifier(*tiny_model())
    before = predict(classifier).logits

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        classifier.sample(classifier.tokenize(TEXTS), seed=0, advance=interrupt)
    assert np.array_equal(predict(classifier).logits, before)


def test_threads_do_not_see_each_others_dropout():
    classifier = Classifier(*tiny_model())
    expected = predict(classifier).logits

    def work(turn):
        classifier.sample(classifier.tokenize(TEXTS), seed=turn)
        return predict(classifier).logits

    with ThreadPoolExecutor(3) as pool:
        assert all(np.array_equal(logits, expected) for logits in pool.map(work, range(6)))


def test_the_users_model_is_left_alone():
    model, tokenizer = tiny_model("gpt2")
    before = repr(model.train()), model.config.to_json_string(), model.score.weight.clone()
    predict(Classifier(model, tokenizer, precision="bf16"))
    assert (repr(model), model.config.to_json_string()) == before[:2]
    assert model.training
    assert torch.equal(model.score.weight, before[2])


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA"),
        RuntimeError("MPS backend out of memory"),
        RuntimeError("Invalid buffer size: 9 GB"),
    ],
)
def test_running_out_of_memory_halves_the_batch(error):
    tried, done = [], []

    def work(batch):
        tried.append(len(batch))
        if len(batch) > 12:
            raise error
        done.extend(batch)

    Batcher(400).run(np.arange(50), np.full(50, 10), np.zeros(50), work)
    assert tried == [40, 20, 10, 10, 10, 10, 10]
    assert sorted(done) == list(range(50))


def test_one_text_that_does_not_fit_is_the_users_to_fix():
    def work(batch):
        raise torch.OutOfMemoryError

    with pytest.raises(UserError, match="--max-length"):
        Batcher(400).run(np.arange(9), np.full(9, 10), np.zeros(9), work)


def test_batches_keep_to_the_budget_and_pad_little():
    lengths, batches = np.random.default_rng(0).integers(3, 200, size=2000), []
    Batcher(1024).run(np.arange(2000), lengths, np.zeros(2000), batches.append)
    padded = [len(batch) * lengths[batch].max() for batch in batches]
    assert sorted(np.concatenate(batches)) == list(range(2000))
    assert max(padded) <= 1024
    assert sum(padded) < 1.02 * lengths.sum()


def test_bf16_is_chosen_only_where_it_is_fast(monkeypatch):
    monkeypatch.setattr("secondguess.models.huggingface.hardware.get_cpu_capability", lambda: "AVX512")
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    for features, expected in (
        ({"avx2": True}, "fp32"),
        ({"avx512_bf16": True}, "bf16"),
        ({"amx_bf16": True}, "bf16"),
    ):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda features=features: features)
        assert hardware.choose_precision("auto", torch.device("cpu")) == expected
        assert hardware.choose_precision("fp32", torch.device("cpu")) == "fp32"
    for capability, expected in (((7, 5), "fp32"), ((8, 0), "bf16")):
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _, capability=capability: capability)
        assert hardware.choose_precision("auto", torch.device("cuda")) == expected
