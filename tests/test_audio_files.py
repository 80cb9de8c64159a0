"""Whatever the container, the same hit at the same time; whatever the damage, no crash."""

import struct

import av
import numpy as np
import pytest
import soundfile as sf
import soxr
from conftest import rows, run

import kws


def assert_same(hits, true_hit, offsets=(0,), tolerance=0.15):
    """The keyword begins with a silent closure, whose start no model can place closely."""
    assert [h.start for h in hits] == pytest.approx(
        [true_hit.start + t for t in offsets], abs=tolerance
    )
    assert [h.end for h in hits] == pytest.approx(
        [true_hit.end + t for t in offsets], abs=tolerance
    )


def write_with_ffmpeg(path, samples, rate, codec, bit_rate):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, layout="mono", bit_rate=bit_rate)
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])


@pytest.mark.parametrize(
    ("name", "rate", "form", "subtype"),
    [
        *(("a.wav", rate, "WAV", "PCM_16") for rate in (16000, 22050, 44100, 48000)),
        *(("a.wav", 8000, "WAV", s) for s in "PCM_U8 PCM_24 PCM_32 FLOAT DOUBLE ULAW ALAW".split()),
        *(("a.wav", 8000, "WAV", s) for s in ("GSM610", "IMA_ADPCM", "MS_ADPCM")),
        ("a.WAV", 16000, "WAVEX", "PCM_24"),
        ("a.wav", 8000, "RF64", "PCM_16"),
        ("a.sph", 16000, "NIST", "PCM_16"),
        ("a.sph", 8000, "NIST", "ULAW"),
        ("a.flac", 44100, "FLAC", "PCM_16"),
        ("a.ogg", 16000, "OGG", "VORBIS"),
        ("a.opus", 16000, "OGG", "OPUS"),
        ("a.mp3", 44100, "MP3", "MPEG_LAYER_III"),
        ("a.aiff", 8000, "AIFF", "PCM_16"),
        ("서울: a b.au", 8000, "AU", "ULAW"),
    ],
)
def test_formats(tmp_path, speech, true_hit, name, rate, form, subtype):
    sf.write(tmp_path / name, soxr.resample(speech, 8000, rate), rate, subtype, format=form)
    [row] = rows(run("detect", "-k", "credit card", tmp_path))
    assert row["recording"] == str(tmp_path / name)
    assert (float(row["start"]), float(row["end"])) == pytest.approx(true_hit[3:5], abs=0.15)


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.mp3", "libmp3lame")])
def test_low_bitrates_over_several_blocks(tmp_path, spotter, speech, true_hit, name, codec):
    write_with_ffmpeg(tmp_path / name, np.tile(speech, 9), 8000, codec, 16_000)
    assert_same(spotter.spot(tmp_path / name), true_hit, np.arange(9) * len(speech) / 8000)


def test_each_channel_is_searched_and_named(spotter, speech, true_hit):
    later, earlier = np.pad(speech, (24_000, 0)), np.pad(speech, (0, 24_000))
    hits = spotter.spot(np.column_stack([later, earlier]), rate=8000)
    assert [hit.channel for hit in hits] == [2, 1]
    assert_same(hits, true_hit, [0, 3])


@pytest.mark.parametrize("name", ["a.wav", "a.mp3"])
def test_identical_channels_give_one_hit(tmp_path, spotter, speech, name):
    sf.write(tmp_path / name, np.column_stack([speech, speech]), 8000)
    assert [hit.channel for hit in spotter.spot(tmp_path / name)] == [1]


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF])
@pytest.mark.parametrize("subtype", ["PCM_16", "GSM610"])
def test_header_without_a_size_is_read_to_the_end(call, speech, spotter, true_hit, size, subtype):
    sf.write(call, speech, 8000, subtype)
    data = bytearray(call.read_bytes())
    for offset in (4, data.index(b"data") + 4):
        struct.pack_into("<I", data, offset, size)
    call.write_bytes(data)
    assert_same(spotter.spot(call), true_hit)


@pytest.mark.parametrize(
    ("name", "form", "subtype"),
    [
        ("cut.wav", "WAV", "PCM_16"),
        ("cut.wav", "WAV", "GSM610"),
        ("cut.flac", "FLAC", None),
        ("cut.ogg", "OGG", None),
        ("cut.mp3", "MP3", None),
        ("cut.sph", "NIST", None),
        ("cut.aiff", "AIFF", None),
    ],
)
def test_truncated_file_is_searched_and_named(call, speech, caplog, name, form, subtype):
    path = call.with_name(name)
    sf.write(path, np.tile(speech, 4), 8000, subtype, format=form)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    found = rows(run("detect", "-k", "credit card", call.parent, status=1))
    assert {row["recording"] for row in found} == {str(call), str(path)}
    assert str(path) in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"not audio",
        b"RIFF\0\0\0\0WAVEfmt ",
        b"fLaC" + bytes(99),
        b"#EXTM3U\n#EXTINF:1,\ncall.wav\n",
    ],
)
def test_a_bad_file_does_not_stop_the_batch(call, caplog, content):
    call.with_name("bad.wav").write_bytes(content)
    found = rows(run("detect", "-k", "credit card", call.parent, "missing.wav", status=1))
    assert [row["recording"] for row in found] == [str(call)]
    assert "bad.wav: " in caplog.text and "missing.wav: No such file" in caplog.text


