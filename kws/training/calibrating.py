"""Searching the held-out speakers for words of their own transcripts, to learn what scores mean."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from kws.audio.augmenting import Augmenter
from kws.audio.frontend import in_blocks
from kws.base.config import configured
from kws.base.settings import Config
from kws.base.types import FRAME_RATE, SAMPLE_RATE, Floats
from kws.base.workers import Workers, per_worker
from kws.confidence.calibration import (
    Calibration,
    FalseAlarms,
    fit_logistic,
    length_counts,
    logistic,
)
from kws.confidence.candidates import Heard
from kws.confidence.cues import USUAL_WEIGHTS, Cues, gather_cues, terms
from kws.confidence.paper import PAPER_MEASURES
from kws.confidence.segments import Segments, SegmentScorer
from kws.evaluation.trials import Trials, compare
from kws.formats.hits import Hit, HitTable
from kws.formats.references import Said
from kws.model.folder import Model
from kws.search.alignment import align_utterance
from kws.spotting.finding import Finder, Hunt
from kws.spotting.listening import Listener
from kws.text.keywords import Keyword
from kws.text.pronouncing import Slot, fewest_phones
from kws.training.examples import read_noises
from kws.training.shards import Shard

_WORDS = 320
_FEWEST_PHONES = 4
_STIFFNESS = 8.0  # of the pull towards the usual weights


def choose_keywords(
    transcripts: Iterable[list[Slot]], random: np.random.Generator
) -> dict[str, int]:
    """Words and phrases like those in users' lists, with their lengths in phones."""
    plain = [[slot for slot in slots if len(slot[0]) == 1] for slots in transcripts]
    lengths = {slot[0][0].text: fewest_phones([slot]) for slots in plain for slot in slots}
    sentences = [[slot[0][0].text for slot in slots] for slots in plain]
    counts = Counter(chain(*sentences))
    words = [word for word in lengths if lengths[word] >= _FEWEST_PHONES] or list(lengths)
    # Words that recur, and long ones, are the likelier to be searched for.
    odds = np.array([min(counts[word], 3) ** 2 * min(lengths[word], 7) ** 2 for word in words])
    chosen = [words[i] for i in np.argsort(random.exponential(size=len(words)) / odds)[:_WORDS]]

    pairs = [
        p for each in sentences for p in pairwise(each) if min(map(lengths.__getitem__, p)) >= 3
    ]
    said = [pairs[i] for i in random.permutation(len(pairs))[: len(chosen) // 8]]
    half_right = [(first, second) for (first, _), (_, second) in pairwise(said)]
    phrases = {f"{a} {b}": lengths[a] + lengths[b] for a, b in said + half_right}
    return {word: lengths[word] for word in chosen} | phrases


@dataclass(frozen=True)
class Rehearsal:
    """A search that keeps, for each candidate, its cues or else its segments for the paper."""

    folder: Path
    digest: str
    config: Config
    keywords: tuple[str, ...]

    def using(self, key: str, value: str) -> "Rehearsal":
        return replace(self, config=configured(self.config, {key: value}))

    def build(self) -> tuple[Model, Hunt, Callable[[Heard], Any]]:
        model = Model(self.folder)
        hunt = Hunt(model, self.config, [Keyword(word) for word in self.keywords])
        if self.config.confidence.measure not in PAPER_MEASURES:
            return model, hunt, partial(gather_cues, hunt.ear.scorer, hunt.contest)
        segments = SegmentScorer(model.gmm, model.anti_phones.monophones)

        def segments_of(heard: Heard) -> Segments:
            return segments.score(heard.embedding[heard.span], heard.alignment.codes)

        return model, hunt, segments_of

    def __call__(self, task: tuple[Shard, bool]) -> tuple[list[Hit], list[Any], list[Said], float]:
        """Candidates, what is kept of each, the aligned words, and the seconds searched."""
        (shard, distorted), (model, hunt, keep) = task, per_worker(self)
        random = np.random.default_rng([self.config.train.seed, int(shard.folder.name)])
        augmenter = Augmenter(random, read_noises(self.config.network.noise) if distorted else [])
        hits, kept, said, seconds, frames = [], [], [], 0.0, shard.frames()
        for i, samples in shard.audio([]):
            name = f"{shard.folder.name}-{i}"
            if not (words := list(_aligned_words(model, name, shard.transcripts[i], frames[i]))):
                continue
            said += words
            seconds += len(samples) / SAMPLE_RATE
            samples = augmenter.distort(samples) if distorted else samples
            for found in Finder(hunt).find(Listener(hunt.ear).hear(in_blocks(samples[:, None]))):
                keyword = found.heard.query.keyword.text
                hits.append(Hit(name, 1, keyword, found.start, found.end, found.heard.ratio, True))
                kept.append(keep(found.heard))
        return hits, kept, said, seconds

    def run(
        self, shards: Sequence[Shard], workers: Workers, *, distorted: bool = False
    ) -> tuple[Trials, list[Any]]:
        parts = list(workers.map(self, [(shard, distorted) for shard in shards]))
        hits, kept, said, seconds = zip(*parts, strict=True)
        comparison = compare(
            HitTable.of(chain(*hits)),
            list(chain(*said)),
            [Keyword(word) for word in self.keywords],
            language=self.config.text.language,
            seconds=sum(seconds),
        )
        return comparison.trials, list(chain(*kept))


def _aligned_words(model: Model, name: str, slots: list[Slot], frames: Floats) -> Iterator[Said]:
    alignment = align_utterance(model.gmm, slots, model.gmm.encoder().push(frames, final=True))
    for word, start, end in alignment.word_spans() if alignment else ():
        yield Said(name, 1, start / FRAME_RATE, end / FRAME_RATE, word.text)


def exposure(trials: Trials, lengths: Mapping[str, int]) -> Floats:
    return np.asarray(length_counts(list(lengths.values())) * trials.hours)


def calibrate(
    rehearsal: Rehearsal, lengths: Mapping[str, int], shards: Sequence[Shard], workers: Workers
) -> tuple[Calibration, Trials]:
    """Also returns the undistorted trials, scored with the calibration."""
    distort = rehearsal.config.search.scorer == "network" and rehearsal.config.network.augment
    runs = [rehearsal.run(shards, workers, distorted=d) for d in (False, True)[: 1 + distort]]
    cues = [np.array(kept).reshape(-1, len(Cues._fields)) for _, kept in runs]
    right = np.concatenate([trials.right for trials, _ in runs])
    stiffness = np.full(len(USUAL_WEIGHTS), _STIFFNESS)
    stiffness[0] = 1  # the offset is what differs most between models
    weights = fit_logistic(terms(np.concatenate(cues)), right, USUAL_WEIGHTS, stiffness)

    trials, probabilities = runs[0][0], logistic(terms(cues[0]) @ weights)
    scores = {"calibrated": probabilities, "posterior": cues[0][:, Cues._fields.index("posterior")]}
    wrong_lengths = np.array(list(lengths.values()), np.int16)[trials.keyword[~trials.right]]
    false_alarms = {
        measure: FalseAlarms(values[~trials.right], wrong_lengths, exposure(trials, lengths))
        for measure, values in scores.items()
    }
    return Calibration(weights, false_alarms), replace(trials, score=probabilities)
