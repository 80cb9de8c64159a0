"""The Python interface. Settings are those of the YAML files, by dotted key."""

from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kws.audio.decoding import block_length
from kws.audio.frontend import with_final
from kws.audio.reading import Resampler, Source, read_blocks
from kws.base.config import configured
from kws.base.errors import KwsError
from kws.base.settings import Config
from kws.base.types import Floats, Hit
from kws.evaluation.comparing import compare_files
from kws.evaluation.metrics import Scores, summarise
from kws.formats.hits import in_time_order
from kws.model.folder import Model
from kws.spotting.acoustic_stream import AcousticStream
from kws.spotting.candidate_stream import CandidateStream
from kws.spotting.detector import Detector
from kws.text.keywords import distinct_keywords, parse_keyword

AnyPath = str | PathLike[str]
Settings = Mapping[str, Any]


def load_model(folder: AnyPath | None = None) -> Model:
    """A model that `train` wrote or, with no folder, the bundled English one."""
    return Model(folder)


class Stream:
    """Audio that arrives in pieces. Each hit is returned about a second after its end."""

    def __init__(self, detector: Detector, rate: int, name: str, keep_rejected: bool) -> None:
        self._detector, self._rate, self._keep = detector, rate, keep_rejected
        self._acoustic = AcousticStream(detector.setup)
        self._candidates = CandidateStream(detector.setup, name)
        self._resampler: Resampler | None = None
        self._channels, self._closed = 0, False

    def feed(self, samples: ArrayLike) -> list[Hit]:
        """`samples` is (samples,) or (samples, channels): signed integers, or floats near ±1."""
        array = np.asarray(samples)
        array = array[:, None] if array.ndim == 1 else array
        if array.ndim != 2 or array.dtype.kind not in "if" or self._closed:
            raise KwsError("expected an open stream and (samples,) or (samples, channels) numbers")
        length = block_length(self._rate, array.shape[1])
        if self._resampler is None:
            self._resampler, self._channels = Resampler(self._rate, array.shape[1]), array.shape[1]
        if array.shape[1] != self._channels:
            raise KwsError(f"the stream began with {self._channels} channels, not {array.shape[1]}")
        scale = np.float32(2.0**-15 if array.dtype.kind == "i" else 1)  # level does not matter
        blocks = (array[start : start + length] * scale for start in range(0, len(array), length))
        return [hit for block in blocks for hit in self._push(self._resampler.push(block), False)]

    def close(self) -> list[Hit]:
        """The hits in the last second."""
        resampler, self._resampler, self._closed = self._resampler, None, True
        if resampler is None:
            return []
        return list(self._push(resampler.push(np.zeros((0, self._channels)), final=True), True))

    def _push(self, samples: Floats, final: bool) -> Iterator[Hit]:
        candidates = self._candidates.search(self._acoustic.push(samples, final))
        return (hit for hit in map(self._detector.judge, candidates) if hit.accepted or self._keep)


class Spotter:
    """Finds keywords, each a word or phrase, perhaps with its `/phones/`. One for each thread."""

    def __init__(
        self,
        keywords: str | Iterable[str],
        model: Model | None = None,
        settings: Settings | None = None,
        *,
        keep_rejected: bool = False,
    ) -> None:
        model = model or Model()
        config = model.fitted(configured(model.card.config, settings))
        lines = [keywords] if isinstance(keywords, str) else keywords
        parsed = distinct_keywords(parse_keyword(line, "keywords") for line in lines)
        self._detector, self._keep = Detector(model, config, parsed), keep_rejected

    def spot(self, audio: AnyPath | ArrayLike, rate: int | None = None) -> list[Hit]:
        """The hits in a file or, given its `rate`, an array. A damaged file raises `AudioError`."""
        if isinstance(audio, str | PathLike):
            name, stream = str(audio), AcousticStream(self._detector.setup)
            hits = self._detector.detect(name, stream.encode(with_final(read_blocks(Source(name)))))
            return in_time_order(hit for hit in hits if hit.accepted or self._keep)
        if rate is None:
            raise KwsError("an array needs its sample rate: spot(samples, rate=16000)")
        whole = self.stream(rate)
        return in_time_order(whole.feed(audio) + whole.close())

    def stream(self, rate: int, name: str = "-") -> Stream:
        return Stream(self._detector, rate, name, self._keep)


def train(
    corpora: AnyPath | Iterable[AnyPath], output: AnyPath, settings: Settings | None = None
) -> Model:
    """As `kws train`. Progress and skipped utterances go to the `kws` logger."""
    from kws.training import pipeline

    paths = [corpora] if isinstance(corpora, str | PathLike) else corpora
    config = configured(Config(), settings)
    return pipeline.train([Path(path) for path in paths], Path(output), config)


def score(
    hits: AnyPath,
    reference: AnyPath,
    *,
    keywords: AnyPath | None = None,
    ecf: AnyPath | None = None,
    hours: float | None = None,
) -> Scores:
    """As `kws score`."""
    listed, excerpts = (Path(path) if path else None for path in (keywords, ecf))
    comparison = compare_files(
        Path(hits), Path(reference), keywords=listed, ecf=excerpts, hours=hours
    )
    return summarise(comparison.trials)
