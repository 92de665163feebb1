import numpy as np
import pytest
import torch
from scipy.special import log_softmax
from scipy.stats import entropy

from secondguess.models.huggingface.classifier import Classifier
from secondguess.training.batches import DRAWN_WINDOWS, with_few_windows
from secondguess.training.forward import forward
from secondguess.training.losses import SPARSE_ENOUGH, Examples, Objective, divergence_between, sparsity_loss
from secondguess.training.options import TrainingOptions
from tests.samples import DEVICES, plain_logits, reviews, tiny_model

TEXTS = reviews(8)["text"].tolist()
ROWS, LABELS = np.arange(8), np.arange(8) % 3


def losses(texts=TEXTS, spent=ROWS < 0, weights=ROWS**0, **options):
    classifier = Classifier(*tiny_model(), precision="fp32", device="cpu")
    objective = Objective(classifier, TrainingOptions(**options))
    objective.log_temperature.data.fill_(np.log(2))
    examples = Examples(classifier.tokenize(texts, words=True), LABELS, spent, weights)
    return objective(examples, ROWS, np.random.default_rng(0), attention=True)[0], classifier, objective


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("long", ["start", "ends", "windows"])
def test_training_sees_the_logits_and_maps_that_inference_gives(long, device):
    classifier = Classifier(*tiny_model(), precision="fp32", long=long, max_length=12, device=device)
    tokens = classifier.tokenize([f"it's {text}" for text in TEXTS], TEXTS[::-1], words=True)
    expected, order = classifier.predict(tokens, attention=True), np.array([3, 0, 7, 3, 5])
    found = forward(classifier, tokens, order, maps=True)
    np.testing.assert_allclose(found.logits.detach().cpu(), expected.logits[order], atol=1e-4)
    for line, text in zip(found.maps.detach().cpu(), order, strict=True):
        np.testing.assert_allclose(line[: len(expected.attention[text])], expected.attention[text], atol=1e-5)


def test_the_task_and_calibration_terms_are_the_means_over_their_own_rows():
    found, classifier, objective = losses(spent=ROWS >= 6)
    logits = plain_logits(*tiny_model(), TEXTS)
    assert found.task.item() / 8 == pytest.approx(-log_softmax(logits, axis=1)[ROWS, LABELS][:6].mean(), rel=1e-4)
    expected = -log_softmax(logits / 2, axis=1)[ROWS, LABELS][6:].mean()
    assert found.calibration.item() / 8 == pytest.approx(expected, rel=1e-4)
    found.calibration.backward()
    assert objective.log_temperature.grad != 0
    assert classifier.network.encoder.embeddings.word_embeddings.weight.grad.any()


def test_the_printed_loss_is_a_constant_plus_the_divergence_from_uniform():
    model, tokenizer = tiny_model()
    model.set_attn_implementation("eager")
    divergences = []
    for text in TEXTS:
        layers = torch.cat(model(**tokenizer(text, return_tensors="pt"), output_attentions=True).attentions).detach()
        divergences += list(entropy(layers, np.ones(layers.shape[-1]), axis=-1).mean(axis=(0, 1)))
    found, _, _ = losses(as_printed=True, lambda1=3, lambda2=0.5)
    assert found.attention.item() / 8 == pytest.approx(3 + 0.5 * np.mean(divergences), rel=1e-4)


def test_sparsity_is_the_mean_entropy_above_what_is_enough():
    maps = torch.tensor([[0.25, 0.25, 0.25, 0.25], [0.5, 0.5, 0, 0], [0.5, 0.5, 0, 0]])
    assert sparsity_loss(maps, torch.tensor([4, 4, 2])).item() == pytest.approx(2.5 / 3 - SPARSE_ENOUGH)
    assert sparsity_loss(torch.eye(4), torch.tensor([4] * 4)) == 0


def test_the_contrast_term_by_hand():
    texts = [" ".join(text.split()[-2:]) for text in TEXTS]  # Of two words, the top share is always one.
    found, classifier, _ = losses(texts, lambda1=0, lambda2=1)
    tokens = classifier.tokenize(texts, words=True)
    tops = np.argmax(classifier.predict(tokens, attention=True).attention, axis=1)[tokens.distinct_of_row]
    top_only, rest = (
        log_softmax(plain_logits(*tiny_model(), [text.split()[i] for text, i in zip(texts, kept, strict=True)]), axis=1)
        for kept in (tops, 1 - tops)
    )
    expected = entropy(np.ones(3), np.exp(rest), axis=-1) - top_only[ROWS, LABELS]
    assert found.attention.item() == pytest.approx(expected.sum(), rel=1e-4)


def test_the_variants_loss_is_two_passes_and_their_symmetric_divergence():
    first, second = np.random.default_rng(0).normal(size=(2, 5, 3))
    p, q = np.exp(log_softmax(first, axis=1)), np.exp(log_softmax(second, axis=1))
    found = divergence_between(torch.tensor(first), torch.tensor(second))
    np.testing.assert_allclose(found, (entropy(p, q, axis=1) + entropy(q, p, axis=1)) / 2)
    # With dropout off, the two passes agree.
    assert losses(distilled=True)[0].task.item() == pytest.approx(losses(method="plain")[0].task.item())


def test_weighted_rows_give_the_loss_that_torch_gives_with_class_weights():
    weights = 8 / 3 / np.bincount(LABELS)
    logits = torch.tensor(plain_logits(*tiny_model(), TEXTS))
    expected = torch.nn.functional.cross_entropy(logits, torch.tensor(LABELS), torch.tensor(weights).float())
    assert losses(method="plain", weights=weights[LABELS])[0].task.item() / 8 == pytest.approx(
        expected.item(), abs=1e-5
    )


def test_an_epoch_draws_a_few_of_a_long_texts_windows_and_all_come_in_time():
    classifier = Classifier(*tiny_model(), precision="fp32", long="windows", max_length=8, max_windows=64)
    tokens = classifier.tokenize([" ".join(TEXTS), "lamp"])
    draws = [with_few_windows(tokens, np.random.default_rng(epoch)).windows for epoch in range(40)]
    assert {(len(long), len(short)) for long, short in draws} == {(DRAWN_WINDOWS, 1)}
    assert {window for long, _ in draws for window in long} == set(tokens.windows[0])
