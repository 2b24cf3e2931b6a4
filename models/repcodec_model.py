"""The half of RepCodec that leads to tokens: its encoder and projector, and the codebooks to search afterwards."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

PROJECTOR_KERNEL = 3


@dataclass(frozen=True)
class Layout:
    input_width: int
    encode_width: int
    input_kernel: int
    block_widths: tuple[int, ...]
    strides: tuple[int, ...]
    block_bias: bool
    dilations: tuple[int, ...]
    unit_kernel: int
    code_width: int
    codes: int
    codebooks: int

    @property
    def stride(self) -> int:
        return math.prod(self.strides)

    @property
    def context(self) -> int:
        """Token t depends on no input frame further than this from frame t * stride."""
        reach, step = self.input_kernel // 2, 1
        for stride in self.strides:
            # An even kernel reaches one frame further right than left, so the right side is counted.
            reach += step * (sum(self.dilations) * (self.unit_kernel // 2) + block_kernel(stride) // 2)
            step *= stride
        return reach + step * (PROJECTOR_KERNEL // 2)


def block_kernel(stride: int) -> int:
    return 3 if stride == 1 else 2 * stride


def padded_conv(
    inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1, bias: bool = False
) -> nn.Conv1d:
    return nn.Conv1d(inputs, outputs, kernel, stride, (kernel - 1) // 2 * dilation, dilation, bias=bias)


class ResidualUnit(nn.Module):
    def __init__(self, width: int, kernel: int, dilation: int) -> None:
        super().__init__()
        self.conv1 = padded_conv(width, width, kernel, dilation=dilation)
        self.conv2 = padded_conv(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        change: Tensor = self.conv2(functional.elu(self.conv1(functional.elu(x))))
        return x + change


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, layout: Layout) -> None:
        super().__init__()
        self.units = nn.Sequential(*(ResidualUnit(inputs, layout.unit_kernel, step) for step in layout.dilations))
        self.conv = padded_conv(inputs, outputs, block_kernel(stride), stride, bias=layout.block_bias)

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.conv(self.units(x))
        return output


class RepCodec(nn.Module):
    """Features [1, D, T] to projected frames [1, C, T / stride]. `codebook` is [K, C], or [Q, K, C] for Q stages."""

    codebook: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        widths = (layout.encode_width, *layout.block_widths)
        self.input = padded_conv(layout.input_width, layout.encode_width, layout.input_kernel)
        blocks = (
            Block(widths[index], widths[index + 1], stride, layout) for index, stride in enumerate(layout.strides)
        )
        self.blocks = nn.Sequential(*blocks)
        self.projector = padded_conv(widths[-1], layout.code_width, PROJECTOR_KERNEL)
        self.register_buffer("codebook", torch.zeros(layout.codebooks, layout.codes, layout.code_width).squeeze(0))

    def forward(self, features: Tensor) -> Tensor:
        projected: Tensor = self.projector(self.blocks(self.input(features)))
        return projected
