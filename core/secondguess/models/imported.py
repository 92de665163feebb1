"""Outputs that were computed elsewhere, in the place of a model."""

from secondguess.data.formats.arrays_file import Imported
from secondguess.messages import Message
from secondguess.models.info import Capability, ModelInfo
from secondguess.models.predictor import ON_CPU

NO_MODEL = Message("the outputs were imported, so there is no model to sample", code="no_model")


class ImportedOutputs:
    """What a model answered elsewhere. It is no `Predictor`, since it cannot be asked about any other text."""

    def __init__(self, arrays: Imported) -> None:
        self.arrays, self.classes = arrays, arrays.classes
        lacks: dict[Capability, str] = {"dropout": NO_MODEL, "head_dropout": NO_MODEL}
        if arrays.embeddings is None:
            lacks["embeddings"] = "no embeddings were imported"
        self.info = ModelInfo("Imported outputs", arrays.digest, arrays.classes, kind="imported", lacks=lacks)
        self.backend = ON_CPU
