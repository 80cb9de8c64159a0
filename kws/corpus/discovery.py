"""Telling which layout a path is."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from kws.audio.decoding import AUDIO_SUFFIXES
from kws.base.errors import KwsError
from kws.corpus import layouts
from kws.corpus.layouts import suffix_of
from kws.corpus.records import Corpus

MANIFEST_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json")
SPHINX_SUFFIXES = (".fileids", ".transcription")


def files_under(folder: Path) -> list[str]:
    """Every file that is not hidden, sorted. Links are followed, but each folder only once."""
    seen: set[str] = set()

    def walk() -> Iterator[str]:
        for root, folders, names in os.walk(folder, followlinks=True):
            if (real := os.path.realpath(root)) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            prefix = "" if root == "." else f"{Path(root)}{os.sep}"
            yield from (prefix + name for name in names if not name.startswith("."))

    return sorted(walk())


def read_corpus(path: Path, *, allow_commands: bool = False, training: bool = False) -> Corpus:
    """With `training`, a Sphinx folder gives its training part alone."""
    suffix = path.suffix.lower()
    if not path.is_dir():
        if suffix in MANIFEST_SUFFIXES:
            return layouts.read_manifest(path)
        if suffix in SPHINX_SUFFIXES:
            audio = files_under(path.parent / ".." / "wav")
            return layouts.read_sphinx([path.with_suffix(".fileids")], audio)
        beside = [path.with_suffix(suffix) for suffix in (".txt", ".TXT", ".lab")]
        return layouts.read_loose([str(path)], [str(file) for file in beside if file.is_file()])
    if (path / "wav.scp").exists():
        return layouts.read_kaldi(path, allow_commands=allow_commands)
    files = files_under(path)
    if listings := sorted(path.glob("etc/*.fileids")):
        train = [listing for listing in listings if listing.stem.endswith("train")]
        return layouts.read_sphinx(train if training and train else listings, files)
    if any(file.endswith(".trans.txt") for file in files):
        return layouts.read_librispeech(files)
    if not (audio := [file for file in files if suffix_of(file) in AUDIO_SUFFIXES]):
        raise KwsError(f"{path}: holds no audio files and is no known corpus layout")
    return layouts.read_loose(audio, files)


def read_corpora(
    paths: Iterable[Path], *, allow_commands: bool = False, training: bool = False
) -> Corpus:
    parts = [read_corpus(path, allow_commands=allow_commands, training=training) for path in paths]
    return Corpus(
        ", ".join(dict.fromkeys(part.layout for part in parts)),
        list(dict.fromkeys(utterance for part in parts for utterance in part.utterances)),
        [fault for part in parts for fault in part.faults],
    )
