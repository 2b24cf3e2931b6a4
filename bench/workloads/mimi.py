"""The published Mimi, with all its 32 codebooks."""

from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import torch
from backends import Backends
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import MimiModel

from workloads import Speech, Workload, only_fp32, peers_on, read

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


def at_codec_rate(clip: Path, folder: Path) -> Path:
    """Resamples a clip beforehand, and cuts it to whole frames, so that an export need not vary its padding."""
    samples = torch.from_numpy(read(clip))
    length = len(samples) * RATE // soundfile.info(clip).samplerate
    resampled = torch.fft.irfft(torch.fft.rfft(samples, norm="forward"), length, norm="forward")
    path = folder / f"{clip.stem}.wav"
    soundfile.write(path, resampled[: length // HOP * HOP].numpy(), RATE, subtype="FLOAT")
    return path


def read_batch(clip: Path) -> NDArray[np.float32]:
    return read(clip)[None, None]


def prepare(speech: Speech, folder: Path) -> Workload:
    clips = [at_codec_rate(clip, folder) for clip in speech.timed]
    backends = Backends(Encoder(), [read_batch(clips[0])], {2: "n"}, folder)
    return Workload(clips, ["--codec", NAME], only_fp32(peers_on(backends, read_batch)), ["fp32"])
