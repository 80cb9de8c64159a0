"""Reading a task in a worker, and running jobs. The same ones run on cores and on a cluster."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from kws.audio.reading import STANDARD_INPUT, read_blocks
from kws.base.errors import AudioError
from kws.base.files import file_digest
from kws.base.journal import Record
from kws.base.settings import Run
from kws.base.workers import run_in_workers
from kws.batch.inputs import Task, bundles
from kws.batch.steps import read_steps
from kws.corpus.records import WHOLE
from kws.formats.sidecar import SearchedRecording
from kws.spotting.acoustic_stream import AcousticSetup, AcousticStream, EncodedBlock

log = logging.getLogger(__name__)


class TaskReader:
    """A task's encoded speech, from its audio or its index. A failure ends it, and is noted."""

    def __init__(self, setup: AcousticSetup, task: Task) -> None:
        self._setup, self.task = setup, task
        self._stream = AcousticStream(setup, task.recording.channels)
        self.failure: str | None = None

    def __iter__(self) -> Iterator[EncodedBlock]:
        task, wanted = self.task, max(self.task.recording.channels, default=0)
        try:
            if task.stored:
                yield from read_steps(*task.stored, self._setup.scorer.width)
                self.failure = task.stored[1].failure
            else:
                yield from self._stream.encode(read_blocks(task.source))
                if 0 < self._stream.channels < wanted:
                    self.failure = f"{task.source.location}: has no channel {wanted}"
        except AudioError as error:
            self.failure = str(error)

    @cached_property
    def searched(self) -> SearchedRecording:
        """Once it has been read."""
        recording, source = self.task.recording, self.task.source
        if self.task.stored:
            entry = self.task.stored[1]
            seconds, audio, digest = entry.seconds, entry.audio, entry.digest
        else:
            seconds, audio = self._stream.seconds, source.absolute().location * source.is_file
            digest = file_digest(audio) if self.task.stamp else ""
        spans = [(min(start, seconds), min(end, seconds)) for start, end in recording.spans]
        parts = [] if recording.regions == WHOLE else spans
        return SearchedRecording(recording.name, seconds, audio, parts, digest)


def run_tasks(
    job: Callable[[Sequence[Task]], list[Record]], tasks: Sequence[Task], run: Run, label: str
) -> Iterator[Record]:
    """A record for each task. Its "failure" is logged."""
    piped = [task for task in tasks if task.source.location == STANDARD_INPUT]
    others = [task for task in tasks if task.source.location != STANDARD_INPUT]
    grouped = bundles([task.absolute() for task in others] if run.scheduler else others)
    sizes = [sum(task.size for task in bundle) for bundle in grouped]
    results = run_in_workers(job, grouped, run, label, sizes)
    for record in chain(job(piped), chain.from_iterable(results)):  # workers have no stdin
        if record["failure"]:
            log.error("%s", record["failure"])
        yield record
