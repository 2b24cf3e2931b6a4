"""A SNAC of the size and layout of the published 24 kHz model, with random weights, in the snac package."""

import json
from pathlib import Path
from typing import Any

import torch
from backends import Backends
from snac import SNAC
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d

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
    # The initial biases outweigh the speech, so that nearly all frames would get the same codes.
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            parameter.zero_()
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(CONFIG))
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    return model


def repeated(values: Tensor, times: int) -> Tensor:
    return torch.stack([values] * times, -1).flatten(-2)


class Encoder(nn.Module):
    """The package's layers. Its loop over the levels is spelled out, as it would fix the length in an ONNX graph."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.eval()

    def forward(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        latents = self.model.encoder(samples)
        residual, levels = latents, []
        for level in self.model.quantizer.quantizers:
            vectors, codes = level.decode_latents(level.in_proj(avg_pool1d(residual, level.stride)))
            residual = residual - repeated(level.out_proj(vectors), level.stride)
            levels.append(repeated(codes, level.stride)[0])
        return latents[0].T, torch.stack(levels, 1)


def prepare(speech: Speech, folder: Path) -> Workload:
    clips = [at_codec_rate(clip, RATE, GROUP_SAMPLES, folder) for clip in speech.timed]
    backends = Backends(Encoder(save_model(folder / "codec")), [read_batch(clips[0])], {2: "n"}, folder)
    return Workload(clips, ["--codec", folder / "codec"], only_fp32(peers_on(backends, read_batch)), ["fp32"])
