"""Reads a RepCodec checkpoint, with its YAML or in the layout of the released models."""

import re
import sys
from pathlib import Path

import torch
import yaml
from config_fields import Fields
from repcodec_model import Layout, RepCodec
from torch import Tensor
from torch_files import ExportError, assign_weights, load_checkpoint, members, tensors_of

RELEASES = (
    "hubert_base_l9",
    "hubert_large_l18",
    "data2vec_base_l6",
    "data2vec_large_l18",
    "whisper_medium_l24",
    "whisper_large_l32",
)
# The arguments of RepCodec's constructor, which refuses any other.
PARAMETER = re.compile(
    r"(input|output|encode|decode)_channels|code_dim|codebook_(num|size)|bias"
    r"|(enc|dec)_(ratios|strides|kernel_size|block_dilations|block_kernel_size)"
)
RENAMES = (
    ("encoder.conv.conv.", "input."),
    ("projector.project.conv.", "projector."),
    ("encoder.conv_blocks.", "blocks."),
    (".res_units.", ".units."),
    (".conv1.conv.", ".conv1."),
    (".conv.conv.", ".conv."),
)


def read_repcodec(path: Path, config: Path | None) -> tuple[RepCodec, Layout]:
    root = load_checkpoint(path)
    saved = tensors_of(members(members(root).get("model")).get("repcodec", root))
    weights = {our_name(key): value for key, value in saved.items() if key.startswith(("encoder.", "projector."))}
    stages: list[Tensor] = []
    while (key := f"quantizer.codebook.layers.{len(stages)}.embed") in saved:
        # RepCodec keeps each code in a column.
        stages.append(saved[key].T)
    if not stages or "input.weight" not in weights:
        raise ExportError(f"{path} is not a RepCodec checkpoint. Name a .pkl that RepCodec's trainer wrote.")
    weights["codebook"] = torch.stack(stages).squeeze(0)

    layout = layout_from_yaml(config) if config else released_layout(weights, len(stages))
    with torch.device("meta"):
        model = RepCodec(layout)
    if not config and shapes_of(weights) != shapes_of(model.state_dict()):
        raise ExportError(f"{path} is not laid out as the released models are. Give its training YAML as --config.")
    if not config and path.stem not in RELEASES:
        print(f"{path} does not record its dilations. Assuming [1, 1]; if not, give --config.", file=sys.stderr)
    assign_weights(model, weights, path)
    return model, layout


def our_name(key: str) -> str:
    for theirs, ours in RENAMES:
        key = key.replace(theirs, ours)
    return key


def shapes_of(weights: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: value.shape for name, value in weights.items()}


def released_layout(weights: dict[str, Tensor], codebooks: int) -> Layout:
    """The released structure at this file's sizes. Dilations leave no trace in the weights, so no other is guessed."""
    first = weights["input.weight"]
    return Layout(
        input_width=first.size(1),
        encode_width=first.size(0),
        input_kernel=3,
        block_widths=tuple(weights.get(f"blocks.{block}.conv.weight", first).size(0) for block in range(2)),
        strides=(1, 1),
        block_bias="blocks.0.conv.bias" in weights,
        dilations=(1, 1),
        unit_kernel=3,
        code_width=weights["codebook"].size(-1),
        codes=weights["codebook"].size(-2),
        codebooks=codebooks,
    )


def layout_from_yaml(path: Path) -> Layout:
    """Reads a model config, which is flat, or a training config, which has it under `model_params`."""
    try:
        document = members(yaml.safe_load(path.read_bytes()))
    except yaml.YAMLError as error:
        raise ExportError(f"{path} has malformed YAML ({error}).") from error
    settings = members(document.get("model_params", document))
    unknown = [field for field in settings if not PARAMETER.fullmatch(str(field))]
    if unknown or not settings:
        raise ExportError(f"{path} is not a RepCodec config (unknown fields: {unknown}). Check the file.")
    config = Fields(path, settings.get)
    width = config.size("encode_channels", 768)
    ratios, strides = config.numbers("enc_ratios", [1, 1]), config.sizes("enc_strides", [1, 1])
    if len(ratios) != len(strides):
        raise config.wrong("enc_ratios", "as long as enc_strides")
    for field in ("enc_kernel_size", "enc_block_kernel_size"):
        if config.size(field, 3) % 2 == 0:
            raise config.wrong(field, "odd, which keeps the number of frames")
    return Layout(
        input_width=config.size("input_channels", 768),
        encode_width=width,
        input_kernel=config.size("enc_kernel_size", 3),
        block_widths=tuple(int(width * ratio) for ratio in ratios),
        strides=strides,
        block_bias=config.flag("bias", True),
        dilations=config.sizes("enc_block_dilations", [1, 1]),
        unit_kernel=config.size("enc_block_kernel_size", 3),
        code_width=config.size("code_dim", 768),
        codes=config.size("codebook_size", 1024),
        codebooks=config.size("codebook_num", 1),
    )
