import json
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import transformers
from scipy.special import softmax
from scipy.stats import spearmanr
from sklearn.metrics import average_precision_score

import secondguess
from secondguess import UserError
from secondguess.analysis import assessment
from secondguess.analysis.features import resume_command
from secondguess.data.rationales import parse_rationale
from secondguess.saliency import explaining
from secondguess.saliency import results as saliency_results
from secondguess.saliency.methods import METHODS
from secondguess.saliency.stored import method_name
from secondguess.serving.live import LiveModel
from tests.samples import MOODS, plain_logits, reviews, rewrite_manifest, save, tiny_model

pytestmark = pytest.mark.slow

DECIDING = {word for words in MOODS.values() for word in words}


def sample_of(run):
    return run.rows.index.get_indexer(saliency_results.sample_ids(run))


def map_files(run):
    return {path.name: path.stat().st_mtime_ns for path in run.folder.glob("maps/*/*.json")}


def test_the_figures_equal_deleting_words_by_hand(explained_run, model_folder):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(model_folder)
    tokenizer, rows = transformers.AutoTokenizer.from_pretrained(model_folder), explained_run.to_frame()
    found, agreement = [], []
    for position in sample_of(explained_run):
        words = np.array(rows["text"][position].split())
        scores, other = (explained_run.saliency_map(position, key).scores for key in ("shap", "occlusion"))
        tops = [np.argsort(-scores)[: max(int(len(words) * share + 0.5), 1)] for share in (0.01, 0.05, 0.1, 0.2, 0.5)]
        variants = [words, *(np.delete(words, top) for top in tops), *(words[np.sort(top)] for top in tops)]
        shares = softmax(plain_logits(model, tokenizer, [" ".join(variant) for variant in variants]), axis=1)
        found.append(shares[:, shares[0].argmax()])
        agreement.append(spearmanr(scores, other).statistic)
    mean, shap = np.mean(found, axis=0), explained_run.summary()["saliency"]["shap"]
    close = {"abs": 1e-4 if explained_run.manifest["precision"] == "fp32" else 0.02}
    assert shap["comprehensiveness"] == pytest.approx(mean[0] - mean[1:6].mean(), **close)
    assert shap["sufficiency"] == pytest.approx(mean[0] - mean[6:].mean(), **close)
    assert shap["agreement"]["occlusion"] == pytest.approx(np.mean(agreement))
    curve = saliency_results.curves(explained_run, "deleted").set_index(["method", "percent"])["probability"]["shap"]
    assert curve[[0, 1, 5, 10, 20, 50]].tolist() == pytest.approx(mean[:6], **close)
    assert shap["comprehensiveness"] > 2 * explained_run.saliency["random"]["comprehensiveness"]
    assert set(rows["split"][sample_of(explained_run)]) == {"test"}


def test_failures_and_extra_rows_get_maps_and_leave_the_figures_alone(explained_run):
    rows, before = explained_run.to_frame(), explained_run.saliency
    surest = rows.query("label != prediction").sort_values("u_sr", kind="stable").index[:6]
    other = rows.query("split == 'calibration' and label == prediction").index[0]
    assert explained_run.saliency_map(other, "shap") is None
    for figures in (0, 20):
        run = secondguess.explain("reviews", rows=figures, failures=6, also=rows["row"][other])
        assert run.saliency == before
    assert all(run.saliency_map(position, key) for position in (*surest, other) for key in METHODS)


def test_a_stopped_command_shows_its_first_rows_and_resumes(run, finished_explained_run, monkeypatch, cli):
    explain_text, calls = explaining.explain_text, iter(range(12 * len(METHODS)))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(explaining, "explain_text", lambda *arguments: (next(calls), explain_text(*arguments))[1])
        secondguess.explain(run, rows=20, failures=3)
    stopped = secondguess.show("reviews")
    assert (stopped.status, stopped.saliency["shap"]["rows"]) == ("stopped", 5)
    kept = map_files(stopped)
    resumed = json.loads(cli(*shlex.split(resume_command(stopped))[1:], "--json")[1])
    assert (resumed["status"], list(resumed["saliency"])) == ("complete", list(METHODS))
    for key, expected in finished_explained_run.saliency.items():
        assert resumed["saliency"][key]["sufficiency"] == pytest.approx(expected["sufficiency"], abs=1e-5)
    assert kept.items() <= map_files(stopped).items()


def test_stored_maps_give_their_figures_again_without_the_model(explained_run, capsys):
    gone = explained_run.manifest | {"model": explained_run.manifest["model"] | {"name": "/nowhere"}}
    rewrite_manifest(explained_run.folder, gone)
    assert list(secondguess.explain("reviews", rows=3, methods="shap").saliency) == list(METHODS)
    assert "go from 20 rows to 3" in capsys.readouterr().err
    assert secondguess.explain("reviews", rows=20, failures=0).saliency == explained_run.saliency
    with pytest.raises(UserError, match="cannot be found"):
        secondguess.explain("reviews", rows=21)


