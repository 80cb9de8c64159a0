"""Makes the demo corpus: synthetic speech from Piper voices, reading sentences made up below.

pip install piper-tts huggingface_hub soundfile soxr
python data/synthesise.py
"""

import random
from pathlib import Path

import numpy as np
import soundfile as sf
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

HERE = Path(__file__).parent
VOICES = {
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "john": "en/en_US/john/medium/en_US-john-medium.onnx",
}
# A "speaker" is a voice played at one speed, which also moves its pitch and formants.
SPEEDS = {"train": (0.9, 0.94, 1.0, 1.06, 1.1), "test": (0.97, 1.03)}
SENTENCES_EACH = {"train": 26, "test": 10}
KEYWORDS = ["credit card", "refund", "password", "delivery", "manager", "insurance", "tomorrow"]

OPENINGS = (
    "I am calling about|Could you check|We never received|Please cancel|My brother asked about|"
    "Nobody explained|She wants to change|They just approved|Thank you for|Who should measure|"
    "The young boy forgot|You usually enjoy"
)
THINGS = (
    "my credit card|the refund|a new password|the delivery|our insurance|the manager|this invoice|"
    "the garage door|your voice message|a yellow jacket|both tickets|the kitchen table|that book|"
    "the monthly budget|some fresh orange juice|the television|a cheap vacation|his birthday gift"
)
ENDINGS = (
    "tomorrow|last Thursday|before noon|right now|this evening|in January|at the south office|"
    "on the phone|with pleasure|for seven weeks|after lunch|without waiting|by mistake|again"
)


def main() -> None:
    choose = random.Random(0).choice
    (HERE / "keywords.txt").write_text("\n".join(KEYWORDS) + "\n", encoding="utf-8")
    rows = {part: ["audio\tspeaker\ttext"] for part in SPEEDS}
    for name, file in VOICES.items():
        hf_hub_download("rhasspy/piper-voices", f"{file}.json")
        voice = PiperVoice.load(hf_hub_download("rhasspy/piper-voices", file))
        for part, speeds in SPEEDS.items():
            (HERE / part).mkdir(exist_ok=True)
            for speed, number in ((s, n) for s in speeds for n in range(SENTENCES_EACH[part])):
                opening, thing, ending = (choose(x.split("|")) for x in (OPENINGS, THINGS, ENDINGS))
                if part == "test":  # so that every keyword occurs
                    thing = THINGS.split("|")[number]
                text = f"{opening} {thing} {ending}"
                chunks = list(voice.synthesize(f"{text}.", SynthesisConfig(volume=0.7)))
                samples = np.concatenate([chunk.audio_float_array for chunk in chunks])
                samples = np.pad(soxr.resample(samples, chunks[0].sample_rate * speed, 8000), 2000)
                samples += np.random.default_rng(number).normal(0, 5e-4, len(samples))
                speaker = f"{name}{round(100 * speed)}"
                path = f"{part}/{speaker}-{number:02}.ogg"
                sf.write(HERE / path, samples, 8000, subtype="VORBIS", compression_level=0.6)
                rows[part].append(f"{path}\t{speaker}\t{text}")
    for part, lines in rows.items():
        (HERE / f"{part}.tsv").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
