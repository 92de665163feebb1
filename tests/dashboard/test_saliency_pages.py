"""Saliency, Try it, and the maps on Failures."""

import html
import re
import shutil
from itertools import pairwise

import numpy as np
import pytest
import streamlit as st
from hypothesis import given
from hypothesis import strategies as some

import secondguess
from secondguess.models.huggingface import loading
from secondguess.reporting.shading import passage_cuts
from secondguess.saliency import results as saliency_results
from secondguess.saliency.map_store import MapStore
from secondguess.saliency.stored import method_name
from secondguess.words import word_spans
from secondguess_dashboard import cache
from tests.dashboard.test_pages import errors_of, figure, markup, numbers, press, visit, words
from tests.samples import reviews, rewrite_manifest, save, tiny_model

pytestmark = pytest.mark.slow

NAMES = ["Attention", "SHAP", "Integrated Gradients", "Soft deletion", "Occlusion", "Random"]
EXPLAINED = [NAMES[0], "Distilled", *NAMES[1:]]


@pytest.fixture(autouse=True)
def no_model_is_loaded():
    st.cache_resource.clear()
    cache._loaded.clear()


def lines(app):
    """Each aligned line's label, its text, and the scores that its words show on hover."""
    found = re.findall(
        r'<div class="sg-label"[^>]*>(.*?)</div><div class="sg-line">(.*?)</div>', markup(app), re.DOTALL
    )
    return [
        (
            html.unescape(re.sub("<[^>]+>", " ", label)).strip(),
            html.unescape(re.sub("<[^>]+>", "", line)),
            [float(score) for score in re.findall(r'title="(\S+)', line)],
        )
        for label, line in found
    ]


def edit(app, text, part=0):
    app = app.text_area[part].set_value(text).run()
    assert not app.exception
    return app


def without_model(run):
    rewrite_manifest(run.folder, run.manifest | {"model": run.manifest["model"] | {"name": "/nowhere"}})


def unexplained_row(run):
    return run.to_frame().query("split == 'calibration' and label == prediction").index[0]


def test_saliency_aligns_the_methods_and_measures_them(explained_run):
    app, position = visit("saliency"), errors_of(explained_run)["u_sr"].idxmin()
    assert [line[:2] for line in lines(app)] == [
        (name, explained_run.to_frame()["text"][position]) for name in EXPLAINED
    ]
    assert lines(app)[2][2] == pytest.approx(explained_run.saliency_map(position, "shap").scores, rel=0.01)
    assert saliency_results.verdict(explained_run) in words(app)
    assert "completeness gap of" in words(app)
    assert sorted(app.dataframe[0].value["Method"]) == sorted(EXPLAINED)
    assert [trace["name"] for trace in figure(app, "deleted")["data"][1::2]] == EXPLAINED
    assert len(figure(app, "agreement")["layout"]["annotations"]) == 21
    heads = explained_run.saliency_map(position, "attention").heads
    assert numbers(figure(app, "heads_0")["data"][0]["z"]) == pytest.approx(heads.ravel())
    assert cache.loaded_model(explained_run) is None


def test_any_row_and_class_is_explained_on_demand_and_then_cached(explained_run):
    row = unexplained_row(explained_run)
    app = visit("saliency", row=str(row), **{"class": "neutral"})
    assert [line[1] for line in lines(app)][2:] == ["Not computed yet."] * 5
    assert all(line[2] for line in lines(press(app, "Explain this row")))
    assert ["same for any class" in line[0] for line in lines(app)] == [True, True, False, False, False, False, True]
    run = secondguess.show("reviews")
    assert lines(app)[5][2] == pytest.approx(run.saliency_map(row, "occlusion", target="neutral").scores, rel=0.01)
    assert run.saliency == explained_run.saliency
    assert all(line[2] for line in lines(app.number_input(key="row_number").set_value(row + 1).run()))


