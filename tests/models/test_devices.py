"""Choosing a device that works, and keeping to what MPS can do."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

import secondguess
from secondguess import UserError
from secondguess.estimators import ESTIMATORS, Outputs
from secondguess.models.huggingface import gradients, hardware
from secondguess.models.huggingface.classifier import Classifier
from secondguess.models.huggingface.dropout import UnfusedAttentionDropout
from secondguess.progress import say_once
from secondguess.shift.synonyms.similarity import Similarity
from tests.models.simulated_mps import SimulatedMps
from tests.samples import plain_logits, reviews, tiny_model

NO_KERNEL = RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice.")
TEXTS = reviews(4)["text"].tolist()


@pytest.fixture(autouse=True)
def forget_trials():
    hardware.why_unusable.cache_clear()
    say_once.cache_clear()
    yield
    hardware.why_unusable.cache_clear()


@pytest.fixture
def machine(monkeypatch):
    """Gives the machine these GPUs, each with what its trial does, and returns the list of those that are tried."""

    def build(outcomes, built=("sm_75", "compute_75"), hip=None):
        trial, tried = hardware._trial, []
        gpus = sum(name.startswith("cuda") for name in outcomes)
        properties = SimpleNamespace(name="A card", major=6, minor=1, gcnArchName="gfx1031:xnack-")
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: list(built))
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: properties)
        monkeypatch.setattr(torch.version, "hip", hip)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: "mps" in outcomes)

        def pretend(device):
            if device.type != "cpu":
                tried.append(str(device))
            if isinstance(outcome := outcomes.get(str(device)), Exception):
                raise outcome
            return trial(torch.device("cpu")) if outcome is None else outcome

        monkeypatch.setattr(hardware, "_trial", pretend)
        return tried

    return build


@pytest.fixture
def mps(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    # The simulation does not reach into a backward pass, where a checkpoint computes its tensors again.
    monkeypatch.setattr(gradients, "checkpoint", lambda function, *inputs, **_: function(*inputs))
    monkeypatch.setattr(torch.mps, "get_rng_state", lambda device: None)
    monkeypatch.setattr(torch.mps, "set_rng_state", lambda state, device: None)
    return SimulatedMps()


@pytest.mark.parametrize(
    ("outcomes", "expected", "said"),
    [
        ({}, "cpu", ""),
        ({"cuda:0": None, "mps": None}, "cuda:0", ""),
        ({"mps": None}, "mps", ""),
        ({"cuda:0": NO_KERNEL}, "cpu", "no kernels for the GPU cuda:0 (A card, sm_61), only for sm_75"),
        ({"cuda:0": NO_KERNEL, "cuda:1": None}, "cuda:1", "Using cuda:1 instead."),
        ({"mps": RuntimeError("MPS backend out of memory")}, "cpu", "out of memory. Using the CPU instead."),
        ({"mps": torch.zeros(4, 4)}, "cpu", "wrong result"),
    ],
)
def test_the_first_device_that_works_is_chosen_and_any_other_is_named_once(machine, capsys, outcomes, expected, said):
    tried = machine(outcomes)
    assert [str(hardware.choose_device()) for _ in range(2)] == [expected] * 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", bool(said))
    assert said in err
    assert len(tried) == len(set(tried))


def test_a_named_device_is_never_swapped_for_another(machine):
    tried = machine({"cuda:0": NO_KERNEL, "cuda:1": None})
    assert (str(hardware.choose_device("cpu")), tried) == ("cpu", [])
    for name in ("cuda", "cuda:0"):
        with pytest.raises(UserError, match=r"no kernels.*--device cpu"):
            hardware.choose_device(name)
    for name in ("cuda:3", "mps", "gpu"):
        with pytest.raises(UserError, match=f"no device '{name}'.*auto, cuda:0, cuda:1, cpu"):
            hardware.choose_device(name)


def test_each_training_process_tries_its_own_gpu_alone(machine):
    tried = machine({"cuda:0": None, "cuda:1": None})
    assert [str(hardware.choose_device(first_gpu=1))] == tried == ["cuda:1"]


@pytest.mark.parametrize(
    ("built", "expected"), [("gfx1030", []), ("gfx1031", ["cuda:0"]), ("gfx10-3-generic", ["cuda:0"])]
)
def test_rocm_is_not_tried_without_kernels(machine, built, expected):
    tried = machine({"cuda:0": None}, built=[built], hip="7.0")
    assert [str(hardware.choose_device())] == (expected or ["cpu"])
    assert tried == expected


@pytest.mark.parametrize(("family", "reading"), [("bert", {"long": "windows", "max_length": 8}), ("gpt2", {})])
@pytest.mark.slow
def test_inference_keeps_to_what_mps_can_do_one_thread_at_a_time(mps, family, reading):
    model, tokenizer = tiny_model(family)
    model.register_buffer("class_weights", torch.ones(3, dtype=torch.float64))

    def answers(device):
        trusted = secondguess.load(
            model, tokenizer=tokenizer, device=device, precision="fp32", mc_dropout=0.1, **reading
        )
        shares = [share for one in trusted.predict(TEXTS) for share in one.probabilities.values()]
        maps = [
            trusted.explain(TEXTS[0], method=method)[0].scores
            for method in ("attention", "integrated_gradients", "occlusion")
        ]
        return trusted._model.classifier, np.concatenate([shares, *maps])

    with mps:
        classifier, found = answers("mps")
        samples = classifier.samples(classifier.tokenize(TEXTS), passes=3, seed=0)
    np.testing.assert_allclose(found, answers("cpu")[1], atol=1e-4)
    assert samples.std(axis=1).min() > 0
    assert not mps.unlocked


@pytest.mark.slow
def test_training_and_the_attacks_models_keep_to_what_mps_can_do(mps, base_folder, training_rows, tmp_path):
    options = {"epochs": 1, "long": "windows", "max_length": 10, "progress": False}
    with mps:
        training = secondguess.train(base_folder, training_rows[:60], out=tmp_path / "out", **options)
        found = Similarity(str(base_folder), device="mps")(TEXTS[:2], TEXTS[2:])
    assert training.summary()["device"] == "mps"
    np.testing.assert_allclose(found, Similarity(str(base_folder), device="cpu")(TEXTS[:2], TEXTS[2:]), atol=0.01)


def test_estimators_take_tensors_from_mps(mps):
    generator = np.random.default_rng(0)
    logits, embeddings, samples = (generator.normal(size=(80, *shape)).astype("f") for shape in ((3,), (6,), (4, 3)))
    outputs = Outputs(logits, embeddings, samples, torch.tensor(logits).softmax(dim=1).numpy())
    labels = generator.integers(3, size=80)
    for key in ("sr", "entropy", "md", "mc_bald", "tatu"):
        with mps:
            placed = outputs.apply(lambda array: torch.tensor(array, device="mps"))
            found = ESTIMATORS[key]().fit(placed, labels).score(placed).numpy()
        np.testing.assert_allclose(found, ESTIMATORS[key]().fit(outputs, labels).score(outputs), atol=1e-6)


def test_a_model_that_mps_cannot_run_goes_to_the_cpu(mps, capsys):
    (model, tokenizer), mps.lacks = tiny_model(), {"gelu"}
    with mps:
        with pytest.raises(UserError, match=r"(?s)cannot run on Apple's MPS.*gelu.*--device cpu"):
            Classifier(model, tokenizer, device="mps")
        classifier = Classifier(model, tokenizer)
        found = classifier.predict(classifier.tokenize(TEXTS)).logits
    assert "Using the CPU instead" in capsys.readouterr().err
    np.testing.assert_allclose(found, plain_logits(model, tokenizer, TEXTS), atol=1e-4)


@pytest.mark.parametrize("options", [{"is_causal": True}, {"attn_mask": torch.arange(5)[None] < 3, "scale": 0.3}])
def test_unfused_attention_drops_what_torch_drops(options):
    torch.manual_seed(0)
    query, (key, value) = torch.randn(2, 4, 5, 8), torch.randn(2, 2, 2, 5, 8)

    def attend():
        torch.manual_seed(1)
        kernel = torch.nn.functional.scaled_dot_product_attention
        return kernel(query, key, value, dropout_p=0.3, enable_gqa=True, **options)

    with UnfusedAttentionDropout():
        found = attend()
    torch.testing.assert_close(found, attend())
