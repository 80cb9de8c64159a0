"""Any recording as blocks of 8 kHz samples, (samples, channels), with full scale at 1."""

import io
import subprocess
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import soxr

from kws.audio.decoding import Block, decode_file, decode_pipe
from kws.base.errors import AudioError
from kws.base.types import SAMPLE_RATE, Floats, Span, seconds_to_samples

STANDARD_INPUT = "-"
_LOUDEST = 1e10  # float files may hold anything, and the spectrum squares it


@dataclass(frozen=True)
class Source:
    """A path, standard input, or a shell command that the user has allowed to run."""

    location: str
    is_command: bool = False
    raw_rate: int = SAMPLE_RATE

    @property
    def is_file(self) -> bool:
        return not self.is_command and self.location != STANDARD_INPUT

    def absolute(self) -> "Source":
        return Source(str(Path(self.location).absolute())) if self.is_file else self


def read_blocks(source: Source) -> Iterator[Floats]:
    """Yields what can be read, then raises `AudioError` if that was not all."""
    try:
        yield from resampled(_decode(source))
    except AudioError as error:
        raise AudioError(f"{source.location}: {error}") from error
    except OSError as error:
        raise AudioError(f"{source.location}: {error.strerror}") from error


def _decode(source: Source) -> Iterator[Block]:
    if source.is_command:
        with subprocess.Popen(source.location, shell=True, stdout=subprocess.PIPE) as process:
            yield from decode_pipe(cast(io.BufferedIOBase, process.stdout), source.raw_rate)
        if process.returncode:
            raise AudioError(f"the command ended with status {process.returncode}")
    elif source.location == STANDARD_INPUT:
        yield from decode_pipe(cast(io.BufferedIOBase, sys.stdin.buffer), source.raw_rate)
    else:
        yield from decode_file(Path(source.location))


class Resampler:
    """From any rate to 8 kHz, without shifting anything in time."""

    def __init__(self, rate: int, channels: int) -> None:
        self._stream = None
        if rate != SAMPLE_RATE:
            self._stream = soxr.ResampleStream(rate, SAMPLE_RATE, channels)

    def push(self, samples: Floats, final: bool = False) -> Floats:
        if not -_LOUDEST < samples.min(initial=0) <= samples.max(initial=0) < _LOUDEST:
            samples = np.where(np.abs(samples) < _LOUDEST, samples, 0)
        samples = np.ascontiguousarray(samples, np.float32)
        return self._stream.resample_chunk(samples, last=final) if self._stream else samples


def resampled(blocks: Iterable[Block]) -> Iterator[Floats]:
    resampler = None
    for samples, rate in blocks:
        resampler = resampler or Resampler(rate, samples.shape[1])
        yield resampler.push(samples)
    if resampler and rate != SAMPLE_RATE:
        yield resampler.push(samples[:0], final=True)


def read_spans(source: Source, spans: Sequence[Span]) -> Iterator[Floats]:
    """The samples in each span, in one pass. The spans must be in the order of their starts."""
    blocks = read_blocks(source)
    held: deque[Floats] = deque()
    held_from = held_to = 0
    for start, end in spans:
        first = seconds_to_samples(start)
        last = sys.maxsize if end == np.inf else seconds_to_samples(end)
        while True:
            while len(held) > 1 and held_from + len(held[0]) <= first:
                held_from += len(held.popleft())
            if held_to >= last or (block := next(blocks, None)) is None:
                break
            held.append(block)
            held_to += len(block)
        samples = np.concatenate(held) if held else np.zeros((0, 1), np.float32)
        yield samples[first - held_from : last - held_from]


def read_mono(source: Source) -> Floats:
    """A whole short recording, its channels mixed."""
    return np.asarray(next(read_spans(source, [(0, np.inf)])).mean(axis=1))
