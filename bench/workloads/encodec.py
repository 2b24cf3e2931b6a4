"""An EnCodec of the size and layout of VoiceCraft's, with random weights and codes spread as its frames are."""

from collections.abc import Sequence
from pathlib import Path

import torch
from backends import Backends
from torch import Tensor, nn
from transformers import EncodecConfig, EncodecModel

from workloads import Speech, Workload, only_fp32, peers_on, read

CODES = 2048


def save_model(clips: Sequence[Path], folder: Path) -> EncodecModel:
    torch.manual_seed(0)
    config = EncodecConfig(
        sampling_rate=16000,
        num_filters=64,
        codebook_size=CODES,
        target_bandwidths=[2.2],
        use_causal_conv=False,
        pad_mode="constant",
        use_conv_shortcut=False,
    )
    model = EncodecModel(config)
    model.eval().requires_grad_(False)
    # With PyTorch's initial biases the latents are nearly constant, and codes would be told apart by rounding alone.
    for name, parameter in model.encoder.named_parameters():
        if "bias" in name:
            parameter.zero_()
    remainder = model.encoder(torch.from_numpy(read(clips[0]))[None, None])[0].T
    for layer in model.quantizer.layers:
        codes = remainder[torch.randint(len(remainder), (CODES,))]
        codes += 0.5 * remainder.std(0) * torch.randn_like(codes)
        layer.get_buffer("codebook.embed").copy_(codes)
        remainder = remainder - codes[torch.cdist(remainder, codes).argmin(1)]
    model.save_pretrained(folder)
    return model


class Encoder(nn.Module):
    def __init__(self, model: EncodecModel) -> None:
        super().__init__()
        self.model = model
        self.eval()

    def forward(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        latents = self.model.encoder(samples)
        return latents.transpose(1, 2).flatten(0, 1), self.model.quantizer.encode(latents).flatten(1).T


def prepare(speech: Speech, folder: Path) -> Workload:
    model = Encoder(save_model(speech.timed, folder / "codec"))
    backends = Backends(model, [read(speech.timed[0])[None, None]], {2: "n"}, folder)
    peers = only_fp32(peers_on(backends, lambda clip: read(clip)[None, None]))
    return Workload(speech.timed, ["--codec", folder / "codec"], peers, ["fp32"])
