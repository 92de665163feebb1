"""Every rater here is simulated."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import secondguess
from secondguess import UserError, metrics
from secondguess.studies import findings
from secondguess.studies.session import RaterSession
from tests.samples import simulate_rater

NAMES = ["TATU's map on trusted", "SHAP on reviews", "Random on reviews"]


def noisy(means, seed):
    generator = np.random.default_rng(seed)
    return lambda turn: int(np.clip(round(generator.normal(means[turn.condition], 0.6)), 1, 5))


def exported(study, folder, **options):
    return pd.read_csv(
        secondguess.study.export(study, folder / "answers.csv", **options),
        keep_default_na=False,
        na_values={"rating": ""},
    )


@pytest.mark.slow
def test_the_results_equal_those_computed_from_the_export(study, tmp_path, cli):
    for seed, field in enumerate(["Law", "law", "Law", "Medicine"]):
        simulate_rater(study, f"E{seed}", noisy([4.6, 3, 1.5], seed), expertise=field)
    simulate_rater(study, "careless", noisy([3, 3, 3], 9), comment="no idea")
    simulate_rater(study, "slow", lambda turn: None, most=5)
    secondguess.study.invite(study, "absent")
    found, answers = secondguess.study.results(study), exported(study, tmp_path).dropna(subset="rating")
    grid = answers.pivot(index="rater", columns=["condition", "text_number"], values="rating")

    means = found.means.set_index(["group", "condition"])
    assert means.loc["all", "mean"].to_dict() == pytest.approx(answers.groupby("condition")["rating"].mean().to_dict())
    wrong_shap = answers.query("not correct and method == 'shap'")["rating"].astype(int)
    assert means.at[("incorrect", NAMES[1]), "counts"] == np.bincount(wrong_shap, minlength=6)[1:].tolist()
    assert (means.at[("Law", NAMES[0]), "raters"], means.at[("Law", NAMES[0]), "high"] <= 5) == (3, True)
    assert "3 raters" in means.at[("Medicine", NAMES[0]), "why_no_interval"]

    paired = grid[NAMES[0]] - grid[NAMES[1]]
    assert found.differences.iloc[0][["mean", "low", "high"]].tolist() == pytest.approx(
        metrics.crossed_mean(paired)[:3]
    )
    own = found.rater_differences.iloc[0]
    assert (own["low"], own["high"]) == pytest.approx(stats.ttest_1samp(paired.loc["E0"], 0).confidence_interval())
    assert found.agreement["alpha"] == pytest.approx(metrics.krippendorff_alpha(grid))
    maps = answers.groupby(["condition", "text_number"])[["rating", "comprehensiveness"]].mean()
    assert found.faithfulness["across_maps"] == pytest.approx(stats.spearmanr(maps).statistic)

    raters = found.raters.set_index("rater")
    assert raters["status"].tolist() == ["finished"] * 5 + ["rating", "not started"]
    assert raters["tells_random"].tolist() == [True] * 4 + [False, None, None]
    assert raters.loc["slow", ["rated", "skipped", "median_seconds"]].tolist() == [0, 3, 4]
    assert found.comments[["rater", "comment"]].to_numpy().tolist() == [["careless", "no idea"]]
    assert findings.headline(found).startswith(f"{NAMES[0]} is rated above {NAMES[1]}")
    assert json.loads(cli("study", "results", "blind", "--json")[1]) == found.summary()
    assert "'careless' rated no condition clearly above" in cli("study", "results", "blind")[1]


def test_a_preference_follows_its_condition_to_either_side(study, tmp_path, cli):
    sides, worth = secondguess.study.show("sides"), [1, 2, 0]
    for name in "ABC":
        simulate_rater(sides, name, lambda turn: 3 + worth[turn.right_condition] - worth[turn.condition], comment="hm")
    found = secondguess.study.results(sides)
    assert found.differences.query("split == 'all'")["mean"].tolist() == [-1, 1, 2]
    assert found.means.query("split == 'all'")[["mean", "counts"]].to_numpy().tolist() == [
        [0, [0, 36, 0, 36, 0]],
        [1.5, [0, 0, 0, 36, 36]],
        [-1.5, [36, 36, 0, 0, 0]],
    ]
    assert (found.agreement["alpha"], found.raters["tells_random"].all()) == (1, True)
    assert findings.headline(found).startswith("SHAP on reviews leads")
    answers = exported(sides, tmp_path)
    assert answers.query("b_method == 'shap' and a_method == 'random'")["rating"].tolist() == [5] * 18
    assert "preferred to" in cli("study", "results", "sides")[1]


def test_the_sentences_claim_no_more_than_the_answers_show(study):
    def after(name, rate, **options):
        simulate_rater(study, name, rate, **options)
        return secondguess.study.results(study)

    assert "too early to compare" in findings.headline(after("first", lambda turn: 1 + turn.text % 5, most=5))
    found = after("second", lambda turn: 1 + turn.text % 5)
    assert findings.headline(found).endswith("under both, the paired difference is 0.00.")
    assert "too early to judge agreement: Krippendorff's alpha is 1.00, on 3" in findings.agreement(found)
    assert after("picky", noisy([5, 1, 3], 0)).raters["tells_random"].tolist() == [None, False, True]


def test_the_headline_goes_by_the_preference_between_the_two_best(study):
    sides = secondguess.study.show("sides")
    for seed in range(4):
        generator = np.random.default_rng(seed)

        def rate(turn, generator=generator):
            # The first has the best mean, for its lead over random, but loses to the second.
            lead = {(0, 1): -int(generator.random() < 0.8), (0, 2): 2, (1, 2): 0}[tuple(sorted(turn[1:]))]
            return 3 - lead if turn[1] < turn[2] else 3 + lead

        simulate_rater(sides, f"S{seed}", rate)
    headline = findings.headline(secondguess.study.results(sides))
    assert headline.startswith(f"{NAMES[1]} is rated above {NAMES[0]}, though against all the others its mean is 0.43")


def test_a_comment_shows_without_any_rating_until_it_is_taken_back(study, cli):
    token = simulate_rater(study, "A", lambda turn: None, comment="unreadable").rpartition("/")[2]
    assert "unreadable" in cli("study", "results", "blind")[1]
    with study.database.writing() as connection:
        RaterSession(connection, token).answer(3, None, "", None)
    assert secondguess.study.results(study).comments.empty


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", ["blind", "sides"])
@pytest.mark.slow
def test_with_little_data_it_says_so(study, name, cli, tmp_path):
    study = secondguess.study.show(name)
    assert "Nobody is invited" in cli("study", "results", name)[1]
    assert exported(study, tmp_path).empty
    for rater, most in (("A", 3), ("B", None)):
        simulate_rater(study, rater, lambda turn: 3, most=most)
        found = json.loads(cli("study", "results", name, "--json")[1])
        assert {line["low"] for line in found["means"] + found["differences"]} == {None}
        assert found["agreement"]["alpha"] is None
        assert "Agreement is undefined" in cli("study", "results", name)[1]


def test_an_export_can_keep_the_history_and_leave_out_what_is_confidential(study, tmp_path):
    token = simulate_rater(study, "=A", lambda turn: 2, most=4, comment="=1+1").rpartition("/")[2]
    with study.database.writing() as connection:
        RaterSession(connection, token).answer(4, 5, "", None)
    final, history = exported(study, tmp_path), exported(study, tmp_path, history=True)
    assert final[["rater", "position", "rating", "attempt", "comment"]].to_numpy().tolist() == [
        ["'=A", 3, 2, 1, "'=1+1"],
        ["'=A", 4, 5, 2, ""],
    ]
    assert history[["rating", "practice", "final"]].to_numpy().tolist()[1:] == [
        [2, True, True],
        [2, False, True],
        [2, False, False],
        [5, False, True],
    ]
    assert final["seconds"].tolist() == [4, 4]
    assert final["text"].tolist() == study.texts["text"][final["text_number"]].tolist()
    assert set(final) - set(exported(study, tmp_path, texts=False, comments=False)) == {"text", "text_pair", "comment"}


def test_links_are_secret_and_warn_of_loopback(study, cli):
    status, out, err = cli("study", "invite", "blind", "Dr Who", "--count=2", "--json")
    made = json.loads(out)["invitations"]
    assert (status, [one["rater"] for one in made], "loopback" in err) == (0, ["Dr Who", "R1", "R2"], True)
    assert not any(one["link"][-48:].encode() in study.database.path.read_bytes() for one in made)
    assert "not https" in cli("study", "invite", "blind", "--base-url=http://rate.example.org")[2]
    _, out, err = cli("study", "invite", "blind", "--base-url=https://rate.example.org/study/")
    assert ("https://rate.example.org/study/r/" in out, err) == (True, "")
    assert "https://rate.example.org/study/r/" in cli("study", "invite", "blind", "R5", "--renew")[1]
    for mistake in (["R1"], ["--base-url=rate.example.org"], ["--count=9999"], ["nobody", "--renew"], ["a", "a"]):
        assert cli("study", "invite", "blind", *mistake)[0] == 2
    assert len(secondguess.study.show(study).raters) == 5


def test_purging_needs_confirmation_and_leaves_no_trace(study, cli, monkeypatch):
    simulate_rater(study, "leaver", lambda turn: 1, comment="a private remark", expertise="rare field")
    simulate_rater(study, "stayer", lambda turn: 5)
    status, _, err = cli("study", "purge", "blind", "--rater=leaver")
    assert (status, "with 38 answers" in err, len(secondguess.study.show(study).raters)) == (2, True, 2)
    for typed, expected in (("yes\n", 2), ("leaver\n", 0)):
        monkeypatch.setattr(
            "sys.stdin", type("Terminal", (), {"isatty": lambda _: True, "readline": lambda _, t=typed: t})()
        )
        assert cli("study", "purge", "blind", "--rater=leaver")[0] == expected
    assert not any(trace in study.database.path.read_bytes() for trace in (b"private remark", b"leaver", b"rare field"))
    found = secondguess.study.results(study)
    assert (found.summary()["withdrawn"], set(found.scores["score"])) == (1, {5})

    turns = []
    simulate_rater(study, "replacement", lambda turn: turns.append(turn))
    assert turns == study.schedule(0)
    secondguess.study.purge("blind", yes=True)
    assert secondguess.study.show("sides").items == 36
    assert cli("study", "purge", "sides", "--yes")[0] == 0
    assert not any(text.encode() in study.database.path.read_bytes() for text in study.texts["text"])
    assert [path.name for path in study.database.path.parent.glob("judgements*")] == ["judgements.sqlite"]


@pytest.mark.parametrize(
    ("statement", "message"),
    [("PRAGMA user_version = 99", "Upgrade"), ("PRAGMA application_id = 7", "other program"), (None, "restore a copy")],
)
def test_a_file_that_is_not_ours_to_write_is_left_alone(study, statement, message, capsys):
    if statement:
        with closing(sqlite3.connect(study.database.path)) as connection:
            connection.execute(statement)
    else:
        study.database.path.write_bytes(b"half a copy" * 100)
    before = study.database.path.read_bytes()
    for work in (secondguess.study.results, secondguess.study.invite):
        with pytest.raises(UserError, match=message):
            work("blind")
    secondguess.delete("reviews")
    assert "may still hold texts" in capsys.readouterr().err
    assert study.database.path.read_bytes() == before


def test_reading_makes_no_file(run, workspace):
    secondguess.delete("reviews")
    assert (secondguess.study.list(), list(workspace.glob("judgements*"))) == ([], [])
