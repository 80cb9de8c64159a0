"""Searching the held-out speakers for words of their own transcripts, to learn what scores mean."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np
from scipy.special import expit

from kws.audio.augmenting import Augmenter
from kws.audio.reading import in_blocks, with_final
from kws.base.config import configured
from kws.base.settings import Config
from kws.base.types import FRAME_RATE, SAMPLE_RATE, Floats, Hit, Seconds
from kws.base.workers import Workers, per_worker
from kws.confidence.calibration import Calibration, FalseAlarms, fit_logistic, length_counts
from kws.confidence.candidates import AlignedCandidate
from kws.confidence.confidence_features import DEFAULT_WEIGHTS, ConfidenceFeatures, regression_terms
from kws.evaluation.trials import Trials, compare
from kws.formats.hits import HitTable
from kws.formats.references import ReferenceWord
from kws.model.folder import Model
from kws.paper.segments import SegmentScorer
from kws.search.alignment import align_utterance
from kws.spotting.acoustic_stream import AcousticStream
from kws.spotting.candidate_stream import CandidateStream, SearchJob
from kws.text.keywords import Keyword
from kws.text.pronouncing import Slot, fewest_phones
from kws.training.examples import read_noises
from kws.training.shards import Shard

_WORDS = 320
_FEWEST_PHONES = 4
_STIFFNESS = 8.0  # of the pull towards the default weights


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


def _search_shard(
    job: SearchJob, distorted: bool, shard: Shard
) -> tuple[list[Hit], list[Any], list[ReferenceWord], Seconds]:
    """Candidates, the features or the segments of each, the aligned words, and the duration."""
    setup = per_worker(job)
    model, config = setup.model, setup.config
    describe: Callable[[AlignedCandidate], Any]
    if config.confidence.kind.from_paper:
        describe = SegmentScorer(model.gmm, model.anti_phones.monophones).score_candidate
    else:
        describe = partial(ConfidenceFeatures.of, verifier=setup.verifier)
    random = np.random.default_rng([config.train.seed, int(shard.folder.name)])
    augmenter = Augmenter(random, read_noises(config.network.noise) if distorted else [])
    hits, described, reference, seconds, frames = [], [], [], 0.0, shard.frames()
    for i, samples in shard.audio([]):
        name = f"{shard.folder.name}-{i}"
        if not (words := list(_aligned_words(model, name, shard.transcripts[i], frames[i]))):
            continue
        reference += words
        seconds += len(samples) / SAMPLE_RATE
        samples = augmenter.distort(samples) if distorted else samples
        blocks = AcousticStream(setup).encode(with_final(in_blocks(samples[:, None])))
        for candidate in CandidateStream(setup, name).search(blocks):
            hits.append(candidate.hit)
            described.append(describe(candidate))
    return hits, described, reference, seconds


def _aligned_words(
    model: Model, name: str, slots: list[Slot], frames: Floats
) -> Iterator[ReferenceWord]:
    alignment = align_utterance(model.gmm, slots, model.gmm.encoder().push(frames, final=True))
    for word, start, end in alignment.word_spans() if alignment else ():
        yield ReferenceWord(name, 1, start / FRAME_RATE, end / FRAME_RATE, word.text)


@dataclass
class CalibrationSet:
    """Held-out speech, and the keywords to search it for with their lengths in phones."""

    model: Model
    config: Config
    shards: Sequence[Shard]
    lengths: Mapping[str, int]
    workers: Workers

    def search(
        self, measure: str, scorer: str, *, distorted: bool = False
    ) -> tuple[Trials, list[Any]]:
        config = configured(self.config, {"confidence.measure": measure, "search.scorer": scorer})
        job = SearchJob(self.model, config, tuple(map(Keyword, self.lengths)))
        parts = self.workers.map(partial(_search_shard, job, distorted), self.shards)
        hits, described, reference, seconds = zip(*parts, strict=True)
        table, words = HitTable.of(chain(*hits)), list(chain(*reference))
        language, duration = config.text.language, sum(seconds)
        comparison = compare(table, words, job.keywords, language=language, seconds=duration)
        return comparison.trials, list(chain(*described))

    def exposure(self, trials: Trials) -> Floats:
        return np.asarray(length_counts(list(self.lengths.values())) * trials.hours)

    def calibrate(self, scorer: str) -> tuple[Calibration, Trials]:
        """Also returns the undistorted trials, scored with the calibration."""
        versions = [False, True] if scorer == "network" and self.config.network.augment else [False]
        runs = [self.search("calibrated", scorer, distorted=each) for each in versions]
        features = [np.array(f).reshape(-1, len(ConfidenceFeatures._fields)) for _, f in runs]
        terms = [regression_terms(each) for each in features]
        right = np.concatenate([trials.right for trials, _ in runs])
        stiffness = np.full(len(DEFAULT_WEIGHTS), _STIFFNESS)
        stiffness[0] = 1  # the offset is what differs most between models
        weights = fit_logistic(np.concatenate(terms), right, DEFAULT_WEIGHTS, stiffness)

        trials = replace(runs[0][0], score=expit(terms[0] @ weights))
        posteriors = features[0][:, ConfidenceFeatures._fields.index("posterior")]
        lengths = np.array(list(self.lengths.values()), np.int16)[trials.keyword[~trials.right]]
        false_alarms = {
            measure: FalseAlarms(scores[~trials.right], lengths, self.exposure(trials))
            for measure, scores in (("calibrated", trials.score), ("posterior", posteriors))
        }
        return Calibration(weights, false_alarms), trials
