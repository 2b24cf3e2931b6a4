"""The encoder that wav2vec 2.0, HuBERT, data2vec and WavLM share, up to one block, written so that it exports."""

import math
from dataclasses import dataclass
from typing import Final, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

Activation = Literal["gelu", "gelu_tanh", "relu"]
PositionStyle = Literal["weight_norm", "batch_norm", "stacked"]


@dataclass(frozen=True)
class ConvShape:
    channels: int
    kernel: int
    stride: int


@dataclass(frozen=True)
class Architecture:
    convs: tuple[ConvShape, ...]
    conv_bias: bool
    conv_layer_norm: bool  # Otherwise the first conv alone has a norm, over time.
    crop_multiple: int
    feature_norm: bool
    projection: bool
    position_style: PositionStyle
    position_stages: int
    position_kernel: int
    position_groups: int
    blocks: int
    width: int
    feed_forward_width: int
    heads: int
    pre_norm: bool
    activation: Activation
    norm_eps: float
    buckets: int  # Of WavLM's relative position bias; 0 for the other families.
    max_distance: int

    @property
    def hop(self) -> int:
        return math.prod(conv.stride for conv in self.convs)

    @property
    def frame_samples(self) -> int:
        """How many samples one frame sees."""
        span = 1
        for conv in reversed(self.convs):
            span = (span - 1) * conv.stride + conv.kernel
        return span


class ChannelNorm(nn.Module):
    """A layer norm over the channels of [B, C, T]."""

    def __init__(self, channels: int, affine: bool = True) -> None:
        super().__init__()
        self.channels = channels
        self.weight = nn.Parameter(torch.ones(channels)) if affine else None
        self.bias = nn.Parameter(torch.zeros(channels)) if affine else None

    def forward(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x.transpose(1, 2), [self.channels], self.weight, self.bias).transpose(1, 2)


class ConvLayer(nn.Module):
    def __init__(self, inputs: int, shape: ConvShape, net: Architecture) -> None:
        super().__init__()
        self.conv = nn.Conv1d(inputs, shape.channels, shape.kernel, shape.stride, bias=net.conv_bias)
        self.norm = ChannelNorm(shape.channels) if net.conv_layer_norm else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return functional.gelu(self.norm(self.conv(x)))


