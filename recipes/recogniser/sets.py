"""Writes the calibration sets: people's transcripts of speech that neither model was trained on.

python sets.py CORPORA OUT

Each is NAME.tsv with its audio, and lists of keywords in NAME/. Half of the utterances are joined
into long recordings, since a recogniser hears those differently.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import soundfile as sf

import kws
from kws.audio.augmenting import Augmenter
from kws.base.types import SAMPLE_RATE, Floats
from kws.corpus.discovery import read_corpus
from kws.corpus.records import Utterance, read_utterances
from kws.text.normalising import to_words
from kws.text.pronouncing import fewest_phones
from kws.training.examples import read_noises

# The default recogniser was trained on LibriSpeech's training parts, where the others come from.
LIBRISPEECH_TEST_SPEAKERS = {"116", "6123", "8555"}
RARE = -13.3  # log prior; about the 20,000th word
JOINED = 16  # utterances

model = kws.load_model()


def crowd(corpora: Path) -> list[Utterance]:
    """The ids that end in m have the recogniser's own transcripts."""
    lines = (corpora / "en-crowd/text").read_text(encoding="utf-8").splitlines()
    by_people = {str(n) for n, line in enumerate(lines, 1) if not line.split()[0].endswith("m")}
    utterances = read_corpus(corpora / "en-crowd").utterances
    return [u for u in utterances if u.place.rpartition(":")[2] in by_people]


def held_out(corpora: Path) -> list[Utterance]:
    speakers = {s for s in model.card.data.held_out_speakers if s.startswith(("cv", "lso"))}
    speakers |= LIBRISPEECH_TEST_SPEAKERS & set(model.card.data.held_out_speakers)
    corpora_read = (read_corpus(corpora / name) for name in ("en-train", "en-voices"))
    return [u for corpus in corpora_read for u in corpus.utterances if u.speaker in speakers]


def keyword_lists(texts: Sequence[str]) -> dict[str, list[str]]:
    sentences = list(map(to_words, texts))
    counts = Counter(word for words in sentences for word in words if re.fullmatch("[a-z]+", word))
    phones = {word: fewest_phones(model.pronouncer.pronounce([word])) for word in counts}
    capitals = re.findall(r"(?<=[a-z,] )[A-Z][a-z]{4,}\b", "\n".join(texts))
    words = [word for word, _ in counts.most_common()]
    rare = [word for word in words if model.log_priors.get(word, -99) < RARE and phones[word] >= 4]
    names = sorted(set(rare) & {word.lower() for word in capitals})
    pairs = [
        p for each in sentences for p in pairwise(each) if all(phones.get(w, 0) > 2 for w in p)
    ]
    said = pairs[:: len(pairs) // 30]
    half_right = [(first, second) for (first, _), (_, second) in pairwise(said)]
    common = [word for word in words if phones[word] >= 5 and word not in rare][:150]
    stems = {re.sub("(s|e?d|ing|ly)$", "", word) for word in common} | set(common)
    forms = {stem + end for stem in stems for end in ("", "e", "s", "d", "ed", "ing", "ly")}
    return {
        "forms": sorted((forms & model.log_priors.keys()) - {*common, *rare})[::2],
        "names": names,
        "rare": [word for word in rare if word not in names][:100],
        "common": [word for word in words if phones[word] >= 6 and word not in rare][:100],
        "short": [word for word in words if 4 <= phones[word] <= 5 and word not in rare][:50],
        "phrases": sorted({" ".join(pair) for pair in said + half_right}),
    }


def recordings(speech: list[tuple[str, Floats]]) -> Iterator[list[tuple[str, Floats]]]:
    for first in range(0, len(speech), 2 * JOINED):
        yield speech[first : first + JOINED]
        yield from ([each] for each in speech[first + JOINED : first + 2 * JOINED])


def write_set(folder: Path, speech: list[tuple[str, Floats]]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rows = ["id\taudio\tstart\tend\ttext"]
    for number, parts in enumerate(recordings(speech)):
        name, levelled = f"{folder.name}/{number}.wav", [0.05 * x / x.std() for _, x in parts]
        sf.write(folder.parent / name, np.concatenate(levelled).clip(-1, 1), SAMPLE_RATE)
        times = pairwise(np.cumsum([0, *map(len, levelled)]) / SAMPLE_RATE)
        rows += [
            f"{name}\t{name}\t{a}\t{b}\t{t}" for (a, b), (t, _) in zip(times, parts, strict=True)
        ]
    folder.with_suffix(".tsv").write_text("\n".join(rows) + "\n", encoding="utf-8")
    for kind, keywords in keyword_lists([text for text, _ in speech]).items():
        (folder / f"{kind}.txt").write_text("\n".join(keywords) + "\n", encoding="utf-8")


def main(corpora: Path, out: Path) -> None:
    sets = {
        name: [(u.text or "", samples) for u, samples in read_utterances(utterances, [])]
        for name, utterances in (("crowd", crowd(corpora)), ("read", held_out(corpora)))
    }
    augmenter = Augmenter(np.random.default_rng(0), read_noises(str(corpora / "noise")))
    clean = sets["read"][::2] + sets["crowd"][::2]
    talkers = [samples for _, samples in clean]
    sets["distorted"] = [(text, augmenter.distort(samples, 1, talkers)) for text, samples in clean]
    for name, speech in sets.items():
        write_set(out / name, speech)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
