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
        self, inputs: Tensor, members: slice = slice(None), masks: Sequence[Tensor] = ()
    ) -> Tensor:
        """``(M, C, B)`` logits of ``(B, D)`` inputs, or of each network's own ``(M, C, B, D)``.

        Args:
            masks: Dropout's ``(H, B)`` factors for each hidden layer.
        """
        units = inputs.mT  # with the batch last, a training step takes a quarter less time
        for layer, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if layer:
                units = (units.mul_(masks[layer - 1]) if masks else units).relu_()
            units = (weights[members].mT @ units).add_(bias[members].mT)
        return units[:, :, 0]
