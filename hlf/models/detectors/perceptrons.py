"""Many small multi-layer perceptrons as one module."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


class Perceptrons(nn.Module):
    """``M`` independent networks, an ensemble's members, for each of ``C`` concepts."""

    def __init__(self, inputs: int, concepts: int, hidden: Sequence[int], members: int = 1) -> None:
        super().__init__()
        layers = list(pairwise([inputs, *hidden, 1]))
        self.weights = nn.ParameterList(torch.zeros(members, concepts, *shape) for shape in layers)
        self.biases = nn.ParameterList(torch.zeros(members, concepts, 1, n) for _, n in layers)

    @torch.no_grad()
    def initialise(self, generator: Callable[[int, int], torch.Generator | None]) -> None:
        """Draw the weights as ``nn.Linear`` does, from a generator for each layer and concept."""
        for layer, weights in enumerate(self.weights):
            for concept, own in enumerate(weights.unbind(1)):
                draws = torch.rand(own.shape, generator=generator(layer, concept))
                own.copy_((2 * draws - 1) / own.shape[1] ** 0.5)

    def forward(
        self,
        inputs: Tensor,
        members: slice = slice(None),
        dropout: Callable[[Tensor], Tensor] = lambda hidden: hidden,
    ) -> Tensor:
        """``(M, C, B)`` logits of ``(B, D)`` inputs, or of each network's own ``(M, C, B, D)``."""
        *hidden, (last, last_bias) = zip(self.weights, self.biases, strict=True)
        for weights, bias in hidden:
            inputs = dropout((inputs @ weights[members] + bias[members]).relu())
        return (inputs * last[members].mT).sum(-1) + last_bias[members][..., 0]
