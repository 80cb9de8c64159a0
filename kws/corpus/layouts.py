"""Readers of the corpus layouts. None stops at a bad line; each adds it to the faults."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from kws.audio.decoding import AUDIO_SUFFIXES
from kws.audio.reading import Source
from kws.base.errors import KwsError
from kws.base.files import printable, read_lines, read_text
from kws.base.tables import parse_json_lines, parse_number, parse_table
from kws.base.types import Span
from kws.corpus.records import Corpus, Utterance

_MANIFEST_COLUMNS = {
    "audio": [
        "audio",
        "audio_filepath",
        "audio_path",
        "path",
        "wav",
        "wav_filename",
        "file",
        "filename",
        "file_name",
    ],
    "text": ["text", "transcript", "transcription", "sentence", "words", "wrd"],
    "id": ["recording", "recording_id", "id", "utt_id", "utterance_id"],
    "speaker": ["speaker", "speaker_id", "spk_id", "client_id"],
    "start": ["start", "offset"],
    "end": ["end", "stop"],
    "duration": ["duration"],
    "channel": ["channel"],
}
_SPHINX_LINE = re.compile(r"(.*)\(([^()\s]+)\)")
_TRANSCRIPT_SUFFIXES = (".txt", ".lab")


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()  # noqa: PTH122 - Path is too slow for 100,000 files


def _without_suffix(path: str) -> str:
    return path[: len(path) - len(suffix_of(path))]


def without_audio_suffix(path: str) -> str:
    return _without_suffix(path) if suffix_of(path) in AUDIO_SUFFIXES else path


def _audio_by_stem(files: Sequence[str]) -> dict[str, str]:
    """Of copies in several formats, one is enough."""
    return {_without_suffix(file): file for file in files if suffix_of(file) in AUDIO_SUFFIXES}


@contextmanager
def _noting(corpus: Corpus) -> Iterator[None]:
    try:
        yield
    except KwsError as error:
        corpus.faults.append(str(error))


def _keyed_lines(path: Path, corpus: Corpus) -> dict[str, tuple[str, str]]:
    """The place and the rest of each line, by its first field. A missing file has none."""
    lines: dict[str, tuple[str, str]] = {}
    for place, line in read_lines(path, comments=("#",)) if path.exists() else ():
        key, *rest = line.split(maxsplit=1)
        if key in lines:
            corpus.faults.append(f'{place}: "{key}" is already at {lines[key][0]}')
        else:
            lines[key] = place, "".join(rest)
    return lines


def _span(start: str, end: str, place: str) -> Span:
    first = parse_number(start or "0", "start", place)
    last = parse_number(end, "end", place) if end not in ("", "-1") else math.inf
    if not 0 <= first < last:
        raise KwsError(f"{place}: the span from {first:g} to {last:g} s is empty or negative")
    return first, last


def _locate(name: str, listed_in: Path) -> Source:
    """A relative path may start from the list's folder, here, or a folder above the list."""
    folder = listed_in.parent
    for base in (folder, Path(), folder / "clips", folder / "..", folder / "../.."):
        for path in (base / name, base / name.replace("\\", "/")):
            if os.path.isfile(path):  # noqa: PTH113 - Path raises for a name that is too long
                return Source(str(path))
    return Source(str(folder / name))


def read_librispeech(files: Sequence[str]) -> Corpus:
    corpus, audio = Corpus("LibriSpeech"), _audio_by_stem(files)
    for listing in (Path(file) for file in files if file.endswith(".trans.txt")):
        folder = str(listing)[: -len(listing.name)]
        for name, (place, text) in _keyed_lines(listing, corpus).items():
            if file := audio.pop(folder + name, None):
                speaker = name.split("-")[0]
                corpus.utterances.append(Utterance(name, Source(file), text, speaker, place))
            else:
                corpus.faults.append(f'{place}: no audio file for "{name}"')
    corpus.utterances += [
        Utterance(printable(Path(f).stem), Source(f), None, f, f) for f in audio.values()
    ]
    return corpus


