import json
import math
import os
import shutil

import numpy as np
import openai
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import secondguess
from secondguess.errors import UserError
from secondguess.models.chat.prompts import message_for
from secondguess.models.chat.reading import Token, class_in, probabilities_of, weights_from_logprobs
from secondguess.task import NO_ANSWER
from tests.models import chat_server
from tests.models.mock_chat import by_mood, completion, mock_chat
from tests.samples import CLASSES, free_port, reviews

KEY = "sk-a-key-for-tests-0123456789"
PROMPT = "Review: {text}\nIs this review positive or negative? Answer with one word."
REAL = pd.DataFrame(
    {
        "text": ["What a wonderful film, I loved it!", "Dull, far too long and badly acted.", "The best day ever."],
        "label": ["positive", "negative", "positive"],
    }
)


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    if chat_server.PROGRAM is None:
        assert not os.environ.get("CI"), "make test installs llama.cpp in CI"
        pytest.skip("needs llama.cpp's llama-server")
    weights = chat_server.write_gguf(tmp_path_factory.mktemp("chat") / "model.gguf")
    with chat_server.serving(weights, KEY) as url:
        yield url
    weights.unlink()


def analyze(url, rows=None, **options):
    options = {"classes": CLASSES, "encoder": "none", "progress": False, "name": "chat"} | options
    return secondguess.analyze("small", reviews(12) if rows is None else rows, endpoint=url, **options)


@pytest.mark.slow
def test_a_real_servers_predictions_and_logprobs_are_those_that_its_client_gives(endpoint, monkeypatch):
    classes = ["negative", "positive"]
    run = analyze(endpoint, REAL, classes=classes, prompt=PROMPT)
    client = openai.OpenAI(base_url=endpoint)
    for text, found, shares in zip(REAL["text"], run.to_frame()["prediction"], run.probabilities(), strict=True):
        messages = [{"role": "user", "content": PROMPT.format(text=text)}]
        options = {"temperature": 0, "max_tokens": 24, "logprobs": True, "top_logprobs": 20}
        (choice,) = client.chat.completions.create(model="small", messages=messages, **options).choices
        token = next(one for one in choice.logprobs.content if one.token.strip().lower() in classes)
        assert found == token.token.strip().lower()
        own = [sum(math.exp(r.logprob) for r in token.top_logprobs if r.token.strip().lower() == c) for c in classes]
        assert shares[:2] == pytest.approx(np.divide(own, sum(own)), abs=0.02)

    sampled = analyze(endpoint, REAL[:1], classes=classes, prompt=PROMPT, samples=2, name="sampled")
    assert sampled.rows.at[0, "prediction"] == run.rows.at[0, "prediction"]
    monkeypatch.setenv("OPENAI_API_KEY", "another")
    with pytest.raises(UserError, match=r"answered 401.*Check the key in OPENAI_API_KEY"):
        analyze(endpoint, REAL, classes=classes, name="refused")


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (" Positive", "positive"),
        ('**"negative"**.', "negative"),
        ("Very positive! The writer is delighted.", "very_positive"),
        ("<think>Negative, perhaps.</think>\npositive", "positive"),
        ("This review is negative.", "negative"),
        ("**Sentiment:** positive", "positive"),
        ("It is not positive.", None),
        ("The wrong answer is positive", None),
        ("positive or negative", None),
        ("Negative: positive", None),
        ("The mood is a negative", "negative"),
        ("posi", None),
        ("", None),
    ],
)
def test_an_answer_is_read_and_never_guessed(answer, expected):
    classes = ["negative", "positive", "very_positive"]
    assert class_in(answer, classes) == (expected and classes.index(expected))


def test_an_article_may_be_a_class_and_a_list_of_scores_is_none():
    assert class_in("The answer is A", ["A", "B"]) == 0
    assert class_in("negative: 0\npositive: 1", ["0", "1"]) is None


