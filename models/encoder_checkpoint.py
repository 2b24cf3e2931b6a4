"""An encoder's checkpoint in terms that no toolkit owns, and the model that it makes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch_files import ExportError, assign_weights
from wav2vec2_model import Architecture, Encoder, bias_by_distance

FRONT_END_KEY = re.compile(r"feature_extractor\.|feature_projection\.|post_extract_proj\.|encoder\.pos_conv")
BLOCK_KEY = re.compile(r"encoder\.layers\.(\d+)\.")
WEIGHT_NORM_SPELLINGS = (
    ("weight_g", "weight_v"),
    ("parametrizations.weight.original0", "parametrizations.weight.original1"),
)


@dataclass(frozen=True)
class Naming:
    """What one toolkit calls each part. `{}` is the index of a conv; a block's parts are relative to the block."""

    conv: str
    conv_norm: str
    feature_norm: str
    projection: str
    position_conv: str
    position_norm: str
    attention: str
    attention_norm: str
    expand: str
    contract: str
    gate: str
    gate_scale: str
    relative_bias: str


@dataclass(frozen=True)
class EncoderCheckpoint:
    source: str
    net: Architecture
    naming: Naming
    weights: dict[str, Tensor]
    sample_rate: int
    normalize: bool
    normalize_eps: float


def strip_prefix(weights: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): value for key, value in weights.items() if key.startswith(prefix)}


def build_encoder(checkpoint: EncoderCheckpoint, layer: int) -> Encoder:
    net, naming, source = checkpoint.net, checkpoint.naming, checkpoint.source
    if not 1 <= layer <= net.blocks:
        raise ExportError(f"{source} has no layer {layer}. Give --layer from 1 to {net.blocks}.")
    if net.width % net.heads or net.width % net.position_groups:
        raise ExportError(f"{source} has heads or positional groups that do not divide its width. Check its config.")
    remaining = dict(checkpoint.weights)
    fold_weight_norm(remaining, naming.position_conv.format(0))

    weights: dict[str, Tensor] = {}
    for ours, theirs in parts(net, naming, layer):
        for suffix in ("", ".weight", ".bias", ".running_mean", ".running_var", ".num_batches_tracked"):
            if theirs + suffix in remaining:
                weights[ours + suffix] = remaining.pop(theirs + suffix)
    if net.buckets:
        table = remaining.pop(f"encoder.layers.0.{naming.attention}.{naming.relative_bias}.weight", None)
        if table is None or table.shape != (net.buckets, net.heads) or not 1 <= net.buckets // 4 < net.max_distance:
            raise ExportError(f"{source} has no relative position bias that fits its config. Check its config.")
        bias = bias_by_distance(table, net.max_distance)
        weights |= {f"blocks.{block}.attention.distance_bias": bias for block in range(layer)}

    # Weights that went unused inside the part that runs would give plausible features and no error.
    for key in remaining:
        in_block = BLOCK_KEY.match(key)
        if FRONT_END_KEY.match(key) or (in_block and int(in_block[1]) < layer):
            raise ExportError(f"{source} has the tensor {key}, for which its config has no place. Check its config.")
    with torch.device("meta"):
        model = Encoder(net, layer)
    assign_weights(model, weights, source)
    return model


def fold_weight_norm(weights: dict[str, Tensor], conv: str) -> None:
    for magnitude, direction in WEIGHT_NORM_SPELLINGS:
        if f"{conv}.{magnitude}" in weights and f"{conv}.{direction}" in weights:
            g, v = weights.pop(f"{conv}.{magnitude}").double(), weights.pop(f"{conv}.{direction}").double()
            # One norm for each tap of the kernel.
            weights[f"{conv}.weight"] = v * g / v.square().sum((0, 1), keepdim=True).sqrt()


def parts(net: Architecture, naming: Naming, layer: int) -> Iterator[tuple[str, str]]:
    """Each part of the model, by our name and by the checkpoint's."""
    yield "front_end.first", naming.conv.format(0)
    yield "front_end.first_norm", naming.conv_norm.format(0)
    for index in range(1, len(net.convs)):
        yield f"front_end.rest.{index - 1}.conv", naming.conv.format(index)
        yield f"front_end.rest.{index - 1}.norm", naming.conv_norm.format(index)
    yield "feature_norm", naming.feature_norm
    yield "projection", naming.projection
    if net.position_style == "batch_norm":
        yield "position_norm", naming.position_norm
    for stage in range(net.position_stages):
        yield f"position.{stage}.conv", naming.position_conv.format(stage)
    if not net.pre_norm:
        yield "input_norm", "encoder.layer_norm"
    block_parts = {
        "attention.query": f"{naming.attention}.q_proj",
        "attention.key": f"{naming.attention}.k_proj",
        "attention.value": f"{naming.attention}.v_proj",
        "attention.output": f"{naming.attention}.out_proj",
        "attention.gate": f"{naming.attention}.{naming.gate}",
        "attention.gate_scale": f"{naming.attention}.{naming.gate_scale}",
        "attention_norm": naming.attention_norm,
        "expand": naming.expand,
        "contract": naming.contract,
        "feed_forward_norm": "final_layer_norm",
    }
    for block in range(layer):
        for ours, theirs in block_parts.items():
            yield f"blocks.{block}.{ours}", f"encoder.layers.{block}.{theirs}"
