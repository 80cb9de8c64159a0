"""The index folder: a card, a catalogue, and each recording's encoded speech in eight bits."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import numpy as np

from kws.base import yaml
from kws.base.errors import AudioError, KwsError, check_format
from kws.base.files import is_vacant, replacing, write_text
from kws.base.journal import read_records
from kws.base.settings import Config, Vad
from kws.base.types import Seconds
from kws.model.folder import Model
from kws.spotting.acoustic_stream import EncodedChunk

FORMAT = 1
CARD, CATALOGUE = "index.yaml", "catalogue.jsonl"
_ROWS_AT_ONCE = 4096
_LARGEST = 127


class IndexCard(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    scorer: str
    weights: str  # their digest in the model's card
    vad: Vad


class Entry(msgspec.Struct, frozen=True):
    """A line of the catalogue."""

    name: str
    audio: str
    stamp: list[int]
    spans: list[tuple[Seconds, Seconds | None]]  # None: to the end
    seconds: Seconds
    width: int  # of the embedding
    checksum: int
    failure: str | None


def is_index(path: Path) -> bool:
    return (path / CARD).is_file()


def card_for(model: Model, config: Config) -> IndexCard:
    scorer = model.scorer_name(config)
    return IndexCard(scorer=scorer, weights=model.card.scorers.get(scorer, ""), vad=config.vad)


def check_card(folder: Path, wanted: IndexCard) -> None:
    values = yaml.Document(folder / CARD).values
    check_format(folder, "index", values.get("format"), FORMAT)
    try:
        card = msgspec.convert(values, IndexCard, strict=False)
    except msgspec.ValidationError as error:
        raise KwsError(f"{folder / CARD}: damaged ({error}); index again") from error
    if card.scorer != wanted.scorer:
        raise KwsError(
            f"{folder}: was made for the {card.scorer}, and this needs the {wanted.scorer}; "
            f"search the audio, or make an index with --set search.scorer={wanted.scorer}"
        )
    if card.weights != wanted.weights:
        raise KwsError(
            f"{folder}: was made with another model; give that one with -m, or index again"
        )
    if card.vad != wanted.vad:
        raise KwsError(f"{folder}: was made with other vad settings; see {folder / CARD}")


def open_for_writing(folder: Path, card: IndexCard) -> None:
    if is_index(folder):
        check_card(folder, card)
    elif not is_vacant(folder):
        raise KwsError(f"{folder}: exists and is not an index; name a new folder")
    else:
        write_text(folder / CARD, yaml.dump(msgspec.to_builtins(card)))


def read_catalogue(folder: Path) -> list[Entry]:
    path = folder / CATALOGUE
    try:
        entries = [msgspec.convert(record, Entry) for _, record in read_records(path)]
    except (OSError, ValueError) as error:
        raise KwsError(f"{path}: missing or damaged; run `kws index` again to mend it") from error
    return list({entry.name: entry for entry in entries}.values())


def steps_path(folder: Path, name: str) -> Path:
    digest = hashlib.sha256(name.encode(errors="surrogateescape")).hexdigest()
    return folder / f"{digest[:2]}/{digest[2:24]}.steps"


def _row_type(width: int) -> np.dtype[np.void]:
    fields = [("channel", "u1"), ("final", "?"), ("start", "<u4"), ("filler", "<f4")]
    return np.dtype([*fields, ("scale", "<f2"), ("embedding", "i1", (width,))])


def write_chunks(path: Path, stream: Iterable[EncodedChunk], stride: int) -> tuple[int, int]:
    """One row for each step. Returns the embedding's width and the file's checksum."""
    width = checksum = 0
    with replacing(path) as scratch, scratch.open("wb") as file:
        for channel, start, embedding, filler, final, _ in stream:
            width = embedding.shape[1]
            rows = np.zeros(len(embedding), _row_type(width))
            rows["channel"], rows["filler"], rows["final"][-1:] = channel, filler, final
            rows["start"] = start + stride * np.arange(len(rows))
            rows["scale"] = np.maximum(np.abs(embedding).max(axis=1) / _LARGEST, 1e-4)
            rows["embedding"] = np.rint(embedding / rows["scale"][:, None])
            checksum = zlib.crc32(rows.tobytes(), checksum)
            file.write(rows.tobytes())
    return width, checksum


def _read_checked(path: Path, entry: Entry) -> Iterator[bytes]:
    """Checks the whole file before any of it is used."""
    size, checksum = _ROWS_AT_ONCE * _row_type(entry.width).itemsize, 0
    try:
        with path.open("rb") as file:
            while data := file.read(size):
                checksum = zlib.crc32(data, checksum)
            if checksum != entry.checksum:
                raise OSError
            file.seek(0)
            while data := file.read(size):
                yield data
    except OSError as error:
        raise AudioError(f"{entry.name}: {path} is missing or damaged; index again") from error


def is_intact(folder: Path, entry: Entry) -> bool:
    try:
        next(_read_checked(steps_path(folder, entry.name), entry), None)
    except AudioError:
        return False
    return True


def read_chunks(folder: Path, entry: Entry) -> Iterator[EncodedChunk]:
    for data in _read_checked(steps_path(folder, entry.name), entry):
        rows = np.frombuffer(data, _row_type(entry.width))
        embedding = rows["embedding"] * rows["scale"].astype(np.float32)[:, None]
        channel, start, filler, final = (rows[n] for n in ("channel", "start", "filler", "final"))
        cuts = (np.flatnonzero(final[:-1] | (channel[1:] != channel[:-1])) + 1).tolist()
        for a, b in zip([0, *cuts], [*cuts, len(rows)], strict=True):
            yield EncodedChunk(
                int(channel[a]), int(start[a]), embedding[a:b], filler[a:b], final[b - 1]
            )
    if entry.failure:
        raise AudioError(entry.failure)
