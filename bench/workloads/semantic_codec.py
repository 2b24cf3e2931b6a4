"""The semantic codec of MaskGCT and MoonCast without its decoder, with random weights under the original names."""

import torch
from torch import Tensor
from torch.nn import functional


class SemanticCodec:
    def __init__(
        self,
        frame_width: int = 1024,
        width: int = 384,
        hidden: int = 2048,
        blocks: int = 12,
        codes: int = 8192,
        code_width: int = 8,
        stages: int = 1,
    ) -> None:
        self.blocks, self.stages = blocks, stages
        self.state: dict[str, Tensor] = {}
        self.add("encoder.0.embed", width, frame_width, 7)
        self.add("encoder.1", frame_width, width)
        norms = ["norm", "final_layer_norm", *(f"convnext.{block}.norm" for block in range(blocks))]
        for name in norms:
            self.add(f"encoder.0.{name}", width)
        for block in range(blocks):
            name = f"encoder.0.convnext.{block}"
            self.add(f"{name}.dwconv", width, 1, 7)
            self.add(f"{name}.pwconv1", hidden, width)
            self.add(f"{name}.pwconv2", width, hidden)
            self.state[f"{name}.gamma"] = torch.rand(width)
        for stage in range(stages):
            name = f"quantizer.quantizers.{stage}"
            self.state[f"{name}.codebook.weight"] = torch.randn(codes, code_width)
            if code_width != frame_width:
                self.add_normed(f"{name}.in_project", code_width, frame_width)
                self.add_normed(f"{name}.out_project", frame_width, code_width)

    def add(self, name: str, *shape: int) -> None:
        weight = torch.randn(shape)
        self.state[f"{name}.weight"] = weight / weight[0].numel() ** 0.5
        self.state[f"{name}.bias"] = 0.1 * torch.randn(shape[0])

    def add_normed(self, name: str, outputs: int, inputs: int) -> None:
        self.add(name, outputs, inputs, 1)
        self.state[f"{name}.weight_v"] = self.state.pop(f"{name}.weight")
        self.state[f"{name}.weight_g"] = torch.rand(outputs, 1, 1) + 0.5

    def layer(self, name: str) -> tuple[Tensor, Tensor]:
        return self.state[f"{name}.weight"], self.state[f"{name}.bias"]

    def norm(self, name: str, x: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[1:], *self.layer(name), eps=1e-6)

    def project(self, name: str, x: Tensor) -> Tensor:
        if f"{name}.bias" not in self.state:
            return x
        weight = self.state[f"{name}.weight_g"] * functional.normalize(self.state[f"{name}.weight_v"])
        return functional.linear(x, weight.squeeze(2), self.state[f"{name}.bias"])

    def encode(self, features: Tensor) -> Tensor:
        """features: [frames, frame width], standardised. Returns the same shape."""
        x = self.norm("encoder.0.norm", functional.conv1d(features.T, *self.layer("encoder.0.embed"), padding=3).T)
        for block in range(self.blocks):
            name = f"encoder.0.convnext.{block}"
            mixed = functional.conv1d(x.T, *self.layer(f"{name}.dwconv"), padding=3, groups=x.shape[1]).T
            hidden = functional.gelu(
                functional.linear(self.norm(f"{name}.norm", mixed), *self.layer(f"{name}.pwconv1"))
            )
            x = x + self.state[f"{name}.gamma"] * functional.linear(hidden, *self.layer(f"{name}.pwconv2"))
        return functional.linear(self.norm("encoder.0.final_layer_norm", x), *self.layer("encoder.1"))

    def quantize(self, encoded: Tensor) -> tuple[Tensor, Tensor]:
        """Returns tokens [stages, frames] and their vectors [frames, frame width]."""
        tokens = []
        vectors = torch.zeros_like(encoded)
        for stage in range(self.stages):
            name = f"quantizer.quantizers.{stage}"
            codebook = self.state[f"{name}.codebook.weight"]
            directions = functional.normalize(self.project(f"{name}.in_project", encoded - vectors))
            tokens.append((directions @ functional.normalize(codebook).T).argmax(1))
            vectors = vectors + self.project(f"{name}.out_project", codebook[tokens[-1]])
        return torch.stack(tokens), vectors
