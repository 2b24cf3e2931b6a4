"""Runs one PyTorch module on each peer, set up as that peer's documentation advises, a clip at a time."""

import copy
import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray
from torch._inductor import config as inductor_config

Run = Callable[[NDArray[np.float32]], Sequence[NDArray[Any]]]

CPU_FLAGS = set(Path("/proc/cpuinfo").read_text().split())
HAS_BF16 = "avx512_bf16" in CPU_FLAGS
HAS_VNNI = bool({"avx512_vnni", "avx_vnni"} & CPU_FLAGS)

# OpenVINO and NNCF report their use to Intel unless these are set.
os.environ.update(CI="true", NNCF_CI="1")


@dataclass
class Backends:
    module: torch.nn.Module  # From one tensor to a tuple of them.
    examples: Sequence[NDArray[np.float32]]  # For tracing and calibration.
    free_axes: dict[int, str]
    folder: Path

    def builders(self) -> dict[str, Callable[[], Run]]:
        """A name ends in its precision. bf16 is left out on a CPU that would only emulate it."""
        always: dict[str, Callable[[], Run]] = {
            "PyTorch eager fp32": lambda: in_torch(self.module),
            "PyTorch eager int8": self.eager_int8,
            "torch.compile fp32": lambda: in_torch(self.compiled()),
            "ONNX Runtime fp32": lambda: in_onnx_runtime(self.onnx_file),
            "ONNX Runtime int8": self.onnx_runtime_int8,
            "OpenVINO fp32": lambda: self.openvino("f32"),
            "OpenVINO int8": lambda: self.openvino("f32", quantized=True),
        }
        in_bf16: dict[str, Callable[[], Run]] = {
            "PyTorch eager bf16": lambda: in_torch(self.module, bf16=True),
            "torch.compile bf16": lambda: in_torch(self.compiled(), bf16=True),
            "OpenVINO bf16": lambda: self.openvino("bf16"),
        }
        return always | in_bf16 if HAS_BF16 else always

    def compiled(self) -> Callable[..., Any]:
        # Freezing is what lets Inductor prepack weights and fuse activations.
        inductor_config.freezing = True
        return torch.compile(self.module, dynamic=bool(self.free_axes))

    def eager_int8(self) -> Run:
        quantize: Callable[..., torch.nn.Module] = torch.ao.quantization.quantize_dynamic
        per_channel = {torch.nn.Linear: torch.ao.quantization.per_channel_dynamic_qconfig}
        return in_torch(quantize(copy.deepcopy(self.module), per_channel, inplace=True))

    @cached_property
    def onnx_file(self) -> Path:
        path = self.folder / "workload.onnx"
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                self.module,
                (torch.from_numpy(self.examples[0]),),
                path,
                input_names=["input"],
                dynamic_axes={"input": self.free_axes},
                opset_version=20,
                dynamo=False,
            )
        return path

    def onnx_runtime_int8(self) -> Run:
        """Dynamic, as advised for transformers. Without VNNI the weights get 7 bits, or the sums would saturate."""
        from onnxruntime.quantization import quantize_dynamic

        path = self.folder / "int8.onnx"
        quantize_dynamic(self.onnx_file, path, ["MatMul"], per_channel=True, reduce_range=not HAS_VNNI)
        return in_onnx_runtime(path)

    def openvino(self, precision: str, quantized: bool = False) -> Run:
        import openvino

        core = openvino.Core()
        model = core.read_model(self.onnx_file)
        if quantized:
            import nncf

            examples = nncf.Dataset(self.examples)
            model = nncf.quantize(
                model, examples, model_type=nncf.ModelType.TRANSFORMER, subset_size=len(self.examples)
            )
        settings = {"INFERENCE_PRECISION_HINT": precision, "INFERENCE_NUM_THREADS": torch.get_num_threads()}
        compiled = core.compile_model(model, "CPU", settings)
        return lambda given: list(compiled(given).to_tuple())


def in_torch(module: Callable[..., Any], bf16: bool = False) -> Run:
    def run(given: NDArray[np.float32]) -> list[NDArray[Any]]:
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            outputs = module(torch.from_numpy(given))
        return [(output.float() if output.is_floating_point() else output).numpy() for output in outputs]

    return run


def in_onnx_runtime(path: Path) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    return lambda given: session.run(None, {"input": given})
