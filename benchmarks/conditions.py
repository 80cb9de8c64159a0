"""The test conditions that the benchmarks share, made once in a work folder."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile as sf
import soxr
from numpy.typing import NDArray

Samples = NDArray[np.float64]
RATE, PEER_RATE = 8000, 16000
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


@dataclass(frozen=True)
class Condition:
    name: str
    audio: Path
    keywords: Path
    reference: Path


def copy_changed(
    source: Path, target: Path, change: Callable[[Samples], Samples], rate: int = RATE
) -> Path:
    """Copy a corpus, passing each recording through `change`."""
    for path in sorted(source.rglob("*.*")):
        copy = target / path.relative_to(source)
        if copy.exists():
            continue
        copy.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".wav":
            sf.write(copy, change(sf.read(path)[0]).clip(-1, 1), rate, subtype="PCM_16")
        else:
            copy.write_bytes(path.read_bytes())
    return target


def upsampled(folder: Path, work: Path) -> Path:
    """The audio at the rate that PocketSphinx needs."""
    target = work / f"{folder.name}-16k"
    return copy_changed(folder, target, lambda x: soxr.resample(x, RATE, PEER_RATE), PEER_RATE)


def through_gsm(samples: Samples) -> Samples:
    coded = io.BytesIO()
    sf.write(coded, samples, RATE, format="WAV", subtype="GSM610")
    coded.seek(0)
    return np.asarray(sf.read(coded, frames=len(samples))[0])


def noise_adder(talkers: Path, snr_db: float) -> Callable[[Samples], Samples]:
    """Adds pink noise or, as often, babble of six recordings from `talkers`."""
    random = np.random.default_rng(0)
    paths = sorted(talkers.rglob("*.wav"))

    def add(samples: Samples) -> Samples:
        if random.random() < 0.5:
            spectrum = np.fft.rfft(random.normal(size=len(samples)))
            hertz = np.fft.rfftfreq(len(samples), 1 / RATE).clip(50)
            noise = np.fft.irfft(spectrum / np.sqrt(hertz), len(samples))
        else:
            voices = [sf.read(paths[i])[0] for i in random.integers(len(paths), size=6)]
            noise = np.sum([np.resize(voice / voice.std(), len(samples)) for voice in voices], 0)
        return np.asarray(samples + noise * samples.std() / noise.std() * 10 ** (-snr_db / 20))

    return add


def one_word_files(folder: Path, work: Path, word_of: Callable[[Path], str]) -> Condition:
    """A condition for a folder in which each file holds one word."""
    words = {path: word_of(path) for path in sorted(folder.rglob("*.wav"))}
    keywords, manifest = work / f"{folder.name}.txt", work / f"{folder.name}.tsv"
    keywords.write_text("\n".join(sorted(set(words.values()))) + "\n", encoding="utf-8")
    rows = [f"{path.stem}\t{path.resolve()}\t{word}\n" for path, word in words.items()]
    manifest.write_text("id\taudio\ttext\n" + "".join(rows), encoding="utf-8")
    return Condition(folder.name, folder, keywords, manifest)


def conditions(corpora: Path, work: Path) -> list[Condition]:
    work.mkdir(parents=True, exist_ok=True)
    clean, hard = corpora / "en-test-clean", corpora / "en-test-hard"
    noisy = copy_changed(clean, work / "noisy", noise_adder(hard, snr_db=10))
    coded = copy_changed(clean, work / "gsm", through_gsm)
    timed = [
        ("clean", clean, "keywords.txt"),
        ("hard", hard, "keywords.txt"),
        ("clean-short", clean, "keywords-short.txt"),
        ("hard-short", hard, "keywords-short.txt"),
        ("noise-10dB", noisy, "keywords.txt"),
        ("gsm", coded, "keywords.txt"),
        ("call", corpora / "en-test-call", "keywords.txt"),
        ("call-short", corpora / "en-test-call", "keywords-short.txt"),
        ("names", corpora / "en-test-names", "keywords.txt"),
    ]
    return [
        *(Condition(n, f, f / keywords, f / "reference.ctm") for n, f, keywords in timed),
        one_word_files(corpora / "fsdd", work, lambda path: DIGITS[int(path.name[0])]),
        one_word_files(corpora / "wake", work, lambda path: path.parent.name),
    ]
