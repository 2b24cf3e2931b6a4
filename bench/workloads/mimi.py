"""The published Mimi, with all its 32 codebooks."""

from pathlib import Path
from typing import Any

import torch
from backends import Backends
from torch import Tensor, nn
from transformers import MimiModel

from workloads import Speech, Workload, at_codec_rate, only_fp32, peers_on, read_batch

NAME = "kyutai/mimi"
RATE = 24000
HOP = 1920


class Encoder(nn.Module):
    """The layers of transformers, with the mask and the code search spelled out so that ONNX can take them."""

    def __init__(self) -> None:
        super().__init__()
        self.model: Any = MimiModel.from_pretrained(NAME).requires_grad_(False)
        quantizer: Any = self.model.quantizer
        self.branches = [quantizer.semantic_residual_vector_quantizer, quantizer.acoustic_residual_vector_quantizer]
        self.eval()

    def forward(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        encoder: Any = self.model.encoder
        steps = encoder.encoder_seanet(samples).transpose(1, 2)
        places = torch.arange(steps.shape[1])
        steps_back = places[:, None] - places
        is_seen = (steps_back >= 0) & (steps_back < self.model.config.sliding_window)
        steps = encoder.encoder_transformer(steps, attention_mask=is_seen[None, None]).last_hidden_state
        latents = encoder.downsample(steps.transpose(1, 2))
        codes = []
        for branch in self.branches:
            remainder = branch.input_proj(latents)[0].T
            for layer in branch.layers:
                entries = layer.codebook.embed
                codes.append((entries.square().sum(1) - 2 * remainder @ entries.T).argmin(1))
                remainder = remainder - entries[codes[-1]]
        return latents[0].T, torch.stack(codes, 1)


def prepare(speech: Speech, folder: Path) -> Workload:
    clips = [at_codec_rate(clip, RATE, HOP, folder) for clip in speech.timed]
    backends = Backends(Encoder(), [read_batch(clips[0])], {2: "n"}, folder)
    return Workload(clips, ["--codec", NAME], only_fp32(peers_on(backends, read_batch)), ["fp32"])
