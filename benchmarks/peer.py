"""PocketSphinx keyphrase search over a folder of 16 kHz WAV, written as a kws hits file."""

import math
import sys
import tempfile
import wave
from collections.abc import Iterator
from pathlib import Path

from pocketsphinx import Decoder

LOOSE_THRESHOLD = "1e-30"  # lets through far more than any operating point that is reported
BONUS_PER_PHONE = 0.01  # its raw score favours short keywords
FRAMES_PER_SECOND = 100


def spot(decoder: Decoder, path: Path) -> Iterator[tuple[str, float, float, float]]:
    """Keyword, start, end and score of the best of each run of overlapping detections."""
    with wave.open(str(path)) as audio:
        samples = audio.readframes(audio.getnframes())
    decoder.start_utt()
    decoder.process_raw(samples, full_utt=True)
    decoder.end_utt()
    kept: list[tuple[str, int, int]] = []
    for found in sorted(decoder.seg() or [], key=lambda found: -found.prob):
        word, first, last = found.word.strip(), found.start_frame, found.end_frame
        if last < first:  # a token left over from the previous file
            continue
        if any(word == other and first < end and start < last for other, start, end in kept):
            continue
        kept.append((word, first, last))
        phones = len(decoder.lookup_word(word).split())
        score = math.log(found.prob) + BONUS_PER_PHONE * phones
        yield word, first / FRAMES_PER_SECOND, (last + 1) / FRAMES_PER_SECOND, score


def main(keywords: Path, folder: Path) -> None:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as phrases:
        for word in keywords.read_text(encoding="utf-8").split():
            print(f"{word} /{LOOSE_THRESHOLD}/", file=phrases, flush=True)
        decoder = Decoder(kws=phrases.name, lm=None, loglevel="FATAL")
    print("recording\tchannel\tkeyword\tstart\tend\tscore\taccepted")
    for path in sorted(folder.rglob("*.wav")):
        for word, start, end, score in spot(decoder, path):
            print(f"{path.stem}\t1\t{word}\t{start:.2f}\t{end:.2f}\t{score:.6f}\tyes")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
