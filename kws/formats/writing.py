"""Hits out, as one text file. The row formats stream, so hits need not fit in memory."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import IO, NamedTuple
from xml.etree import ElementTree

from kws.base.tables import spreadsheet_safe
from kws.base.types import SCORE_DIGITS, Hit, details_of
from kws.corpus.layouts import without_audio_suffix
from kws.text.keywords import Keyword


class Layout(NamedTuple):
    keywords: Sequence[Keyword] = ()
    details: Sequence[str] = ()  # the columns after the usual seven


Writer = Callable[[IO[str], Iterable[Hit], Layout], None]
_BREAKS = re.compile(r"[\t\r\n]")


def _cells(hit: Hit, layout: Layout, text: Callable[[str], str]) -> list[str]:
    numbers = [f"{hit.start:.2f}", f"{hit.end:.2f}", f"{hit.score:.{SCORE_DIGITS}f}"]
    decision = "yes" if hit.accepted else "no"
    more = (text(details_of(hit).get(name, "")) for name in layout.details)
    return [text(hit.recording), str(hit.channel), text(hit.keyword), *numbers, decision, *more]


def tsv_text(text: str) -> str:
    """Quoted only where a reader would otherwise take quotes off."""
    text = _BREAKS.sub(" ", text)
    return '"' + text.replace('"', '""') + '"' if text.startswith('"') else text


def write_tsv(file: IO[str], hits: Iterable[Hit], layout: Layout) -> None:
    file.write("\t".join([*Hit._fields, *layout.details]) + "\n")
    file.writelines("\t".join(_cells(hit, layout, tsv_text)) + "\n" for hit in hits)


def write_csv(file: IO[str], hits: Iterable[Hit], layout: Layout) -> None:
    file.write("\ufeff")  # without it Excel does not read UTF-8
    writer = csv.writer(file)
    writer.writerow([*Hit._fields, *layout.details])
    writer.writerows(_cells(hit, layout, spreadsheet_safe) for hit in hits)


def write_jsonl(file: IO[str], hits: Iterable[Hit], layout: Layout) -> None:
    rows = ({**hit._asdict(), **details_of(hit)} for hit in hits)
    file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def ctm_line(recording: str, channel: int, start: float, end: float, word: str) -> str:
    recording, word = ("_".join(text.split()) for text in (recording, word))
    return f"{recording} {channel} {start:.2f} {end - start:.2f} {word}"


def write_ctm(file: IO[str], hits: Iterable[Hit], layout: Layout) -> None:
    for hit in hits:
        line = ctm_line(hit.recording, hit.channel, hit.start, hit.end, hit.keyword)
        file.write(f"{line} {hit.score:.{SCORE_DIGITS}f}\n")


def write_kwslist(file: IO[str], hits: Iterable[Hit], layout: Layout) -> None:
    """KWSEval refuses a NO that outscores a YES, so if need be all NO scores are moved down."""
    hits, ids = list(hits), {keyword.text: keyword.id for keyword in layout.keywords}
    lowest_yes = min((hit.score for hit in hits if hit.accepted), default=float("inf"))
    highest_no = max((hit.score for hit in hits if not hit.accepted), default=-float("inf"))
    shift = highest_no - lowest_yes + 10**-SCORE_DIGITS if highest_no >= lowest_yes else 0
    root = ElementTree.Element("kwslist", kwlist_filename="", language="", system_id="kws")
    terms = {
        keyword: ElementTree.SubElement(
            root,
            "detected_kwlist",
            kwid=ids.get(keyword) or keyword,
            search_time="0",
            oov_count="NA",
        )
        for keyword in dict.fromkeys([*ids, *(hit.keyword for hit in hits)])
    }
    # NIST names a file without its folder or suffix; that is kept only where names would clash.
    paths = {hit.recording: without_audio_suffix(hit.recording) for hit in hits}
    bare = {recording: Path(path).name for recording, path in paths.items()}
    names = bare if len(set(bare.values())) == len(bare) else paths
    for hit in hits:
        ElementTree.SubElement(
            terms[hit.keyword],
            "kw",
            file=names[hit.recording],
            channel=str(hit.channel),
            tbeg=f"{hit.start:.3f}",
            dur=f"{hit.end - hit.start:.3f}",
            score=f"{hit.score - (0 if hit.accepted else shift):.{SCORE_DIGITS}f}",
            decision="YES" if hit.accepted else "NO",
        )
    ElementTree.indent(root)
    file.write(ElementTree.tostring(root, encoding="unicode") + "\n")


WRITERS: dict[str, Writer] = {
    "tsv": write_tsv,
    "csv": write_csv,
    "jsonl": write_jsonl,
    "ctm": write_ctm,
    "kwslist": write_kwslist,
}


def format_of(path: Path | None) -> str:
    """The format that a file's name asks for."""
    suffix = path.suffix.lower()[1:] if path else ""
    return "kwslist" if suffix == "xml" else suffix if suffix in WRITERS else "tsv"
