"""`kws train`: every stage in turn, with checkpoints in a folder beside the model."""

import hashlib
import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import msgspec
import numpy as np

from kws.acoustic.gmm import Gmm
from kws.acoustic.network import Network, Weights
from kws.acoustic.tied_states import PAUSES
from kws.base.errors import KwsError
from kws.base.files import copy_permissions, is_vacant, locked
from kws.base.settings import Config, Run
from kws.base.types import PAPER_RATE
from kws.base.workers import Workers
from kws.confidence.word_loop import LexicalTree
from kws.corpus.discovery import read_corpora
from kws.evaluation.metrics import sweep
from kws.model.card import Card, Data, read_card, write_card
from kws.model.folder import (
    BUNDLED,
    OPTIONAL_FILES,
    Model,
    save_lines,
    save_part,
    with_file_digests,
)
from kws.paper.scoring import AntiPhones
from kws.paper.segments import Segments, SegmentScorer
from kws.text.pronouncing import rival_words
from kws.training import statistics
from kws.training.calibrating import CalibrationSet, choose_keywords
from kws.training.examples import ExampleMaker, read_noises
from kws.training.gmm_trainer import GmmTrainer
from kws.training.preparing import TrainingData, check_losses, prepare
from kws.training.priors import word_log_priors
from kws.training.shards import Shard, hours_in
from kws.training.tying import tie

log = logging.getLogger(__name__)


def train(
    corpora: Sequence[Path], output: Path, config: Config, *, allow_commands: bool = False
) -> Model:
    output = output.resolve()
    with locked(output):
        _check_output(output, config)
        return _train(corpora, output, config, allow_commands)


def _check_output(output: Path, config: Config) -> None:
    if is_vacant(output):
        return
    try:
        read_card(output)
    except KwsError as error:
        raise KwsError(f"{output}: exists and is not a model; name a new folder") from error
    start_from = BUNDLED if config.network.start_from == "bundled" else config.network.start_from
    if start_from and Path(start_from).resolve() == output:
        raise KwsError(f"{output}: is also network.start_from; name a new folder")


def _train(corpora: Sequence[Path], output: Path, config: Config, allow_commands: bool) -> Model:
    start = _check_network_settings(config)
    corpus = read_corpora(corpora, allow_commands=allow_commands, training=True)
    if config.run.scheduler:  # its workers have other working folders
        corpus.utterances = [replace(u, source=u.source.absolute()) for u in corpus.utterances]
    work = output.with_name(f"{output.name}.work")
    with Workers(config.run) as workers:
        data = prepare(corpus, config, work, workers)
        _Training(config, data, work, workers).run([path.resolve().name for path in corpora], start)
    _install(work / "model", output, work / "replaced")
    shutil.rmtree(work)
    for reason in data.skipped:
        log.error("skipped %s", reason)
    return Model(output)


def _check_network_settings(config: Config) -> Weights | None:
    """Fail now rather than after the GMMs. Returns the weights to start from."""
    settings = config.network
    if settings.epochs and not find_spec("torch"):
        raise KwsError('training a network needs PyTorch: pip install ".[neural]"')
    read_noises(settings.noise)
    if not (settings.epochs and settings.start_from):
        return None
    source = Model(None if settings.start_from == "bundled" else settings.start_from)
    theirs = source.card.config
    shape = ("width", "blocks", "bottleneck")
    if theirs.features != config.features or any(
        getattr(theirs.network, name) != getattr(settings, name) for name in shape
    ):
        raise KwsError(
            f"network.start_from: features and {', '.join(shape)} must be as in its card"
        )
    return source.network.weights


def _install(finished: Path, output: Path, aside: Path) -> None:
    """Swap the new model in. Files that the user keeps in the old folder stay."""
    if output.exists():
        copy_permissions(output, finished)
        for path in output.iterdir():
            if (finished / path.name).exists():
                copy_permissions(path, finished / path.name)
            elif path.name not in OPTIONAL_FILES:
                (shutil.copytree if path.is_dir() else shutil.copy2)(path, finished / path.name)
        shutil.rmtree(aside, ignore_errors=True)
        output.rename(aside)
    finished.rename(output)


def _phone_samples(gmm: Gmm, monophones: Gmm, shard: Shard) -> list[Segments]:
    scorer = SegmentScorer(gmm, monophones)
    return [scorer.score(*pair) for pair in statistics.aligned_points(shard, gmm.projection)]