def test_classes_that_share_a_first_token_are_told_apart_by_the_next():
    def token(text, shares):
        return Token(text, math.log(shares[text]), [(rival, math.log(share)) for rival, share in shares.items()])

    classes = ["card", "card_lost", "card_late", "refund", "other"]
    tokens = [
        token(" card", {" card": 0.6, "Ref": 0.2, "refund": 0.05, "Card": 0.03, "I": 0.1}),
        token("_", {"_": 0.9, ".": 0.1}),
        token("lost", {"lost": 0.75, "late": 0.25}),
        token(".", {".": 0.5, "!": 0.5}),
    ]
    expected = [0.01 + 0.06, 0.01 + 0.54 * 0.75, 0.01 + 0.54 * 0.25, 0.25, 0.03 / 2]
    assert weights_from_logprobs(tokens, classes, 1) == pytest.approx(expected)
    assert probabilities_of(0, np.array([0.4, 0.6])).argmax() == 0
    outside = [Token("yes", -9999.0, [("no", -9999.0)])]
    assert np.isfinite(np.log(probabilities_of(0, weights_from_logprobs(outside, ["yes", "no"], 0)))).all()


def test_a_prompt_is_sent_as_written_and_a_text_stays_text():
    assert (
        message_for('{"a": 1} Good or bad? {text}', ("{classes}",), ["good", "bad"])
        == '{"a": 1} Good or bad? {classes}'
    )
    assert (
        message_for("Judge.", ("A", "B"), ["x1", "x2"])
        == "Judge.\n\nAnswer with exactly one of these: x1, x2\n\nA\n\nB"
    )


