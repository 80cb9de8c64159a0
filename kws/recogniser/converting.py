"""From a transformers CTC model to a folder with an 8-bit ONNX graph, its features and vocabulary.

It runs as a process of its own, `python -m kws.recogniser.converting NAME SOURCE FOLDER`, so that
PyTorch's gigabytes are given back before the search starts.
"""

import logging
import re
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import metadata_load
from torch import Tensor, nn

from kws.base.files import save_arrays
from kws.recogniser import extractors
from kws.recogniser.cache import GRAPH
from kws.recogniser.vocabulary import UNKNOWN, Vocabulary

_SAFELY: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
_LARGEST = 127


def load_model(source: Path) -> Any:
    return transformers.AutoModelForCTC.from_pretrained(
        source, use_safetensors=True, dtype=torch.float32, attn_implementation="eager", **_SAFELY
    ).eval()


class _QuantisedLinear(nn.Module):
    """A linear layer or a pointwise convolution, with a scale for each output's 8-bit weights."""

    def __init__(self, layer: nn.Linear | nn.Conv1d) -> None:
        super().__init__()
        weight = layer.weight.detach().flatten(1)
        scale = weight.abs().amax(dim=1).clamp(min=1e-12) / _LARGEST
        bias = torch.zeros_like(scale) if layer.bias is None else layer.bias.detach()
        self.codes = nn.Buffer((weight / scale[:, None]).round().to(torch.int8).T.contiguous())
        self.scale, self.bias = nn.Buffer(scale), nn.Buffer(bias)
        self.is_convolution = isinstance(layer, nn.Conv1d)

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.mT if self.is_convolution else inputs
        outputs = torch.onnx.ops.symbolic(
            "com.microsoft::DynamicQuantizeMatMul",
            (rows, self.codes, self.scale, None, self.bias),
            dtype=torch.float32,
            shape=(*rows.shape[:-1], len(self.scale)),
            version=1,
        )
        return outputs.mT if self.is_convolution else outputs


def _is_product(layer: nn.Module) -> bool:
    if type(layer) is nn.Conv1d:
        return (*layer.kernel_size, *layer.stride, *layer.padding, layer.groups) == (1, 1, 0, 1)
    return type(layer) is nn.Linear


def _quantise(model: nn.Module, tokens: int) -> None:
    """All but the first and last products, which are small and lose the most.

    Attention that reads its layers' weights directly, as WavLM's does, is left as it is too.
    """
    names = [name for name, layer in model.named_modules() if _is_product(layer)]
    for name in names[1:]:
        layer: Any = model.get_submodule(name)
        parent = model.get_submodule(name.rpartition(".")[0])
        if len(layer.weight) != tokens and not hasattr(parent, "torch_multi_head_self_attention"):
            model.set_submodule(name, _QuantisedLinear(layer))


class _Probabilities(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, features: Tensor) -> Tensor:
        probabilities: Tensor = self.model(features).logits.softmax(dim=-1)
        return probabilities


def _token_texts(source: Path, config: Any) -> tuple[str, ...]:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(source, **_SAFELY)
    delimiter = getattr(tokenizer, "word_delimiter_token", None)
    blank = tokenizer.pad_token_id if config.pad_token_id is None else config.pad_token_id

    def text(number: int) -> str:
        token = tokenizer.convert_ids_to_tokens(number) or UNKNOWN
        if number == blank or token == tokenizer.pad_token:
            return ""
        if token == delimiter:
            return " "
        return UNKNOWN if re.fullmatch(r"<.+>|\[.+\]", token) else re.sub("[▁Ġ]", " ", token)

    return tuple(map(text, range(config.vocab_size)))


def _is_english(source: Path, tokens: tuple[str, ...]) -> bool:
    """By its letters and, since other languages use the same ones, by its model card."""
    card = metadata_load(source / "README.md") if (source / "README.md").is_file() else None
    languages = np.ravel((card or {}).get("language") or "en")
    is_plain = all(letter.isascii() for letter in "".join(tokens) if letter.isalpha())
    return is_plain and all(re.match("en(g|glish|-.*)?$", str(each), re.I) for each in languages)


@torch.no_grad()
def convert(name: str, source: Path, folder: Path) -> None:
    load: Any = transformers.AutoFeatureExtractor.from_pretrained
    model, theirs = load_model(source), load(source, **_SAFELY)
    rate = theirs.sampling_rate
    probe = np.random.default_rng(0).normal(0, 0.1, 6 * rate).astype(np.float32)
    theirs.save_pretrained(folder)
    if (arrays := extractors.imitation(theirs, probe)) is not None:
        save_arrays(folder / extractors.FILE, arrays)
    extract = extractors.load_extractor(folder)
    short, long = (torch.tensor(extract(x))[None] for x in (probe[: 2 * rate], probe))
    hop = round(4 * rate / (model(long).logits.shape[1] - model(short).logits.shape[1]))
    tokens = _token_texts(source, model.config)
    if "" not in tokens or len(tokens) >= 2**16 - 2:
        raise ValueError("its vocabulary has no blank, or more than 65,000 tokens")
    Vocabulary(name, tokens, rate, hop, _is_english(source, tokens)).write(folder)

    _quantise(model, len(tokens))
    torch.onnx.export(
        _Probabilities(model).eval(),
        (long,),
        folder / GRAPH,
        input_names=["features"],
        dynamic_shapes=[{1: torch.export.Dim.DYNAMIC}],
        verbose=False,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable()
    transformers.utils.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        convert(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
    except Exception as error:  # whatever a stranger's model provokes, the user needs one line
        sys.exit(f"{type(error).__name__}: {str(error).strip().splitlines()[0]}")