@pytest.mark.parametrize("command", ["vad", "features", "index"])
def test_other_commands_name_a_bad_file_and_go_on(call, tmp_path_factory, caplog, command):
    call.with_name("bad.wav").write_bytes(b"not audio")
    output = tmp_path_factory.mktemp("out") / "result"
    run(command, call.parent, "-o", output, status=1)
    assert "bad.wav: not audio" in caplog.text
    if command == "features":
        assert [path.name for path in output.iterdir()] == ["call.npy"]
    else:
        table = output.read_text() if command == "vad" else run("detect", "-k", "card", output)
        assert {row["recording"] for row in rows(table)} == {str(call)}


def non_speech():
    random, time = np.random.default_rng(7), np.arange(20 * 8000) / 8000
    noise = random.normal(0, 0.1, len(time))

    def tones(*pitches):
        return sum(np.sin(2 * np.pi * pitch * time) for pitch in pitches) / 4

    melody = 220 * 2 ** (random.choice([0, 2, 4, 7, 9, 12], 50).repeat(3200) / 12)
    return {
        "digital silence": 0 * time,
        "offset": 0 * time + 0.5,
        "10 ms": noise[:80],
        "no samples": noise[:0],
        "tone": tones(1000),
        "ringing": tones(440, 480) * (time % 6 < 2),
        "touch tones": tones(697, 1336) * (time % 0.25 < 0.12),
        "hold music": tones(melody, 1.5 * melody, 2 * melody) * np.exp(-4 * (time % 0.4)),
        "white noise": noise,
        "noise bursts": noise * (time % 0.9 < 0.3),
        "rumble": noise.cumsum() / 100,
        "clipped hum": np.sign(tones(60)),
        "not numbers": np.where(time % 1 < 0.5, np.nan, np.inf),
    }


@pytest.fixture(scope="module")
def short_words():
    return kws.Spotter(["stop", "yes", "no", "six", "oh"], keep_rejected=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", non_speech())
def test_no_hits_without_speech(short_words, kind):
    hits = short_words.spot(non_speech()[kind], rate=8000)
    assert not [hit for hit in hits if hit.accepted or not np.isfinite(hit.score)]


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x / 1000,
        lambda x: (8 * x).clip(-1, 1),
        lambda x: x / 50 + 0.4,
        lambda x: (x * 9999).astype("i2"),
    ],
    ids=["very quiet", "clipped", "offset", "integers"],
)
def test_level_does_not_matter(spotter, speech, true_hit, change):
    assert_same(spotter.spot(change(speech), rate=8000), true_hit)


def test_long_silence_and_a_block_edge(tmp_path, spotter, speech, true_hit):
    second = round(100 * (120 - true_hit.start - 0.3)) * 80  # the keyword lies across 120 s
    samples = np.zeros(second + len(speech), np.float32)
    samples[: len(speech)] = samples[second:] = speech
    sf.write(tmp_path / "a.wav", samples, 8000)
    assert_same(spotter.spot(tmp_path / "a.wav"), true_hit, [0, second / 8000])


@pytest.mark.parametrize(("first_share", "hits"), [(1, 2), (0.55, 1)], ids=["twice", "near miss"])
def test_keyword_straight_after_itself(spotter, speech, true_hit, first_share, hits):
    start, end = round(true_hit.start * 8000), round(true_hit.end * 8000)
    cut = start + round(first_share * (end - start))
    found = spotter.spot(np.concatenate([speech[:cut], speech[start:]]), rate=8000)
    assert len(found) == hits
    assert found[-1].end == pytest.approx(true_hit.end + (cut - start) / 8000, abs=0.07)


def test_pause_inside_a_phrase(spotter, speech, true_hit):
    [card] = kws.Spotter("card").spot(speech, rate=8000)
    quiet = np.random.default_rng(0).normal(0, 5e-4, 3600)
    [hit] = spotter.spot(np.insert(speech, round(card.start * 8000), quiet), rate=8000)
    assert hit[3:5] == pytest.approx((true_hit.start, true_hit.end + 0.45), abs=0.15)