def test_answers_of_no_class_are_errors_that_are_shown_and_never_accepted(workspace, cli):
    rows = reviews(500)
    stray = (rows["text"].str.contains("lamp") & rows["text"].str.contains("grey")).to_numpy()
    with mock_chat() as server:
        run = analyze(server.url, rows)
        found, frame = run.summary(), run.to_frame()
        assert found["classes"] == CLASSES and "no_class_answers" in found["warning_codes"]
        assert found["no_class_answers"] == {"rows": stray.sum(), "commonest": {"I would rather not say.": stray.sum()}}
        assert np.array_equal(frame["prediction"] == NO_ANSWER, stray) and run.rows["wrong"][stray].all()
        assert (
            np.array_equal(frame["answer"].notna(), stray) and frame["u_sr"][stray].min() > frame["u_sr"][~stray].max()
        )
        assert set(frame["confidence"][~stray].round(3)) == {round(0.8 / 0.9, 3), round(0.5 / 0.9, 3)}
        test = frame[run.is_test]
        assert found["macro_f1"] == pytest.approx(
            f1_score(test["label"], test["prediction"], labels=CLASSES, average="macro")
        )
        secondguess.gate(run, risk=0.4, unfamiliar=0, out=workspace / "gate")
        good, lost = secondguess.load(workspace / "gate").predict(["a lovely lamp", "a grey lamp"])
        assert (good.decision, lost.reason, lost.shortlist and NO_ANSWER in lost.shortlist) == (
            "accept",
            "no_class",
            False,
        )
        assert "takes up to" in cli("explain", "chat", "--rows=1", "--methods=occlusion")[2]
        secondguess.report(run, out=workspace / "report.html")
        assert {request["key"] for request in server.requests} == {f"Bearer {KEY}"}
    assert not [path for path in workspace.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
    secondguess.delete("chat")
    assert not run.folder.exists()


def test_it_says_its_cost_first_keeps_to_its_concurrency_and_resumes(cli, tmp_path):
    reviews(30).to_csv(file := tmp_path / "rows.csv", index=False)
    (prompt := tmp_path / "prompt.txt").write_text("Which of {classes}?\r\n{text}")
    with mock_chat(pause=0.02) as server:
        server.reply = lambda request: by_mood(request) if len(server.requests) <= 10 else (503, {"error": "Down"})
        options = ["--endpoint", server.url, "--classes", ",".join(CLASSES), "--prompt", prompt, "--concurrency=3"]
        command = "analyze", "small", file, *options, "--encoder=none", "--json"
        status, _, said = cli(*command)
        assert status == 2 and "takes up to 30 requests" in said and "answered 503: Down" in said
        assert 1 < server.most_at_once <= 3 and server.requests[0]["messages"][0]["content"].startswith("Which of neg")
        failures = iter([(429, {}), (500, {})])
        server.reply, server.requests = lambda request: next(failures, None) or by_mood(request), []
        status, out, said = cli(*command)
        assert (status, len(server.requests), json.loads(out)["status"]) == (0, 22, "complete")
        assert "takes up to 20 requests" in said
        assert cli(*command, "--seed=1")[0] == 0 and len(server.requests) == 22


def test_what_a_reasoning_model_refuses_is_dropped_and_samples_take_the_place_of_logprobs(capsys):
    def reply(request):
        for name, advice in (("max_tokens", " Use 'max_completion_tokens'."), ("temperature", ""), ("logprobs", "")):
            if name in request:
                return 400, {"error": {"message": f"'{name}' is not supported with this model.{advice}"}}
        return 200, completion(
            "Hm" if request["seed"] == 9 else "negative" if request["seed"] in (1, 2) else "positive"
        )

    with mock_chat(reply) as server:
        run = analyze(server.url, reviews(2), progress=True)
    assert (
        len(server.requests) == 3 + 2 * 11 and "no logprobs, so this takes up to 22 requests" in capsys.readouterr().err
    )
    assert run.probabilities()[0, :3] == pytest.approx((np.array([2, 0, 7]) + 1 / 3) / 10, abs=1e-4)


def test_a_text_that_the_server_refuses_does_not_stop_the_others():
    rows = pd.concat([pd.DataFrame({"text": ["long " * 99], "label": ["neutral"]}), reviews(5)], ignore_index=True)
    with mock_chat(lambda r: (400, {"error": "Too long"}) if "long long" in str(r) else by_mood(r)) as server:
        frame = analyze(server.url, rows).to_frame()
    assert frame["prediction"][0] == NO_ANSWER and "400: Too long" in frame["answer"][0]


def test_a_server_that_refuses_everything_stops_the_job_and_leaves_no_answer(workspace):
    with mock_chat(lambda r: (400, {"error": "No credit"}) if len(server.requests) > 5 else by_mood(r)) as server:
        with pytest.raises(UserError, match="No credit"):
            analyze(server.url, reviews(30), name="paid", prompt="My secret example. {text}")
        server.reply = lambda request: (200, completion("neutral", {"neutral": 0.9}))
        run = analyze(server.url, reviews(30), name="paid", prompt="My secret example. {text}")
    assert not run.to_frame()["answer"].astype(str).str.contains("credit").any()
    pages = [
        secondguess.report(run, out=workspace / f"{texts}.html", texts=texts).read_text() for texts in (True, False)
    ]
    assert ["secret example" in page for page in pages] == [True, False]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((401, {"error": {"message": f"{KEY} is wrong"}}), r"401: \[key\] is wrong. Check the key in OPENAI_API_KEY"),
        ((404, {"detail": "Not Found"}), "usually ends in /v1"),
        ((400, {"error": {"message": "No such model"}}), "400: No such model"),
        ((429, {"error": "Slow down"}), "lower --concurrency"),
        ((200, "<html>A page</html>"), "is no chat completion"),
        ((200, {"choices": []}), "is no chat completion"),
        ((200, completion(None, finish="length")), "Raise --answer-tokens"),
    ],
)
def test_a_fault_is_explained(reply, message):
    with mock_chat(lambda request: reply) as server, pytest.raises(UserError, match=message):
        analyze(server.url)
    assert len(server.requests) == (6 if reply[0] == 429 else 1)


def test_mistakes_are_named_and_repeat_no_secret(monkeypatch):
    monkeypatch.setattr("secondguess.models.chat.server.RETRIES", 0)
    closed = f"http://127.0.0.1:{free_port()}/v1"
    for url, options, message in (
        (closed, {}, "cannot be reached"),
        ("localhost:8080", {}, "must be an address"),
        (closed.replace("//", f"//me:{KEY}@"), {}, "may hold no password"),
        (closed, {"key_variable": KEY}, "never the key itself"),
        (closed, {"classes": None}, "List them with --classes"),
        (closed, {"prompt": "absent.txt"}, "is not there"),
        (closed, {"multi_label": True}, "is not for a chat model"),
        (closed, {"max_length": 9}, "this is a chat model"),
    ):
        with pytest.raises(UserError, match=message) as caught:
            analyze(url, **options)
        assert KEY not in str(caught.value)


def test_a_copied_run_sends_nothing_to_its_server(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    with mock_chat() as server:
        run, server.requests = analyze(server.url), []
        shutil.rmtree(tmp_path / "state")
        with pytest.raises(UserError, match="would be sent the texts and any key"):
            secondguess.explain(run, rows=1, progress=False)
        assert server.requests == []
