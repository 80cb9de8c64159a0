"""What FFmpeg plays is searched whole, at a player's times, from a file, a folder or a pipe."""

import io
import struct
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile as sf
import soxr
from conftest import ROOT, rows, run

from kws.audio.decoding import AUDIO_SUFFIXES

CARD = ["detect", "-k", "credit card", "-j1"]


def encoded(samples, form, codec, rate, *, tracks=1, times=lambda t: t, video=False, **tags):
    """`samples` is at 8 kHz, with a column for each channel or track. `times` moves the clock."""
    columns = soxr.resample(samples.reshape(len(samples), -1), 8000, rate).T
    with av.open(file := io.BytesIO(), "w", format=form) as container:
        container.metadata.update(tags)
        layout = "mono" if len(columns) == tracks else "stereo"
        streams = [
            container.add_stream(codec, rate=rate, layout=layout, bit_rate=64_000)
            for _ in range(tracks)
        ]
        if video:
            pictures = container.add_stream("mpeg4", rate=5, width=32, height=32)
            for number in range(40):
                picture = av.VideoFrame(32, 32, "yuv420p")
                picture.pts = number
                container.mux(pictures.encode(picture))
            container.mux(pictures.encode(None))
        for stream, own in zip(streams, np.split(columns, tracks), strict=True):
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(own), "fltp", layout)
            frame.rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
            for packet in [*stream.encode(frame), *stream.encode(None)]:
                moved = times(float(packet.pts * packet.time_base))
                packet.pts = packet.dts = round(moved / packet.time_base)
                container.mux(packet)
    return file.getvalue()


def by_libsndfile(samples, form, subtype, rate):
    sf.write(file := io.BytesIO(), soxr.resample(samples, 8000, rate), rate, subtype, format=form)
    return file.getvalue()


class Pipe(io.RawIOBase):
    def __init__(self, data):
        self.data = io.BytesIO(data)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.data.readinto(memoryview(buffer)[:1500])


@pytest.fixture
def search(tmp_path, monkeypatch):
    """The channel and end of each hit in some bytes, which must not depend on how they come."""

    def searching(name, data, *, streams=True, status=0):
        (tmp_path / name).write_bytes(data)
        found = [run(*CARD, source, status=status) for source in (tmp_path / name, tmp_path)]
        if streams:
            stdin = io.TextIOWrapper(io.BufferedReader(Pipe(data)))
            monkeypatch.setattr(
                "kws.audio.reading.sys", type("sys", (), vars(sys) | {"stdin": stdin})
            )
            found.append(run(*CARD, "-", status=status))
        ways = [sorted((int(r["channel"]), float(r["end"])) for r in rows(each)) for each in found]
        for way in ways[1:]:
            np.testing.assert_allclose(way, ways[0], atol=0.07)
        return ways[0]

    return searching


@pytest.fixture
def at(true_hit):
    return lambda *places: [(c, pytest.approx(true_hit.end + t, abs=0.17)) for c, t in places]


WITH_FFMPEG = {
    "mp3": ("mp3", "libmp3lame", 22050),
    "mp2": ("mp2", "mp2", 32000),
    "aac": ("adts", "aac", 16000),
    "ac3": ("ac3", "ac3", 32000),
    "m4a m4b mp4": ("mp4", "aac", 16000),
    "mov": ("mov", "alac", 16000),
    "3gp": ("3gp", "aac", 16000),
    "mkv mka": ("matroska", "flac", 8000),
    "webm": ("webm", "libopus", 16000),
    "wma wmv asf": ("asf", "wmav2", 22050),
    "avi": ("avi", "pcm_s16le", 8000),
    "ts": ("mpegts", "mp2", 32000),
    "flv": ("flv", "aac", 16000),
    "wv": ("wv", "wavpack", 8000),
}
WITH_LIBSNDFILE = {
    "wav wave wav16": ("WAV", "PCM_16", 16000),
    "wav49": ("WAV", "GSM610", 8000),
    "rf64": ("RF64", "PCM_16", 16000),
    "w64": ("W64", "PCM_16", 16000),
    "flac": ("FLAC", "PCM_16", 16000),
    "ogg oga": ("OGG", "VORBIS", 16000),
    "opus": ("OGG", "OPUS", 16000),
    "sph nist": ("NIST", "PCM_16", 16000),
    "au": ("AU", "ULAW", 8000),
    "aif aiff": ("AIFF", "PCM_16", 16000),
    "caf": ("CAF", "PCM_16", 16000),
}
HEADERLESS = {
    "ulaw ul ulw mu pcmu": ("ULAW", 8000),
    "alaw al alw pcma": ("ALAW", 8000),
    "sln slin r8 l16": ("PCM_16", 8000),
    "sln16 r16": ("PCM_16", 16000),
    "sln44": ("PCM_16", 44100),
    **{f"sln{n}": ("PCM_16", 1000 * n) for n in (12, 24, 32, 48, 96, 192)},
    "r24": ("PCM_24", 24000),
    "r32": ("PCM_32", 32000),
    "vox": ("VOX_ADPCM", 8000),
    "gsm": ("GSM610", 8000),
}
FORMATS = {
    suffix: (table, how)
    for table in (WITH_FFMPEG, WITH_LIBSNDFILE, HEADERLESS)
    for suffixes, how in table.items()
    for suffix in suffixes.split()
}


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_from_a_file_a_folder_and_a_pipe(search, speech, at, suffix):
    table, how = FORMATS[suffix]
    if table is WITH_FFMPEG:
        data = encoded(speech, *how)
    else:
        data = by_libsndfile(speech, *["RAW"] * (table is HEADERLESS), *how)
    assert search(f"a.{suffix.upper()}", data, streams=table is not HEADERLESS) == at((1, 0))


