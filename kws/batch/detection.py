"""Whole batches: progress, bad files that stop nothing, and picking up after an interruption."""

import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO

import msgspec

from kws.audio.reading import STANDARD_INPUT
from kws.base.errors import KwsError
from kws.base.files import writing
from kws.base.journal import Journal, Record
from kws.base.settings import Config, Run
from kws.base.types import SECONDS_PER_HOUR, Hit
from kws.base.workers import per_worker, run_in_workers
from kws.batch import index
from kws.batch.inputs import Task, bundles
from kws.batch.jobs import DetectJob, IndexJob, TaskReader, is_done
from kws.corpus.names import resolve_names
from kws.formats.hits import HitTable, SearchedRecording, Sidecar, write_sidecar
from kws.formats.writing import Writer
from kws.model.folder import Model
from kws.text.keywords import Keyword, keyword_numbers

log = logging.getLogger(__name__)


def _run(
    job: Callable[[Sequence[Task]], list[Record]], tasks: Sequence[Task], run: Run, label: str
) -> Iterator[Record]:
    grouped = bundles([task.absolute() for task in tasks] if run.scheduler else tasks)
    sizes = [sum(task.size for task in bundle) for bundle in grouped]
    for record in chain.from_iterable(run_in_workers(job, grouped, run, label, sizes)):
        if record["failure"]:
            log.error("%s", record["failure"])
        yield record


class Detection:
    """One run of `kws detect` or `kws verify`. `failures` counts recordings not read whole."""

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
            index.check_card(folder, index.card_for(self._job.model, self._job.config))

    def sidecar(self) -> Sidecar:
        """What has been searched so far."""
        config = self._job.config
        return Sidecar(
            language=config.text.language,
            measure=config.confidence.measure,
            threshold=self.detector.threshold,
            complete=self._job.keep_rejected,
            keywords=[replace(keyword, place="sidecar") for keyword in self._job.keywords],
            recordings=self._searched,
        )

    def hits(self, tasks: Sequence[Task]) -> Iterator[Hit]:
        """A recording at a time or, from standard input, each hit as soon as it is known."""
        self.detector.warm_up()
        files = [task for task in tasks if task.source.location != STANDARD_INPUT]
        for task in (task for task in tasks if task.source.location == STANDARD_INPUT):
            reader = TaskReader(self.detector.setup, task)
            yield from self._job.hits(reader)
            self._searched.append(reader.searched())
            if reader.failure:
                log.error("%s", reader.failure)
                self.failures += 1
        for record in _run(self._job, files, self._run, "searching"):
            yield from self._unpack(record)

    def to_stream(self, tasks: Sequence[Task], file: IO[str], write: Writer) -> None:
        write(file, self.hits(tasks), self._job.keywords)

    def to_file(self, tasks: Sequence[Task], path: Path, write: Writer) -> None:
        """Finished recordings go to a journal, from which the same command carries on."""
        is_device = path.exists() and not path.is_file()
        if is_device or not all(task.source.is_file for task in tasks):
            with writing(path) as file:  # a pipe cannot be gone through twice
                self.to_stream(tasks, file, write)
            if not is_device:
                write_sidecar(path, self.sidecar())
            return
        identity = repr((self._job, [task.candidates for task in tasks if task.candidates]))
        digest = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:12]
        journal_path = path.with_name(f"{path.name}.{digest}.partial")
        with Journal(journal_path) as journal:
            pending = [t for t in tasks if not is_done(t, journal.get(t.recording.name))]
            if len(pending) < len(tasks):
                log.info("resuming: %d of %d recordings are left", len(pending), len(tasks))
            self.detector.warm_up()
            for record in _run(self._job, pending, self._run, "searching"):
                journal.append(record)
            records = filter(None, (journal.get(task.recording.name) for task in tasks))
            with writing(path) as file:
                write(file, chain.from_iterable(map(self._unpack, records)), self._job.keywords)
                file.flush()
                write_sidecar(path, self.sidecar())
        journal_path.unlink()

    def _unpack(self, record: Record) -> Iterator[Hit]:
        self.failures += bool(record["failure"])
        self._searched.append(msgspec.convert(record["searched"], SearchedRecording))
        return (Hit(record["name"], *fields) for fields in record["hits"])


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


def build_index(model: Model, config: Config, tasks: Sequence[Task], folder: Path) -> int:
    """Add what is new, changed or damaged. Returns how many recordings were not read whole."""
    job = IndexJob(model, config, folder.absolute())
    per_worker(job)
    index.open_for_writing(folder, index.card_for(model, config))
    with Journal(folder / index.CATALOGUE) as catalogue:
        pending = [task for task in tasks if _needs_indexing(folder, task, catalogue)]
        failures = seconds = 0
        for record in _run(job, pending, config.run, "indexing"):
            failures, seconds = failures + bool(record["failure"]), seconds + record["seconds"]
            if record["seconds"] or not record["failure"] or catalogue.get(record["name"]):
                catalogue.append(record)
    hours, kept = seconds / SECONDS_PER_HOUR, len(tasks) - len(pending)
    log.info("indexed %d recordings (%.2f h); %d were there already", len(pending), hours, kept)
    return failures


def _needs_indexing(folder: Path, task: Task, catalogue: Journal) -> bool:
    if not (record := catalogue.get(task.recording.name)):
        return True
    entry, source = msgspec.convert(record, index.Entry), task.source.absolute()
    if entry.audio != source.location and entry.stamp != task.stamp and Path(entry.audio).is_file():
        raise KwsError(
            f'{folder}: already holds "{entry.name}" for {entry.audio}; '
            f"give {source.location} by a longer path, or use another index"
        )
    return not (is_done(task, record) and index.is_intact(folder, entry))
