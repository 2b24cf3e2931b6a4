"""What each comparison gives the harness in peers.py."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
import soundfile
import torch
from numpy.typing import NDArray


@dataclass(frozen=True)
class Output:
    """Of one clip, or of several end to end."""

    features: NDArray[np.float32]  # [frames, width]
    tokens: NDArray[np.int64] | None = None  # [frames], or [frames, codebooks]


Peer = Callable[[Path], Output]


@dataclass(frozen=True)
class Workload:
    clips: Sequence[Path]
    flags: Sequence[object]  # What names the same model to speechtok.
    peers: dict[str, Peer]
    # From a clip's features to [frames, codes] in float64, which tells whose rounding made two programs differ.
    exact_distances: Callable[[NDArray[np.float32]], NDArray[np.float64]] | None = None


def read(path: Path) -> NDArray[np.float32]:
    samples: NDArray[np.float32] = soundfile.read(path, dtype="float32")[0]
    return samples


def onnx_session(
    module: torch.nn.Module, example: torch.Tensor, axes: dict[int, str], folder: Path
) -> onnxruntime.InferenceSession:
    """Exports a module of one input, named `input`, and opens it with every optimisation and torch's thread count."""
    path = folder / "workload.onnx"
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            (example,),
            path,
            input_names=["input"],
            dynamic_axes={"input": axes},
            opset_version=20,
            dynamo=False,
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
