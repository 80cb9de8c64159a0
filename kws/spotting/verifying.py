"""Scoring saved candidates again, with no search: they take the search's place in the pipeline."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from kws.base.types import Hit, seconds_to_frames
from kws.search.keyword_search import Candidate
from kws.spotting.acoustic_stream import EncodedBlock, EncodedChunk
from kws.spotting.candidate_stream import CandidateStream, SearchSetup
from kws.spotting.detector import Detector

_HOPELESS = -99.0  # on the scale of any measure that is not a probability


class _SavedProposer:
    """Proposes one channel's candidates, each in the speech segment that holds its middle."""

    def __init__(self, setup: SearchSetup, hits: Sequence[Hit], channel: int) -> None:
        self._setup, own = setup, [hit for hit in hits if hit.channel == channel]
        self._numbers = {query.keyword.text: i for i, query in enumerate(setup.queries)}
        self._waiting = deque(sorted(own, key=lambda hit: hit.end))
        self._origin = self._steps = 0

    def push(self, chunk: EncodedChunk) -> Iterator[Candidate]:
        self._origin = self._origin if self._steps else chunk.start
        self._steps += len(chunk.filler)
        while self._waiting:
            keyword, start, end = self._placed(self._waiting[0])
            if ((start + end) / 2 if chunk.final else end + self._setup.after) > self._steps:
                break
            saved = self._waiting.popleft()
            if start + end >= 0:
                yield Candidate(keyword, max(0, start), min(end, self._steps), 0, saved)
        self._steps = 0 if chunk.final else self._steps

    def _placed(self, hit: Hit) -> tuple[int, int, int]:
        """The keyword's number and its steps, widened if this scorer cannot say it so fast."""
        keyword, scorer = self._numbers[hit.keyword], self._setup.scorer
        start, end = (
            round((seconds_to_frames(t) - self._origin) / scorer.stride) for t in hit[3:5]
        )
        fewest = self._setup.queries[keyword].length * scorer.tying.positions
        lacking = max(0, fewest - (end - start))
        return keyword, start - lacking // 2, end + (lacking + 1) // 2


def verify(
    detector: Detector, hits: Sequence[Hit], blocks: Iterable[EncodedBlock]
) -> Iterator[Hit]:
    """Every hit comes back with its times. One that lies outside speech is rejected."""
    left, propose = Counter(hits), partial(_SavedProposer, detector.setup, hits)
    for candidate in CandidateStream(detector.setup, "", propose).search(blocks):
        left[candidate.hit] -= 1
        yield detector.judge(candidate)
    lowest = 0.0 if detector.config.confidence.kind.is_probability else _HOPELESS
    yield from (hit._replace(score=lowest, accepted=False) for hit in left.elements())
