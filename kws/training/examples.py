"""The network's training examples: each pass hears every utterance in a new guise."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from kws.acoustic.gmm import POSITIONS
from kws.acoustic.tied_states import PAUSES, TiedStates
from kws.audio.augmenting import Augmenter
from kws.audio.features import HOP
from kws.audio.frontend import utterance_frames
from kws.audio.reading import read_mono
from kws.base.settings import Config
from kws.base.types import FRAME_RATE, Floats, Ints
from kws.corpus.discovery import read_corpus
from kws.text.lexicon import NOISE
from kws.training.shards import Shard

_NON_SPEECH_SHARE = 0.04
_NOISE_STATE = PAUSES.index(NOISE)  # pauses are never split by context, and silence is state 0


@lru_cache(maxsize=1)
def read_noises(folder: str) -> list[Floats]:
    utterances = read_corpus(Path(folder)).utterances if folder else []
    return [noise for each in utterances if (noise := read_mono(each.source)).any()]


@dataclass(frozen=True)
class ExampleMaker:
    config: Config
    prior_mean: Floats
    tying: TiedStates

    def __call__(self, task: tuple[Shard, int]) -> tuple[Floats, Ints]:
        """A shard and a seed to its utterances end to end: (frames, bands) and states (frames,)."""
        shard, seed = task
        random = np.random.default_rng(seed)
        alignments = shard.alignments()
        clean = [
            (samples, self.tying.table[alignments[i] // POSITIONS, 0])
            for i, samples in shard.audio([])
            if len(alignments[i])
        ]
        if self.config.network.augment:
            augmenter = Augmenter(random, read_noises(self.config.network.noise))
            talkers = [samples for samples, _ in clean]
            parts = [self._augmented(augmenter, *pair, talkers) for pair in clean]
            seconds = _NON_SPEECH_SHARE * sum(len(states) for _, states in parts) / FRAME_RATE
            parts += [self._non_speech(augmenter) for _ in range(round(seconds / 2))]
        else:
            parts = [(self._frames(samples), states) for samples, states in clean]
        parts = [parts[i] for i in random.permutation(len(parts))]
        parts.append((np.zeros((0, len(self.prior_mean)), np.float32), np.zeros(0, np.int16)))
        return np.concatenate([f for f, _ in parts]), np.concatenate([s for _, s in parts])

    def _frames(self, samples: Floats) -> Floats:
        return utterance_frames(samples, self.config.features, self.prior_mean)

    def _non_speech(self, augmenter: Augmenter) -> tuple[Floats, Ints]:
        frames = self._frames(augmenter.non_speech(2 * FRAME_RATE * HOP))
        return frames, np.full(len(frames), _NOISE_STATE, np.int16)

    def _augmented(
        self, augmenter: Augmenter, samples: Floats, states: Ints, talkers: Sequence[Floats]
    ) -> tuple[Floats, Ints]:
        random, speed = augmenter.random, augmenter.speed()
        if random.random() < 0.2:  # speech after a long quiet, when the normaliser knows no voice
            lead = int(random.integers(1, FRAME_RATE))
            samples, states = np.pad(samples, (lead * HOP, 0)), np.pad(states, (lead, 0))
        samples = augmenter.distort(samples, speed, talkers)
        # Now and then, normalise in pieces as short as the files that hold a single word.
        piece = int(random.integers(50, 200)) * HOP if random.random() < 0.15 else len(samples)
        pieces = [
            self._frames(samples[start : start + piece + 2 * HOP])[: piece // HOP]
            for start in range(0, len(samples), piece)
        ]
        frames = np.concatenate(pieces) + np.float32(random.normal(0, 0.4))
        source = np.minimum((np.arange(len(frames)) + 0.5) * speed, len(states) - 1)
        return _masked(frames, random), states[source.astype(int)]


def _masked(frames: Floats, random: np.random.Generator) -> Floats:
    """SpecAugment: in each two seconds, blank a few bands and a few frames."""
    for start in range(0, len(frames), 2 * FRAME_RATE):
        part = frames[start : start + 2 * FRAME_RATE]
        band, moment = random.integers(frames.shape[1]), random.integers(len(part))
        bands = slice(max(0, band - random.integers(4)), band + random.integers(4))
        part[:, bands] = part.mean(axis=1, keepdims=True)
        part[moment : moment + random.integers(8)] = part.mean(axis=0)
    return frames
