"""Root mean square normalisation."""

import torch
from torch import nn

ROWS, WIDTH = 512, 1024


class Model(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.rand(width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        mean_square = x.square().mean(-1, keepdim=True)
        return x * torch.rsqrt(mean_square + 1e-6) * self.weight


def get_init_inputs() -> list[int]:
    return [WIDTH]


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(ROWS, WIDTH)]