def test_a_run_made_with_a_models_own_code_is_not_explained_without_it(tmp_path):
    model, tokenizer = tiny_model()
    model.config.auto_map = {"AutoModelForSequenceClassification": "own.Own"}
    folder = save(tmp_path / "model", model, tokenizer)
    (folder / "own.py").write_text("import transformers\nclass Own(transformers.BertForSequenceClassification): pass\n")
    run = secondguess.analyze(folder, reviews(20), mc_passes=0, trust_remote_code=True)
    with pytest.raises(UserError, match="pass --trust-remote-code"):
        secondguess.explain(run, rows=1)
    assert secondguess.explain(run, rows=1, trust_remote_code=True).saliency["shap"]["rows"] == 1


def test_rationales_may_be_lists_in_parquet(model_folder, tmp_path):
    reviews(20).assign(rationale=[[[0, 1]]] * 20).to_parquet(tmp_path / "marked.parquet")
    run = secondguess.analyze(model_folder, tmp_path / "marked.parquet", mc_passes=0, explain=2)
    assert run.saliency["shap"]["rationale_rows"] == 2


def test_a_model_that_was_built_in_memory_is_recognised_once_it_is_saved(tmp_path):
    model, tokenizer = tiny_model()
    run = secondguess.analyze(model, reviews(20), tokenizer=tokenizer, mc_passes=0)
    run = secondguess.explain(run, rows=0, model=save(tmp_path / "saved", model, tokenizer))
    assert LiveModel(run).assess(run, run.texts_of(0)).raw == pytest.approx(run.probabilities()[0], abs=1e-5)


def test_a_repeat_loads_no_model_and_mends_a_damaged_map(explained_run, capsys):
    secondguess.explain("reviews", rows=20, failures=3)
    assert "Loading" not in capsys.readouterr().err
    damaged = next(explained_run.folder.glob("maps/*/shap-*.json"))
    scores = json.loads(damaged.read_text())["scores"]
    damaged.write_text('{"scores": [1')
    secondguess.explain("reviews", rows=20, failures=3)
    assert json.loads(damaged.read_text())["scores"] == pytest.approx(scores)


def test_analyze_explains_and_keeps_the_maps_for_as_long_as_they_hold(model_folder, data_file, tmp_path, capsys):
    def analyse(**options):
        return secondguess.analyze(model_folder, data_file, name="mine", mc_passes=0, **options)

    first = analyse(explain=4)
    assert (first.status, first.saliency["shap"]["rows"], "--explain=4" in first.manifest["command"]) == (
        "complete",
        4,
        True,
    )
    copy = secondguess.Run(shutil.copytree(first.folder, tmp_path / "laptop" / "copy"))
    assert copy.saliency_map(sample_of(copy)[0], "integrated_gradients").gap is not None
    assert analyse(sue_atoms=8).saliency == copy.saliency
    assert (analyse(seed=1).saliency, map_files(first).keys()) == ({}, map_files(copy).keys())
    assert "Dropped the saliency figures" in capsys.readouterr().err
    assert map_files(analyse(max_length=8)) == {}


def test_plausibility_is_of_the_labels_map_and_bad_rationales_are_named(model_folder):
    data = reviews(60, negated=0.4)
    data["Rationale"] = [json.dumps([[text.rindex(" ") + 1, len(text)]]) for text in data["text"]]
    data.loc[::3, "Rationale"] = np.resize(["[]", "because", "[[0, 9999]]"], 20)
    run = secondguess.explain(secondguess.analyze(model_folder, data, mc_passes=0), methods="occlusion", failures=0)
    rows = run.to_frame().query("split == 'test' and row % 3 > 0")
    maps = [run.saliency_map(position, "occlusion", target=label) for position, label in rows["label"].items()]
    expected = np.mean([average_precision_score([w.text in DECIDING for w in m.words], m.scores) for m in maps])
    assert (list(run.saliency), (rows["label"] != rows["prediction"]).any()) == (["occlusion", "random"], True)
    assert run.saliency["occlusion"]["plausibility"] == pytest.approx(expected)
    assert run.saliency["occlusion"]["rationale_rows"] == len(rows)
    bad = run.to_frame().query("split == 'test' and row % 9 in (3, 6)")
    assert f"leaves out {len(bad)} sampled rows" in run.summary()["warnings"][-1]


@pytest.mark.parametrize("cell", ["[0, 1, 1]", "[[2, 1]]", "[[-1, 2]]", "[[0.5, 2]]", '["ab"]', "7", "[[true, 2]]"])
def test_what_is_no_rationale_is_not_read_as_one(cell):
    assert parse_rationale(cell, "a lamp") is None
    assert (parse_rationale(np.array([[2, 6]]), "a lamp"), parse_rationale(None, "a lamp")) == ([(2, 6)], [])


