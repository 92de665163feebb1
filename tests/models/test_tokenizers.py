"""Models whose tokenizer lies elsewhere."""

import hashlib
import json
import shutil

import numpy as np
import pytest

import secondguess
from secondguess import UserError
from secondguess.models.huggingface.hub import is_hub_name
from secondguess.models.huggingface.loading import load_model
from secondguess.models.huggingface.resolve import find_model, find_recorded_model
from secondguess.models.info import ModelRecord
from tests.samples import QUICK_TRAINING, WORDS, byte_tokenizer, plain_logits, reviews, save, tiny_model, tiny_tokenizer


def bare(folder, **options):
    tiny_model(**options)[0].save_pretrained(folder)
    return folder


def saved_tokenizer(folder, tokenizer=None):
    (tokenizer or tiny_tokenizer(segments=True)).save_pretrained(folder)
    return folder


def find_again(source, folder, model=None, tokenizer=None):
    record = ModelRecord.model_validate_json(source.record().model_dump_json())
    return find_recorded_model(record, folder, "the run", source.model is not None, model, tokenizer)


@pytest.mark.slow
def test_a_checkpoint_takes_its_parents_tokenizer_in_every_command(tmp_path):
    folder, data = bare(saved_tokenizer(tmp_path / "out") / "checkpoint-80"), reviews(60)
    run = secondguess.analyze(folder, data, mc_passes=0, precision="fp32", progress=False)
    np.testing.assert_allclose(run.logits, plain_logits(*tiny_model(), data["text"]), atol=1e-4)
    tiny_model("gpt2")[0].save_pretrained(tmp_path / "out")  # The training goes on, and ends.
    assert secondguess.explain(run, rows=1, failures=0, progress=False).saliency


@pytest.mark.parametrize(("name", "tokenizer"), [("checkpoint-80", byte_tokenizer), ("other", tiny_tokenizer)])
def test_no_other_tokenizer_is_guessed(tmp_path, name, tokenizer):
    folder = bare(saved_tokenizer(tmp_path / "out", tokenizer()) / name)
    with pytest.raises(UserError, match=r"has no tokenizer\. Give --tokenizer the one that it was trained with"):
        load_model(find_model(folder))


@pytest.mark.parametrize("kind", ["bert", "gpt2", "modernbert"])
def test_the_refusal_names_the_base(tmp_path, kind):
    path = bare(tmp_path / "model", kind=kind) / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"_name_or_path": "owner/base"}))
    with pytest.raises(UserError, match=r"has no tokenizer.*--tokenizer owner/base"):
        load_model(find_model(path.parent))


def test_a_separate_tokenizer_is_part_of_the_identity_in_whatever_form_it_comes(tmp_path):
    folder, place, other = bare(tmp_path / "model"), saved_tokenizer(tmp_path / "tokenizer"), tiny_tokenizer(gpt=True)
    forms = (place, str(place), shutil.copytree(place, tmp_path / "copy"), tiny_tokenizer(segments=True))
    (revision,) = {find_model(folder, tokenizer=form).revision for form in forms}
    assert len({revision, find_model(folder).revision, find_model(folder, tokenizer=other).revision}) == 3
    model = tiny_model()[0]
    assert len({find_model(model, tokenizer=form).revision for form in forms}) == 1


def test_a_folder_with_its_own_tokenizer_keeps_the_revision_that_runs_hold(tmp_path):
    folder = save(saved_tokenizer(tmp_path / "out", tiny_tokenizer(gpt=True)) / "checkpoint-1", *tiny_model())
    (folder / "Notes.txt").write_text("Capitals come first, on every system.")
    files = sorted(path.name for path in folder.iterdir())
    content = b"".join(name.encode() + hashlib.sha256((folder / name).read_bytes()).digest() for name in files)
    for tokenizer in (None, folder, tiny_tokenizer(segments=True)):
        source = find_model(folder, tokenizer=tokenizer)
        assert (source.revision, source.record().tokenizer) == (hashlib.sha256(content).hexdigest(), None)


@pytest.mark.parametrize(("spare", "fits"), [(-1, False), (0, True), (1, False), (64 - len(WORDS), True), (400, False)])
def test_a_tokenizer_must_fill_the_vocabulary_up_to_its_padding(tmp_path, spare, fits):
    folder, place = bare(tmp_path / "model", vocab_size=len(WORDS) + spare), saved_tokenizer(tmp_path / "tokenizer")
    if fits:
        assert find_model(folder, tokenizer=place).record().tokenizer == {"name": str(place), "commit": None}
    else:
        with pytest.raises(UserError, match=f"does not fit.*{len(WORDS)} tokens, and the model {len(WORDS) + spare}"):
            find_model(folder, tokenizer=place)


def test_what_is_no_tokenizer_is_refused(tmp_path):
    folder = bare(tmp_path / "model")
    for given, message in ((folder, "has no tokenizer"), (tmp_path / "absent", "no tokenizer folder"), (3, "not int")):
        with pytest.raises(UserError, match=message):
            find_model(folder, tokenizer=given)
    with pytest.raises(UserError, match="does not fit"):
        find_model(tiny_model()[0], tokenizer=byte_tokenizer())


def test_a_recorded_tokenizer_is_found_again_or_asked_for(tmp_path):
    folder, place = bare(tmp_path / "model"), saved_tokenizer(tmp_path / "tokenizer")
    source = find_model(folder, tokenizer=place)
    loaded = find_model(load_model(source)[0], tokenizer=place)
    assert find_again(source, tmp_path / "run").revision == source.revision
    assert find_again(loaded, tmp_path / "run").revision == loaded.revision
    moved = shutil.copytree(place, tmp_path / "moved")
    for spoil in (lambda: saved_tokenizer(place, tiny_tokenizer(gpt=True)), lambda: shutil.rmtree(place)):
        spoil()
        with pytest.raises(UserError, match=r"The tokenizer that the run was made with, .*tokenizer, cannot be found"):
            find_again(source, tmp_path / "run")
    assert find_again(source, tmp_path / "run", tokenizer=moved).revision == source.revision
    with pytest.raises(UserError, match="does not fit"):
        find_again(source, tmp_path / "run", tokenizer=byte_tokenizer())


@pytest.mark.parametrize("new_head", [False, True])
def test_training_saves_the_tokenizer_that_was_named(tmp_path, training_rows, new_head):
    folder, place = bare(tmp_path / "model"), saved_tokenizer(tmp_path / "tokenizer")
    options = {"tokenizer": place, "method": "plain", "epochs": 1, "new_head": new_head, **QUICK_TRAINING}
    out = secondguess.train(folder, training_rows[:60], out=tmp_path / "out", **options).folder
    assert load_model(find_model(out))[1].get_vocab() == tiny_tokenizer().get_vocab()


def test_a_windows_path_is_no_hub_name():
    assert not any(map(is_hub_name, ["C:\\models\\spam", "C:/spam", "out\\checkpoint-80", "\\\\server\\share"]))
    assert all(map(is_hub_name, ["gpt2", "owner/model"]))