def read_kaldi(folder: Path, *, allow_commands: bool) -> Corpus:
    corpus = Corpus("Kaldi")
    lists = tuple(str(folder / name) for name in ("wav.scp", "text", "utt2spk", "segments"))
    scripts, texts, speakers, segments = (_keyed_lines(Path(path), corpus) for path in lists)

    def source_of(recording: str, needed_at: str) -> Source:
        if recording not in scripts:
            raise KwsError(f'{needed_at}: "{recording}" is not in wav.scp')
        place, entry = scripts[recording]
        if not entry.endswith("|"):
            return _locate(entry, folder / "wav.scp")
        if not allow_commands:
            raise KwsError(f"{place}: is a command; give --allow-commands if you trust it")
        return Source(entry[:-1].strip(), is_command=True)

    for name, (place, entry) in (segments or scripts).items():
        text_place, text = texts.pop(name, (place, None))
        with _noting(corpus):
            recording, span = name, (0.0, math.inf)
            if segments:
                if len(fields := entry.split()) != 3:
                    raise KwsError(f'{place}: expected "utterance recording start end"')
                recording, span = fields[0], _span(fields[1], fields[2], place)
            source, speaker = source_of(recording, place), speakers.get(name, ("", recording))[1]
            corpus.utterances.append(
                Utterance(recording, source, text, speaker, text_place, *span, lists=lists)
            )
    corpus.faults += [f'{place}: no audio is listed for "{n}"' for n, (place, _) in texts.items()]
    return corpus


def read_sphinx(listings: Sequence[Path], files: Sequence[str]) -> Corpus:
    """`listings` are .fileids files in etc/; `files` are those under the wav/ beside it."""
    corpus = Corpus("Sphinx")
    audio = {Path(stem).name: file for stem, file in _audio_by_stem(files).items()}
    for listing in listings:
        texts = {}
        for place, line in read_lines(listing.with_suffix(".transcription")):
            if match := _SPHINX_LINE.fullmatch(line):
                texts[Path(match[2]).name.lower()] = place, re.sub(r"\(\d+\)", "", match[1])
            else:
                corpus.faults.append(f'{place}: expected "words (utterance-id)"')
        for place, line in read_lines(listing):
            entry = Path(line.split()[0])
            text_place, text = texts.get(entry.name.lower(), (place, None))
            if entry.name in audio:
                source, speaker = Source(audio[entry.name]), entry.parent.name or entry.name
                corpus.utterances.append(
                    Utterance(entry.name, source, text, speaker, text_place, lists=(str(listing),))
                )
            else:
                corpus.faults.append(f'{place}: no audio file for "{entry}" under wav/')
    return corpus


def read_loose(audio: Sequence[str], files: Sequence[str]) -> Corpus:
    """Audio files, each perhaps with a .txt or .lab transcript of the same name among `files`."""
    corpus = Corpus("audio files")
    texts = {_without_suffix(f): f for f in files if suffix_of(f) in _TRANSCRIPT_SUFFIXES}
    for file in audio:
        place, text = texts.get(_without_suffix(file)), None
        with _noting(corpus):
            text = read_text(Path(place)) if place else None
        corpus.utterances.append(
            Utterance(printable(file), Source(file), text, file, place or file)
        )
    return corpus


def read_manifest(path: Path) -> Corpus:
    corpus, text = Corpus("manifest"), read_text(path)
    table = parse_json_lines(path, text, _MANIFEST_COLUMNS)
    if not (table := table or parse_table(path, text, _MANIFEST_COLUMNS, ["audio"])):
        raise KwsError(f'{path}:1: a manifest needs a header with an "audio" column')
    names: dict[str, tuple[str, Source]] = {}  # rows that share a file are spans of one recording
    for place, row in table.rows():
        with _noting(corpus):
            if not row.get("audio"):
                raise KwsError(f"{place}: names no audio file")
            source = _locate(row["audio"], path)
            given = printable(row.get("id") or row["audio"])
            name, source = names.setdefault(source.identity, (given, source))
            start, end = _span(row.get("start", ""), row.get("end", ""), place)
            if row.get("start") and row.get("duration") and not row.get("end"):
                end = start + parse_number(row["duration"], "duration", place)
            channel = parse_channel(row["channel"], place) if row.get("channel") else None
            speaker = row.get("speaker") or name
            utterance = Utterance(
                name, source, row.get("text"), speaker, place, start, end, channel
            )
            corpus.utterances.append(utterance)
    return corpus


def parse_channel(text: str, place: str) -> int:
    """1, 2, ... or A, B. Kaldi and Lhotse write 0 for the only channel."""
    if text.upper() in ("A", "B"):
        return 1 + (text.upper() == "B")
    if (number := parse_number(text, "channel", place)) % 1 or not 0 <= number < 1000:
        raise KwsError(f'{place}: channel must be 1, 2, ... or A or B, not "{text}"')
    return max(1, int(number))
