"""`kws detect` and `kws verify`: bad files stop nothing, and an interrupted run carries on."""

import hashlib
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import IO

import msgspec

from kws.audio.reading import STANDARD_INPUT
from kws.base.config import score_keys, value_of
from kws.base.files import is_special, writing
from kws.base.journal import Journal, Record
from kws.base.settings import Config, Run
from kws.base.types import Hit
from kws.base.workers import per_worker
from kws.batch import index
from kws.batch.inputs import Task
from kws.batch.jobs import TaskReader, run_tasks
from kws.corpus.names import resolve_names
from kws.formats.hits import HitTable, in_time_order
from kws.formats.sidecar import Checksummed, SearchedRecording, Sidecar, write_sidecar
from kws.formats.writing import Writer
from kws.model.folder import Model
from kws.spotting.detector import Detector
from kws.spotting.verifying import verify
from kws.text.keywords import Keyword, keyword_numbers

log = logging.getLogger(__name__)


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
        hits: Iterable[Hit]
        if saved is None:
            stream = detector.stream(recording.name, recording.covers)
            hits = chain.from_iterable(map(stream.push, reader))
        else:
            hits = filter(recording.covers, verify(detector, saved, reader))
        return (hit for hit in hits if hit.accepted or self.keep_rejected)

    def __call__(self, tasks: Sequence[Task]) -> list[Record]:
        readers = (TaskReader(per_worker(self).setup, task) for task in tasks)
        return [_record(reader, in_time_order(self.hits(reader))) for reader in readers]


def _identity(task: Task) -> Record:
    recording, stored = task.recording, task.stored and task.stored[1].checksum
    return {"name": recording.name, "input": repr((task.stamp, recording.regions, stored))}


def _record(reader: TaskReader, hits: Sequence[Hit]) -> Record:
    found = {"hits": [hit[1:] for hit in hits], "searched": msgspec.to_builtins(reader.searched)}
    return _identity(reader.task) | found | {"failure": reader.failure}


def _is_done(task: Task, record: Record | None) -> bool:
    """Whether an earlier run's record still stands for this task."""
    if not record or record["failure"] or not task.stamp:
        return False
    return _identity(task).items() <= record.items()


class Detection:
    """One run. `failures` counts the recordings that were not read whole."""

    def __init__(
        self, model: Model, config: Config, keywords: Sequence[Keyword], *, keep_rejected: bool
    ) -> None:
        self._run, self.failures = config.run, 0
        self._searched: list[SearchedRecording] = []
        settings = msgspec.structs.replace(config, run=Run())
        self._job = DetectJob(model, settings, tuple(keywords), keep_rejected)
        self.detector = per_worker(self._job)

    def check(self, tasks: Sequence[Task]) -> None:
        for folder in {task.stored[0] for task in tasks if task.stored}:
            index.check_card(folder, index.IndexCard.of(self._job.model, self._job.config))

    def to_stream(self, tasks: Sequence[Task], file: IO[str], write: Writer) -> Sidecar:
        return self._write(self._hits(tasks), file, write)

    def to_file(self, tasks: Sequence[Task], path: Path, write: Writer) -> None:
        """Finished recordings go to a journal, from which the same command carries on."""
        if is_special(path):
            with writing(path) as file:
                self.to_stream(tasks, file, write)
            return
        identity = repr((self._job, [task.candidates for task in tasks if task.candidates]))
        digest = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:12]
        journal_path = path.with_name(f"{path.name}.{digest}.partial")
        with Journal(journal_path, like=path) as journal:
            pending = [t for t in tasks if not _is_done(t, journal.get(t.recording.name))]
            if len(pending) < len(tasks):
                log.info("resuming: %d of %d recordings are left", len(pending), len(tasks))
            self.detector.warm_up()
            for record in run_tasks(self._job, pending, self._run, "searching"):
                journal.append(record)
            records = filter(None, (journal.get(task.recording.name) for task in tasks))
            with writing(path) as file:
                sidecar = self._write(chain.from_iterable(map(self._unpack, records)), file, write)
                file.flush()
                write_sidecar(path, sidecar)
        journal_path.unlink()

    def _hits(self, tasks: Sequence[Task]) -> Iterator[Hit]:
        """A recording at a time or, from standard input, each hit as soon as it is known."""
        self.detector.warm_up()
        for task in (task for task in tasks if task.source.location == STANDARD_INPUT):
            reader = TaskReader(self.detector.setup, task)
            yield from self._job.hits(reader)
            yield from self._unpack(_record(reader, []))
            if reader.failure:
                log.error("%s", reader.failure)
        files = [task for task in tasks if task.source.location != STANDARD_INPUT]
        for record in run_tasks(self._job, files, self._run, "searching"):
            yield from self._unpack(record)

    def _unpack(self, record: Record) -> Iterator[Hit]:
        self.failures += bool(record["failure"])
        self._searched.append(msgspec.convert(record["searched"], SearchedRecording))
        return (Hit(record["name"], *fields) for fields in record["hits"])

    def _write(self, hits: Iterable[Hit], file: IO[str], write: Writer) -> Sidecar:
        job, config, written = self._job, self._job.config, Checksummed(hits)
        write(file, written, job.keywords)
        keys = score_keys(config, job.model.scorer_name(config))
        return Sidecar(
            language=config.text.language,
            measure=config.confidence.measure,
            threshold=self.detector.threshold,
            complete=job.keep_rejected,
            settings={key: value_of(config, key) for key in keys},
            model=job.model.digest,
            checksum=written.checksum,
            keywords=[replace(keyword, place="sidecar") for keyword in job.keywords],
            recordings=self._searched,
        )


def with_candidates(
    tasks: Sequence[Task], hits: HitTable, keywords: Sequence[Keyword], faults: list[str]
) -> list[Task]:
    """Give each task its saved hits to verify. Hits whose audio is not among them add a fault."""
    names = resolve_names(hits.recording.names, (task.recording.name for task in tasks))
    numbers = keyword_numbers(hits.keyword.names, keywords)[hits.keyword.ids]
    own: dict[str, list[Hit]] = {}
    for hit, number in zip(hits, numbers, strict=True):
        if number >= 0:
            respelt = hit._replace(keyword=keywords[number].text)
            own.setdefault(names[hit.recording], []).append(respelt)
    given = [replace(task, candidates=own.pop(task.recording.name, [])) for task in tasks]
    faults += [f"{name}: has hits but is not among the inputs" for name in own]
    return given
