"""The estimators that read texts or the sentence encoder, and SUE for many classes."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize

from secondguess.arrays import softmax
from secondguess.estimators import ESTIMATORS, SUE, Combined, Outputs
from secondguess.estimators.base import Examples
from secondguess.estimators.novelty import NoveltyDetector
from secondguess.estimators.second_opinion import SecondOpinion, WordResidual
from secondguess.words import terms_in
from tests.samples import CLASSES, reviews


def read_badly(rows, seed=0):
    """A sure model that overlooks "not", with embeddings that show nothing, and the labels."""
    data, generator = reviews(rows, seed), np.random.default_rng(seed)
    labels = data["label"].map(CLASSES.index).to_numpy()
    said = (labels - data["text"].str.contains("not ").to_numpy()) % 3
    logits, sentences = 4 * np.eye(3)[said] + 0.3 * generator.normal(size=(rows, 3)), generator.normal(size=(rows, 6))
    texts = data["text"].to_numpy(dtype=object)
    return Outputs(logits, generator.normal(size=(rows, 8)), texts=texts, sentences=normalize(sentences)), labels


def kernels(known, new, *, with_sentences):
    words = TfidfVectorizer(analyzer=terms_in, binary=True).fit(known.texts)
    found = [(words.transform(part.texts) @ words.transform(known.texts).T).toarray() + 1 for part in (known, new)]
    if with_sentences:
        points = [normalize(part.sentences - known.sentences.mean(axis=0)) for part in (known, new)]
        found = [kernel + rbf_kernel(part, points[0], gamma=1) for kernel, part in zip(found, points, strict=True)]
    return found


def test_the_second_opinion_equals_scikit_learns_kernel_ridge():
    (known, labels), (new, _) = read_badly(150), read_badly(30, seed=1)
    own, other = kernels(known, new, with_sentences=True)
    expected = KernelRidge(alpha=1, kernel="precomputed").fit(own, np.eye(3)[labels]).predict(other)
    np.testing.assert_allclose(SecondOpinion().fit(known, labels).class_scores(new), expected, atol=3e-3)

    own, other = kernels(known, new, with_sentences=False)
    missed = np.eye(3)[labels] - softmax(known.logits)
    expected = KernelRidge(alpha=2, kernel="precomputed").fit(own, missed).predict(other)
    np.testing.assert_allclose(WordResidual().fit(known, labels).class_scores(new), expected, atol=1e-4)


def test_a_fold_forgets_the_labels_that_it_leaves_out_also_within_another_fold():
    (known, labels), (new, _), keep = read_badly(150), read_badly(30, seed=1), np.arange(50, 150)
    own, other = kernels(known, new, with_sentences=True)
    fitted = SecondOpinion().fit(known, labels).refitted(known, labels, keep)
    inner = fitted.refitted(known.take(keep), labels[keep], np.arange(60))
    for found, rows in ((fitted, keep), (inner, keep[:60])):
        ridge = KernelRidge(alpha=1, kernel="precomputed").fit(own[np.ix_(rows, rows)], np.eye(3)[labels[rows]])
        np.testing.assert_allclose(found.class_scores(new), ridge.predict(other[:, rows]), atol=3e-3)


def test_training_rows_teach_as_fitted_rows_do():
    (known, labels), (new, _) = read_badly(150), read_badly(30, seed=1)
    examples = Examples(known.texts[50:], known.sentences[50:], labels[50:])
    found = SecondOpinion(examples).fit(known.take(np.arange(50)), labels[:50])
    np.testing.assert_allclose(found.class_scores(new), SecondOpinion().fit(known, labels).class_scores(new), atol=1e-3)


def test_combined_finds_errors_that_only_the_texts_show_and_stores_none_of_them():
    (known, labels), (new, truth) = read_badly(400), read_badly(400, seed=1)
    wrong, fitted = new.logits.argmax(axis=1) != truth, Combined().fit(known, labels)
    blind = Combined().fit(replace(known, texts=None), labels)
    assert roc_auc_score(wrong, blind.score(new)) < 0.65 < 0.9 < roc_auc_score(wrong, fitted.score(new))
    assert all(array.dtype.kind in "fiu" for array in fitted.saved().values())
    np.testing.assert_allclose(Combined().restore(fitted.saved()).score(new), fitted.score(new), rtol=1e-6)


def test_sue_by_class_finds_errors_among_many_classes_where_sue_cannot():
    generator = np.random.default_rng(0)
    labels, wrong = generator.integers(30, size=2500), generator.random(2500) < 0.04
    embeddings = generator.normal(size=(30, 48))[labels] + 0.3 * generator.normal(size=(2500, 48))
    outputs = Outputs(5 * np.eye(30)[(labels + wrong * generator.integers(1, 30, 2500)) % 30], embeddings)
    known, new = np.arange(1500), np.arange(1500, 2500)
    plain, by_class = (
        roc_auc_score(wrong[new], kind(atoms=64).fit(outputs.take(known), labels[known]).score(outputs.take(new)))
        for kind in (SUE, ESTIMATORS["sue_by_class"])
    )
    assert plain < 0.65 < 0.95 < by_class


@pytest.mark.parametrize("with_sentences", [True, False])
def test_held_out_novelty_is_that_of_new_rows_and_other_letters_stand_out(with_sentences):
    (known, labels), (new, _) = read_badly(600), read_badly(600, seed=1)
    known, new = (part if with_sentences else replace(part, sentences=None) for part in (known, new))
    detector, held_out = NoveltyDetector.fit(known, labels, np.arange(600), seed=0)
    limit = np.quantile(held_out.scores, 0.95)
    # The folds learn from fewer rows, so their limit errs towards deferring less.
    assert 0.005 < (detector(new).scores > limit).mean() < 0.08
    foreign = replace(new.take(np.arange(2)), texts=np.array(["лампа была чудесная", "xqzj wvfx jjqz"], dtype=object))
    found = NoveltyDetector.restore(detector.saved())(foreign)
    assert (found.scores > limit).all()
    assert found.is_misspelled.all()


def test_a_few_known_texts_in_another_script_do_not_hide_gibberish():
    (known, labels), generator = read_badly(600), np.random.default_rng(0)
    known.texts[::8] = [f"{text} {generator.integers(10**5)}" for text in known.texts[::8]]
    known.texts[::25] = ["".join(map(chr, generator.integers(0x4E00, 0x9000, 30))) for _ in range(24)]
    detector, _ = NoveltyDetector.fit(known, labels, np.arange(600), seed=0)
    half = replace(known.take([1]), texts=np.array(["the lamp was xqzj wvfx"], dtype=object))
    assert detector(half).is_misspelled.all()
