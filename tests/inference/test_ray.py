"""On a Ray cluster of two workers, which these tests start on this machine."""

import json
import os
import shutil
import signal

import numpy as np
import pandas as pd
import psutil
import pytest

import secondguess
from secondguess import UserError
from secondguess.gates import file_scoring
from secondguess.inference import cluster, passes
from tests.samples import free_port, reviews

pytestmark = pytest.mark.slow

OWN_CODE = """
import transformers

class Model(transformers.BertForSequenceClassification):
    def forward(self, *arguments, **options):
        output = super().forward(*arguments, **options)
        output.logits = 2 * output.logits
        return output
"""


@pytest.fixture(scope="module")
def local():
    """Connected once, since Ray takes some seconds to start."""
    with cluster.cluster_at("local", 2) as started:
        started.uses_gpus("cpu")
        yield {"ray": "local", "ray_workers": 2, "device": "cpu", "progress": False}


def workers():
    return [
        one for one in psutil.Process().children(recursive=True) if "MapBatches(_Worker)" in " ".join(one.cmdline())
    ]


def test_a_worker_that_is_killed_loses_and_doubles_no_row(local, model_folder, base_folder, tmp_path, monkeypatch):
    run = secondguess.analyze(
        model_folder, reviews(400), encoder=base_folder, mc_passes=0, device="cpu", progress=False
    )
    gate, data = secondguess.gate(run, risk=0.5, estimator="combined", out=tmp_path / "gate").out, reviews(600)
    data.loc[7, "text"] = ""
    monkeypatch.setattr(file_scoring, "PIECE_ROWS", 20)
    secondguess.score(gate, data, out=tmp_path / "here.parquet", device="cpu", progress=False)
    saved, killed, save_shard = [], [], cluster.save_shard

    def save_and_kill(shard, content):
        save_shard(shard, content)
        saved.append(shard)
        if len(saved) == 3:
            killed.extend(workers())
            os.kill(killed[0].pid, signal.SIGKILL)

    monkeypatch.setattr(cluster, "save_shard", save_and_kill)
    found = secondguess.score(gate, data, out=tmp_path / "shards", **local)
    assert (len(killed), len(saved), len(set(saved)), found["rows"]) == (2, 30, 30, 600)
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "shards"), pd.read_parquet(tmp_path / "here.parquet"), rtol=1e-4
    )


def test_an_analysis_equals_a_local_one_also_with_the_models_own_code(local, model_folder, tmp_path, monkeypatch):
    folder = shutil.copytree(model_folder, tmp_path / "model")
    (folder / "own.py").write_text(OWN_CODE)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(
        json.dumps(config | {"auto_map": {"AutoModelForSequenceClassification": "own.Model"}})
    )
    monkeypatch.setattr(passes, "CHUNK_TEXTS", 64)
    options = {"mc_passes": 2, "precision": "fp32", "trust_remote_code": True}
    here = secondguess.analyze(folder, reviews(200), name="here", device="cpu", progress=False, **options)
    there = secondguess.analyze(folder, reviews(200), name="there", **options, **local)
    np.testing.assert_allclose(there.embeddings, here.embeddings, atol=1e-5)
    np.testing.assert_allclose(there.attention(150).scores, here.attention(150).scores, atol=1e-5)
    columns = ["text", "prediction", "confidence", "u_sr", "u_mc_smp", "u_mc_pv", "u_md", "u_tatu"]
    pd.testing.assert_frame_equal(there.to_frame()[columns], here.to_frame()[columns], rtol=1e-3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ray": "ray://127.0.0.1:1"}, "does not work over ray://"),
        ({"ray": "nowhere"}, "HOST:PORT"),
        ({"ray": f"127.0.0.1:{free_port()}"}, "No Ray cluster answers"),
        ({"ray": None}, "needs a cluster"),
        ({"ray_workers": 0}, "1 or more"),
        ({"ray_workers": 10**6}, "lower --ray-workers"),
        ({"device": "cuda:1"}, "auto, cpu or cuda"),
    ],
    ids=range(7),
)
def test_mistakes_are_named(local, model_folder, options, cause):
    with pytest.raises(UserError, match=cause):
        secondguess.analyze(model_folder, reviews(20), **local | options)
