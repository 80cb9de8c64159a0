"""One search of a corpus, kept so that any of the paper's measures can rescore it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kws.base.errors import KwsError
from kws.base.settings import Config
from kws.base.types import Flags, Floats, Ints, Seconds
from kws.base.workers import Workers, per_worker
from kws.confidence.paper import PaperScorer
from kws.confidence.segments import Segments, SegmentScorer
from kws.evaluation.trials import Trials, compare
from kws.formats.hits import Hit, HitTable, Searched
from kws.formats.references import Said
from kws.model.folder import Model
from kws.spotting.finding import Finder, Hunt
from kws.spotting.inputs import Task, bundles
from kws.spotting.jobs import Hearing
from kws.text.keywords import Keyword


class _Kept(NamedTuple):
    hit: Hit  # accepted if it also beats the word fillers
    points: Floats
    codes: Ints


@dataclass(frozen=True)
class _SearchJob:
    model: Path
    digest: str
    config: Config
    keywords: tuple[Keyword, ...]

    def build(self) -> Hunt:
        return Hunt(Model(self.model), self.config, self.keywords)

    def __call__(self, tasks: Sequence[Task]) -> tuple[list[_Kept], list[Searched]]:
        hunt, kept, searched = per_worker(self), [], []
        for task in tasks:
            hearing, recording = Hearing(hunt.ear, task), task.recording
            for channel, start, end, heard, _ in Finder(hunt).find(hearing):
                if recording.covers((start + end) / 2):
                    text, wins = heard.query.keyword.text, hunt.beats_word_fillers(heard)
                    hit = Hit(recording.name, channel, text, start, end, heard.ratio, wins)
                    kept.append(
                        _Kept(hit, heard.embedding[heard.span].copy(), heard.alignment.codes)
                    )
            if hearing.failure:
                raise KwsError(hearing.failure)
            searched.append(hearing.searched())
        return kept, searched


class Candidates:
    def __init__(
        self,
        model: Model,
        config: Config,
        tasks: Sequence[Task],
        keywords: Sequence[Keyword],
        said: Sequence[Said],
    ) -> None:
        """`config` must name one of the paper's measures, with phone fillers alone."""
        self._model, self._keywords, self._said = model, keywords, said
        job = _SearchJob(model.folder.absolute(), model.digest, config, tuple(keywords))
        with Workers(config.run) as workers:
            parts = list(workers.map(job, bundles([task.absolute() for task in tasks])))
        self._kept = [each for kept, _ in parts for each in kept]
        self._searched = [each for _, searched in parts for each in searched]
        if not self._kept:
            raise KwsError("the search found no candidates; are these the corpus's keywords?")
        self.hits = HitTable.of(each.hit for each in self._kept)
        segments, _ = self.verify(None)
        self._segments = Segments.joined(segments)
        self._edges = np.cumsum([0, *(len(each.own) for each in segments)])

    def verify(self, sets: Sequence[Ints] | None) -> tuple[list[Segments], Seconds]:
        """Every candidate's likelihoods under these anti-phones, and the processor time."""
        scorer = SegmentScorer(self._model.gmm, self._model.anti_phones.monophones, sets)
        began = time.process_time()
        segments = [scorer.score(each.points, each.codes) for each in self._kept]
        return segments, time.process_time() - began

    def rescored(self, config: Config) -> Trials:
        scorer = PaperScorer(self._model.anti_phones, config)
        return self.judged(scorer.scores(self._segments, self._edges), config)

    def judged(self, scores: Floats, config: Config) -> Trials:
        kept: Flags = self.hits.accepted | (not config.search.word_fillers)
        return compare(
            replace(self.hits, score=scores).take(kept),
            self._said,
            self._keywords,
            language=config.text.language,
            seconds=sum(each.searched_seconds for each in self._searched),
            searched=self._searched,
        ).trials
