"""Models that help an analysis or an attack: loading one, and running it in batches."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError

from secondguess.errors import UserError
from secondguess.models.huggingface.batching import Batcher, token_budget
from secondguess.models.huggingface.fidelity import (
    UnfaithfulError,
    load_reporting,
    require_same_classifier,
    require_same_encoder,
)
from secondguess.models.huggingface.hardware import choose_device, has_fast_bf16
from secondguess.models.huggingface.load_errors import quietly
from secondguess.models.huggingface.network import Network
from secondguess.models.huggingface.tokenizer_source import checked_tokenizer
from secondguess.models.huggingface.tokenizing import usable_length
from secondguess.phrasing import listing, shorten
from secondguess.progress import Advance


def load(kind: Any, name: str, purpose: str) -> tuple[Any, Any]:
    """A model of the given Auto class and its tokenizer. `purpose` completes "the model that ..."."""
    try:
        with quietly():
            model, report = load_reporting(kind, name, trust_remote_code=False)
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        raise UserError(
            f"Cannot load {name}, the model that {purpose}: {shorten(str(error), 300)}\nCheck the name and the "
            "connection to huggingface.co. On a machine without one, copy the model into the Hugging Face cache."
        ) from error
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise UserError(f"{name} cannot be the model that {purpose}: it lacks {listing(missing, 4)}. Use another.")
    try:
        if kind is transformers.AutoModelForSequenceClassification:
            require_same_classifier(model, report, name, trust_remote_code=False)
        else:
            require_same_encoder(model, report, name)
    except UnfaithfulError as error:
        raise UserError(f"{error.cause} Use another as the model that {purpose}.") from error
    return model.eval(), checked_tokenizer(tokenizer, name)


class Encoder:
    """A model and its tokenizer on a device."""

    def __init__(self, model: Any, tokenizer: Any, device: str, *, exact: bool = False) -> None:
        self.device = choose_device(device)
        self.tokenizer = tokenizer
        self.max_length = usable_length(model, tokenizer, None)
        self._bf16 = not exact and has_fast_bf16(self.device)
        self._network = Network(model, self.device, bf16=self._bf16, small_batches=False)
        self._batcher = Batcher(token_budget(self.device, model.config.hidden_size, self.max_length))

    def tokenize(self, *columns: list[str]) -> Mapping[str, list[list[int]]]:
        """A text that spells out a special token does not get one."""
        return self.tokenizer(
            *columns, truncation=True, max_length=self.max_length, split_special_tokens=True, return_attention_mask=True
        )

    @torch.inference_mode()
    def run(
        self,
        tokens: Mapping[str, Sequence[Sequence[int]]],
        read: Callable[[np.ndarray, torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor],
        advance: Advance | None = None,
        *,
        only_logits: bool = False,
    ) -> torch.Tensor:
        """What `read(rows, logits, hidden, mask)` makes of each batch, in the order of the rows."""
        lengths = np.array([len(ids) for ids in tokens["input_ids"]])
        network, order, parts = self._network, [], []

        encode = partial(network.without_padding, first_only=only_logits) if network.unpadded else network

        def work(rows: np.ndarray) -> None:
            mask = np.arange(lengths[rows].max()) < lengths[rows, None]
            inputs = {}
            for name, sequences in tokens.items():
                array = np.full(mask.shape, (self.tokenizer.pad_token_id or 0) if name == "input_ids" else 0)
                array[mask] = [token for row in rows for token in sequences[row]]
                inputs[name] = torch.from_numpy(array).to(self.device)
            output = encode(inputs, bf16=self._bf16)
            parts.append(read(rows, output.logits, output.encoded[0], inputs["attention_mask"]))
            order.append(rows)
            if advance:
                advance(lengths[rows].sum() / lengths.sum())

        self._batcher.run(np.arange(len(lengths)), lengths, np.zeros_like(lengths), work)
        return torch.cat(parts)[torch.from_numpy(np.argsort(np.concatenate(order))).to(self.device)]


class SentenceEncoder:
    """Mean-pooled embeddings of length 1. `purpose` is as for `load`."""

    def __init__(self, name: str, purpose: str, device: str, *, most_tokens: int | None = None) -> None:
        self.__setstate__((*load(transformers.AutoModel, name, purpose), most_tokens), device)

    def __getstate__(self) -> tuple[Any, Any, int | None]:
        return self._parts

    def __setstate__(self, parts: tuple[Any, Any, int | None], device: str = "auto") -> None:
        model, tokenizer, most_tokens = self._parts = parts
        self._encoder = Encoder(Headless(model), tokenizer, device)
        self._encoder.max_length = min(self._encoder.max_length, most_tokens or self._encoder.max_length)

    def __call__(self, texts: list[str], advance: Advance | None = None) -> np.ndarray:
        tokens = self._encoder.tokenize(texts)
        sums = self._encoder.run(tokens, lambda rows, logits, hidden, mask: (hidden * mask[..., None]).sum(1), advance)
        return torch.nn.functional.normalize(sums.float()).cpu().numpy()


class Headless(torch.nn.Module):
    """A bare encoder in the shape that `Network` expects of a classifier."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.base_model, self.config = model.base_model, model.config

    def forward(self, **inputs: Any) -> Any:
        return transformers.modeling_outputs.SequenceClassifierOutput(logits=self.base_model(**inputs)[0][:, 0])
