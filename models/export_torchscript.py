#!/usr/bin/env python3
# /// script
# requires-python = ">=3.11"
# dependencies = ["torch>=2.11", "numpy", "pyyaml", "safetensors", "huggingface_hub"]
# ///
"""Exports an encoder or a RepCodec that speechtok loads, on any device and at any length.

    export_torchscript.py encoder vox_pretrained.pt --layer 18 --out encoder.pt2
    export_torchscript.py encoder facebook/hubert-base-ls960 --layer 9 --out encoder.ts.pt
    export_torchscript.py repcodec data2vec_large_l18.pkl --out repcodec.pt2

An --out that ends in .pt2 is written by torch.export. Any other is TorchScript, which PyTorch writes up to 2.15.
Needs Python 3.11 and PyTorch 2.11 or later; `uv run` installs the rest too. Nothing in a checkpoint is run.
"""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import requirements_check  # noqa: F401
from encoder_checkpoint import EncoderCheckpoint, build_encoder
from export_files import is_pt2, require_writer, save_export
from fairseq_checkpoint import read_fairseq
from huggingface_checkpoint import read_folder, read_hub
from repcodec_checkpoint import read_repcodec
from torch_files import ExportError

FORMAT_VERSION = 1
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
CHECKPOINT_SUFFIXES = (".pt", ".pth", ".bin", ".pkl", ".ckpt", ".safetensors")


def read_encoder(source: str) -> EncoderCheckpoint:
    path = Path(source)
    if path.is_dir():
        return read_folder(path)
    if path.exists():
        return read_fairseq(path)
    if HUB_NAME.fullmatch(source) and path.suffix not in CHECKPOINT_SUFFIXES:
        return read_hub(source)
    raise ExportError(f"{source} does not exist. Name a checkpoint, a folder, or a Hugging Face model as owner/name.")


def export_encoder(source: str, layer: int, out: Path) -> None:
    checkpoint = read_encoder(source)
    net = checkpoint.net
    description = {
        "version": FORMAT_VERSION,
        "sampleRate": checkpoint.sample_rate,
        "hop": net.hop,
        # A model that crops its frames to a multiple has none until it has that many.
        "minSamples": net.frame_samples + (net.crop_multiple - 1) * net.hop,
        "layer": layer,
        "normalize": checkpoint.normalize,
        "normalizeEps": checkpoint.normalize_eps,
    }
    encoder = build_encoder(checkpoint, layer)
    if is_pt2(out):
        encoder.take_clips_whole()
    save_export(encoder, description, (net.frame_samples + 9 * net.crop_multiple * net.hop,), out)


def export_repcodec(source: Path, config: Path | None, out: Path) -> None:
    model, layout = read_repcodec(source, config)
    description = {"version": FORMAT_VERSION, "context": layout.context, "stride": layout.stride}
    save_export(model, description, (layout.input_width, 9 * layout.stride), out)


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    encoder = commands.add_parser("encoder", help="wav2vec 2.0, HuBERT, data2vec or WavLM, up to one layer")
    encoder.add_argument("source", help="a fairseq or WavLM checkpoint, or a Hugging Face folder or name")
    encoder.add_argument("--layer", type=int, required=True, help="the block whose output is wanted, from 1")
    repcodec = commands.add_parser("repcodec", help="RepCodec's encoder, projector and codebooks")
    repcodec.add_argument("source", type=Path, help="a .pkl checkpoint")
    repcodec.add_argument("--config", type=Path, help="its YAML; the released layout needs none")
    for command in (encoder, repcodec):
        command.add_argument("--out", type=Path, required=True, help="a .pt2 file; any other name gets TorchScript")
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    options = parse_arguments(argv)
    try:
        if options.out.resolve() == Path(options.source).resolve():
            raise ExportError(f"{options.out} is the checkpoint itself. Give another --out.")
        require_writer(options.out)
        options.out.parent.mkdir(parents=True, exist_ok=True)
        if options.command == "encoder":
            export_encoder(options.source, options.layer, options.out)
        else:
            export_repcodec(options.source, options.config, options.out)
    except (ExportError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
