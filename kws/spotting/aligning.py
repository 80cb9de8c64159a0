"""`kws align`: word or phone times for transcribed speech, as CTM."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kws.audio.frontend import utterance_frames
from kws.base.errors import KwsError
from kws.base.settings import Run
from kws.base.types import FRAME_RATE
from kws.base.workers import Workers, per_worker, progress
from kws.corpus.checking import misfit, pronounce_transcripts
from kws.corpus.records import Utterance, in_groups, read_utterances
from kws.formats.references import Said
from kws.model.folder import Model
from kws.search.alignment import Alignment, align_utterance
from kws.search.graph import NO_WORD
from kws.text.pronouncing import within_phones


def _phone_spans(model: Model, alignment: Alignment) -> Iterator[tuple[str, int, int]]:
    units, edges = model.gmm.units, alignment.edges.tolist()
    for i, phone in enumerate(units.split(alignment.triphones)[1]):
        if alignment.owners[i] != NO_WORD:
            yield units.phones[phone], edges[i], edges[i + 1]


@dataclass(frozen=True)
class AlignJob:
    model: Path
    digest: str
    phones: bool

    def build(self) -> Model:
        return Model(self.model)

    def __call__(self, utterances: Sequence[Utterance]) -> tuple[list[Said], list[str]]:
        model, said = per_worker(self), []
        faults: list[str] = []
        transcripts = pronounce_transcripts(utterances, model.pronouncer, faults)
        for utterance, samples in read_utterances(list(transcripts), faults):
            try:
                slots = within_phones(transcripts[utterance], model.gmm.units.speech_phones)
            except KwsError as error:
                faults.append(f"{utterance.place}: {error}")
                continue
            if fault := misfit(utterance, slots, len(samples)):
                faults.append(fault)
                continue
            frames = utterance_frames(samples, model.card.config.features, model.usual_spectrum)
            alignment = align_utterance(model.gmm, slots, model.gmm.encoder().push(frames, True))
            if alignment is None:
                faults.append(f"{utterance.place}: the transcript does not fit the audio")
                continue
            words = ((word.text, start, end) for word, start, end in alignment.word_spans())
            for text, *steps in _phone_spans(model, alignment) if self.phones else words:
                start, end = (utterance.start + step / FRAME_RATE for step in steps)
                said.append(Said(utterance.recording, utterance.channel or 1, start, end, text))
        return said, faults


def align_corpus(
    model: Model,
    utterances: Sequence[Utterance],
    run: Run,
    faults: list[str],
    *,
    phones: bool = False,
) -> Iterator[Said]:
    job = AlignJob(model.folder.absolute(), model.digest, phones)
    groups = in_groups(utterances, absolute=bool(run.scheduler))
    with Workers(run) as workers, progress("aligning", len(utterances), "utterances") as advance:
        for group, (said, failed) in zip(groups, workers.map(job, groups), strict=True):
            faults += failed
            yield from said
            advance(len(group))
