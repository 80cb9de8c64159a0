"""From the paths that a user names to the recordings to search, in the order of their names."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kws.audio.reading import STANDARD_INPUT, Source
from kws.base.errors import KwsError
from kws.base.files import file_stamp
from kws.base.types import SAMPLE_RATE, Hit
from kws.batch import index
from kws.corpus.discovery import read_corpus
from kws.corpus.records import Recording, recordings_of

log = logging.getLogger(__name__)

_BYTES_PER_BUNDLE = 1 << 20
_MOST_PER_BUNDLE = 64


@dataclass(frozen=True, slots=True)
class Task:
    recording: Recording
    stamp: list[int]  # of the audio, when the task was made
    stored: tuple[Path, index.Entry] | None = None  # read this index instead of the audio
    candidates: Sequence[Hit] | None = None  # verify these instead of searching

    @property
    def size(self) -> int:
        """A measure of the work: bytes of audio."""
        return self.stamp[0] if self.stamp else 2 * SAMPLE_RATE

    @property
    def source(self) -> Source:
        return self.recording.source

    def absolute(self) -> "Task":
        recording = replace(self.recording, source=self.source.absolute())
        return replace(self, recording=recording)


def task_for(recording: Recording) -> Task:
    source = recording.source
    return Task(recording, file_stamp(source.location) if source.is_file else [])


def _indexed_tasks(folder: Path) -> Iterator[Task]:
    for entry in index.read_catalogue(folder):
        spans = tuple((start, math.inf if end is None else end) for start, end in entry.spans)
        task = task_for(Recording(entry.name, Source(entry.audio), spans))
        if task.stamp and task.stamp != entry.stamp:
            log.warning("%s: changed since it was indexed, so the audio is searched", entry.audio)
            yield task
        else:  # the audio need not be there any more
            yield replace(task, stamp=entry.stamp, stored=(folder, entry))


def resolve_inputs(
    inputs: Sequence[str], *, allow_commands: bool = False, raw_rate: int = SAMPLE_RATE
) -> tuple[list[Task], list[str]]:
    """The tasks, and a message for each part of the inputs that cannot be used."""
    tasks: dict[str, Task] = {}
    faults: list[str] = []
    for name in inputs:
        if name == STANDARD_INPUT:
            found = [task_for(Recording(name, Source(name, raw_rate=raw_rate)))]
        elif index.is_index(Path(name)):
            found = list(_indexed_tasks(Path(name).absolute()))
        else:
            corpus = read_corpus(Path(name), allow_commands=allow_commands)
            faults += corpus.faults
            found = [task_for(_as_given(each, name)) for each in recordings_of(corpus.utterances)]
        for task in found:
            first, new = tasks.setdefault(task.recording.name, task).recording, task.recording
            if first is not new and first.source.absolute() != new.source.absolute():
                raise KwsError(
                    f'two recordings are named "{new.name}": {first.source.location} and '
                    f"{new.source.location}; search them separately"
                )
    return [tasks[name] for name in sorted(tasks)], faults


def _as_given(recording: Recording, given: str) -> Recording:
    """Put back the "./" that path arithmetic drops."""
    is_path = recording.name == recording.source.location and given.startswith("./")
    return replace(recording, name=f"./{recording.name}") if is_path else recording


def require_audio(tasks: Sequence[Task]) -> None:
    for folder in (task.stored[0] for task in tasks if task.stored):
        raise KwsError(f"{folder}: is an index, and this command needs audio")


def bundles(tasks: Sequence[Task]) -> list[list[Task]]:
    """Short files travel to the workers together."""
    grouped: list[list[Task]] = []
    size = _BYTES_PER_BUNDLE
    for task in tasks:
        if size >= _BYTES_PER_BUNDLE or len(grouped[-1]) >= _MOST_PER_BUNDLE:
            grouped.append([])
            size = 0
        grouped[-1].append(task)
        size += task.size // 16 if task.stored else task.size
    return grouped
