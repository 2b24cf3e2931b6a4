"""A DAC of the size and layout of the published 16 kHz model, with random weights."""

from pathlib import Path

import numpy as np
import torch
from backends import Backends
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import DacConfig, DacModel

from workloads import Speech, Workload, only_fp32, peers_on, read

HOP = 320


def save_model(folder: Path) -> DacModel:
    torch.manual_seed(0)
    model = DacModel(DacConfig(downsampling_ratios=[2, 4, 5, 8], n_codebooks=12))
    model.eval().requires_grad_(False)
    model.save_pretrained(folder)
    return model


class Encoder(nn.Module):
    def __init__(self, model: DacModel) -> None:
        super().__init__()
        self.model = model
        self.eval()

    def forward(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        latents = self.model.encoder(samples)
        return latents.transpose(1, 2).flatten(0, 1), self.model.quantizer(latents)[1].flatten(0, 1).T


def read_padded(clip: Path) -> NDArray[np.float32]:
    """Returns [1, 1, samples], with zeros up to a whole frame."""
    samples = read(clip)
    return np.pad(samples, (0, -len(samples) % HOP))[None, None]


def prepare(speech: Speech, folder: Path) -> Workload:
    backends = Backends(Encoder(save_model(folder / "codec")), [read_padded(speech.timed[0])], {2: "n"}, folder)
    return Workload(speech.timed, ["--codec", folder / "codec"], only_fp32(peers_on(backends, read_padded)), ["fp32"])
