"""faster-whisper's transcript of a folder of WAV, as CTM: 8 bits, greedy, with word times.

python benchmarks/whisper.py MODEL FOLDER

Whisper takes as long over a short file as over 30 s, so the files are joined, a second apart.
"""

import sys
from pathlib import Path

import numpy as np
from faster_whisper import WhisperModel, decode_audio

RATE = 16000


def main(model: str, folder: Path) -> None:
    whisper = WhisperModel(model, device="cpu", compute_type="int8", cpu_threads=1)
    paths = sorted(folder.rglob("*.wav"))
    parts = [np.pad(decode_audio(str(path)), RATE // 2) for path in paths]
    starts = np.cumsum([0, *map(len, parts[:-1])]) / RATE
    options = {"beam_size": 1, "word_timestamps": True, "condition_on_previous_text": False}
    segments, _ = whisper.transcribe(np.concatenate(parts), "en", **options)
    for word in (word for segment in segments for word in segment.words):
        file = max(0, np.searchsorted(starts, word.end - 0.1) - 1)
        start, end = (max(0, time - starts[file] - 0.5) for time in (word.start, word.end))
        if text := "_".join(word.word.split()):
            print(f"{paths[file].stem} 1 {start:.2f} {end - start:.2f} {text}")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