def test_amr(search, at):
    """PyAV has no encoder for it, so sox made this from the same synthetic recording."""
    assert search("a.amr", (ROOT / "tests/speech.amr").read_bytes()) == at((1, 0))


def test_g722(search, speech, at):
    assert search("a.g722", encoded(speech, "g722", "g722", 16000), streams=False) == at((1, 0))


def test_the_manual_lists_the_suffixes_that_are_tested():
    manual = (ROOT / "docs/files.md").read_text(encoding="utf-8")
    assert {*FORMATS, "amr", "g722", "raw", "pcm"} == {suffix[1:] for suffix in AUDIO_SUFFIXES}
    assert all(f"`{suffix}`" in manual for suffix in AUDIO_SUFFIXES)


def test_audio_in_a_folder_is_known_by_its_content_too(search, speech, at, tmp_path):
    (tmp_path / "photo.jpg").write_bytes(b"\xff\xd8\xff\xe0" + bytes(999))
    assert search("call.2026-01-02", encoded(speech, "mpeg", "mp2", 32000)) == at((1, 0))


def test_raw_samples_of_unknown_rate_are_not_guessed_at(search, speech, caplog):
    data = by_libsndfile(speech, "RAW", "PCM_16", 8000)
    assert search("a.raw", data, streams=False, status=1) == [] and ".sln16" in caplog.text


@pytest.mark.parametrize(
    ("form", "codec", "second_rate", "streams"),
    [
        ("ogg", "libopus", 16000, True),
        ("ogg", "flac", 48000, False),
        ("mp3", "libmp3lame", 44100, True),
        ("adts", "aac", 44100, True),
    ],
)
def test_joined_files_whose_rate_changes(search, speech, at, form, codec, second_rate, streams):
    data = b"".join(encoded(speech, form, codec, rate) for rate in (16000, second_rate, 16000))
    ends = [end for _, end in search("a.bin", data, streams=streams)]
    np.testing.assert_allclose(np.diff(ends), [len(speech) / 8000] * 2, atol=0.2)


@pytest.mark.parametrize("order", [1, -1], ids=["to mono", "to stereo"])
def test_mp3_whose_channels_change(search, speech, order):
    parts = [np.column_stack([speech, speech]), speech][::order]
    found = search("a.mp3", b"".join(encoded(x, "mp3", "libmp3lame", 22050) for x in parts))
    assert [channel for channel, _ in found] == [1, 1]


@pytest.mark.parametrize("form", ["matroska", "mp4"])
def test_further_tracks_are_further_channels(search, speech, at, form):
    sides = np.column_stack([np.pad(speech, (24_000, 0)), np.pad(speech, (0, 24_000))])
    assert search("a.bin", encoded(sides, form, "aac", 16000, tracks=2)) == at((1, 3), (2, 0))


@pytest.mark.parametrize("form", ["matroska", "mp4", "mpegts"])
def test_sound_that_starts_after_the_picture(search, speech, at, form):
    data = encoded(speech, form, "aac", 32000, times=lambda t: t + 3, video=True)
    assert search("a.bin", data) == at((1, 3))


