"""From samples to normalised frames of speech: one path for short files, long files and streams."""

from collections.abc import Iterable, Iterator

import numpy as np

from kws.audio.cmn import Normaliser, OffsetRemover
from kws.audio.decoding import BLOCK_SECONDS
from kws.audio.features import LogMel
from kws.audio.vad import Endpointer, SpeechChunk
from kws.base.errors import AudioError
from kws.base.settings import Features, Vad
from kws.base.types import SAMPLE_RATE, Floats

_SAME_CHANNEL = 1e-3  # power of the difference, relative; allows for lossy codecs


class FrontEnd:
    """One channel."""

    def __init__(self, features: Features, vad: Vad, prior_mean: Floats) -> None:
        self._offset = OffsetRemover()
        self._log_mel = LogMel(features)
        self._normaliser = Normaliser(prior_mean)
        self._endpointer = Endpointer(vad)

    def push(self, samples: Floats, final: bool = False) -> Iterator[SpeechChunk]:
        log_mel = self._log_mel.push(self._offset.push(samples), final)
        return self._endpointer.push(log_mel, self._normaliser.push(log_mel, final), final)


def utterance_log_mel(samples: Floats, features: Features) -> Floats:
    return LogMel(features).push(OffsetRemover().push(samples), final=True)


def utterance_frames(samples: Floats, features: Features, prior_mean: Floats) -> Floats:
    """Every frame of a whole utterance, pauses included."""
    return Normaliser(prior_mean).push(utterance_log_mel(samples, features), final=True)


class DuplicateChannelFilter:
    """Silences a channel for as long as it has only repeated an earlier one."""

    def __init__(self, channels: int) -> None:
        self._duplicates = {(first, later) for later in range(channels) for first in range(later)}
        self._products = np.zeros((channels, channels))

    def push(self, samples: Floats) -> Floats:
        if not self._duplicates:
            return samples
        exact = samples.astype(np.float64)
        self._products += exact.T @ exact
        power = self._products
        self._duplicates = {
            (a, b)
            for a, b in self._duplicates
            if power[a, a] + power[b, b] - 2 * power[a, b] <= _SAME_CHANNEL * power[a, a]
        }
        samples = samples.copy()
        samples[:, [later for _, later in self._duplicates]] = 0
        return samples


def with_final(blocks: Iterable[Floats], *, live: bool = False) -> Iterator[tuple[Floats, bool]]:
    """Each block and whether it is the last, also when reading ends in an error.

    A file's last block is marked, which spares every stage a call. A live stream cannot wait
    to see whether more will come, so it ends with an empty block.
    """
    held, failure = None, None
    try:
        for block in blocks:
            if held is not None and len(held):
                yield held, False
            if live:
                yield block, False
            held = block[:0] if live else block
    except AudioError as error:
        failure = error
    if held is not None:
        yield held, True
    if failure:
        raise failure


def in_blocks(samples: Floats) -> Iterator[tuple[Floats, bool]]:
    """Samples that are already in memory, cut so that later stages stay small."""
    size = BLOCK_SECONDS * SAMPLE_RATE
    return with_final(samples[start : start + size] for start in range(0, len(samples), size))
