"""The paper's four measures: RLJ-CM and NCM, against all other phones or against a BMS set."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from kws.acoustic.gmm import Gmm
from kws.acoustic.tied_states import PAUSES
from kws.base.settings import Bms, Config
from kws.base.types import Floats, Ints
from kws.confidence.calibration import FalseAlarms
from kws.confidence.candidates import AlignedCandidate
from kws.paper import equations
from kws.paper.anti_phone_sets import anti_phone_sets
from kws.paper.distances import bhattacharyya_distances, likelihood_distances
from kws.paper.segments import Segments, SegmentScorer

_POOLINGS = {"mean": equations.mean_log_likelihood, "log-mean-exp": equations.log_mean_exp}


@dataclass(frozen=True, eq=False)
class AntiPhones:
    """The monophones, and enough samples to redo statistics and thresholds for any sets."""

    monophones: Gmm
    samples: Segments  # phones of the training data
    impostors: Segments  # phones of false candidates in held-out speech
    impostor_edges: Ints  # where each candidate's phones begin, and then their number
    exposure: Floats  # the keyword-hours in which they arose, by length class

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "AntiPhones":
        def segments(name: str) -> Segments:
            own = arrays[f"{name}_own"]
            return Segments(arrays[f"{name}_triphones"], own, own[:, None] + arrays[f"{name}_gaps"])

        return cls(
            Gmm.from_arrays(arrays),
            segments("samples"),
            segments("impostors"),
            arrays["impostor_edges"],
            arrays["exposure"],
        )

    def to_arrays(self) -> dict[str, Any]:
        arrays = {"impostor_edges": self.impostor_edges, "exposure": self.exposure}
        for name, segments in (("samples", self.samples), ("impostors", self.impostors)):
            arrays[f"{name}_triphones"], arrays[f"{name}_own"] = segments.triphones, segments.own
            arrays[f"{name}_gaps"] = (segments.anti - segments.own[:, None]).astype(np.float16)
        return self.monophones.to_arrays() | arrays

    def phone_of(self, triphones: Ints) -> Ints:
        return self.monophones.tying.split(triphones)[1] - len(PAUSES)

    def distances(self, settings: Bms) -> Floats:
        if settings.distance == "bhattacharyya":
            return bhattacharyya_distances(self.monophones)
        return likelihood_distances(self.phone_of(self.samples.triphones), self.samples.anti)

    def sets(self, settings: Bms, seed: int) -> list[Ints]:
        return anti_phone_sets(self.distances(settings), settings, seed)


class PaperMeasure:
    """The one of the four that `config.confidence.measure` names."""

    def __init__(self, gmm: Gmm, anti_phones: AntiPhones, config: Config) -> None:
        self._anti_phones, self._settings = anti_phones, config.confidence
        kind = config.confidence.kind
        bms = config.bms if kind.uses_bms else replace(config.bms, selection="all")
        self.sets = anti_phones.sets(bms, config.train.seed)
        self._segments = SegmentScorer(gmm, anti_phones.monophones, self.sets)
        self._statistics = None
        if kind.normalised:
            tying, samples = anti_phones.monophones.tying, anti_phones.samples
            phone_of = tying.split(np.arange(len(tying.table)))[1]
            self._statistics = equations.triphone_statistics(
                self._confidences(samples), samples.triphones, phone_of
            )

    def score(self, candidate: AlignedCandidate) -> float:
        segments = self._segments.score_candidate(candidate)
        return float(self.scores(segments, np.array([0, len(segments.own)]))[0])

    def scores(self, segments: Segments, edges: Ints) -> Floats:
        """Of many candidates, whose phones lie between `edges`."""
        phones, f = self._confidences(segments), getattr(self._settings, self._settings.kind.weight)
        if self._statistics:
            mean, deviation = (values[segments.triphones] for values in self._statistics)
            phones = equations.normalised_confidence(phones, mean, deviation, self._settings.a)
        words = np.split(phones, edges[1:])[:-1]
        return np.array([equations.word_confidence(word, f) for word in words])

    def false_alarms(self) -> FalseAlarms:
        held = self._anti_phones
        scores = self.scores(held.impostors, held.impostor_edges)
        return FalseAlarms(scores, np.diff(held.impostor_edges), held.exposure)

    def _confidences(self, segments: Segments) -> Floats:
        pool = _POOLINGS[self._settings.pooling]
        phones, anti = self._anti_phones.phone_of(segments.triphones), np.zeros(len(segments.own))
        for phone in set(phones.tolist()):
            anti[phones == phone] = pool(segments.anti[phones == phone][:, self.sets[phone]])
        return equations.phone_confidence(segments.own, anti)
