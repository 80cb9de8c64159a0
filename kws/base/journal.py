"""An append-only file of JSON records, which survives a kill or a full disk at any moment."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

Record = dict[str, Any]


def read_records(path: Path) -> Iterator[tuple[int, int, Record]]:
    """Where each whole record begins and ends, and the record. A torn line ends the file."""
    with path.open("rb") as file:
        offset = 0
        for line in file:
            try:
                record = json.loads(line)
            except ValueError:
                return
            if not line.endswith(b"\n"):
                return
            yield offset, offset + len(line), record
            offset += len(line)


class Journal:
    """Records have a "name"; the last of each name counts. Only their offsets stay in memory."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("a+b")
        self._offsets: dict[str, int] = {}
        self._end = 0
        for offset, self._end, record in read_records(path):
            self._offsets[record["name"]] = offset
        self._file.truncate(self._end)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def append(self, record: Record) -> None:
        line = json.dumps(record).encode() + b"\n"
        self._file.write(line)
        self._file.flush()
        self._offsets[record["name"]] = self._end
        self._end += len(line)

    def get(self, name: str) -> Record | None:
        if name not in self._offsets:
            return None
        self._file.seek(self._offsets[name])
        record: Record = json.loads(self._file.readline())
        return record
