import html
import re

import huggingface_hub
import pytest

import secondguess
from secondguess import UserError
from tests.diagnosis import shop

CARD = "---\r\nlicense: mit\r\n---\r\n# Desk\r\n\r\n## Evaluation\r\n\r\nOur own words.\r\n\r\n## Citation\r\n"


def first_page(path):
    page = path.read_text(encoding="utf-8").partition('class="first-page">')[2].partition("</section>")[0]
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", page)).split())


def test_it_opens_in_plain_words_and_is_small_enough_to_mail(desk_run, tmp_path):
    page = first_page(whole := secondguess.report(desk_run, out=tmp_path / "r.html", risk=0.1))
    worst, share = desk_run.problems[0], secondguess.gate(desk_run, risk=0.1).coverage
    for part in (
        f"right on {desk_run.evaluation['accuracy']:.1%}",
        f"decide {share:.0%} of the texts alone",
        worst.name,
    ):
        assert part in page
    assert worst.typical_errors["text"].iloc[0][:40] in page
    assert not re.search("AURC|ECE|estimator|calibrat|SUE|p ?[<=]", page)
    alone = secondguess.report(desk_run, out=tmp_path / "one.html", risk=0.1, appendix=False)
    assert first_page(alone) == page
    assert "<script" not in alone.read_text(encoding="utf-8")
    assert (alone.stat().st_size < 30_000, whole.stat().st_size < 2_500_000) == (True, True)
    discreet = first_page(secondguess.report(desk_run, out=tmp_path / "r.html", texts=False))
    assert not set(re.findall(r"\w+", discreet)) & {"Quill", *" ".join(shop.INTENTS.values()).split()} - {"train"}


def test_it_says_what_changed_since_the_last_model(desk_run, workspace):
    mended = shop.analyse(*shop.planted("shortcut", "test_labels"), workspace, name="mended")
    out = workspace / "r.html"
    for runs, against in (([mended], None), ([mended, desk_run], None), ([mended], "desk")):
        page = first_page(secondguess.report(*runs, out=out, against=against, appendix=False))
        assert "What changed since the last model? The run mended is" in page
        assert "2 are fixed" in page
    assert "What changed" not in first_page(secondguess.report(mended, out=out, against="none", appendix=False))
    assert "What changed" not in first_page(secondguess.report(desk_run, out=out, appendix=False))


def test_a_model_card_keeps_its_own_text_and_quotes_no_row(desk_run, tmp_path, cli):
    (card := tmp_path / "README.md").write_bytes(CARD.encode())
    for _ in range(2):
        assert cli("report", "desk", "--out", tmp_path / "r.html", "--no-appendix", "--model-card", card)[0] == 0
    text = card.read_bytes().decode()
    assert re.sub(r"(?s)\r\n\r\n<!--.*-->", "", text) == CARD
    assert (text.count("### Results"), text.count("\n")) == (1, text.count("\r\n"))
    assert f"| Accuracy | {desk_run.evaluation['accuracy']:.1%} (" in text
    assert "Quill" not in text and str(tmp_path) not in text
    assert huggingface_hub.ModelCard.load(card).data.license == "mit"
    card.write_bytes(text.replace("writes to here", "").encode())
    with pytest.raises(UserError, match="damaged"):
        secondguess.report(desk_run, out=tmp_path / "r.html", model_card=card)
    secondguess.report(desk_run, out=tmp_path / "r.html", appendix=False, model_card=tmp_path / "new.md")
    assert (tmp_path / "new.md").read_text(encoding="utf-8").startswith("## Evaluation\n")