def test_a_gap_keeps_its_length(search, speech, at):
    data = encoded(speech, "webm", "libopus", 16000, times=lambda t: t + 50 * (t > 1))
    assert search("a.webm", data) == at((1, 50))


@pytest.mark.parametrize(("form", "subtype"), [("FLAC", "PCM_16"), ("OGG", "VORBIS")])
def test_damage_in_the_middle_is_named_and_moves_nothing(search, speech, at, form, subtype, caplog):
    data = bytearray(by_libsndfile(np.tile(speech, 5), form, subtype, 8000))
    data[len(data) // 2] ^= 1
    assert search("a.bin", data, status=1)[-1:] == at((1, 4 * len(speech) / 8000))
    assert "is damaged" in caplog.text


@pytest.mark.parametrize("subtype", ["PCM_S8", "PCM_16", "PCM_24"])
@pytest.mark.parametrize("damage", [0, 1])
def test_flac_is_checked_against_its_signature(search, speech, at, subtype, damage):
    data = bytearray(by_libsndfile(np.column_stack([speech, speech / 2]), "FLAC", subtype, 8000))
    data[30] ^= damage
    assert search("a.flac", data, status=damage) == at((1, 0))


def test_wav_that_sox_wrote_to_a_pipe(search, speech, at):
    data = bytearray(by_libsndfile(speech, "WAV", "PCM_16", 8000))
    struct.pack_into("<I", data, 40, 0x7FFFF000)
    assert search("a.wav", data) == at((1, 0))


def test_tag_in_latin_1(search, speech, at):
    data = encoded(speech, "wav", "adpcm_ms", 8000, title="cafe").replace(b"cafe", b"caf\xe9")
    assert search("a.wav", data) == at((1, 0))


def test_sphere_with_mu_law_and_shorten_says_what_to_do(search, caplog):
    fields = "channel_count -i 1\nsample_rate -i 8000\nsample_n_bytes -i 1\nsample_count -i 8000\n"
    header = f"NIST_1A\n   1024\n{fields}sample_coding -s27 ulaw,embedded-shorten-v2.00\nend_head\n"
    assert (
        search("a.sph", header.encode().ljust(1024) + b"ajkg\2" + bytes(range(256)) * 9, status=1)
        == []
    )
    assert "sph2pipe" in caplog.text


def stereo(left, right):
    return by_libsndfile(np.column_stack([left, right]), "WAV", "PCM_16", 8000)


@pytest.mark.parametrize(("gain", "delay"), [(-1, 0), (0.3, 0), (1, 3), (0.9, 200), (0.1, 1600)])
def test_a_copy_on_another_channel_gives_no_second_hit(search, speech, at, gain, delay):
    assert search("a.wav", stereo(speech, gain * np.roll(speech, delay))) == at((1, 0))


def test_crosstalk_is_reported_on_the_side_that_spoke(search, speech, at, tmp_path_factory):
    first, second = np.pad(speech, (0, 32_000)), np.pad(speech, (32_000, 0))
    hiss = np.random.default_rng(0).normal(0, 5e-4, (2, len(first)))
    left, right = second + 0.1 * np.roll(first, 400), first + 0.1 * np.roll(second, 90)
    data = stereo(left + hiss[0], right + hiss[1])
    assert search("a.wav", data) == at((1, 4), (2, 0))
    (path := tmp_path_factory.mktemp("call") / "a.wav").write_bytes(data)
    run("index", path, "-o", path.with_name("i"))
    assert [row["channel"] for row in rows(run(*CARD, path.with_name("i")))] == ["2", "1"]


def test_two_people_who_say_it_at_once_give_two_hits(search, spotter, speech, true_hit):
    other = np.pad(sf.read(ROOT / "data/test/john97-00.ogg")[0], (0, len(speech)))
    shift = round(8000 * (true_hit.end - spotter.spot(other, rate=8000)[0].end))
    found = search("a.wav", stereo(speech, np.roll(other, shift)[: len(speech)]))
    assert [channel for channel, _ in found] == [1, 2]


def test_twins_through_a_codec_are_one_on_a_pipe_as_in_a_file(search, speech, at):
    dither = np.random.default_rng(0).integers(-3, 4, (2, len(speech) + 8000)) / 32768
    assert search("a.wav", stereo(*(np.pad(speech, (8000, 0)) + dither))) == at((1, 1))
