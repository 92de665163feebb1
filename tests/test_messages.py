import copy
import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import secondguess
from secondguess import UserError
from secondguess.errors import OptionError
from secondguess.messages import FLATTERING, Message
from secondguess.options import Settings
from secondguess.store.upgrades import message_from_prose
from secondguess_dashboard.wording import for_browser
from tests.samples import reviews


@given(st.text(min_size=1), st.text())
def test_users_text_is_never_taken_for_an_option_or_a_template(cause, value):
    message = Message(cause, "Give {sheet} the name {}!", value, code="odd")
    assert message == f"{cause} Give --sheet the name {value}!"
    assert (message.options, for_browser(message)) == (["sheet"], cause.strip())
    for same in (pickle.loads(pickle.dumps(message)), copy.deepcopy(message)):
        assert (same, vars(same)) == (message, vars(message))


def test_an_error_survives_being_sent_to_another_process():
    for error in (UserError("It failed.", "Pass {device:cpu}."), OptionError("seed", "must be 0.")):
        sent = pickle.loads(pickle.dumps(error))
        assert (type(sent), str(sent), sent.message.options) == (type(error), str(error), error.message.options)


def test_a_runs_warnings_keep_their_codes_and_options_and_are_stored_as_strings(model_folder):
    secondguess.analyze(model_folder, reviews(40), name="cut", max_length=6, mc_passes=0, progress=False)
    run = secondguess.show("cut")
    (cut,) = (warning for warning in run.record.warnings if warning.code == "texts_cut")
    assert cut.options == ["long", "long"] and "--long ends" in cut and "long" not in for_browser(cut)
    assert cut in json.loads((run.folder / "manifest.json").read_text())["warnings"]
    assert all(run.summary()["warning_codes"]) and len(run.summary()["warning_codes"]) == len(run.summary()["warnings"])


@pytest.mark.parametrize(
    ("prose", "code", "shown"),
    [
        ("It was trained on 5 rows. That flatters every figure: use others.", FLATTERING, None),
        ("The label is taken from '{a}'. If that is wrong, pass --label.", "", "The label is taken from '{a}'."),
        ("--label-map names 'x', which no row has.", "", "The label map names 'x', which no row has."),
        ("the analysis was run with --mc-passes 0", "skipped_on_request", "the analysis was run without MC dropout"),
    ],
)
def test_the_prose_of_an_earlier_format_gains_its_code_and_options(prose, code, shown):
    message = message_from_prose(prose)
    assert (message.code, for_browser(message)) == (code, shown or prose)


def test_a_stored_message_is_not_split_inside_quotes():
    found = message_from_prose("The file's label is 'a. --b'. Use it. Or pass --label.")
    assert (found.text, found.advice) == ("The file's label is 'a. --b'. Use it.", "Or pass {label}.")


def test_none_is_refused_where_it_has_no_meaning_and_stored_settings_are_not_checked():
    with pytest.raises(UserError, match="--seed must be from 0"):
        Settings(seed=None)
    assert Settings.stored({"mc_passes": 5000}).mc_passes == 5000