def test_a_method_that_the_model_cannot_support_is_left_out():
    model, tokenizer = tiny_model()
    model.bert.embeddings.register_forward_hook(lambda module, inputs, output: output.detach())
    data = reviews(40).assign(text_pair="a lamp")
    run = secondguess.analyze(model, data, tokenizer=tokenizer, mc_passes=0, explain=2)
    assert list(run.saliency) == ["attention", "shap", "occlusion", "random"]
    assert (
        "Distilled, Integrated Gradients and Soft deletion cannot explain this model" in run.summary()["warnings"][-1]
    )
    assert run.saliency_map(sample_of(run)[0], "shap").words[-1][2:] == (1, 2, 6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": -1}, "from 0 to 10,000"),
        ({"failures": 10**9}, "from 0 to 10,000"),
        ({"methods": "shap,lime"}, "no saliency method 'lime'"),
        ({"also": [3, 600]}, "has no row 600"),
        ({"model": "./nowhere"}, "no model folder"),
    ],
)
def test_a_mistake_changes_nothing(run, options, message):
    with pytest.raises(UserError, match=message):
        secondguess.explain(run, **options)
    assert secondguess.show("reviews").manifest == run.manifest


def test_a_moved_model_is_found_again_once_it_has_been_named(tmp_path):
    folder = save(tmp_path / "first", *tiny_model())
    run = secondguess.analyze(folder, reviews(40), mc_passes=0)
    moved = folder.rename(tmp_path / "second")
    with pytest.raises(UserError, match="cannot be found"):
        LiveModel(run)
    run = secondguess.explain(run, rows=0, model=moved)
    assert LiveModel(run).assess(run, run.texts_of(0)).raw == pytest.approx(run.probabilities()[0], abs=0.01)


def test_a_model_that_was_analysed_in_memory_is_recognised_in_its_folder(model_folder):
    run = secondguess.analyze(transformers.pipeline("text-classification", str(model_folder)), reviews(40), mc_passes=0)
    assert secondguess.explain(run, rows=1).saliency["shap"]["rows"] == 1


def test_the_verdict_goes_by_the_intervals(explained_run):
    best = saliency_results.ranked_methods(explained_run)[0]
    found = explained_run.saliency[best]
    found["lead_interval"] = {key: [0.1, 0.2] for key in found["lead_interval"]}
    assert f"{method_name(explained_run, best)} is the most faithful on this model: on 20" in saliency_results.verdict(
        explained_run
    )
    found["lead_interval"][other := saliency_results.ranked_methods(explained_run)[1]][0] = -0.1
    assert f"its lead over {method_name(explained_run, other)} is within noise" in saliency_results.verdict(
        explained_run
    )
    found["lead_interval"]["random"][0] = 0.0
    assert "no method is clearly more faithful than chance" in saliency_results.verdict(explained_run)


def test_a_planted_word_drives_the_errors(model_folder):
    data = reviews(120, negated=0)
    data.loc[data["text"].str.endswith("awful"), "label"] = "positive"
    run = secondguess.explain(secondguess.analyze(model_folder, data, mc_passes=0), methods=["occlusion"])
    planted = run.to_frame().query("split == 'test' and text.str.endswith('awful')")
    expected = ["awful", len(planted), len(planted)]
    for method in ("occlusion", None):
        assert saliency_results.error_words(run, method).iloc[0].tolist() == expected


@pytest.mark.parametrize("folder", ["model_folder", "tatu_folder"])
def test_a_typed_text_gets_what_the_same_test_row_got(request, folder, data_file):
    run = secondguess.analyze(request.getfixturevalue(folder), data_file, mc_passes=2, precision="fp32")
    row_id, live = run.rows.index[run.is_test][0], LiveModel(run)
    stored, quick = assessment.of_row(run, row_id), live.assess(run, run.texts_of(row_id))
    assert quick.calibrated == pytest.approx(
        run.probabilities(variant="tatu" if run.is_tatu else "scaled")[row_id], abs=1e-5
    )
    assert quick.scores.to_dict() == pytest.approx(stored.scores.filter(regex="^(?!mc_)").to_dict(), rel=0.01, abs=1e-5)
    pd.testing.assert_frame_equal(quick.terms, stored.terms, atol=1e-3, check_dtype=False)
    assert quick.attention.scores == pytest.approx(stored.attention.scores, abs=1e-5)
    assert set(live.assess(run, stored.texts, sample=True).scores.index) == set(run.estimators)
    for text, message in ((" \n", "is empty"), ("a" * 500_001, "limit is 500,000")):
        with pytest.raises(UserError, match=message):
            live.assess(run, (text,))


def test_viewers_at_once_get_what_each_would_get_alone(run):
    run = secondguess.explain(run, rows=2, failures=0, methods="distilled")
    before = map_files(run)

    def ask(live, number):
        texts, method = run.texts_of(number), list(METHODS)[number % len(METHODS)]
        found = live.assess(run, texts, sample=number % 2 == 0)
        return [*found.raw, *found.scores, *live.explain(run, texts, method, 0, keep=False).scores]

    alone, shared = LiveModel(run), LiveModel(run)
    with ThreadPoolExecutor(5) as pool:
        together = list(pool.map(lambda number: ask(shared, number), range(20)))
    for number, found in enumerate(together):
        assert found == pytest.approx(ask(alone, number), rel=1e-4, abs=1e-6)
    assert map_files(run) == before
