import io
import json
import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import secondguess
from secondguess import UserError
from secondguess.comparison import changes
from secondguess.reporting.tables import Table
from tests.dashboard.test_pages import figure, markup, visit, words
from tests.samples import AWKWARD


def imported(name, *, task=0, skill=1.0, noise=0, **options):
    labels = np.random.default_rng(task).integers(2, size=300)
    logits = skill * (2 * labels - 1) + np.random.default_rng([task, noise, 1]).normal(size=300)
    return secondguess.import_(
        logits=logits,
        labels=labels,
        text=[f"text {task} {n}" for n in range(300)],
        name=name,
        progress=False,
        **options,
    )


@pytest.mark.slow
def test_seeds_are_averaged_by_model_and_task_and_the_best_is_bold():
    runs = {
        (task, model): [imported(f"{task}-{model}-seed{seed}", task=n, skill=skill, noise=seed) for seed in range(3)]
        for n, task in enumerate(["news", "films"])
        for model, skill in (("small", 0.6), ("large", 1.5))
    }
    compared = secondguess.compare(*runs.values())
    assert compared.lineup.drop_duplicates().to_numpy().tolist() == [list(key) for key in runs]
    table = compared.estimators()
    areas = [100 * run.estimators["sr"]["e_aurc"] for run in runs["films", "large"]]
    cell = table.cells.set_index(["Model", "Estimator"]).at[("large", "SR"), "films"]
    assert cell == f"{np.mean(areas):.2f} ± {np.std(areas, ddof=1):.2f}"
    assert {table.cells.iat[line, 1] for line, _ in table.best} - {"Combined"} == {"SR", "Entropy"}  # It may equal SR.
    assert f"**{cell}**" in table.to_markdown()
    assert r"\textbf{" + cell.replace("±", r"$\pm$") + "}" in table.to_latex()
    numbers = pd.read_csv(io.StringIO(table.to_csv())).set_index(["model", "estimator", "column"])
    assert numbers.loc[("large", "SR", "films")].tolist() == pytest.approx([np.mean(areas), np.std(areas, ddof=1), 3])
    scores = compared.scores()
    assert {scores.cells.iat[line, 1] for line, _ in scores.best} == {"large"}
    assert ["different sets of data" in warning for warning in compared.warnings] == [True]
    assert secondguess.compare(runs["news", "small"], seeds=False).scores().cells.shape == (3, 3)


def test_a_tie_names_no_winner():
    assert "are equally accurate" in secondguess.compare([imported("a"), imported("b")]).findings()[0]


def test_it_warns_only_when_the_test_rows_differ():
    runs = imported("a"), imported("b", noise=1), imported("c", seed=1)
    assert secondguess.compare(runs[:2]).warnings == []
    shared = (runs[0].is_test & runs[2].is_test).sum()
    assert f"they share {shared} of {runs[0].is_test.sum()} and" in secondguess.compare(runs).warnings[0]


def test_fixed_and_broken_rows_are_matched_by_content():
    first, frame = imported("a"), imported("b", skill=2, noise=1).to_frame()
    shuffled = frame.sample(frac=1, random_state=0)
    logits = np.where(shuffled["prediction"] == "LABEL_1", 2.0, -2.0)
    columns = {
        "labels": (shuffled["label"] == "LABEL_1").astype(int),
        "text": shuffled["text"],
        "split": shuffled["split"],
    }
    second = secondguess.import_(logits=logits, **columns, name="shuffled", progress=False)
    before, after = first.rows["wrong"], frame["label"] != frame["prediction"]
    compared = secondguess.compare(first, second)
    assert compared.changes().groupby("change")["row"].agg(set).to_dict() == {
        "fixed": set(before.index[before & ~after]),
        "broken": set(before.index[~before & after]),
    }
    fixed, broken = ((rows & first.is_test).sum() for rows in (before & ~after, ~before & after))
    shared = changes.shared_rows(first, second)
    assert changes.mcnemar(first, shared) == pytest.approx(stats.binomtest(fixed, fixed + broken).pvalue)
    assert "no row in common" in secondguess.compare(first, imported("other", task=1)).changes_table().caption


