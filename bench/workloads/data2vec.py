"""data2vec large to layer 18 and its RepCodec, at full size with random weights, saved in the original layouts."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from backends import Backends
from command import ROOT
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from transformers import Data2VecAudioConfig, Data2VecAudioModel, Wav2Vec2FeatureExtractor

from workloads import Output, Peer, Speech, Workload, peers_on, read_normalized

LAYER = 18
WIDTH = 1024
CODES = 1024


class RepCodecProjection(nn.Module):
    """RepCodec's encoder and projector, as a list of convolutions under the names that its checkpoints use."""

    def __init__(self) -> None:
        super().__init__()
        self.names = ["encoder.conv.conv"]
        for block in range(2):
            for unit in range(2):
                prefix = f"encoder.conv_blocks.{block}.res_units.{unit}"
                self.names += [f"{prefix}.conv1.conv", f"{prefix}.conv2"]
            self.names.append(f"encoder.conv_blocks.{block}.conv.conv")
        self.names.append("projector.project.conv")
        self.convs = nn.ModuleList(self.conv_named(name) for name in self.names)

    @staticmethod
    def conv_named(name: str) -> nn.Conv1d:
        kernel = 1 if name.endswith("conv2") else 3
        closes_block = "conv_blocks" in name and "res_units" not in name
        return nn.Conv1d(WIDTH, WIDTH, kernel, padding=kernel // 2, bias=closes_block)

    def forward(self, x: Tensor) -> Tensor:
        """x: [1, width, frames]."""
        convs = iter(self.convs)
        x = next(convs)(x)
        for _block in range(2):
            for _unit in range(2):
                hidden = next(convs)(functional.elu(x))
                x = x + next(convs)(functional.elu(hidden))
            x = next(convs)(x)
        projected: Tensor = next(convs)(x)
        return projected

    def original_state(self) -> dict[str, Tensor]:
        return {
            f"{name}.{part}": tensor
            for name, conv in zip(self.names, self.convs, strict=True)
            for part, tensor in conv.state_dict().items()
        }


class Tokenizer(nn.Module):
    """What the original scripts compute for one utterance, less the six layers that they load and never run."""

    embed: Tensor

    def __init__(self, clips: Sequence[Path]) -> None:
        super().__init__()
        torch.manual_seed(0)
        config = Data2VecAudioConfig(
            hidden_size=WIDTH, intermediate_size=4 * WIDTH, num_attention_heads=16, num_hidden_layers=LAYER
        )
        self.encoder = Data2VecAudioModel(config)
        self.projection = RepCodecProjection()
        self.eval().requires_grad_(False)
        self.register_buffer("embed", self.codes_among(clips).T.contiguous())

    def codes_among(self, clips: Sequence[Path]) -> Tensor:
        """Random codes would lie far from every frame, and one would win them all. These are spread as frames are."""
        frames = self.project(torch.from_numpy(read_normalized(max(clips, key=lambda clip: clip.stat().st_size))))[1]
        first, second = torch.randint(len(frames), (2, CODES))
        return torch.lerp(frames[first], frames[second], torch.rand(CODES, 1)) + 0.1 * frames.std(0) * torch.randn(
            CODES, WIDTH
        )

    def project(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        features = self.encoder(samples).last_hidden_state
        return features[0], self.projection(features.transpose(1, 2)).transpose(1, 2).flatten(0, 1)

    def forward(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        """samples: [1, samples]. Returns features [frames, width] and tokens [frames]."""
        features, frames = self.project(samples)
        return features, self.search(frames)

    def search(self, frames: Tensor) -> Tensor:
        return (frames.pow(2).sum(1, keepdim=True) - 2 * frames @ self.embed + self.embed.pow(2).sum(0)).argmin(1)

    def exact_distances(self, features: NDArray[np.float32]) -> NDArray[np.float64]:
        frames = self.projection(torch.from_numpy(features).T[None])[0].T
        return torch.cdist(frames.double(), self.embed.T.double()).numpy()

    def save(self, folder: Path) -> list[object]:
        """Returns the flags that name the saved model."""
        self.encoder.save_pretrained(folder / "encoder")
        Wav2Vec2FeatureExtractor(do_normalize=True).save_pretrained(folder / "encoder")
        state = self.projection.original_state() | {"quantizer.codebook.layers.0.embed": self.embed}
        quantizer = folder / "data2vec_large_l18.pkl"
        torch.save({"model": {"repcodec": state}}, quantizer)
        return ["--encoder", folder / "encoder", "--layer", LAYER, "--quantizer", quantizer]


def prepare(speech: Speech, folder: Path) -> Workload:
    tokenizer = Tokenizer(speech.timed)
    flags = tokenizer.save(folder)
    backends = Backends(tokenizer, [read_normalized(clip)[:, :64000] for clip in speech.others(60)], {1: "n"}, folder)

    @cache
    def export(suffix: str) -> list[Any]:
        script = [sys.executable, str(ROOT / "models/export_torchscript.py")]
        encoder_file, quantizer_file = (folder / f"{name}{suffix}" for name in ("encoder", "repcodec"))
        subprocess.run([*script, "encoder", str(flags[1]), "--layer", str(LAYER), "--out", encoder_file], check=True)
        subprocess.run([*script, "repcodec", str(flags[-1]), "--out", quantizer_file], check=True)
        return ["--encoder", encoder_file, "--quantizer", quantizer_file]

    def from_python(suffix: str, load: Callable[[Path], Any]) -> Peer:
        encoder, projection = map(load, export(suffix)[1::2])

        def run(clip: Path) -> Output:
            features = encoder(torch.from_numpy(read_normalized(clip)))
            return Output(features[0].numpy(), tokenizer.search(projection(features.transpose(1, 2))[0].T).numpy())

        return run

    jit: Any = torch.jit
    peers = peers_on(backends, read_normalized) | {
        "TorchScript from Python fp32": lambda: from_python(".ts.pt", lambda path: jit.freeze(jit.load(path).eval())),
        ".pt2 from Python fp32": lambda: from_python(".pt2", lambda path: torch.export.load(path).module()),
    }
    variants: dict[str, Callable[[], Sequence[object]]] = {
        "speechtok on TorchScript fp32": lambda: export(".ts.pt"),
        "speechtok on .pt2 fp32": lambda: export(".pt2"),
    }
    return Workload(speech.timed, flags, peers, ["fp32", "int16", "int8", "bf16"], variants, tokenizer.exact_distances)
