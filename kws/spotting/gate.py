"""The first pass of `careful`: a wide search for places that are worth a second opinion."""

from collections.abc import Iterator

from kws.base.types import FRAME_RATE, Span, merge_spans
from kws.search.keyword_search import KeywordNetwork, KeywordSearch
from kws.spotting.acoustic_stream import RecentSpeech
from kws.spotting.candidate_stream import SearchSetup, align_candidate
from kws.spotting.measures import CalibratedMeasure
from kws.spotting.recogniser_stream import MOST_OF_IT

_AROUND = 0.5  # seconds that the recogniser hears on each side
_MARGIN, _MARGIN_IF_GUESSED = 3.0, 7.0  # a guessed pronunciation is often a phone or two off
_KEYWORDS_AT_ONCE = 25


class KeywordGate:
    """Keywords are taken in groups, so that a long list stops as soon as most is wanted anyway."""

    def __init__(self, setup: SearchSetup, measure: CalibratedMeasure) -> None:
        self._setup, self._measure, self._floor = setup, measure, setup.config.recogniser.floor
        self._around = max(_AROUND, setup.config.search.context + _AROUND / 2)
        self._groups: list[tuple[list[int], KeywordSearch, KeywordNetwork]] = []
        for guessed, margin in ((True, _MARGIN_IF_GUESSED), (False, _MARGIN)):
            own = [i for i, query in enumerate(setup.queries) if query.is_guessed == guessed]
            for first in range(0, len(own), _KEYWORDS_AT_ONCE):
                numbers = own[first : first + _KEYWORDS_AT_ONCE]
                network = KeywordNetwork(setup.scorer, [setup.queries[i].slots for i in numbers])
                search = KeywordSearch(network, setup.config.search.beam, margin, hold=setup.after)
                self._groups.append((numbers, search, network))

    def __call__(self, speech: RecentSpeech, piece: Span) -> list[Span]:
        wanted: list[Span] = []
        spoken = sum(end - start for start, end in map(speech.span_of, speech.between(*piece)))
        for span in self._places(speech, piece, wanted):
            wanted[:] = merge_spans([*wanted, span])
            if sum(end - start for start, end in wanted) > MOST_OF_IT * spoken:
                return [piece]
        return wanted

    def _places(self, speech: RecentSpeech, piece: Span, wanted: list[Span]) -> Iterator[Span]:
        """Those that are not `wanted` already."""
        setup = self._setup
        segments = [(each, setup.scoring(each.embedding)) for each in speech.between(*piece)]
        step, enough = setup.scorer.stride / FRAME_RATE, self._around - _AROUND / 2
        for numbers, search, network in self._groups:
            for segment, scores in segments:
                ratios = scores.take(network.states, axis=1) - segment.filler[:, None]
                origin = speech.span_of(segment)[0]
                for found in list(search.push(ratios, final=True)):
                    start, end = origin + found.start * step, origin + found.end * step
                    if any(a <= start - enough and end + enough <= b for a, b in wanted):
                        continue
                    candidate = found._replace(keyword=numbers[found.keyword])
                    aligned = align_candidate(setup, "", candidate, segment._replace(scores=scores))
                    if aligned and self._measure.score(aligned) >= self._floor:
                        yield start - self._around, end + self._around
