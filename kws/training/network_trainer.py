"""Training the network on the GMM's alignments, first by cross-entropy, then by sequence."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kws.acoustic.gmm import POSITIONS
from kws.acoustic.network import STRIDE, Network, Weights
from kws.base.files import load_arrays, save_arrays
from kws.base.types import Floats, Ints
from kws.base.workers import Workers, core_count, progress
from kws.training.examples import ExampleMaker
from kws.training.sequence import Bigram, free_occupancy, true_occupancy
from kws.training.shards import Shard
from kws.training.torch_network import Muon, TorchNetwork

log = logging.getLogger(__name__)

_CHUNK_FRAMES = 96 * STRIDE
_CHUNKS_PER_BATCH = 32
_SHARDS_MIXED = 8
_WEIGHT_DECAY = 0.03
_WARM_UP = 0.01  # of the whole run
_CROSS_ENTROPY_WEIGHT = 0.15  # beside the sequence loss; keeps the outputs posteriors
_LOWEST_SCORE = -30  # below the step's best; keeps subnormal numbers out


def _batches(
    examples: Iterable[tuple[Floats, Ints]], random: np.random.Generator
) -> Iterator[tuple[Tensor, Tensor]]:
    """Frames (chunks, frames, bands) and, for each step, the states of its three frames."""
    stream = iter(examples)
    while group := list(islice(stream, _SHARDS_MIXED)):
        frames, states = (np.concatenate(parts) for parts in zip(*group, strict=True))
        count = len(states) // _CHUNK_FRAMES
        for chunks in np.array_split(random.permutation(count), max(1, count // _CHUNKS_PER_BATCH)):
            rows = chunks[:, None] * _CHUNK_FRAMES + np.arange(_CHUNK_FRAMES)
            if len(chunks):
                yield torch.tensor(frames[rows]), torch.tensor(states[rows]).view(-1, STRIDE).long()


class NetworkTrainer:
    def __init__(self, maker: ExampleMaker, shards: Sequence[Shard], workers: Workers) -> None:
        self._maker, self._shards, self._workers = maker, shards, workers
        self._config = config = maker.config
        torch.manual_seed(config.train.seed)
        torch.set_num_threads(max(1, core_count(config.run) - 1))  # one core makes the examples
        self._network = TorchNetwork(
            config.network, config.features.bands, len(maker.tying.self_loop)
        )
        matrices = self._network.matrices()
        others = [p for p in self._network.parameters() if all(p is not m for m in matrices)]
        self._muon = Muon(matrices, _WEIGHT_DECAY)
        self._adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.01)
        self._frames_per_epoch = sum(
            len(hmm_states) for shard in shards for hmm_states in shard.alignments()
        )
        table = maker.tying.table[:, 0]
        alignments = (
            table[hmm_states // POSITIONS] for s in shards for hmm_states in s.alignments()
        )
        self._bigram = Bigram.learn(alignments, maker.tying.prior)
        self._log_prior = torch.tensor(np.log(maker.tying.prior), dtype=torch.float32)

    def train(self, checkpoint: Path, start: Weights | None) -> Network:
        epochs, done = self._config.network.epochs, 0
        if checkpoint.exists():
            done = self._restore(load_arrays(checkpoint))
        elif start:
            self._network.start_from(start, next(self._epoch(epochs, _SHARDS_MIXED))[0])
        for epoch in range(done, epochs):
            loss = self._train_epoch(epoch)
            save_arrays(checkpoint, self._state() | {"done": epoch + 1})
            log.info("network: epoch %d of %d, cross-entropy %.3f", epoch + 1, epochs, loss)
        return Network(self._maker.tying, self._network.export())

    def _epoch(self, epoch: int, shards: int | None = None) -> Iterator[tuple[Tensor, Tensor]]:
        random = np.random.default_rng([self._config.train.seed, epoch])
        order = random.permutation(len(self._shards))[:shards]
        tasks = [(self._shards[i], int(random.integers(2**31))) for i in order]
        return _batches(self._workers.map(self._maker, tasks), random)

    def _train_epoch(self, epoch: int) -> float:
        settings, losses, seen = self._config.network, [], 0
        with progress(f"epoch {epoch + 1}", self._frames_per_epoch) as advance:
            for frames, states in self._epoch(epoch):
                seen += states.numel()
                share = (epoch + min(1, seen / self._frames_per_epoch)) / settings.epochs
                rate = settings.learning_rate * min(share / _WARM_UP, 1.005 - share)
                losses.append(self._step(frames, states, rate, share > 1 - settings.sequence_share))
                advance(states.numel())
        return float(np.mean(losses))

    def _step(self, frames: Tensor, states: Tensor, rate: float, by_sequence: bool) -> float:
        self._network.zero_grad()
        log_posteriors = self._network(frames).log_softmax(dim=1)
        loss = cross_entropy = -log_posteriors.gather(1, states).mean()
        if by_sequence:
            labels = states[:, STRIDE // 2].reshape(len(frames), -1)
            gradient = self._sequence_gradient(log_posteriors.detach(), labels)
            loss = _CROSS_ENTROPY_WEIGHT * loss + log_posteriors.flatten() @ gradient / len(states)
        loss.backward()
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        self._muon.step(rate)
        return float(cross_entropy.item())

    def _sequence_gradient(self, log_posteriors: Tensor, labels: Tensor) -> Tensor:
        scores = (log_posteriors - self._log_prior).view(*labels.shape, -1)
        scores = scores.sub_(scores.amax(dim=2, keepdim=True)).clamp_(min=_LOWEST_SCORE)
        likelihoods = scores.exp_().permute(1, 2, 0).contiguous().numpy()
        gradient = free_occupancy(likelihoods, self._bigram)
        gradient -= true_occupancy(likelihoods, labels.contiguous().numpy())
        return torch.from_numpy(gradient).permute(2, 0, 1).flatten()

    def _state(self) -> dict[str, Any]:
        tensors = {f"network/{name}": value for name, value in self._network.state_dict().items()}
        tensors |= {f"muon/{i}": momentum for i, momentum in enumerate(self._muon.momenta)}
        for i, state in self._adam.state_dict()["state"].items():
            tensors |= {f"adam/{i}/{name}": value for name, value in state.items()}
        return {name: tensor.numpy() for name, tensor in tensors.items()}

    def _restore(self, arrays: dict[str, Any]) -> int:
        def under(prefix: str) -> dict[str, Tensor]:
            names = [name for name in arrays if name.startswith(prefix)]
            return {name.removeprefix(prefix): torch.tensor(arrays[name]) for name in names}

        self._network.load_state_dict(under("network/"))
        self._muon.momenta = list(under("muon/").values())
        adam = self._adam.state_dict()
        adam["state"] = {i: under(f"adam/{i}/") for i in adam["param_groups"][0]["params"]}
        self._adam.load_state_dict(adam)
        return int(arrays["done"])
