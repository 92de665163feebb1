"""SHAP against the shap library on a pipeline, and Try it in Chromium against the bare model."""

import tempfile
import time
from collections.abc import Iterator

import numpy as np
import shap
import torch
import transformers
from playwright.sync_api import sync_playwright

import secondguess
from benchmarks.results import Result, speed_up, timed
from scripts import chromium
from secondguess.data.demo_data import DEMO_MODEL, demo_data
from secondguess.models.huggingface.hardware import choose_device, has_fast_bf16
from secondguess.models.huggingface.predictor import HuggingFacePredictor
from secondguess.models.huggingface.resolve import find_model
from secondguess.models.saliency_map import SaliencyMap
from secondguess.options import Settings
from secondguess.saliency.faithfulness import comprehensiveness
from secondguess.saliency.methods.partition import MAX_EVALUATIONS, masks_per_round
from secondguess.words import word_spans

TEXTS, EDITS = 24, 12
ANALYSED_ROWS = 1500
MOST_EXTRA_SECONDS = 0.5
SHOWN = """([text, selector]) => new Promise(resolve => {
    const check = () => document.querySelector(selector)?.textContent === text ? resolve() : setTimeout(check, 5);
    check();
})"""


def measure(device: str) -> Iterator[Result]:
    data = demo_data()
    texts = data["text"].sample(TEXTS, random_state=0).tolist()
    chosen = choose_device(device)
    pipeline = transformers.pipeline("text-classification", DEMO_MODEL, top_k=None, device=chosen)
    library, ours = shap.Explainer(pipeline), secondguess.load(DEMO_MODEL, device=device)
    # Both compile some of the library's code on first use.
    library(["A first text."], silent=True)
    ours.explain("A first text.", method="shap")

    baseline, theirs = timed(lambda: library(texts, max_evals=MAX_EVALUATIONS, silent=True))
    seconds, maps = timed(lambda: [ours.explain(text, method="shap")[0] for text in texts])
    target = None if chosen.type != "cpu" else 10 if has_fast_bf16(chosen) else 5
    yield speed_up(f"SHAP on {TEXTS} sentences, {MAX_EVALUATIONS} evaluations at most", baseline, seconds, target)
    yield _faithfulness(texts, theirs, maps, device)
    yield from _on_the_same_words(pipeline, texts[:4], device)


def _faithfulness(texts: list[str], theirs: shap.Explanation, maps: list[SaliencyMap], device: str) -> Result:
    """The library's pieces of a word are added up, and both are judged in fp32."""
    settings = Settings(device=device, precision="fp32")
    batch = HuggingFacePredictor(find_model(DEMO_MODEL), settings).encode(texts, words=True)
    targets, by_word = batch.predict().logits.argmax(axis=1), []
    for pieces, values, spans, target in zip(theirs.data, theirs.values, batch.spans, targets, strict=True):
        starts = np.cumsum([0, *map(len, pieces)])[:-1]
        words = np.searchsorted(spans[:, 1], starts, side="right").clip(1) - 1
        by_word.append(np.bincount(words, values[:, target], len(spans)))
    library, ours = (comprehensiveness(batch, scores, targets) for scores in (by_word, [one.scores for one in maps]))
    error = 2 * (ours - library).std(ddof=1) / len(texts) ** 0.5
    measured = f"{ours.mean():.3f}; {library.mean():.3f} (the difference ± {error:.3f})"
    return Result("Comprehensiveness: ours; the library's", measured, "no lower", (ours - library).mean() >= -error)


def _on_the_same_words(pipeline: transformers.Pipeline, texts: list[str], device: str) -> Iterator[Result]:
    """With our words as its players, the library evaluates the very same texts."""
    tokenizer, exact = pipeline.tokenizer, secondguess.load(DEMO_MODEL, device=device, precision="fp32")
    masker = shap.maskers.Text(r"\s+", mask_token=f"{tokenizer.mask_token} ", collapse_mask_token=False)
    library, name = shap.Explainer(pipeline, masker), exact.classes[0]
    spaced = [" ".join(text[start:end] for start, end in word_spans(text)) for text in texts]
    rounds = [masks_per_round(len(ids)) for ids in tokenizer(spaced)["input_ids"]]
    baseline, expected = timed(
        lambda: [library([text], batch_size=size, silent=True) for text, size in zip(spaced, rounds, strict=True)]
    )
    seconds, found = timed(lambda: [exact.explain(text, method="shap", target=name)[0] for text in spaced])
    yield speed_up("The same in fp32, with words as the library's players too", baseline, seconds, None)
    worst = max(np.abs(one.scores - two.values[0, :, 0]).max() for one, two in zip(found, expected, strict=True))
    yield Result("Largest difference from its values", f"{worst:.0e}", "under 1e-04", worst < 1e-4)
    gap = max(abs(saliency.gap) for saliency in found)
    yield Result("Largest completeness gap", f"{gap:.0e}", "under 1e-06", gap < 1e-6)


def try_it(device: str) -> Iterator[Result]:
    """From the key press until the edited text's attention map is on the page, below its prediction."""
    pipeline = transformers.pipeline("text-classification", DEMO_MODEL, device=choose_device(device))
    rows = demo_data().sample(ANALYSED_ROWS, random_state=0)

    @torch.inference_mode()
    def bare(text: str) -> object:
        return pipeline.model(**pipeline.tokenizer(text, return_tensors="pt").to(pipeline.device)).logits.cpu()

    texts = [text[:120].strip() for text in rows["text"][:EDITS]]  # Each is one passage of the page.
    calls = np.array([timed(lambda text=text: bare(text), repeats=5)[0] for text in texts])
    with tempfile.TemporaryDirectory() as workspace, sync_playwright() as playwright:
        secondguess.analyze(DEMO_MODEL, rows, mc_passes=2, workspace=workspace, progress=False)
        with secondguess.serve(browser=False, wait=False, workspace=workspace) as dashboard:
            page = chromium.launch(playwright).new_page(viewport={"width": 1280, "height": 720})
            page.set_default_timeout(300_000)
            page.goto(dashboard.link("try_it"))

            def wait_until_idle() -> None:
                page.wait_for_selector(".sg-line")
                while page.locator(".sg-line i, [data-testid=stProgress]").count():
                    page.wait_for_timeout(1000)

            def edit(text: str) -> float:
                page.get_by_label("Text", exact=True).fill(text)
                page.wait_for_timeout(300)
                started = time.perf_counter()
                page.keyboard.press("Control+Enter")
                page.evaluate(SHOWN, [text, ".st-key-edited .sg-line"])
                return time.perf_counter() - started

            for state, ending in (("at rest", "!"), ("while the last edit's maps are being computed", "?")):
                seconds = []
                for text in texts:
                    page.wait_for_timeout(2000)
                    if state == "at rest":
                        wait_until_idle()
                    seconds.append(edit(text + ending))
                extra = np.array(seconds) - calls
                measured = f"median {np.median(extra):.2f} s, at most {extra.max():.2f} s, over {calls.mean():.2f} s"
                target = f"{MOST_EXTRA_SECONDS} s"
                yield Result(
                    f"Try it beyond the bare call, {state}", measured, target, np.median(extra) <= MOST_EXTRA_SECONDS
                )
