"""The half of the pipeline that needs no keywords, and whose output an index stores."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kws.acoustic.scorer import Scorer
from kws.audio.frontend import FrontEnd, TwinSilencer
from kws.base.settings import Config
from kws.base.types import SAMPLE_RATE, Floats, Seconds
from kws.confidence.paper import PAPER_MEASURES
from kws.model.folder import Model
from kws.search.filler import Filler, filler_graph


class Evidence(NamedTuple):
    """Consecutive steps of one speech segment. `final` marks the segment's last ones."""

    channel: int
    start: int  # in frames of the original file
    embedding: Floats
    filler: Floats
    final: bool
    scores: Floats | None = None  # of every state; an index does not keep them


class Ear:
    """What all recordings share."""

    def __init__(self, scorer: Scorer, config: Config, usual_spectrum: Floats) -> None:
        self.scorer, self.config, self.usual_spectrum = scorer, config, usual_spectrum
        self.scoring, self.filler_graph = scorer.scoring(), filler_graph(scorer)


class _Channel:
    def __init__(self, ear: Ear, number: int) -> None:
        self._ear, self._number = ear, number
        self._front_end = FrontEnd(ear.config.features, ear.config.vad, ear.usual_spectrum)
        self._position: int | None = None

    def push(self, samples: Floats, final: bool) -> Iterator[Evidence]:
        ear = self._ear
        for chunk in self._front_end.push(samples, final):
            if self._position is None:
                self._position, self._encoder = chunk.start, ear.scorer.encoder()
                self._filler = Filler(ear.filler_graph, ear.scorer.units)
            embedding = self._encoder.push(chunk.rows, chunk.final)
            scores = ear.scoring(embedding)
            filler = self._filler.push(scores)
            yield Evidence(self._number, self._position, embedding, filler, chunk.final, scores)
            steps = len(embedding) * ear.scorer.stride
            self._position = None if chunk.final else self._position + steps


class Listener:
    """For one recording, of any length and any number of channels."""

    def __init__(self, ear: Ear) -> None:
        self._ear, self._samples = ear, 0
        self._channels: list[_Channel] = []

    @property
    def seconds(self) -> Seconds:
        return self._samples / SAMPLE_RATE

    def push(self, samples: Floats, final: bool) -> Iterator[Evidence]:
        if not self._channels:
            self._channels = [_Channel(self._ear, i + 1) for i in range(samples.shape[1])]
            self._twins = TwinSilencer(samples.shape[1])
        self._samples += len(samples)
        for channel, column in zip(self._channels, self._twins.push(samples).T, strict=True):
            yield from channel.push(column, final)

    def hear(self, blocks: Iterable[tuple[Floats, bool]]) -> Iterator[Evidence]:
        for samples, final in blocks:
            yield from self.push(samples, final)


def scorer_name(model: Model, config: Config) -> str:
    if config.confidence.measure in PAPER_MEASURES:
        return "gmm"
    if config.search.scorer == "best":
        return "network" if "network" in model.card.scorers else "gmm"
    return config.search.scorer


def make_ear(model: Model, config: Config) -> Ear:
    return Ear(model.scorer(scorer_name(model, config)), config, model.usual_spectrum)
