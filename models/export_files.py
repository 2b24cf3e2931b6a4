"""Writes a .pt2 or a TorchScript file that tells nothing of this machine."""

import json
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import nn
from torch.fx.experimental import _config as shape_config
from torch_files import ExportError


def is_pt2(out: Path) -> bool:
    return out.suffix.lower() == ".pt2"


def require_writer(out: Path) -> None:
    if not is_pt2(out) and not all(hasattr(torch.jit, name) for name in ("script", "save")):
        raise ExportError(
            f"PyTorch {torch.__version__} can't write TorchScript, which 2.15 was the last to do. "
            "Give an --out that ends in .pt2."
        )


def save_export(model: nn.Module, description: Mapping[str, object], example: tuple[int, ...], out: Path) -> None:
    """Saves a model with its speechtok.json. The file appears whole or not at all.

    `example` is the shape of one input, without the batch axis and with the length last.
    """
    extra_files = {"speechtok.json": json.dumps(description)}
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}.") as folder:
        written = Path(folder, f"archive{out.suffix}")
        if is_pt2(out):
            save_program(model, extra_files, example, written)
        else:
            save_script(model, extra_files, written)
        written.replace(out)


def save_program(model: nn.Module, extra_files: dict[str, str], example: tuple[int, ...], out: Path) -> None:
    free_axes = dict.fromkeys([0, len(example)], torch.export.Dim.DYNAMIC)
    # Tracing would otherwise assume that no size is 1, and the graph would refuse a clip of one frame.
    with shape_config.patch(backed_size_oblivious=True):  # type: ignore[attr-defined]
        program = torch.export.export(model, (torch.zeros(2, *example),), dynamic_shapes=(free_axes,))
    # PyTorch still asks whether there is just one frame, when it chooses a memory format. Our models do not branch on
    # the length, so their range is the only true condition.
    program._guards_code = []
    for node in program.graph.nodes:
        # These hold the source code with its absolute paths, and loading does without them.
        node.meta = {key: value for key, value in node.meta.items() if key not in ("stack_trace", "from_node")}
    torch.export.save(program, out, extra_files=extra_files)


def save_script(model: nn.Module, extra_files: dict[str, str], out: Path) -> None:
    scripted = out.parent / "whole" / "archive.pt"
    scripted.parent.mkdir()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=r".*torch\.jit\.")
        torch.jit.save(torch.jit.script(model), scripted, extra_files)
    with zipfile.ZipFile(scripted) as source, zipfile.ZipFile(out, "w") as target:
        for member in source.infolist():
            # Debug records hold the source code with its absolute paths, and loading does without them.
            if member.filename.endswith(".debug_pkl"):
                continue
            copy = zipfile.ZipInfo(member.filename)
            copy.compress_type, copy.file_size = member.compress_type, member.file_size
            with source.open(member) as reader, target.open(copy, "w") as writer:
                shutil.copyfileobj(reader, writer)
