"""A SetFit model: a sentence encoder, and a head that is kept as a pickle."""

from pathlib import Path
from typing import Any

import numpy as np

from secondguess.arrays import to_numpy
from secondguess.declaring import as_list
from secondguess.errors import UserError
from secondguess.estimators import Outputs
from secondguess.files.checksums import folder_hash
from secondguess.models.batch import Batch, TextBatch
from secondguess.models.consent import Consent
from secondguess.models.function import classes_of, is_multi_output
from secondguess.models.huggingface.hub import hub_config, is_unanswered
from secondguess.models.huggingface.locating import SETFIT_HEAD
from secondguess.models.importing import users_code
from secondguess.models.info import ModelInfo
from secondguess.models.predictor import Predictor
from secondguess.models.probabilities import as_logits, as_probabilities, order_of
from secondguess.options import Settings
from secondguess.plugins import extra

OWN_FILES = (".json", ".txt", ".model", ".safetensors", ".bin", ".py", ".pkl")


class SetFitPredictor(Predictor):
    noun = "a SetFit model"
    capabilities = frozenset({"embeddings"})
    precision = "fp32"

    def __init__(self, given: Any, settings: Settings, consent: Consent, revision: str | None = None) -> None:
        if isinstance(given, str | Path):
            self.name, self.fingerprint = _identify(given, revision)
            risk = f"The head of the SetFit model {self.name} is a pickle, and loading one can run any code."
            consent.require([SETFIT_HEAD, self.fingerprint], risk)
            given = _load(self.name, self.fingerprint, settings)
        else:
            self.name, self.fingerprint = type(given).__name__, _weights_hash(given)
        self._model, head = given, given.model_head
        self.device = str(given.device)
        self.multi_label = bool(getattr(head, "multitarget", False)) or is_multi_output(head)
        if settings.multi_label and not self.multi_label:
            raise UserError(f"The head of {self.name} picks one class.", "Leave out {multi_label}.")
        own = _classes(given, self.multi_label)
        self.classes = as_list(settings.classes) or own
        self._order = order_of(own, self.classes, self.name)

    @property
    def info(self) -> ModelInfo:
        return ModelInfo(
            self.name, self.fingerprint, self.classes, kind="setfit", lacks=self.lacks, multi_label=self.multi_label
        )

    def predict(self, texts: list[str], pairs: list[str] | None = None) -> Outputs:
        import torch

        self.require_fit(has_pairs=pairs is not None, on_cluster=False)
        with torch.no_grad(), users_code(self.name):
            embeddings = self._model.encode(texts, show_progress_bar=False)
            given = self._model.model_head.predict_proba(embeddings)
        found = as_probabilities(given, len(texts), len(self.classes), self.name, multi_label=self.multi_label)
        return Outputs(as_logits(found[:, self._order], multi_label=self.multi_label), to_numpy(embeddings))

    def encode(self, texts: list[str], pairs: list[str] | None = None, *, words: bool = False) -> Batch:
        return TextBatch(
            self.predict, texts, pairs, multi_label=self.multi_label, at_once=self.chunk_texts, cut=self._cut
        )

    def require_fit(self, *, has_pairs: bool, on_cluster: bool) -> None:
        if has_pairs:
            raise UserError("A SetFit model reads one text, and the file has pairs.", "Pass {pair:none}.")

    def _cut(self, texts: list[str]) -> list[bool]:
        body = self._model.model_body
        most = body.max_seq_length
        return [len(ids) > most for ids in body.tokenizer(texts, truncation=True, max_length=most + 1)["input_ids"]]


def _identify(given: str | Path, revision: str | None) -> tuple[str, str]:
    if (folder := Path(given).expanduser()).is_dir():
        return str(folder.resolve()), folder_hash(folder, OWN_FILES, deep=True)
    return str(given), hub_config(str(given), revision).parent.name


def _load(name: str, commit: str, settings: Settings) -> Any:
    from huggingface_hub import snapshot_download

    from secondguess.models.huggingface.hardware import choose_device
    from secondguess.models.huggingface.load_errors import quietly

    setfit, device = extra("setfit", "setfit", "A SetFit model"), choose_device(settings.device)
    with quietly(), users_code(f"Loading {name}"):
        # setfit would take the encoder from the latest commit, whichever it is asked for.
        files = [f"*{suffix}" for suffix in OWN_FILES]
        hub: dict[str, Any] = {"revision": commit, "allow_patterns": files, "local_files_only": is_unanswered(name)}
        folder = name if Path(name).is_absolute() else snapshot_download(name, **hub)
        return setfit.SetFitModel.from_pretrained(folder, device=device, trust_remote_code=settings.trust_remote_code)


def _classes(model: Any, multi_label: bool) -> list[str]:
    """As setfit's own `predict` names them. A head that was fitted on numbers may have met only some."""
    head, labels = model.model_head, list(map(str, model.labels or ()))
    if model.has_differentiable_head or multi_label:
        total = head.out_features if model.has_differentiable_head else len(head.classes_)
        return labels if len(labels) == total else [f"LABEL_{place}" for place in range(total)]
    if (own := classes_of(head)) is None:
        raise UserError("The head of this SetFit model has not been trained.")
    are_places = np.asarray(head.classes_).dtype.kind in "iu" and max(head.classes_) < len(labels)
    return [labels[place] for place in head.classes_] if are_places else own


def _weights_hash(model: Any) -> str:
    import joblib

    weights = {name: to_numpy(value.float()) for name, value in model.model_body.state_dict().items()}
    head = model.model_head
    own = (
        {name: to_numpy(value) for name, value in head.state_dict().items()} if model.has_differentiable_head else head
    )
    return joblib.hash([weights, own, model.labels, model.normalize_embeddings])
