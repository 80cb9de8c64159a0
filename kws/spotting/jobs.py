"""What a worker does with a recording. The same jobs run on local cores and on a cluster."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from kws.audio.frontend import with_final
from kws.audio.reading import STANDARD_INPUT, read_blocks
from kws.base.errors import AudioError
from kws.base.journal import Record
from kws.base.settings import Config
from kws.base.types import Seconds
from kws.base.workers import per_worker
from kws.corpus.records import WHOLE
from kws.formats.hits import Hit, Searched, in_time_order
from kws.model.folder import Model
from kws.spotting import index
from kws.spotting.engine import Engine
from kws.spotting.finding import Finder
from kws.spotting.inputs import Task
from kws.spotting.listening import Ear, Evidence, Listener, make_ear
from kws.spotting.verifying import verify
from kws.text.keywords import Keyword


class Hearing:
    """A task's evidence, from its audio or its index. A failure ends it early and is noted."""

    def __init__(self, ear: Ear, task: Task) -> None:
        self._task, self._listener = task, Listener(ear)
        self.failure: str | None = None

    def __iter__(self) -> Iterator[Evidence]:
        source = self._task.recording.source
        try:
            if self._task.stored:
                yield from index.read_evidence(*self._task.stored)
            else:
                live = source.location == STANDARD_INPUT
                yield from self._listener.hear(with_final(read_blocks(source), live=live))
        except AudioError as error:
            self.failure = str(error)

    @property
    def seconds(self) -> Seconds:
        return self._task.stored[1].seconds if self._task.stored else self._listener.seconds

    @property
    def audio(self) -> str:
        source = self._task.recording.source
        return source.absolute().location if source.is_file else ""

    def searched(self) -> Searched:
        recording, seconds = self._task.recording, self.seconds
        spans = [(min(start, seconds), min(end, seconds)) for start, end in recording.spans]
        return Searched(
            recording.name, seconds, self.audio, [] if recording.spans == (WHOLE,) else spans
        )


@dataclass(frozen=True)
class DetectJob:
    model: Path
    config: Config
    keywords: tuple[Keyword, ...]
    keep_rejected: bool
    digest: str  # of the model's card: a worker that outlives a model must not use the old one

    def build(self) -> Engine:
        return Engine(Model(self.model), self.config, self.keywords)

    def hits(self, task: Task, hearing: Hearing) -> Iterator[Hit]:
        engine = per_worker(self)
        if task.candidates is None:
            hits = engine.judge(task.recording.name, Finder(engine.hunt).find(hearing))
        else:
            hits = verify(engine, task.candidates, hearing)
        for hit in hits:
            middle = (hit.start + hit.end) / 2
            if (hit.accepted or self.keep_rejected) and task.recording.covers(middle):
                yield hit

    def __call__(self, tasks: Sequence[Task]) -> list[Record]:
        records = []
        for task in tasks:
            hearing = Hearing(per_worker(self).ear, task)
            hits = in_time_order(self.hits(task, hearing))
            facts = {
                "hits": [hit[1:] for hit in hits],
                "searched": msgspec.to_builtins(hearing.searched()),
            }
            records.append(_identity(task) | facts | {"failure": hearing.failure})
        return records


@dataclass(frozen=True)
class IndexJob:
    model: Path
    config: Config
    folder: Path
    digest: str

    def build(self) -> Ear:
        return make_ear(Model(self.model), self.config)

    def __call__(self, tasks: Sequence[Task]) -> list[Record]:
        ear, records = per_worker(self), []
        for task in tasks:
            hearing, path = (
                Hearing(ear, task),
                index.evidence_path(self.folder, task.recording.name),
            )
            width, checksum = index.write_evidence(path, hearing, ear.scorer.stride)
            facts = {"audio": hearing.audio, "seconds": hearing.seconds, "failure": hearing.failure}
            records.append(_identity(task) | facts | {"width": width, "checksum": checksum})
        return records


def _identity(task: Task) -> Record:
    spans = [[start, None if end == math.inf else end] for start, end in task.recording.spans]
    return {"name": task.recording.name, "stamp": task.stamp, "spans": spans}


def is_done(task: Task, record: Record | None) -> bool:
    """Whether an earlier run's record still stands for this task."""
    if not record or record["failure"] or not task.stamp:
        return False
    return all(record[key] == value for key, value in _identity(task).items())
