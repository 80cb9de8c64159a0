"""Scoring saved candidates again, with no search: they take the search's place in the pipeline."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from kws.base.types import seconds_to_frames
from kws.formats.hits import Hit
from kws.search.keywords import Candidate
from kws.spotting.engine import Engine
from kws.spotting.finding import Finder, Hunt
from kws.spotting.listening import Evidence

_HOPELESS = -99.0  # on the scale of any measure that is not a probability


class _Saved:
    """Proposes one channel's candidates, each in the speech segment that holds its middle."""

    def __init__(self, hunt: Hunt, hits: Sequence[Hit], channel: int) -> None:
        self._hunt, self._hits = hunt, hits
        self._numbers = {query.keyword.text: i for i, query in enumerate(hunt.queries)}
        own = (i for i, hit in enumerate(hits) if hit.channel == channel)
        self._waiting = deque(sorted(own, key=lambda i: hits[i].end))
        self._origin = self._steps = 0

    def push(self, evidence: Evidence) -> Iterator[Candidate]:
        self._origin = self._origin if self._steps else evidence.start
        self._steps += len(evidence.filler)
        while self._waiting:
            candidate = self._placed(self._waiting[0])
            middle = (candidate.start + candidate.end) / 2
            if (middle if evidence.final else candidate.end + self._hunt.after) > self._steps:
                break
            self._waiting.popleft()
            if middle >= 0:
                yield candidate._replace(
                    start=max(0, candidate.start), end=min(candidate.end, self._steps)
                )
        self._steps = 0 if evidence.final else self._steps

    def _placed(self, row: int) -> Candidate:
        """In steps, and widened if this scorer cannot say the keyword so fast."""
        hit, scorer = self._hits[row], self._hunt.ear.scorer
        keyword = self._numbers[hit.keyword]
        start, end = (
            round((seconds_to_frames(t) - self._origin) / scorer.stride) for t in hit[3:5]
        )
        lacking = max(
            0, self._hunt.queries[keyword].length * scorer.units.positions - (end - start)
        )
        return Candidate(keyword, start - lacking // 2, end + (lacking + 1) // 2, 0, row)


def verify(engine: Engine, hits: Sequence[Hit], evidence: Iterable[Evidence]) -> Iterator[Hit]:
    """Every hit comes back with its times. One that lies outside speech is rejected."""
    finder = Finder(engine.hunt, lambda channel: _Saved(engine.hunt, hits, channel))
    left: dict[int | None, Hit] = dict(enumerate(hits))
    for found in finder.find(evidence):
        [judged] = engine.judge("", [found])
        yield left.pop(found.row)._replace(score=judged.score, accepted=judged.accepted)
    lowest = 0.0 if engine.config.confidence.measure == "calibrated" else _HOPELESS
    yield from (hit._replace(score=lowest, accepted=False) for hit in left.values())