def test_a_table_keeps_names_as_text_in_every_form():
    cells = pd.DataFrame({"=cmd|x": [*AWKWARD, "[a] 50% & b_c \\input{x}\n# d"]})
    table = Table("Names", cells, cells)
    assert r"{[}a] 50\% \& b\_c \textbackslash{}input\{x\} \# d" in table.to_latex()
    assert all(line.replace("\\|", "").count("|") == 2 for line in table.to_markdown().splitlines())
    assert r"\!\[x\](y)" in table.to_markdown()
    assert "<script>" not in table.to_html()
    assert "'=1+1" in table.to_csv()


@pytest.mark.skipif(not shutil.which("pdflatex") and not os.environ.get("CI"), reason="needs pdflatex, with booktabs")
def test_the_latex_compiles(tmp_path):
    compared = secondguess.compare([imported(f"a_b-seed{seed}", noise=seed) for seed in range(2)] + [imported("c")])
    cells = pd.DataFrame({"~^\\ <a> | é": [*AWKWARD, "[a] 50% & b_c \\input{x}\n# d", "* −1 ± 2 × 3 – “5”…"]})
    tables = compared.scores(), compared.estimators(), compared.calibration(), Table("Names", cells, cells)
    body = "\n".join(table.to_latex() for table in tables)
    source = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "paper.tex").write_text(source, encoding="utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-800:]


@pytest.mark.slow
def test_the_command_and_the_page(run, tatu_run, cli, tmp_path, toy_attack):
    secondguess.attack(run, kinds="typos", rows=20, progress=False)
    status, out, _ = cli(
        "compare", "reviews", "trusted", "--table", "calibration", "--out", tmp_path / "t.tex", "--json"
    )
    lines = pd.DataFrame(json.loads(out)["calibration"]).set_index(["probabilities", "column"])["mean"]
    assert lines["TATU", "ECE"].item() == pytest.approx(tatu_run.evaluation["calibration"]["tatu"]["ece"])
    assert (
        lines["Raw", "ECE, shifted"].item()
        == secondguess.show("reviews").shifts["typos"]["shifted"]["calibration"]["raw"]["ece"]
    )
    assert (status, (tmp_path / "t.tex").read_text().startswith(r"\begin{tabular}")) == (0, True)
    assert "Task score" in cli("compare", "reviews", "trusted")[1]
    assert cli("compare", "reviews", "--table", "changes")[0] == cli("compare", "reviews", "--out", "t.xls")[0] == 2

    app = visit("compare", runs=["reviews", "trusted"])
    fixed = (run.rows["wrong"] & ~tatu_run.rows["wrong"]).sum()
    assert (
        f"trusted fixes {fixed} of the errors of reviews"
        in cli("compare", "reviews", "trusted", "--table", "changes")[1]
    )
    assert "The rows behind a line" in [header.value for header in app.header]
    assert (markup(app).count("<table>"), len(figure(app, "risks")["data"])) == (4, 2)


def test_a_run_with_no_labels_cannot_be_compared():
    with pytest.raises(UserError, match="needs labels"):
        secondguess.compare(imported("a"), secondguess.import_(logits=[2.0, -3.0], progress=False))
    assert "That is one run" in words(visit("compare"))


def test_only_seeds_count_as_seeds(workspace):
    runs = [imported("bert-seed1"), imported("bert-seed2", noise=1), imported("bert-seed3", noise=2, sue_norm="l1")]
    runs += [imported("bert-seed4", sue_atoms=8), imported("bertweet", noise=3)]
    assert secondguess.compare(runs).lineup["model"].tolist() == ["bert", "bert", "bert (2)", "bert (3)", "bertweet"]
    with pytest.raises(UserError, match="Two of these runs"):
        secondguess.compare(runs[0], imported("bert-seed1", workspace=workspace / "elsewhere"))