def test_a_read_only_run_is_explained_in_memory(run, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(MapStore, "put", refuse)
    app = visit("saliency")
    assert app.code[0].value.startswith("secondguess explain")
    assert all(line[2] for line in lines(press(app, "Explain this row")))


def test_tatus_map_stands_beside_another_runs_shap(explained_run, tatu_folder, data_file):
    secondguess.analyze(tatu_folder, data_file, name="trusted", mc_passes=0, explain=1)
    row = saliency_results.sample_ids(explained_run)[0]
    app = visit("saliency", run="trusted", row=str(row))
    assert [line[0] for line in lines(app)] == ["TATU's map", *NAMES[1:], "Attention reviews", "SHAP reviews"]
    assert lines(app)[-1][2] == pytest.approx(explained_run.saliency_map(row, "shap").scores, rel=0.01)
    assert figure(app, "heads_0")["data"][0]["zmax"] == figure(app, "heads_1")["data"][0]["zmax"]


def test_failures_shades_the_row_by_the_chosen_method(explained_run):
    position = errors_of(explained_run)["u_sr"].idxmin()
    shown = re.findall(r'title="(\S+) \(log-odds', markup(visit("failures", method="Integrated Gradients")))
    assert list(map(float, shown)) == pytest.approx(
        explained_run.saliency_map(position, "integrated_gradients").scores, rel=0.01
    )
    app = visit("failures", method="SHAP", show="All", row=str(unexplained_row(explained_run)))
    assert "(probability)" in markup(press(app, "Explain this row"))


def test_try_it_sets_an_edit_beside_the_original_and_loads_the_model_once(run, monkeypatch):
    loads, load = [], loading.load_model
    monkeypatch.setattr(loading, "load_model", lambda *given, **options: loads.append(1) or load(*given, **options))
    row = (
        run.to_frame().query("text.str.endswith('was awful') and prediction == 'negative' and split == 'test'").iloc[0]
    )
    edited = row["text"].replace("awful", "lovely")
    app = edit(visit("try_it", row=str(row["row"])), edited)
    assert "The edit flips the prediction from “negative” to “positive”" in words(app)
    assert [line[:2] for line in lines(app)] == [(name, text) for text in (row["text"], edited) for name in NAMES[:5]]
    assert figure(app, "force")["data"][2]["x"][0] == pytest.approx(row["u_sue"], abs=0.02)
    assert [len(numbers(trace["x"])) for trace in figure(app, "percentiles")["data"]] == [13, 13]
    assert figure(app, "probabilities")["layout"]["yaxis"]["ticktext"][0] == "positive"
    assert len(list(run.folder.glob("maps/*/*"))) == 4  # The row's, and none of what was typed.
    assert press(app, "Undo edits").text_area[0].value == row["text"]
    visit("try_it")
    assert len(loads) == 1


def test_an_edit_that_changes_no_token_moves_no_percentile(run):
    row = errors_of(run).query("split == 'calibration'").iloc[0]
    now, before = figure(edit(visit("try_it", row=str(row["row"])), row["text"] + " "), "percentiles")["data"]
    assert numbers(now["x"]).tolist() == before["x"]


def test_a_model_that_comes_back_is_found_again(tmp_path):
    folder = save(tmp_path / "model", *tiny_model())
    secondguess.analyze(folder, reviews(20), mc_passes=0)
    moved = folder.rename(tmp_path / "moved")
    assert "cannot be found" in words(app := visit("try_it"))
    moved.rename(folder)
    assert all(line[2] for line in lines(press(app, "Look again")))


def test_an_empty_text_gives_a_message_and_a_typed_one_becomes_the_original(run):
    app = edit(visit("try_it"), "  ")
    assert ("The text is empty" in words(app), len(lines(app))) == (True, 5)
    assert lines(app := press(app, "Your own text")) == []
    assert "The model says “negative”" in words(edit(app, "the lamp was awful"))
    assert "to “neutral”" in words(edit(app, "the lamp was grey"))


def test_without_the_model_cached_maps_show_and_the_page_says_what_is_missing(explained_run):
    without_model(explained_run)
    app = edit(visit("try_it"), "a lovely lamp")
    assert "/nowhere, cannot be found" in words(app)
    assert "--model=DIR" in app.code[0].value
    assert [bool(line[2]) for line in lines(app)] == [True] * 5
    app = press(visit("saliency", row=str(unexplained_row(explained_run))), "Explain this row")
    assert ("cannot be found" in words(app), bool(lines(app)[0][2])) == (True, True)


def test_a_page_never_runs_a_models_own_code(run):
    rewrite_manifest(
        run.folder,
        run.manifest | {"settings": run.manifest["settings"] | {"trust_remote_code": True}},
    )
    assert "runs code of its own" in words(visit("try_it"))


def test_an_unsupported_method_says_so_in_its_line(run, monkeypatch):
    monkeypatch.setattr("secondguess.models.huggingface.classifier.Classifier.why_no_gradients", "it has none")
    shown = lines(visit("try_it"))
    assert shown[2][1] == "Integrated Gradients cannot explain this model: it has none."
    assert [bool(line[2]) for line in shown] == [True, True, False, False, True]


def test_a_long_pair_shows_whole_with_its_unread_part_grey(tmp_path):
    data = reviews(20).assign(text=lambda rows: (rows["text"] + ". ") * 90, text_pair="a lamp")
    run = secondguess.analyze(save(tmp_path / "model", *tiny_model()), data, mc_passes=0, max_length=80, explain=1)
    shutil.rmtree(tmp_path / "model")
    app = visit("saliency")
    text = data["text"][errors_of(run)["u_sr"].idxmin()]
    assert "".join(line[1] for line in lines(app) if line[0] in ("SHAP", "Not read")) == f"{text}a lamp"
    assert sum(len(line[2]) for line in lines(app) if line[0] == "SHAP") == 77
    assert "Not read" in [line[0] for line in lines(app)]
    assert visit("try_it").pills[0].value == [method_name(run, "attention"), "Soft deletion"]
    assert "The second text is empty" in words(edit(visit("try_it"), "", part=1))


@given(some.text("ab .\n好", min_size=1, max_size=30), some.integers(1, 60), some.slices(900))
def test_passages_cover_the_text_and_cut_no_word(piece, times, read):
    spans = np.array(word_spans(text := piece * times), dtype=int).reshape(-1, 2)[read]
    cuts = passage_cuts(text, spans)
    assert "".join(text[start:end] for start, end in pairwise(cuts)) == text
    assert not any(((spans[:, 0] < cut) & (cut < spans[:, 1])).any() for cut in cuts)


def test_a_map_with_none_to_align_with_is_cut_only_where_the_reading_stops():
    spans = np.array(word_spans(text := "The lamp was fine. " * 60))[:200]
    assert len(passage_cuts(text, spans)) > 5
    assert passage_cuts(text, spans, by_sentence=False) == [0, spans[-1, 1], len(text)]


def test_the_words_of_each_class_are_charted_from_every_row(explained_run):
    app, table = visit("saliency", words_of="positive"), explained_run.driving_words.query("`class` == 'positive'")
    chart = figure(app, "class_words")
    assert chart["layout"]["yaxis"]["ticktext"] == table["word"].head(12).tolist()
    assert numbers(chart["data"][0]["x"]).tolist() == table["errors"].head(12).tolist()


def test_a_run_with_no_distilled_maps_offers_them_and_finds_a_smallest_deletion_on_request(run):
    position = errors_of(run).index[0]
    app = visit("saliency", row=str(run.rows.index[position]))
    assert "Map every row" in [button.label for button in app.button] and "flips it: not computed yet" in words(app)
    shown = words(press(app, "Explain this row"))
    assert run.smallest_deletion(position).sentence(run.to_frame()["label"][position]) in shown


def test_a_distilled_map_that_beats_attention_is_the_one_on_failures_review_and_try_it(explained_run):
    record = explained_run.manifest
    record["stages"]["saliency"]["info"]["methods"]["distilled"]["lead"]["attention"] = 0.1
    rewrite_manifest(explained_run.folder, record)
    assert "Distilled" in [group.value for group in visit("failures").button_group]
    assert "words that decided" in words(visit("review"))
    assert [line[0] for line in lines(visit("try_it"))] == EXPLAINED[1:-1]
