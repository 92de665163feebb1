import pytest

from secondguess_dashboard.wording import without_options


@pytest.mark.parametrize(
    ("message", "with_boxes", "shown"),
    [
        ("Two columns fit. Name one with --label.", True, "Two columns fit. Name one with “Label”."),
        ("Two columns fit. Name one with --label.", False, "Two columns fit."),
        ("--base-url must start with https://.", False, "The base url must start with https://."),
        ("There is no column '--text'. Check it.", True, "There is no column '--text'. Check it."),
    ],
)
def test_options_become_boxes_or_go_and_users_words_stay(message, with_boxes, shown):
    assert without_options(message, with_boxes=with_boxes) == shown
