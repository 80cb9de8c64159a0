"""The network of `kws.acoustic.network` in PyTorch, and the optimiser that trains it."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from kws.acoustic.network import (
    INPUT_AFTER,
    INPUT_BEFORE,
    INPUT_FRAMES,
    STRIDE,
    TAPS,
    Weights,
    steps_ahead,
)
from kws.base.settings import Network as Settings
from kws.base.types import Floats

_INPUT_SCALE = 0.35  # brings normalised log energies near unit variance


class _NormalisedLinear(nn.Module):
    """Batch normalisation, then a linear layer. The two fold into one for inference."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(inputs, affine=False, momentum=0.02)
        self.linear = nn.Linear(inputs, outputs)

    def forward(self, rows: Tensor) -> Tensor:
        output: Tensor = self.linear(self.norm(rows))
        return output

    def folded(self) -> tuple[Tensor, Tensor]:
        assert self.norm.running_var is not None and self.norm.running_mean is not None
        weight = self.linear.weight / (self.norm.running_var + self.norm.eps).sqrt()
        return weight.T, self.linear.bias - weight @ self.norm.running_mean

    def unfold(self, weight: Floats, bias: Floats, rows: Tensor) -> None:
        """Compute `rows @ weight + bias`, taking the statistics from these rows."""
        self.norm.running_mean, self.norm.running_var = rows.mean(dim=0), rows.var(dim=0)
        matrix = torch.tensor(weight).T
        self.linear.weight.copy_(matrix * (self.norm.running_var + self.norm.eps).sqrt())
        self.linear.bias.copy_(torch.tensor(bias) + matrix @ self.norm.running_mean)


class _Block(nn.Module):
    def __init__(self, width: int, ahead: int) -> None:
        super().__init__()
        self.ahead = ahead
        filters = 0.25 * torch.randn(TAPS, width)
        filters[TAPS - 1 - ahead] += 0.5
        self.filters = nn.Parameter(filters)
        self.up, self.down = _NormalisedLinear(width, 2 * width), nn.Linear(2 * width, width)

    def filtered(self, steps: Tensor) -> Tensor:
        """(chunks, steps, width) to (rows, width), staying in channels-last order for speed."""
        image, width = steps[:, None].permute(0, 3, 1, 2), steps.shape[2]
        kernel = self.filters.T[:, None, None]
        wide = functional.conv2d(image, kernel, padding=(0, TAPS - 1), groups=width)
        return wide[:, :, 0, self.ahead : self.ahead + steps.shape[1]].mT.reshape(-1, width)

    def forward(self, steps: Tensor) -> Tensor:
        change: Tensor = self.down(self.up(self.filtered(steps)).relu_())
        return steps + change.view_as(steps)


class TorchNetwork(nn.Module):
    def __init__(self, settings: Settings, bands: int, states: int) -> None:
        super().__init__()
        self.input = nn.Linear(INPUT_FRAMES * bands, settings.width)
        self.blocks = [_Block(settings.width, steps_ahead(i)) for i in range(settings.blocks)]
        self.body = nn.Sequential(*self.blocks)
        self.bottleneck = _NormalisedLinear(settings.width, settings.bottleneck)
        self.output = nn.Linear(settings.bottleneck, states)

    def _steps(self, frames: Tensor) -> Tensor:
        padded = functional.pad(frames.mT, (INPUT_BEFORE, INPUT_AFTER), mode="replicate").mT
        steps: Tensor = self.input(
            padded.unfold(1, INPUT_FRAMES, STRIDE).mT.flatten(2) * _INPUT_SCALE
        )
        return steps

    def forward(self, frames: Tensor) -> Tensor:
        """(chunks, frames, bands) to logits (chunks x steps, states)."""
        logits: Tensor = self.output(self.bottleneck(self.body(self._steps(frames)).flatten(0, 1)))
        return logits

    def matrices(self) -> list[nn.Parameter]:
        pairs = ((block.up.linear.weight, block.down.weight) for block in self.blocks)
        return [matrix for pair in pairs for matrix in pair if isinstance(matrix, nn.Parameter)]

    @torch.no_grad()
    def export(self) -> Weights:
        per_block = [(b.filters, *b.up.folded(), b.down.weight.T, b.down.bias) for b in self.blocks]
        tensors = [
            self.input.weight.T * _INPUT_SCALE,
            self.input.bias,
            *(torch.stack(parts) for parts in zip(*per_block, strict=True)),
            *self.bottleneck.folded(),
            self.output.weight.T,
            self.output.bias,
        ]
        return Weights(*(np.array(tensor.detach().numpy(), order="C") for tensor in tensors))

    @torch.no_grad()
    def start_from(self, weights: Weights, frames: Tensor) -> None:
        """Take all but the output layer, which belongs to other phones."""
        self.eval()
        self.input.weight.copy_(torch.tensor(weights.input).T / _INPUT_SCALE)
        self.input.bias.copy_(torch.tensor(weights.input_bias))
        steps = self._steps(frames)
        for i, block in enumerate(self.blocks):
            block.filters.copy_(torch.tensor(weights.filters[i]))
            block.up.unfold(weights.up[i], weights.up_bias[i], block.filtered(steps))
            block.down.weight.copy_(torch.tensor(weights.down[i]).T)
            block.down.bias.copy_(torch.tensor(weights.down_bias[i]))
            steps = block(steps)
        self.bottleneck.unfold(weights.bottleneck, weights.bottleneck_bias, steps.flatten(0, 1))
        self.train()


class Muon:
    """Momentum whose update is made orthogonal (Jordan et al., 2024), for the blocks' matrices.

    PyTorch's own works in bfloat16, which most CPUs only emulate.
    """

    def __init__(self, matrices: Iterable[nn.Parameter], weight_decay: float) -> None:
        self._matrices, self._weight_decay = list(matrices), weight_decay
        self.momenta = [torch.zeros_like(matrix) for matrix in self._matrices]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for matrix, momentum in zip(self._matrices, self.momenta, strict=True):
            assert matrix.grad is not None
            momentum.lerp_(matrix.grad, 0.08)
            update = _orthogonalised(matrix.grad.lerp(momentum, 0.92))
            size = 0.2 * max(matrix.shape) ** 0.5  # as large as a typical Adam update
            matrix.mul_(1 - rate * self._weight_decay).sub_(update, alpha=rate * size)


def _orthogonalised(matrix: Tensor, terms: Sequence[float] = (3.4445, -4.775, 2.0315)) -> Tensor:
    """Newton-Schulz steps that push every singular value towards 1."""
    tall = matrix.shape[0] > matrix.shape[1]
    wide: Tensor = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = wide @ wide.T
        polynomial = torch.addmm(gram, gram, gram, beta=terms[1], alpha=terms[2])
        wide = torch.addmm(wide, polynomial, wide, beta=terms[0])
    return wide.T if tall else wide
