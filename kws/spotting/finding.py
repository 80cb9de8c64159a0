"""The half of the pipeline that depends on the keywords: evidence in, aligned candidates out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from kws.base.settings import Config
from kws.base.types import FRAME_RATE, Floats, Seconds, seconds_to_frames
from kws.confidence.candidates import Heard, Query
from kws.confidence.cues import lead_over_rivals
from kws.confidence.paper import PAPER_MEASURES
from kws.confidence.rivals import Contest
from kws.model.folder import Model
from kws.search.graph import NO_WORD
from kws.search.keywords import Candidate, KeywordNetwork, KeywordSearch
from kws.spotting.listening import Evidence, make_ear, scorer_name
from kws.spotting.queries import make_queries
from kws.text.keywords import Keyword

_BEFORE, _AFTER = 0.45, 0.27  # seconds of context for competing words; the second delays a hit
_LONGEST_PAUSE = 1.0  # inside a phrase
_LONGEST_PHONE = 0.4  # on average
_WORD_FILLER_MARGIN = 0.7  # a keyword at half the odds of other words is still a candidate
_PHRASE_BONUS = 5.0  # for each further word: a phrase is likelier than its words' priors say


class Found(NamedTuple):
    channel: int
    start: Seconds
    end: Seconds
    heard: Heard
    row: int | None  # its place among saved candidates, if it is one


class Proposer(Protocol):
    def push(self, evidence: Evidence) -> Iterable[Candidate]:
        """The candidates whose context is now complete."""


class Hunt:
    """What all recordings share."""

    def __init__(self, model: Model, config: Config, keywords: Sequence[Keyword]) -> None:
        self._model, self.scorer_name = model, scorer_name(model, config)
        self.ear = make_ear(model, config)
        scorer, search = self.ear.scorer, config.search
        self.queries = make_queries(keywords, model.pronouncer, model.log_priors, scorer)
        self.network = KeywordNetwork(scorer, [query.slots for query in self.queries])
        self.keyword_scoring = scorer.scoring(self.network.states)
        self.before, self.after = self.steps(_BEFORE), self.steps(_AFTER)
        self.memory = self.before + max(map(self.longest, self.queries), default=0) + self.after
        self.margin = search.gmm_margin if self.scorer_name == "gmm" else search.margin
        self.word_fillers = False
        if config.confidence.measure in PAPER_MEASURES:
            self.margin, self.word_fillers = search.paper_margin, search.word_fillers

    @cached_property
    def contest(self) -> Contest:
        vocabulary = self._model.vocabulary(self.scorer_name)
        return Contest(self.ear.scorer, vocabulary, self.ear.config.search.rival_beam)

    def beats_word_fillers(self, heard: Heard) -> bool:
        margin = _WORD_FILLER_MARGIN + _PHRASE_BONUS * (len(heard.query.slots) - 1)
        return lead_over_rivals(self.contest, heard) > -margin

    def steps(self, seconds: Seconds) -> int:
        return seconds_to_frames(seconds) // self.ear.scorer.stride

    def longest(self, query: Query) -> int:
        return self.steps(_LONGEST_PHONE * query.length + _LONGEST_PAUSE * len(query.slots))


class _Searcher:
    def __init__(self, hunt: Hunt) -> None:
        self._hunt, beam = hunt, hunt.ear.config.search.beam
        self._search = KeywordSearch(hunt.network, beam=beam, margin=hunt.margin, hold=hunt.after)

    def push(self, evidence: Evidence) -> Iterable[Candidate]:
        if evidence.scores is None:
            scores = self._hunt.keyword_scoring(evidence.embedding)
        else:
            scores = evidence.scores.take(self._hunt.network.states, axis=1)
        scores -= evidence.filler[:, None]
        return self._search.push(scores, evidence.final)


class _Channel:
    """Keeps just enough of the segment's past to verify a candidate."""

    def __init__(self, hunt: Hunt, proposer: Proposer) -> None:
        self._hunt, self._proposer = hunt, proposer
        self._past: Evidence | None = None
        self._forgotten = 0  # steps of this segment that are no longer held

    def push(self, evidence: Evidence) -> list[Found]:
        held = self._joined(evidence)
        found = [self._examine(candidate, held) for candidate in self._proposer.push(evidence)]
        if evidence.final:
            self._past, self._forgotten = None, 0
        else:
            drop = max(0, len(held.filler) - self._hunt.memory)
            self._forgotten += drop
            self._past = held._replace(
                start=held.start + drop * self._hunt.ear.scorer.stride,
                embedding=held.embedding[drop:],
                filler=held.filler[drop:],
                scores=None if held.scores is None else held.scores[drop:],
            )
        return [each for each in found if each]

    def _joined(self, new: Evidence) -> Evidence:
        if (past := self._past) is None:
            return new
        scores: Floats | None = None
        if past.scores is not None and new.scores is not None:
            scores = np.concatenate([past.scores, new.scores])
        embedding = np.concatenate([past.embedding, new.embedding])
        filler = np.concatenate([past.filler, new.filler])
        return Evidence(new.channel, past.start, embedding, filler, new.final, scores)

    def _examine(self, candidate: Candidate, held: Evidence) -> Found | None:
        hunt, query = self._hunt, self._hunt.queries[candidate.keyword]
        start, end = candidate.start - self._forgotten, candidate.end - self._forgotten
        if end - start > hunt.longest(query):
            return None
        window = slice(max(0, start - hunt.before), end + hunt.after)
        embedding = held.embedding[window]
        scores = hunt.ear.scoring(embedding) if held.scores is None else held.scores[window]
        span = slice(start - window.start, end - window.start)
        alignment = query.aligner.align(scores[span, query.aligner.states])
        if alignment is None:
            return None
        paused = np.diff(alignment.edges)[alignment.owners == NO_WORD].sum()
        if paused > hunt.steps(_LONGEST_PAUSE) * (len(alignment.words) - 1):
            return None
        ratio = alignment.score - float(held.filler[start:end].sum())
        at_end = window.stop > len(held.filler)
        heard = Heard(query, alignment, span, ratio, embedding, scores, at_end)
        if hunt.word_fillers and candidate.row is None and not hunt.beats_word_fillers(heard):
            return None
        begins, ends = (
            (held.start + t * hunt.ear.scorer.stride) / FRAME_RATE for t in (start, end)
        )
        return Found(held.channel, begins, ends, heard, candidate.row)


class Finder:
    """For one recording. `propose` gives each channel its source of candidates; default, search."""

    def __init__(self, hunt: Hunt, propose: Callable[[int], Proposer] | None = None) -> None:
        self._hunt, self._propose = hunt, propose or (lambda _: _Searcher(hunt))
        self._channels: dict[int, _Channel] = {}

    def find(self, stream: Iterable[Evidence]) -> Iterator[Found]:
        for evidence in stream:
            if (number := evidence.channel) not in self._channels:
                self._channels[number] = _Channel(self._hunt, self._propose(number))
            yield from self._channels[number].push(evidence)
