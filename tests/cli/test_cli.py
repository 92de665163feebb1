import json
import os
import shlex
import socket
import subprocess
import time
import webbrowser
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
import pytest

import secondguess
from secondguess import addresses
from secondguess.analysis import reports
from tests.samples import AWKWARD, command, run_command, save, tiny_model

pytestmark = pytest.mark.slow


def test_analyze_prints_one_json_object(model_folder, data_file):
    result = run_command("analyze", model_folder, data_file, "--name", "first", "--mc-passes", 2, "--json")
    found = json.loads(result.stdout)
    assert result.returncode == 0
    assert "Predicting 600 rows" in result.stderr
    assert {
        "run",
        "rows",
        "accuracy",
        "macro_f1",
        "estimators",
        "calibration",
        "saliency",
        "warnings",
    } <= set(found)
    assert {"ece", "brier", "nll"} <= set(found["calibration"]["scaled"])
    assert found == secondguess.show("first").summary()


def test_inspect_list_show_and_delete(cli, run, data_file, workspace):
    described = json.loads(cli("inspect", data_file, "--json")[1])
    assert [described[key] for key in ("rows", "text", "pair", "label", "warnings")] == [
        600,
        "text",
        None,
        "label",
        [],
    ]
    assert described["classes"] == pd.read_csv(data_file)["label"].value_counts().to_dict()
    assert "600 rows, read as CSV" in cli("inspect", data_file)[1]
    assert json.loads(cli("list", "--json")[1])["runs"][0]["run"] == "reviews"
    assert "complete" in cli("list")[1]
    assert f"right on {run.evaluation['accuracy']:.1%}" in cli("show", "reviews")[1]

    (workspace / "judgements.sqlite").write_text("kept")
    assert cli("delete", "reviews")[0] == 0
    assert "No runs yet" in cli("list")[1]
    assert (workspace / "judgements.sqlite").read_text() == "kept"
    assert list((workspace / "cached_runs").iterdir()) == []


def test_an_ascii_terminal_still_gets_the_results(run):
    result = run_command("show", "reviews", PYTHONIOENCODING="ascii")
    assert (result.returncode, result.stderr) == (0, "")
    assert "MC-BALD" in result.stdout


def test_the_workspace_option_goes_before_or_after_the_command(cli, finished_run):
    elsewhere = finished_run.folder.parents[1]
    assert "No runs yet" in cli("list")[1]
    assert "reviews" in cli("list", "--workspace", elsewhere)[1]
    assert "reviews" in cli("--workspace", elsewhere, "list")[1]


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_export_keeps_every_digit(cli, run, data_file, tmp_path, suffix):
    out = tmp_path / f"rows.{suffix}"
    assert cli("export", "reviews", "--out", out)[0] == 0
    table = {
        "parquet": pd.read_parquet,
        "csv": pd.read_csv,
        "jsonl": lambda path: pd.DataFrame(map(json.loads, path.read_text().splitlines())),
    }[suffix](out)
    fixed = ["row", "split", "text", "text_pair", "label", "prediction", "confidence"]
    assert list(table) == [*fixed, *(f"u_{key}" for key in run.estimators), "problem", "shop", "price"]
    assert table["u_sue"].tolist() == run.scores["sue"].tolist()
    assert table[["text", "label"]].equals(pd.read_csv(data_file)[["text", "label"]])
    assert secondguess.inspect(out)["classes"] == secondguess.inspect(data_file)["classes"]


def test_a_files_column_never_replaces_one_of_ours(model_folder, data_file):
    data = pd.read_csv(data_file).assign(confidence="high", file_confidence="mine")
    frame = secondguess.analyze(model_folder, data, mc_passes=0).to_frame()
    assert frame.iloc[0][["file_file_confidence", "file_confidence"]].tolist() == ["high", "mine"]
    assert frame["confidence"].between(0, 1).all()


def test_markup_and_formulas_stay_text(cli, awkward_run, tmp_path):
    assert awkward_run.name in cli("show", awkward_run.name)[1]
    table = pd.read_csv(secondguess.export(awkward_run, tmp_path / "rows.csv"))
    assert set(table["label"]) == {*AWKWARD[:-1], "'=1+1"}
    assert table["text"].str.startswith("'=1+1").all()
    assert "'=$5 *or* <b>$6" in table
    assert pd.read_parquet(secondguess.export(awkward_run, tmp_path / "rows.parquet"))["text"][0].startswith("=1+1")


