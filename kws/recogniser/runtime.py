"""Running a recogniser: in ONNX Runtime on a processor, or in PyTorch on a GPU."""

import os
import shutil
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_features

from kws.base.errors import KwsError
from kws.base.files import MEGABYTE
from kws.base.settings import Recogniser as Settings
from kws.base.settings import Run
from kws.base.types import Floats
from kws.base.workers import core_count
from kws.recogniser.cache import GRAPH, converted, source_of
from kws.recogniser.extractors import load_extractor
from kws.recogniser.vocabulary import Vocabulary

Network = Callable[[Floats], Floats]  # from features to probabilities, each with a batch axis
_BYTES_BESIDE_WEIGHTS = 700 * MEGABYTE
_SHORTEST_SECONDS = 1  # of input; a model's convolutions need something to work on


def _on_processor(folder: Path, threads: int) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.enable_mem_pattern = False  # it would plan, and keep, memory for every length of input
    processor = get_host_cpu_features()
    if processor.get("avx2") and not (processor.get("avxvnni") or processor.get("avx512vnni")):
        # Signed 8-bit products would saturate. This takes unsigned ones, which are slower.
        options.add_session_config_entry("session.x64quantprecision", "1")
    try:
        session = onnxruntime.InferenceSession(folder / GRAPH, options, ["CPUExecutionProvider"])
    except Exception as error:  # its errors share no base
        raise KwsError(f"{folder}: damaged; remove it to have it converted again") from error
    return lambda features: session.run(None, {"features": features})[0]


def in_pytorch(source: Path, device: str) -> Network:
    import torch

    from kws.recogniser.converting import load_model

    model = load_model(source).to(device)

    @torch.inference_mode()
    def run(features: Floats) -> Any:
        return model(torch.tensor(features, device=device)).logits.softmax(dim=-1).cpu().numpy()

    return run


def _has_gpu() -> bool:
    if not shutil.which("nvidia-smi"):  # importing PyTorch just to ask takes seconds
        return False
    import torch

    return torch.cuda.is_available()


def _free_memory() -> int:
    import psutil

    free = int(psutil.virtual_memory().available)
    limit = Path("/sys/fs/cgroup/memory.max")  # a container's or a batch job's
    text = limit.read_text("ascii").strip() if limit.exists() else ""
    return min(free, int(text)) if text.isdecimal() else free


class Recogniser:
    """The weights are loaded when they are first needed, by the process that needs them."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self.threads = settings, 1
        self.folder = converted(settings.model)
        self.vocabulary = Vocabulary.read(self.folder)
        self._networks: dict[int, Network] = {}  # by process: threads do not survive a fork

    @cached_property
    def _on_gpu(self) -> bool:
        found = self._settings.device != "cpu" and _has_gpu()
        if self._settings.device == "cuda" and not found:
            raise KwsError("recogniser.device is cuda, but PyTorch finds no GPU")
        return found

    def share_cores(self, run: Run, tasks: int) -> tuple[int, int]:
        """How many workers fit in memory and have work, and the threads of each."""
        cores = core_count(run)
        if run.scheduler:
            return cores, 1
        weights = sum(path.stat().st_size for path in self.folder.iterdir())
        fitting = 1 if self._on_gpu else _free_memory() // (2 * weights + _BYTES_BESIDE_WEIGHTS)
        workers = max(1, min(cores, tasks, cores if run.jobs and not self._on_gpu else fitting))
        return workers, cores // workers

    def probabilities(self, samples: Floats) -> Floats:
        """(samples,) at the vocabulary's rate to (frames, tokens); frame t starts at t hops."""
        if os.getpid() not in self._networks:
            self._extract = load_extractor(self.folder)
            self._networks[os.getpid()] = (
                in_pytorch(source_of(self._settings.model), "cuda")
                if self._on_gpu
                else _on_processor(self.folder, self.threads)
            )
        frames = -(-len(samples) // self.vocabulary.hop)
        lacking = max(0, _SHORTEST_SECONDS * self.vocabulary.rate - len(samples))
        # Its features have a floor, so the level would matter for quiet audio.
        levelled = np.pad(samples, (0, lacking), "symmetric") - samples.mean()
        levelled *= 0.5 / (np.abs(levelled).max() + 1e-12)
        output = self._networks[os.getpid()](self._extract(levelled)[None])[0]
        return np.pad(output[:frames], [(0, max(0, frames - len(output))), (0, 0)], "edge")
