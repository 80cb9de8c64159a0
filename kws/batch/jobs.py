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
from kws.base.types import Hit
from kws.base.workers import per_worker
from kws.batch import index
from kws.batch.inputs import Task
from kws.corpus.records import WHOLE
from kws.formats.hits import SearchedRecording, in_time_order
from kws.model.folder import Model
from kws.spotting.acoustic_stream import AcousticSetup, AcousticStream, EncodedChunk
from kws.spotting.detector import Detector
from kws.spotting.verifying import verify
from kws.text.keywords import Keyword


class TaskReader:
    """A task's encoded speech, from its audio or its index. A failure ends it, and is noted."""

    def __init__(self, setup: AcousticSetup, task: Task) -> None:
        self.task, self._stream = task, AcousticStream(setup)
        self.failure: str | None = None

    def __iter__(self) -> Iterator[EncodedChunk]:
        try:
            if self.task.stored:
                yield from index.read_chunks(*self.task.stored)
            else:
                live = self.task.source.location == STANDARD_INPUT
                yield from self._stream.encode(with_final(read_blocks(self.task.source), live=live))
        except AudioError as error:
            self.failure = str(error)

    def searched(self) -> SearchedRecording:
        recording, source, stored = self.task.recording, self.task.source, self.task.stored
        seconds = stored[1].seconds if stored else self._stream.seconds
        spans = [(min(start, seconds), min(end, seconds)) for start, end in recording.spans]
        audio = source.absolute().location if source.is_file else ""
        parts = [] if recording.spans == (WHOLE,) else spans
        return SearchedRecording(recording.name, seconds, audio, parts)

    def record(self, **facts: object) -> Record:
        return _identity(self.task) | facts | {"failure": self.failure}


@dataclass(frozen=True)
class DetectJob:
    model: Model
    config: Config
    keywords: tuple[Keyword, ...]
    keep_rejected: bool

    def build(self) -> Detector:
        return Detector(self.model, self.config, self.keywords)

    def hits(self, reader: TaskReader) -> Iterator[Hit]:
        detector, saved, recording = per_worker(self), reader.task.candidates, reader.task.recording
        hits = (
            detector.detect(recording.name, reader)
            if saved is None
            else verify(detector, saved, reader)
        )
        return (h for h in hits if (h.accepted or self.keep_rejected) and recording.covers(h))

    def __call__(self, tasks: Sequence[Task]) -> list[Record]:
        return [self._record(TaskReader(per_worker(self).setup, task)) for task in tasks]

    def _record(self, reader: TaskReader) -> Record:
        hits = [hit[1:] for hit in in_time_order(self.hits(reader))]
        return reader.record(hits=hits, searched=msgspec.to_builtins(reader.searched()))


@dataclass(frozen=True)
class IndexJob:
    model: Model
    config: Config
    folder: Path

    def build(self) -> AcousticSetup:
        return AcousticSetup(self.model, self.config)

    def __call__(self, tasks: Sequence[Task]) -> list[Record]:
        return [self._record(TaskReader(per_worker(self), task)) for task in tasks]

    def _record(self, reader: TaskReader) -> Record:
        path = index.steps_path(self.folder, reader.task.recording.name)
        width, checksum = index.write_chunks(path, reader, per_worker(self).scorer.stride)
        read = reader.searched()
        return reader.record(audio=read.audio, seconds=read.seconds, width=width, checksum=checksum)


def _identity(task: Task) -> Record:
    spans = [[start, None if end == math.inf else end] for start, end in task.recording.spans]
    return {"name": task.recording.name, "stamp": task.stamp, "spans": spans}


def is_done(task: Task, record: Record | None) -> bool:
    """Whether an earlier run's record still stands for this task."""
    if not record or record["failure"] or not task.stamp:
        return False
    return all(record[key] == value for key, value in _identity(task).items())
