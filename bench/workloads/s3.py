"""An S3Tokenizer of the size and layout of version 2, with random weights, in the s3tokenizer package."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from backends import Backends
from numpy.typing import NDArray
from s3tokenizer import log_mel_spectrogram
from s3tokenizer.model_v2 import S3TokenizerV2
from torch import Tensor, nn
from torch.nn.functional import gelu

from workloads import Speech, Workload, only_fp32, peers_on, read


def save_model(path: Path) -> Any:
    torch.manual_seed(0)
    model = S3TokenizerV2("speech_tokenizer_v2_25hz").eval().requires_grad_(False)
    torch.save(model.state_dict(), path)
    return model


class Encoder(nn.Module):
    """The package's layers on one clip of up to 30 s. The rotation is spelled out, as ONNX has no complex numbers."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.encoder = model.encoder
        self.projection = model.quantizer._codebook.project_down
        self.turns = torch.view_as_real(model.encoder.freqs_cis)[None, :, None]
        self.eval()

    def turned(self, heads: Tensor) -> Tensor:
        cosines, sines = self.turns[:, : heads.shape[1]].unbind(-1)
        return heads * cosines + torch.cat([-heads[..., 32:], heads[..., :32]], -1) * sines

    def forward(self, mel: Tensor) -> tuple[Tensor, Tensor]:
        x = gelu(self.encoder.conv2(gelu(self.encoder.conv1(mel)))).transpose(1, 2)
        for block in self.encoder.blocks:
            attention, normed = block.attn, block.attn_ln(x)
            queries, keys = (
                self.turned(part(normed).reshape(1, -1, 20, 64)) for part in (attention.query, attention.key)
            )
            unmasked = torch.ones(1, 1, 1)
            parts = queries.flatten(2), keys.flatten(2), attention.value(normed)
            attended, _, memory = attention.qkv_attention(*parts, mask_pad=unmasked)
            x = x + attention.out(attended) + memory
            x = x + block.mlp(block.mlp_ln(x))
        latents = self.projection(x[0])
        digits = (latents.tanh() * 0.999).round().long() + 1
        return latents, (digits * 3 ** torch.arange(8)).sum(1)


def read_mel(clip: Path) -> NDArray[np.float32]:
    mel: NDArray[np.float32] = log_mel_spectrogram(torch.from_numpy(read(clip)))[None].numpy()
    return mel


def prepare(speech: Speech, folder: Path) -> Workload:
    clips = [clip for clip in speech.timed if len(read(clip)) <= 30 * 16000]
    backends = Backends(Encoder(save_model(folder / "s3.pt")), [read_mel(clips[0])], {2: "n"}, folder)
    return Workload(clips, ["--codec", folder / "s3.pt"], only_fp32(peers_on(backends, read_mel)), ["fp32"])
