import pytest

from secondguess.messages import Message
from secondguess_dashboard.wording import for_browser

TWO_FIT = Message("Two columns fit.", "Name one with {label}. Or pass {label_map}.")


@pytest.mark.parametrize(
    ("message", "with_boxes", "shown"),
    [
        (TWO_FIT, True, "Two columns fit. Name one with “Label”."),
        (TWO_FIT, False, "Two columns fit."),
        (Message("It is odd.", "If so, pass {pair:none}."), True, "It is odd. If so, set “Second text” to none."),
        (Message("must start with https://.", subject="base_url"), False, "The base url must start with https://."),
        (Message("There is no column --text. Check it."), True, "There is no column --text. Check it."),
        (Message("It is damaged.", "Run: {shell:{}}", "secondguess show --json"), True, "It is damaged."),
    ],
)
def test_options_become_boxes_or_go_and_users_words_stay(message, with_boxes, shown):
    assert for_browser(message, with_boxes=with_boxes) == shown
