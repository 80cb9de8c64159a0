"""Blocks of samples from a file or a pipe, at the rate at which they were recorded.

A damaged file yields what decodes and then raises `AudioError`.
"""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile as sf

from kws.audio.wav import Layout, read_layout
from kws.base.errors import AudioError
from kws.base.types import Floats

_SUFFIXES = (
    "wav wave w64 flac ogg oga opus mp3 m4a mp4 aac sph nist au aif aiff caf amr wma webm gsm"
)
AUDIO_SUFFIXES = frozenset(f".{suffix}" for suffix in _SUFFIXES.split())
BLOCK_SECONDS = 20
_MAX_BLOCK_SAMPLES = 1 << 21
_RATES = range(2000, 768_001)
_MAX_CHANNELS = 64
_FFMPEG_FORMATS = "wav,w64,mp3,mov,aac,ogg,flac,amr,asf,matroska,aiff,au,caf,gsm,nistsphere"
_TRUNCATED = "ends before its header says; what is there was read"


class Block(NamedTuple):
    samples: Floats  # (samples, channels), full scale at 1
    rate: int


def block_length(rate: int, channels: int) -> int:
    if rate not in _RATES or not 1 <= channels <= _MAX_CHANNELS:
        raise AudioError(
            f"{channels} channels at {rate} Hz; the limits are {_MAX_CHANNELS} channels "
            f"and {_RATES[0]} to {_RATES[-1]} Hz"
        )
    return min(BLOCK_SECONDS * rate, _MAX_BLOCK_SAMPLES // channels)


def decode_file(path: Path) -> Iterator[Block]:
    with path.open("rb") as stream:
        magic = stream.read(4)
        layout = read_layout(stream, is_pipe=False) if magic == b"RIFF" else None
        if layout and layout.subtype:
            yield from _decode_plain(stream, layout)
        elif magic in (b"fLaC", b"OggS", b"NIST"):
            yield from _decode_with_libsndfile(path)
        else:
            yield from _decode_with_ffmpeg(path)
            if layout and (layout.data_bytes or 0) > path.stat().st_size - stream.tell():
                raise AudioError(_TRUNCATED)


def decode_pipe(stream: io.BufferedIOBase, raw_rate: int) -> Iterator[Block]:
    """WAV, or else 16-bit little-endian mono, passed on as soon as it arrives."""
    magic = stream.read(4)
    if magic in (b"fLaC", b"OggS", b"NIST") or magic.startswith(b"ID3"):
        raise AudioError("a pipe must carry WAV or raw 16-bit PCM")
    if magic != b"RIFF":
        return _decode_plain(stream, Layout(raw_rate), magic)
    layout = read_layout(stream, is_pipe=True)
    if not (layout and layout.subtype):
        raise AudioError("WAV in a pipe must be PCM, float, mu-law or A-law")
    return _decode_plain(stream, layout)


def _decode_plain(stream: io.BufferedIOBase, layout: Layout, held: bytes = b"") -> Iterator[Block]:
    block_bytes = block_length(layout.rate, layout.channels) * layout.frame_bytes
    read = stream.read if stream.seekable() else stream.read1
    left = layout.data_bytes
    while data := read(block_bytes if left is None else min(block_bytes, left)):
        left = None if left is None else left - len(data)
        held += data
        whole = len(held) - len(held) % layout.frame_bytes
        if whole:
            yield Block(_bytes_to_samples(held[:whole], layout), layout.rate)
        held = held[whole:]
    if left:
        raise AudioError(_TRUNCATED)


def _bytes_to_samples(data: bytes, layout: Layout) -> Floats:
    samples: Floats = sf.read(
        io.BytesIO(data),
        dtype="float32",
        always_2d=True,
        format="RAW",
        endian="LITTLE",
        subtype=layout.subtype,
        samplerate=layout.rate,
        channels=layout.channels,
    )[0]
    return samples


def _decode_with_libsndfile(path: Path) -> Iterator[Block]:
    decoded = 0
    try:
        with path.open("rb") as stream, sf.SoundFile(stream.fileno(), closefd=False) as file:
            length = block_length(file.samplerate, file.channels)
            while len(samples := file.read(length, dtype="float32", always_2d=True)):
                decoded += len(samples)
                yield Block(samples, file.samplerate)
            if decoded < _promised_samples(path, file):
                raise AudioError(_TRUNCATED)
    except sf.LibsndfileError:
        # A read that meets damage loses its whole block; FFmpeg salvages it, and also knows
        # codecs that libsndfile does not, such as Shorten in SPHERE.
        for samples, rate in _decode_with_ffmpeg(path):
            yield Block(samples[decoded:], rate)
            decoded = max(0, decoded - len(samples))


def _promised_samples(path: Path, file: sf.SoundFile) -> float:
    if file.format == "OGG" and re.search("end.of.stream", file.extra_info, re.IGNORECASE):
        return np.inf
    if file.format == "NIST":  # libsndfile counts the bytes and ignores the header
        with path.open("rb") as stream:
            count = re.search(rb"sample_count -i (\d+)", stream.read(1024))
        return int(count[1]) if count else 0
    return int(file.frames)


def _decode_with_ffmpeg(path: Path) -> Iterator[Block]:
    import av

    damaged, seconds = False, 0.0
    pieces: list[Floats] = []
    try:
        # The list keeps a playlist that is named like audio from opening other files or hosts.
        with av.open(f"file:{path}", options={"format_whitelist": _FFMPEG_FORMATS}) as container:
            if not container.streams.audio:
                raise AudioError("holds no audio")
            track = container.streams.audio[0]
            rate = track.rate
            length, held = block_length(rate, track.channels), 0
            to_float = av.AudioResampler("fltp", rate=rate)
            for packet in container.demux(track):
                try:
                    frames = [new for old in packet.decode() for new in to_float.resample(old)]
                except (av.FFmpegError, ValueError):
                    damaged, frames = damaged or packet.size > 1, []  # one byte is RIFF's padding
                    lost = round((packet.duration or 0) * (track.time_base or 0) * rate)
                    pieces.append(np.zeros((min(lost, length), track.channels), np.float32))
                pieces += [np.asarray(frame.to_ndarray(), np.float32).T for frame in frames]
                held += sum(frame.samples for frame in frames)
                seconds += sum(frame.samples for frame in frames) / rate
                if held >= length:
                    yield Block(np.concatenate(pieces), rate)
                    pieces, held = [], 0
            promised = (container.duration or 0) / av.time_base
            if _states_its_length(path, container.format.name):
                damaged |= seconds < promised - 0.5
    except av.FFmpegError as error:
        if not seconds:
            raise AudioError("not audio, or damaged beyond reading") from error
        damaged = True
    if pieces:
        yield Block(np.concatenate(pieces), rate)
    if damaged:
        raise AudioError("is damaged or cut short; what decodes was read")


def _states_its_length(path: Path, container: str) -> bool:
    """False where FFmpeg only estimates the length, or gives that of a video track."""
    if container == "mp3":
        with path.open("rb") as stream:
            return bool(re.search(b"Xing|Info", stream.read(4096)))
    return container in ("flac", "aiff", "au", "caf") or path.suffix.lower() == ".m4a"
