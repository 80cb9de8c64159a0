"""What was really said: from CTM, RTTM, TextGrids or plain transcripts. Also NIST's ECF."""

import logging
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from kws.base.errors import KwsError, raise_faults
from kws.base.files import read_lines, read_text
from kws.base.tables import parse_number
from kws.base.types import Seconds
from kws.base.xml import parse_xml
from kws.corpus.discovery import MANIFEST_SUFFIXES, SPHINX_SUFFIXES, files_under, read_corpus
from kws.corpus.layouts import parse_channel, suffix_of
from kws.corpus.records import ANY_CHANNEL, Recording, Utterance, recordings_of

log = logging.getLogger(__name__)

_NUMBER = r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?"
_CTM_LINE = re.compile(rf"\S+\s+\S+\s+{_NUMBER}\s+{_NUMBER}\s+\S.*")


class ReferenceWord(NamedTuple):
    """A word or, where its words have no times, a whole utterance."""

    recording: str
    channel: int
    start: Seconds
    end: Seconds
    text: str


@dataclass
class Reference:
    words: list[ReferenceWord]
    recordings: list[Recording] = field(default_factory=list)  # known if it is a corpus


class Excerpt(NamedTuple):
    recording: str
    channel: int
    start: Seconds
    end: Seconds
    weight: float  # half for one side of a split telephone call


def read_reference(path: Path) -> Reference:
    suffix = path.suffix.lower()
    faults: list[str] = []
    grids = [f for f in files_under(path, faults) if suffix_of(f) == ".textgrid"]
    raise_faults(faults)
    grids = [grid for grid in grids if not grid.endswith(".hits.TextGrid")]
    if grids or suffix == ".textgrid":
        reference = Reference(
            [w for grid in grids or [str(path)] for w in _read_textgrid(Path(grid))]
        )
    elif path.is_dir() or suffix in MANIFEST_SUFFIXES + SPHINX_SUFFIXES:
        reference = _read_transcripts(path)
    else:
        reference = Reference(list(_read_rows(path)))
    if not reference.words:
        raise KwsError(f"{path}: holds no reference words")
    return reference


def transcripts_of(utterances: Iterable[Utterance]) -> list[ReferenceWord]:
    return [
        ReferenceWord(u.recording, u.channel or ANY_CHANNEL, u.start, u.end, u.text)
        for u in utterances
        if u.text is not None
    ]


def _read_transcripts(path: Path) -> Reference:
    corpus = read_corpus(path, allow_commands=True)  # nothing is run: only text is wanted
    for fault in corpus.faults:
        log.warning("%s", fault)
    return Reference(transcripts_of(corpus.utterances), recordings_of(corpus.utterances))


def _timed(
    place: str, recording: str, channel: str, start: str, duration: str, word: str
) -> ReferenceWord:
    first, seconds = parse_number(start, "start", place), parse_number(duration, "duration", place)
    if seconds < 0:
        raise KwsError(f"{place}: the duration is negative")
    return ReferenceWord(
        recording, parse_channel(channel, place), first, round(first + seconds, 6), word
    )


def _read_rows(path: Path) -> Iterator[ReferenceWord]:
    lines = list(read_lines(path, comments=(";;", "#")))
    suffix = path.suffix.lower()
    if suffix == ".rttm" or any(
        line[:7].upper() in ("LEXEME ", "LEXEME\t") for _, line in lines[:99]
    ):
        for place, line in lines:
            kind, *fields = line.split()
            if kind.upper() == "LEXEME" and len(fields) < 5:
                raise KwsError(f'{place}: expected "LEXEME file channel start duration word"')
            if kind.upper() == "LEXEME" and fields[5:6] not in (["frag"], ["fp"]):
                yield _timed(place, *fields[:5])
    elif suffix == ".ctm" or any(_CTM_LINE.fullmatch(line) for _, line in lines[:3]):
        for i, (place, line) in enumerate(lines):
            if i == 0 and not re.search(r"\d", line):  # a title or a header
                continue
            if len(fields := line.split()) < 5:
                raise KwsError(f'{place}: expected "recording channel start duration word"')
            yield _timed(place, *fields[:5])
    else:  # a recording's name, then its words
        for _, line in lines:
            name, *text = line.split(maxsplit=1)
            yield ReferenceWord(name, ANY_CHANNEL, 0, math.inf, "".join(text))


def _read_textgrid(path: Path) -> Iterator[ReferenceWord]:
    """The tiers with "word" in their names, or else every interval tier that is not of phones."""
    from praatio.utilities.errors import PraatioException
    from praatio.utilities.textgrid_io import parseTextgridStr

    try:
        tiers = parseTextgridStr(read_text(path), includeEmptyIntervals=False)["tiers"]
        tiers = [
            t for t in tiers if t["class"] == "IntervalTier" and "phone" not in t["name"].lower()
        ]
        for tier in [tier for tier in tiers if "word" in tier["name"].lower()] or tiers:
            for start, end, text in tier["entries"]:
                yield ReferenceWord(
                    str(path.with_suffix("")), ANY_CHANNEL, float(start), float(end), text
                )
    except (PraatioException, ValueError, LookupError) as error:
        raise KwsError(
            f"{path}: not a TextGrid that can be read; save it as text in Praat"
        ) from error


def read_ecf(path: Path) -> list[Excerpt]:
    excerpts = []
    for number, item in enumerate(parse_xml(path, read_text(path), "ecf").iter("excerpt"), 1):
        fields = (item.get(key, "") for key in ("audio_filename", "channel", "tbeg", "dur"))
        recording, channel, start, end, _ = _timed(f"{path}: excerpt {number}", *fields, word="")  # type: ignore[misc]
        weight = 0.5 if item.get("source_type") == "splitcts" else 1.0
        excerpts.append(Excerpt(recording, channel, start, end, weight))
    if not excerpts:
        raise KwsError(f"{path}: holds no excerpts")
    return excerpts