def test_the_offered_command_repeats_the_run(cli, model_folder, data_file):
    run = secondguess.analyze(
        model_folder,
        data_file,
        name="it's mine",
        mc_passes=0,
        group="price",
        seed=3,
        label_map={"neutral": 0},
    )
    status, out, _ = cli(*shlex.split(reports.repeat_command(run, with_mc_dropout=True))[1:], "--json")
    found = json.loads(out)
    assert (status, found["run"], found["estimators"]["sue"]) == (0, "it's mine", run.estimators["sue"])
    assert "mc_pv" in found["estimators"]


def test_mistakes_exit_2_and_touch_nothing(cli, run, model_folder, data_file, tmp_path_factory, workspace):
    scratch = tmp_path_factory.mktemp("mistakes")
    model, tokenizer = tiny_model()
    headless = save(scratch / "base", model.bert, tokenizer)
    (scratch / "odd.csv").write_text("text,label\nfine,mixed\n")

    def analyze(*arguments):
        return "analyze", *arguments, "--name", "reviews"

    def snapshot():
        return {path: path.stat().st_mtime_ns for path in workspace.rglob("*")}

    before = snapshot()
    for arguments, cause in {
        analyze(model_folder, scratch / "absent.csv"): "no file at",
        analyze(model_folder, data_file, "--text", "body"): "no column 'body'",
        analyze(scratch / "absent", data_file): "no model folder",
        analyze(data_file, model_folder): "no saved data set",
        analyze(model_folder, scratch / "odd.csv"): "no class for 'mixed'",
        analyze(headless, data_file): "no trained classification head",
        ("show", "revews"): "Its runs are 'reviews'",
        ("delete", ".."): "cannot be a run's name",
        ("export", "reviews", "--out", scratch / "rows.xls"): ".parquet",
        ("export", "reviews", "--out", scratch / "absent" / "rows.csv"): "folder that exists",
        ("export", "reviews", "--out", data_file): "a file that this run is made from",
        ("serve", "--port", 0): "--port",
    }.items():
        status, out, err = cli(*arguments)
        assert (status, out) == (2, ""), arguments
        assert cause in err
    assert snapshot() == before


def test_a_model_that_is_nowhere_exits_2(data_file):
    result = run_command("analyze", "nobody/nothing", data_file, "--json", HF_HUB_OFFLINE="1")
    assert result.returncode == 2
    assert "'nobody/nothing' is not cached" in json.loads(result.stdout)["error"]
    assert "Traceback" not in result.stderr


def test_a_busy_port_is_reported_before_the_analysis(cli, model_folder, data_file):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, err = cli("analyze", model_folder, data_file, "--serve", "--port", taken.getsockname()[1])
    assert (status, secondguess.list()) == (2, [])
    assert "another --port" in err


@pytest.mark.parametrize(
    ("environment", "opens"),
    [({"DISPLAY": ":0"}, True), ({"DISPLAY": ":0", "SSH_TTY": "x"}, False), ({}, False)],
)
def test_a_browser_opens_only_in_front_of_the_user(monkeypatch, capsys, environment, opens):
    opened = []
    monkeypatch.setattr(
        os,
        "environ",
        {k: v for k, v in os.environ.items() if "SSH" not in k and "DISPLAY" not in k} | environment,
    )
    monkeypatch.setattr(addresses, "sys", type("System", (), {"platform": "linux"}))
    monkeypatch.setattr(webbrowser, "open", opened.append)
    with secondguess.serve(wait=False) as dashboard:
        messages, port = capsys.readouterr().err, urlsplit(dashboard.url).port
        files = [Path(urlsplit(address).path) for address in opened]
        assert [(dashboard.url in file.read_text(), file.stat().st_mode & 0o077) for file in files] == [
            (True, 0)
        ] * opens
    assert dashboard.url in messages
    assert not any(file.exists() for file in files)
    assert (f"ssh -L {port}:127.0.0.1:{port} " in messages) != opens


def test_the_dashboard_ends_when_its_command_is_killed():
    with subprocess.Popen(command("serve", "--no-browser", "--json"), stdout=subprocess.PIPE) as process:
        port = urlsplit(json.loads(process.stdout.readline())["url"]).port
        process.kill()
    with pytest.raises(ConnectionError):
        for _ in range(200):
            socket.create_connection(("127.0.0.1", port)).close()
            time.sleep(0.1)


def test_help_and_list_import_no_torch(run):
    for argument in ("--help", "list"):
        result = run_command(argument, PYTHONPROFILEIMPORTTIME="1")
        assert result.returncode == 0
        assert not {"torch", "transformers", "ray"} & {
            line.split("|")[-1].strip() for line in result.stderr.splitlines()
        }
