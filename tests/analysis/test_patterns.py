import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

import secondguess
from secondguess.analysis import atoms, browsing, geometry, slices
from secondguess.analysis.geometry import Region
from tests.samples import CLASSES, reviews, save, tiny_model


@pytest.fixture(scope="module")
def analyse(tmp_path_factory):
    """Analyses rows whose labels are the model's predictions, but for those that `is_wrong` picks."""
    folder = tmp_path_factory.mktemp("patterns")
    (network, tokenizer), data = tiny_model(), reviews(1500, negated=0)
    # An untrained model's embedding shows its words, and a word that fills half of a text most of all.
    data.loc[::10, "text"] = data["text"][::10].map(lambda text: "not " * len(text.split()) + text)
    # Were one class predicted more often, the others would truly be weak.
    with torch.no_grad():
        logits = network(**tokenizer(data["text"].tolist(), padding=True, return_tensors="pt")).logits
        for _ in range(300):
            step = 0.1 * (1 / 3 - logits.argmax(dim=1).bincount(minlength=3) / len(logits))
            logits += step
            network.classifier.bias += step
    model = save(folder / "model", network, tokenizer)

    def call(labels):
        return secondguess.analyze(
            model, data.assign(label=labels), name="a", mc_passes=0, workspace=folder, progress=False
        )

    predictions = call(data["label"]).rows["prediction"].to_numpy()
    return lambda is_wrong: call(np.array(CLASSES)[(predictions + is_wrong(data)) % 3])


def chance(rates):
    return np.random.default_rng(1).random(1500) < rates


def test_a_planted_failure_mode_is_the_first_atom_and_its_word_is_the_first_word(analyse):
    run = analyse(lambda data: chance(np.where(data["text"].str.startswith("not"), 0.6, 0.05)))
    first = run.atoms.iloc[0]
    assert (first["words"][0], first["confirmed"]) == ("not", True)
    assert run.slices.iloc[0]["name"].startswith("Atom")
    assert "(not" in run.slices.iloc[0]["name"]
    assert f"First is Atom {first.name} (not" in atoms.finding(run)


def test_a_planted_range_of_a_column_is_the_first_slice(analyse):
    run = analyse(lambda data: chance(np.where(data["price"] >= 80, 0.5, 0.05)))
    assert run.slices.iloc[0]["conditions"].column.low == pytest.approx(80, abs=3)
    assert "Look first at “price: " in slices.finding(run)


def test_pure_noise_gives_no_weak_slice_and_no_confirmed_atom(analyse):
    run = analyse(lambda data: chance(0.2))
    assert set(run.slices["kind"]) == {"class", "length", "column", "atom"}
    assert not run.slices["weak"].any()
    assert not run.atoms["confirmed"].any()
    assert slices.finding(run).startswith("None of the")


def test_each_slices_filter_finds_its_errors(run):
    for line in run.slices.groupby("kind").head(8).itertuples():
        ids = browsing.find_rows(run, line.conditions, estimator="sr")
        assert (run.rows.loc[ids, "split"] == "test").sum() == line.errors, line.name


def test_an_atoms_figures_by_hand(run):
    atom, line = next(run.atoms.iterrows())
    rows = run.rows.loc[run.sue_terms.index[run.sue_terms["atom"] == atom]]
    fitted, held_out = rows[rows["split"] == "calibration"], rows[rows["split"] != "calibration"]
    overall = run.rows["wrong"][run.rows["split"] == "calibration"].mean()
    assert (line["support"], line["error_rate"]) == (len(rows), pytest.approx(held_out["wrong"].mean()))
    assert line["excess_errors"] == pytest.approx(fitted["wrong"].sum() - overall * len(fitted))
    assert line["low"] < line["error_rate"] < line["high"]
    assert atoms.class_mix(run, atom)["wrong"].sum() == rows["wrong"].sum()
    assert line["main_class"] == run.classes[rows["label"].value_counts().sort_index().idxmax()]


def test_neighbours_equal_scipys(run):
    distances = cdist(run.embeddings[[5]], run.embeddings, "cosine")[0]
    assert browsing.neighbour_listing(run, 5, 4).index.tolist() == np.argsort(distances)[1:5].tolist()


def test_the_map_equals_scikit_learns_pca(run):
    points = run.embeddings / np.linalg.norm(run.embeddings, axis=1, keepdims=True)
    expected = PCA(2).fit_transform(points.astype(float))
    np.testing.assert_allclose(run.embedding_map()[["x", "y"]], expected / np.abs(expected).max(axis=0), atol=1e-5)


def test_tsne_places_a_sample_and_keeps_neighbours_together(run, monkeypatch):
    monkeypatch.setitem(geometry.MAP_ROWS, "tsne", 150)
    points = run.embedding_map("tsne")[["x", "y"]]
    predictions = run.rows.loc[points.index, "prediction"].to_numpy()
    assert len(points) == 150
    assert (predictions[np.argsort(cdist(points, points))[:, 1]] == predictions).mean() > 0.95


def test_a_region_survives_the_url_and_holds_what_it_surrounds():
    points = pd.DataFrame({"x": [0.1, 0.9, -0.5], "y": [0.1, 0.9, 0.1]})
    box, triangle = Region.of_outline("pca", [0, 1], [0, 1]), Region.of_outline("tsne", [0, 1, 0], [0, 0, 1])
    assert Region.parse(str(box)).holds(points).tolist() == [True, True, False]
    assert Region.parse(str(triangle)).holds(points).tolist() == [True, False, False]
    assert [Region.parse(text) for text in ("", "pca_1_2", "pca_a", "x_0_0_0_1_1_1", "pca" + "_nan" * 6)] == [None] * 5


def test_viewers_who_ask_at_once_share_one_answer(run, monkeypatch):
    calls, weights = [], atoms.weights
    monkeypatch.setattr(atoms, "weights", lambda run: calls.append(1) or time.sleep(0.1) or weights(run))
    with ThreadPoolExecutor(10) as pool:
        assert len({id(found) for found in pool.map(lambda _: run.atoms, range(10))}) == len(calls) == 1
    assert pickle.loads(pickle.dumps(run)).atoms.equals(run.atoms)