@dataclass
class _Training:
    config: Config
    data: TrainingData
    work: Path
    workers: Workers

    def run(self, corpus_names: list[str], start: Weights | None) -> None:
        """Leaves the whole model in work/model."""
        shards = self.data.shards + self.data.copies
        trainer = GmmTrainer(self.config, shards, self.workers, self.work)
        gmm = trainer.train(self.data.phones)
        self._skip_unaligned()
        monophones = trainer.train_anti_phones(gmm)
        scorers: dict[str, Gmm | Network] = {"gmm": gmm}
        if self.config.network.epochs:
            scorers["network"] = self._train_network(trainer, gmm, start)

        folder = self.work / "model"
        shutil.rmtree(folder, ignore_errors=True)
        card = self._card(corpus_names, self._save_scorers(folder, scorers))
        write_card(folder, card)
        random = np.random.default_rng(self.config.train.seed)
        unheard = self.data.held_out or self.data.shards[:1]
        lengths = choose_keywords([t for shard in unheard for t in shard.transcripts], random)
        held_out = CalibrationSet(Model(folder), self.config, unheard, lengths, self.workers)
        self._save_anti_phones(gmm, monophones, held_out)
        for name in scorers:
            log.info("calibrating the %s on %d held-out keywords", name, len(lengths))
            calibration, trials = held_out.calibrate(name)
            save_part(folder, f"{name}-calibration", calibration.to_arrays())
            mdr = sweep(trials).at_rate(PAPER_RATE).mdr
            log.info("it misses %.1f%% of them at %g FA/KW/HR", 100 * mdr, PAPER_RATE)
            card.figures[f"{name}_mdr_at_{PAPER_RATE}_fa_per_kw_hr"] = round(mdr, 4)
        write_card(folder, with_file_digests(folder, card))

    def _skip_unaligned(self) -> None:
        for shard in self.data.shards:
            parts = zip(shard.utterances, shard.frames(), shard.alignments(), strict=True)
            self.data.skipped += [
                f"{utterance.place}: the transcript does not fit the audio"
                for utterance, frames, hmm_states in parts
                if len(frames) and not len(hmm_states)
            ]
        check_losses(self.data.skipped, self.data.listed, self.config.train.max_lost)

    def _train_network(self, trainer: GmmTrainer, gmm: Gmm, start: Weights | None) -> Network:
        from kws.training.network_trainer import NetworkTrainer

        tying, _ = tie(
            gmm.tying,
            trainer.context_sums(gmm.projection),
            states=self.config.network.states,
            fewest_frames=gmm.tying.positions * self.config.train.frames_per_state,
            whole_phones=True,
        )
        digest = hashlib.sha256(repr(self.config.network).encode()).hexdigest()[:8]
        maker = ExampleMaker(self.config, self.data.prior_mean, tying)
        network_trainer = NetworkTrainer(maker, self.data.shards, self.workers)
        return network_trainer.train(self.work / f"network-{digest}.npz", start)

    def _save_scorers(self, folder: Path, scorers: dict[str, Gmm | Network]) -> dict[str, str]:
        """With all that searching needs. Returns each scorer's digest."""
        pronouncer = self.data.pronouncer
        log_priors = word_log_priors(self.config.text, self.data.shards)
        save_lines(folder, "priors", (f"{word} {value}" for word, value in log_priors.items()))
        save_lines(folder, "lexicon", pronouncer.lexicon.lines)
        if pronouncer.lexicon.lines:
            save_part(folder, "spelling", pronouncer.g2p.arrays)
        save_part(folder, "frontend", {"usual_spectrum": self.data.prior_mean})
        words = rival_words(log_priors, pronouncer, self.data.phones)
        for name, scorer in scorers.items():
            save_part(folder, f"{name}-rivals", LexicalTree.of(scorer, words).to_arrays())
        return {name: save_part(folder, name, each.to_arrays()) for name, each in scorers.items()}

    def _save_anti_phones(self, gmm: Gmm, monophones: Gmm, held_out: CalibrationSet) -> None:
        log.info("statistics for the paper's measures")
        wanted, parts = self.config.train.phone_samples, []
        for more in self.workers.map(partial(_phone_samples, gmm, monophones), self.data.shards):
            parts += more
            if sum(len(part.own) for part in parts) >= wanted:
                break
        samples = Segments.joined(parts).take(slice(wanted))
        none = samples.take(slice(0))
        anti_phones = AntiPhones(monophones, samples, none, np.zeros(1, int), np.zeros(0))
        save_part(held_out.model.folder, "anti-phones", anti_phones.to_arrays())

        trials, segments = held_out.search("rlj", "gmm")
        wrong = [each for each, right in zip(segments, trials.right, strict=True) if not right]
        anti_phones = replace(
            anti_phones,
            impostors=Segments.joined([none, *wrong]),
            impostor_edges=np.cumsum([0, *(len(each.own) for each in wrong)]),
            exposure=held_out.exposure(trials),
        )
        save_part(held_out.model.folder, "anti-phones", anti_phones.to_arrays())

    def _card(self, corpus_names: list[str], digests: dict[str, str]) -> Card:
        data, config = self.data, self.config
        utterances = [u for shard in data.shards + data.held_out for u in shard.utterances]
        facts = Data(
            corpora=corpus_names,
            hours=round(hours_in(data.shards), 3),
            speakers=len({u.speaker for u in utterances}),
            utterances=data.listed,
            skipped=len(data.skipped),
            held_out_hours=round(hours_in(data.held_out), 3),
            held_out_speakers=sorted(
                {Path(u.speaker).name for s in data.held_out for u in s.utterances}
            ),
        )
        return Card(
            scorers=digests,
            phones=" ".join(data.phones[len(PAUSES) :]),
            data=facts,
            figures={},
            config=_shareable(config),
        )


def _shareable(config: Config) -> Config:
    """Without this machine's folders and workers, which mean nothing where the model goes."""
    change = msgspec.structs.replace

    def bare(path: str) -> str:
        return Path(path).name

    text, network = config.text, config.network
    return change(
        config,
        text=change(text, lexicon=bare(text.lexicon), frequencies=bare(text.frequencies)),
        network=change(network, noise=bare(network.noise), start_from=bare(network.start_from)),
        run=Run(),
    )
