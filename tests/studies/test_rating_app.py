"""The raters' app over HTTP, with no script."""

import re
import sqlite3
from contextlib import closing

import pytest
from starlette.testclient import TestClient

import secondguess
from secondguess.store import database
from secondguess.studies import raters
from secondguess.studies.rating.app import make_app
from tests.samples import AWKWARD


@pytest.fixture
def client(study):
    return TestClient(make_app(study.database))


def started(client, study, name="A"):
    (invitation,) = secondguess.study.invite(study, name)
    client.post(path := invitation.link.removeprefix(raters.BASE_URL), data={"consent": "yes"})
    return path


def heading(reply):
    return re.search("<h1>(.*)</h1>", reply.text)[1]


def stored(study):
    return secondguess.study.show(study).answers[["position", "rating", "comment"]].fillna(0).to_numpy().tolist()


@pytest.mark.parametrize("name", ["blind", "sides"])
@pytest.mark.slow
def test_a_rater_goes_through_and_learns_no_name(client, study, name):
    study = secondguess.study.show(name)
    path = secondguess.study.invite(study, ["Alice", "Bob"])[0].link.removeprefix(raters.BASE_URL)
    replies = [client.get(path), client.post(path, data={"position": 1, "rating": 3})]
    assert all("Your consent" in reply.text and "passage" not in reply.text for reply in replies)
    replies.append(client.post(path, data={"consent": "yes"}))
    for position in range(1, 39):
        replies.append(client.post(path, data={"position": position, "rating": "skip" if position == 9 else 4}))
    assert [heading(replies[at]) for at in (2, 4, 39, 40)] == [
        "Practice 1 of 2",
        "Item 1 of 36",
        "Item 36 of 36",
        "Thank you",
    ]
    assert 'href="?item=9"' in replies[-1].text
    replies += [client.get(f"/static/rating.{kind}") for kind in ("css", "js")]
    sent = " ".join(f"{reply.headers} {reply.text}" for reply in replies).lower()
    assert not re.findall(r"\b(tatu|shap|attention|random|trusted|reviews|blind|sides|bob|condition)\b", sent)

    # Once the highlights are taken out, the pages of one text are the same.
    bare = {}
    for turn, reply in zip(study.schedule(0)[3:], replies[5:40], strict=True):
        page = re.sub(r'</?mark[^>]*>|Item \d+|(value="|item=)\d+', "", reply.text)
        assert bare.setdefault(turn.text, page) == page


def test_repeats_add_nothing_and_a_change_of_mind_keeps_both(client, study):
    path = started(client, study)
    for form in (
        {"rating": 2, "comment": "first"},
        {"rating": 2, "comment": "first"},
        {"rating": 2},
        {"rating": "skip"},
        {"rating": 5},
        {"rating": 5, "revisited": "yes", "seconds": "nan"},
    ):
        assert heading(client.post(path, data={"position": 1} | form)) == "Practice 2 of 2"
    assert stored(study) == [[1, 2, "first"], [1, 5, "first"], [1, 5, ""]]
    assert re.search(r'value="5"[^>]*aria-current', client.get(f"{path}?item=1").text)
    assert heading(client.get(f"{path}?item=30")) == heading(client.get(f"{path}?item=x")) == "Practice 2 of 2"


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"position": 2, "rating": 3},
        {"position": 1, "rating": 6},
        {"position": 1},
        {"position": 1, "rating": 3, "comment": "x" * 2001},
    ],
)
def test_a_bad_answer_is_refused_and_the_item_stays(client, study, form):
    reply = client.post(started(client, study), data=form)
    assert (reply.status_code, heading(reply), stored(study)) == (400, "Practice 1 of 2", [])


def test_only_a_live_link_gets_anything(client, study):
    revoked, replaced, other = (started(client, study, name) for name in "ABC")
    client.post(replaced, data={"position": 1, "rating": 3})
    secondguess.study.revoke(study, "A")
    (renewed,) = secondguess.study.invite(study, "B", renew=True)
    for path in (revoked, replaced, other[:-1], "/r/None", "/", "/r/", "/failures", "/static/frame.html"):
        for reply in (client.get(path), client.post(path, data={"position": 1, "rating": 1})):
            assert (reply.status_code in (404, 405), "passage" in reply.text) == (True, False)
    assert heading(client.get(renewed.link.removeprefix(raters.BASE_URL))) == "Practice 2 of 2"
    assert TestClient(make_app(study.database, "sides")).get(other).status_code == 404
    assert client.post(other, content=b"comment=" + b"x" * 100_000).status_code == 413
    assert stored(study) == [[1, 3, ""]]


def test_a_failed_write_says_so_and_keeps_the_comment(client, study, monkeypatch):
    path = started(client, study)
    monkeypatch.setattr(database, "WAIT_SECONDS", 0.05)
    with closing(sqlite3.connect(study.database.path, isolation_level=None)) as reader:
        reader.executescript("BEGIN; SELECT * FROM studies")  # A reader lets the write begin, but not commit.
        reply = client.post(path, data={"position": 1, "rating": 3, "comment": "long thoughts"})
    assert (reply.status_code, heading(reply), stored(study)) == (503, "Practice 1 of 2", [])
    assert ("was not saved" in reply.text, "long thoughts" in reply.text, "sqlite" in reply.text) == (True, True, False)


def test_a_preview_counts_nowhere_and_follows_an_exclusion(client, study):
    path = raters.preview_link(study.database, study.name, "")
    assert client.get(path).status_code == 404
    client = TestClient(make_app(study.database, previews=True))
    client.post(path, data={"consent": "yes"})
    assert "Preview of text 14" in client.post(path, data={"position": 1, "rating": 3}).text
    assert not secondguess.study.exclude(study, [13, 14]).is_locked
    assert (heading(client.get(path)), stored(study)) == ("Item 1 of 36", [])


def test_users_text_stays_text_and_the_label_can_be_hidden(awkward_run):
    conditions, wording = [(awkward_run, "attention"), (awkward_run, "random")], " ".join(AWKWARD)
    options = {"question": wording, "scale": AWKWARD, "instructions": wording, "consent": wording, "show_label": False}
    study = secondguess.study.create(wording, conditions, texts=2, practice=0, **options)
    path = started(client := TestClient(make_app(study.database)), study)
    client.post(path, data={"position": 1, "rating": 1, "comment": f"</textarea>{wording}"})
    for page in (client.get(f"{path}?item={position}").text for position in (0, 1)):
        assert "&lt;script&gt;alert(1)" in page
        assert not any(markup in page for markup in ("<script>", "<!--", "</textarea>a", "true class"))
