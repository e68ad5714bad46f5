"""Softmax over the rows of a matrix, with one program for each row."""

import os

import torch
import triton
import triton.language as tl

ROWS, COLS = 16, int(os.environ.get("COLS", "1000"))


@triton.jit
def softmax_row(
    x: tl.tensor, y: tl.tensor, cols: tl.constexpr, block: tl.constexpr
) -> None:
    offsets = tl.program_id(0) * cols + tl.arange(0, block)
    inside = tl.arange(0, block) < cols
    row = tl.load(x + offsets, mask=inside, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, axis=0))
    tl.store(y + offsets, weights / tl.sum(weights, axis=0), mask=inside)


def softmax(x: torch.Tensor) -> torch.Tensor:
    rows, cols = x.shape
    y = torch.empty_like(x)
    softmax_row[(rows,)](x, y, cols, triton.next_power_of_2(cols))
    return y


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(ROWS, COLS)]
