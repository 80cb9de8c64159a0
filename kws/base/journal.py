"""An append-only file of JSON records, which survives a kill or a full disk at any moment."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from kws.base.files import write_text, writing

Record = dict[str, Any]


def read_records(path: Path) -> Iterator[tuple[int, Record | None]]:
    """The offset of each line, and its record; None if the line is torn or damaged."""
    with path.open("rb") as file:
        offset = 0
        for line in file:
            try:
                record = json.loads(line)
                yield (
                    offset,
                    record if isinstance(record["name"], str) and line[-1:] == b"\n" else None,
                )
            except (ValueError, TypeError, KeyError, RecursionError):
                yield offset, None
            offset += len(line)


class Journal:
    """Records have a "name"; the last of each name counts. Only their offsets stay in memory."""

    def __init__(self, path: Path, like: Path | None = None) -> None:
        if not path.exists():
            write_text(path, "", like)
        if not all(record for _, record in read_records(path)):
            with writing(path) as file:
                file.writelines(json.dumps(r) + "\n" for _, r in read_records(path) if r)
        self._offsets = {record["name"]: offset for offset, record in read_records(path) if record}
        self._file = path.open("a+b")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def append(self, record: Record) -> None:
        offset = self._file.seek(0, os.SEEK_END)
        self._file.write(json.dumps(record).encode() + b"\n")
        self._file.flush()
        self._offsets[record["name"]] = offset

    def get(self, name: str) -> Record | None:
        if name not in self._offsets:
            return None
        self._file.seek(self._offsets[name])
        record: Record = json.loads(self._file.readline())
        return record
