"""The half of the pipeline that needs no keywords, and whose output an index stores."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from kws.audio.frontend import DuplicateChannelFilter, FrontEnd
from kws.base.settings import Config
from kws.base.types import SAMPLE_RATE, Floats, Seconds
from kws.model.folder import Model
from kws.search.filler import Filler, filler_graph


class EncodedChunk(NamedTuple):
    """Consecutive steps of one speech segment. `final` marks the segment's last ones."""

    channel: int
    start: int  # in frames of the original file
    embedding: Floats  # (steps, width)
    filler: Floats  # (steps,): what each adds to the filler's log likelihood
    final: bool
    scores: Floats | None = None  # (steps, states); an index does not keep them

    def after(self, steps: int, stride: int) -> "EncodedChunk":
        scores = None if self.scores is None else self.scores[steps:]
        rest = self.embedding[steps:], self.filler[steps:]
        return EncodedChunk(self.channel, self.start + steps * stride, *rest, self.final, scores)

    def joined(self, later: "EncodedChunk") -> "EncodedChunk":
        scores = None
        if self.scores is not None and later.scores is not None:
            scores = np.concatenate([self.scores, later.scores])
        embedding = np.concatenate([self.embedding, later.embedding])
        filler = np.concatenate([self.filler, later.filler])
        return EncodedChunk(self.channel, self.start, embedding, filler, later.final, scores)


class AcousticSetup:
    """What all recordings share."""

    def __init__(self, model: Model, config: Config) -> None:
        self.config, self.prior_mean = config, model.prior_mean
        self.scorer_name = model.scorer_name(config)
        self.scorer = model.scorer(self.scorer_name)
        self.scoring, self.filler_graph = self.scorer.scoring(), filler_graph(self.scorer)


class _Channel:
    def __init__(self, setup: AcousticSetup, number: int) -> None:
        self._setup, self._number = setup, number
        self._front_end = FrontEnd(setup.config.features, setup.config.vad, setup.prior_mean)
        self._position: int | None = None

    def push(self, samples: Floats, final: bool) -> Iterator[EncodedChunk]:
        setup = self._setup
        for chunk in self._front_end.push(samples, final):
            if self._position is None:
                self._position, self._encoder = chunk.start, setup.scorer.encoder()
                self._filler = Filler(setup.filler_graph, setup.scorer.tying)
            embedding = self._encoder.push(chunk.rows, chunk.final)
            scores = setup.scoring(embedding)
            filler = self._filler.push(scores)
            yield EncodedChunk(self._number, self._position, embedding, filler, chunk.final, scores)
            frames = len(embedding) * setup.scorer.stride
            self._position = None if chunk.final else self._position + frames


class AcousticStream:
    """For one recording, of any length, as blocks of (samples, channels) at 8 kHz."""

    def __init__(self, setup: AcousticSetup) -> None:
        self._setup, self._samples = setup, 0
        self._channels: list[_Channel] = []

    @property
    def seconds(self) -> Seconds:
        return self._samples / SAMPLE_RATE

    def push(self, samples: Floats, final: bool) -> Iterator[EncodedChunk]:
        if not self._channels:
            self._channels = [_Channel(self._setup, i + 1) for i in range(samples.shape[1])]
            self._duplicates = DuplicateChannelFilter(samples.shape[1])
        self._samples += len(samples)
        for channel, column in zip(self._channels, self._duplicates.push(samples).T, strict=True):
            yield from channel.push(column, final)

    def encode(self, blocks: Iterable[tuple[Floats, bool]]) -> Iterator[EncodedChunk]:
        for samples, final in blocks:
            yield from self.push(samples, final)