class FrontEnd(nn.Module):
    """Samples [B, N] to frames [B, T, C], a tile at a time: for 100 s, the first conv's whole output is 650 MB."""

    over_time: Final[bool]

    def __init__(self, net: Architecture) -> None:
        super().__init__()
        first = net.convs[0]
        self.first = nn.Conv1d(1, first.channels, first.kernel, first.stride, bias=net.conv_bias)
        # Over time or over channels, a norm has the same weights.
        self.first_norm = ChannelNorm(first.channels)
        self.over_time = not net.conv_layer_norm
        pairs = zip(net.convs, net.convs[1:], strict=False)
        self.rest = nn.Sequential(*(ConvLayer(before.channels, shape, net) for before, shape in pairs))
        self.first_kernel, self.first_stride = first.kernel, first.stride
        self.frame_samples, self.hop = net.frame_samples, net.hop
        self.tile_samples = 80_000  # With 0, the clip is taken whole.

    def forward(self, samples: Tensor) -> Tensor:
        samples = samples.unsqueeze(1)
        if self.tile_samples == 0:
            x = self.first(samples)
            weight, bias = self.first_norm.weight, self.first_norm.bias
            x = functional.group_norm(x, x.size(1), weight, bias) if self.over_time else self.first_norm(x)
            whole: Tensor = self.rest(functional.gelu(x))
            return whole.transpose(1, 2)
        tiles = self.tiles(samples, self.frame_samples, self.hop)
        frames: list[Tensor] = []
        if self.over_time:
            scale, shift = self.norm_over_time(samples)
            for tile in tiles:
                frames.append(self.rest(functional.gelu(torch.addcmul(shift, self.first(tile), scale))))
        else:
            for tile in tiles:
                frames.append(self.rest(functional.gelu(self.first_norm(self.first(tile)))))
        return torch.cat(frames, dim=2).transpose(1, 2)

    def tiles(self, samples: Tensor, span: int, hop: int) -> list[Tensor]:
        """Overlapping pieces whose frames, each `span` long and `hop` apart, join up to those of the whole."""
        if samples.size(2) < span:
            raise ValueError("The audio is shorter than one frame.")
        step = max(1, self.tile_samples // hop) * hop
        return [
            samples[:, :, start : start + step - hop + span] for start in range(0, samples.size(2) - span + 1, step)
        ]

    def norm_over_time(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        """The first conv's group norm as a scale and a shift, [B, C, 1], from a pass of its own over the clip."""
        means: list[Tensor] = []
        squares: list[Tensor] = []
        count = (samples.size(2) - self.first_kernel) // self.first_stride + 1
        for tile in self.tiles(samples, self.first_kernel, self.first_stride):
            x = self.first(tile).double()
            means.append(x.sum(2) / count)
            squares.append(x.square().sum(2) / count)
        mean = torch.stack(means).sum(0)
        variance = torch.stack(squares).sum(0) - mean.square()
        weight, bias = self.first_norm.weight, self.first_norm.bias
        assert weight is not None and bias is not None
        scale = weight * torch.rsqrt(variance + 1e-5)
        return scale.unsqueeze(2).to(samples.dtype), (bias - mean * scale).unsqueeze(2).to(samples.dtype)


class PositionStage(nn.Module):
    """One grouped conv over [B, D, T]. Weight norm is folded in when the weights are loaded."""

    def __init__(self, net: Architecture) -> None:
        super().__init__()
        kernel = net.position_kernel
        self.conv = nn.Conv1d(net.width, net.width, kernel, padding=kernel // 2, groups=net.position_groups)
        self.norm = ChannelNorm(net.width, affine=False) if net.position_style == "stacked" else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        # An even kernel yields one frame too many.
        return functional.gelu(self.norm(self.conv(x).narrow(2, 0, x.size(2))))


class Attention(nn.Module):
    """Self-attention over [B, T, D], with WavLM's gated bias where the architecture has one."""

    gated: Final[bool]
    distance_bias: Tensor

    def __init__(self, net: Architecture) -> None:
        super().__init__()
        self.heads = net.heads
        self.query = nn.Linear(net.width, net.width)
        self.key = nn.Linear(net.width, net.width)
        self.value = nn.Linear(net.width, net.width)
        self.output = nn.Linear(net.width, net.width)
        self.gated = net.buckets > 0
        if self.gated:
            self.gate = nn.Linear(net.width // net.heads, 8)
            self.gate_scale = nn.Parameter(torch.ones(1, net.heads, 1, 1))
            self.register_buffer("distance_bias", torch.zeros(net.heads, 2 * net.max_distance + 1))
            self.max_distance = net.max_distance
            # The whole bias is 1.6 GB at 100 s, so it is made for this many queries at a time, or with 0 for all.
            self.tile_frames = 256

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.split(self.query(x)), self.split(self.key(x)), self.split(self.value(x))
        if self.gated:
            gate_a, gate_b = self.gate(self.split(x)).unflatten(3, [2, 4]).sum(4).sigmoid().chunk(2, dim=3)
            gate = gate_a * (gate_b * self.gate_scale - 1) + 2
            positions = torch.arange(x.size(1), device=x.device)
            tiles: list[Tensor] = []
            spans = [(0, x.size(1))]
            if self.tile_frames > 0:
                spans = [(first, first + self.tile_frames) for first in range(0, x.size(1), self.tile_frames)]
            for start, end in spans:
                distance = (positions - positions[start:end].unsqueeze(1)).clamp(-self.max_distance, self.max_distance)
                bias = gate[:, :, start:end] * self.distance_bias[:, distance + self.max_distance]
                tiles.append(functional.scaled_dot_product_attention(query[:, :, start:end], key, value, bias))
            mixed = torch.cat(tiles, dim=2)
        else:
            mixed = functional.scaled_dot_product_attention(query, key, value)
        result: Tensor = self.output(mixed.transpose(1, 2).flatten(2))
        return result

    def split(self, x: Tensor) -> Tensor:
        """[B, T, D] to [B, H, T, D / H]."""
        return x.reshape(x.size(0), x.size(1), self.heads, -1).transpose(1, 2)


def bias_by_distance(table: Tensor, max_distance: int) -> Tensor:
    """Spreads WavLM's table [buckets, H] over key minus query position, as [H, 2 * max_distance + 1].

    Looking the buckets up once, here, keeps a device's rounding of the logarithm from moving their edges.
    """
    per_side = table.size(0) // 2
    exact = per_side // 2
    relative = torch.arange(-max_distance, max_distance + 1)
    distance = relative.abs()
    share = torch.log(distance.clamp(min=exact).float() / exact) / math.log(max_distance / exact)
    coarse = (exact + share * (per_side - exact)).long().clamp(max=per_side - 1)
    bucket = torch.where(distance < exact, distance, coarse) + per_side * (relative > 0)
    return table[bucket].T.contiguous()


class Block(nn.Module):
    pre_norm: Final[bool]

    def __init__(self, net: Architecture) -> None:
        super().__init__()
        self.pre_norm = net.pre_norm
        self.attention = Attention(net)
        self.attention_norm = nn.LayerNorm(net.width, net.norm_eps)
        self.expand = nn.Linear(net.width, net.feed_forward_width)
        self.activation = {"gelu": nn.GELU(), "gelu_tanh": nn.GELU("tanh"), "relu": nn.ReLU()}[net.activation]
        self.contract = nn.Linear(net.feed_forward_width, net.width)
        self.feed_forward_norm = nn.LayerNorm(net.width, net.norm_eps)

    def forward(self, x: Tensor) -> Tensor:
        if self.pre_norm:
            x = x + self.attention(self.attention_norm(x))
            output: Tensor = x + self.contract(self.activation(self.expand(self.feed_forward_norm(x))))
        else:
            x = self.attention_norm(x + self.attention(x))
            output = self.feed_forward_norm(x + self.contract(self.activation(self.expand(x))))
        return output


class Encoder(nn.Module):
    """Samples [1, N], already normalised if the model wants that, to the output of block `layer`, [1, T, D]."""

    def __init__(self, net: Architecture, layer: int) -> None:
        super().__init__()
        channels = net.convs[-1].channels
        self.front_end = FrontEnd(net)
        self.crop_multiple = net.crop_multiple
        self.feature_norm = nn.LayerNorm(channels, net.norm_eps) if net.feature_norm else nn.Identity()
        self.projection = nn.Linear(channels, net.width) if net.projection else nn.Identity()
        self.position_norm = nn.BatchNorm1d(net.width) if net.position_style == "batch_norm" else nn.Identity()
        self.position = nn.Sequential(*(PositionStage(net) for _ in range(net.position_stages)))
        # A pre-norm model applies this norm after its last block, and never to a layer that is asked for.
        self.input_norm = nn.Identity() if net.pre_norm else nn.LayerNorm(net.width, net.norm_eps)
        self.blocks = nn.Sequential(*(Block(net) for _ in range(layer)))

    def take_clips_whole(self) -> None:
        """torch.export can't follow a loop over tiles, since their number depends on the length."""
        self.front_end.tile_samples = 0
        for module in self.modules():
            if isinstance(module, Attention):
                module.tile_frames = 0

    def forward(self, samples: Tensor) -> Tensor:
        x = self.front_end(samples)
        if self.crop_multiple > 1:
            x = x.narrow(1, 0, x.size(1) - x.size(1) % self.crop_multiple)
        x = self.projection(self.feature_norm(x))
        x = x + self.position(self.position_norm(x.transpose(1, 2))).transpose(1, 2)
        features: Tensor = self.blocks(self.input_norm(x))
        return features
