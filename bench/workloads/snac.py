"""A SNAC of the size and layout of the published 24 kHz model, with random weights, in the snac package."""

import json
from pathlib import Path
from typing import Any

import torch
from backends import Backends
from snac import SNAC
from torch import Tensor, nn

from workloads import Speech, Workload, at_codec_rate, only_fp32, peers_on, read_batch

RATE = 24000
STRIDES = [4, 2, 1]
GROUP_SAMPLES = 2048
CONFIG = {
    "sampling_rate": RATE,
    "encoder_dim": 48,
    "encoder_rates": [2, 4, 8, 8],
    "decoder_dim": 1024,
    "decoder_rates": [8, 8, 4, 2],
    "attn_window_size": None,
    "vq_strides": STRIDES,
}


def save_model(folder: Path) -> Any:
    torch.manual_seed(0)
    model = SNAC(**CONFIG).eval().requires_grad_(False)
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(CONFIG))
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    return model


class Encoder(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.eval()

    def forward(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        latents = self.model.encoder(samples)
        levels = zip(self.model.quantizer(latents)[1], STRIDES, strict=True)
        return latents[0].T, torch.stack([codes.T.expand(-1, stride).flatten() for codes, stride in levels], 1)


def prepare(speech: Speech, folder: Path) -> Workload:
    clips = [at_codec_rate(clip, RATE, GROUP_SAMPLES, folder) for clip in speech.timed]
    backends = Backends(Encoder(save_model(folder / "codec")), [read_batch(clips[0])], {2: "n"}, folder)
    return Workload(clips, ["--codec", folder / "codec"], only_fp32(peers_on(backends, read_batch)), ["fp32"])
