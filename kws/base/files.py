"""Reading text and arrays, and writing without ever leaving half a file."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from charset_normalizer import from_bytes

from kws.base.errors import KwsError

MEGABYTE = 1 << 20
MAX_TEXT_BYTES = 1024 * MEGABYTE
_ENCODINGS = ["utf_8", "utf_16", "cp949", "cp1252"]


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise KwsError(f"{path}: larger than the limit of {limit // MEGABYTE} MB")
        return path.read_bytes()
    except OSError as error:
        raise KwsError(f"{path}: {error.strerror}") from error


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """The text of a file, with every line ending in a line feed alone."""
    matches = from_bytes(
        read_bytes(path, limit), cp_isolation=_ENCODINGS, threshold=1e9, preemptive_behaviour=False
    )
    # They come ranked by plausibility, but bytes that are valid UTF-8 are UTF-8.
    match = min(matches, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
    if match is None or "\0" in str(match):
        raise KwsError(f"{path}: not a text file; save it as UTF-8 text")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


def read_lines(
    path: Path, *, comments: tuple[str, ...] = (), limit: int = MAX_TEXT_BYTES
) -> Iterator[tuple[str, str]]:
    """`file:line` and the stripped text of each line that holds something."""
    name = str(path)
    for number, line in enumerate(read_text(path, limit).split("\n"), 1):
        if (line := line.strip()) and not line.startswith(comments):
            yield f"{name}:{number}", line


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that becomes `path` if the block ends well."""
    if path.exists() and not path.is_file():
        if path.is_dir():
            raise KwsError(f"{path}: is a folder; name a file to write")
        yield path  # a device or a pipe
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[IO[str]]:
    with (
        replacing(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        yield file


def write_text(path: Path, text: str) -> None:
    with writing(path) as file:
        file.write(text)


def is_vacant(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))


def refuse_overwrite(output: Path | None, inputs: Iterable[Path | str | None]) -> None:
    if output is not None and output.is_file():
        for path in set(inputs):
            if path and Path(path).exists() and output.samefile(path):
                raise KwsError(f"{output}: is also an input; write to another file")


def save_arrays(path: Path, arrays: Mapping[str, Any], *, compress: bool = False) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        (np.savez_compressed if compress else np.savez)(file, allow_pickle=False, **arrays)


def load_arrays(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise KwsError(f"{path}: missing or damaged; copy or make it again") from error


def safe_name(name: str) -> str:
    """A recording or keyword as part of a file name."""
    return re.sub(r"[^\w.-]+", "_", name).strip("._")[-80:]


def distinct_names(wishes: Iterable[str]) -> list[str]:
    """Safe file names that differ even where letter case does not count."""
    names: dict[str, str] = {}
    for wish in wishes:
        name, copy = safe_name(wish) or "_", 1
        while name.lower() in names:
            copy += 1
            name = f"{safe_name(wish)}-{copy}"
        names[name.lower()] = name
    return list(names.values())


def file_stamp(path: str) -> list[int]:
    """Changes when the file does. Empty if there is no such file."""
    try:
        status = os.stat(path)  # noqa: PTH116 - to Path, "" is the working folder
    except (OSError, ValueError):
        return []
    return [status.st_size, status.st_mtime_ns]
