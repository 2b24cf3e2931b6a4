"""An XCodec2 of the published size, with random weights, in the port that transformers has."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from backends import Backends
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import conv1d, conv_transpose1d, pad
from transformers import Xcodec2Config, Xcodec2FeatureExtractor, Xcodec2Model

from workloads import Speech, Workload, only_fp32, peers_on, read

HOP = 320


def save_model(folder: Path) -> Any:
    torch.manual_seed(0)
    # The decoder is not run, so it gets a single layer.
    model = Xcodec2Model(Xcodec2Config(num_hidden_layers=1))
    model.eval().requires_grad_(False)
    model.save_pretrained(folder)
    return model


class SmoothSnake(nn.Module):
    """The port's activation with a filter for each channel made beforehand, as ONNX needs their number."""

    def __init__(self, original: Any) -> None:
        super().__init__()
        self.snake = original.act
        self.channels = original.act.in_features
        self.up = nn.Buffer(2 * original.upsample.filter.repeat(self.channels, 1, 1))
        self.down = nn.Buffer(original.downsample.filter.repeat(self.channels, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        doubled = conv_transpose1d(pad(x, (5, 5), "replicate"), self.up, stride=2, groups=self.channels)[..., 15:-15]
        return conv1d(pad(self.snake(doubled), (5, 6), "replicate"), self.down, stride=2, groups=self.channels)


class Encoder(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        for name, module in list(model.acoustic_encoder.named_modules()):
            if hasattr(module, "upsample"):
                model.acoustic_encoder.set_submodule(name, SmoothSnake(module))
        self.model = model
        self.eval()

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """frames: [1, time, 320 samples and then 160 filterbank values]."""
        model = self.model
        semantic = model.semantic_encoder(frames[..., HOP:]).last_hidden_state.transpose(1, 2)
        acoustic = model.acoustic_encoder(frames[..., :HOP].reshape(1, 1, -1))
        joined = model.fc_encoder(torch.cat([model.semantic_adapter(semantic), acoustic], 1).transpose(1, 2))
        return model.quantizer.project_in(joined)[0], model.quantizer(joined)[1].flatten()


def read_frames(clip: Path) -> NDArray[np.float32]:
    inputs = Xcodec2FeatureExtractor()(read(clip), sampling_rate=16000, padding=True, return_tensors="pt")
    return torch.cat([inputs.input_values.reshape(1, -1, HOP), inputs.input_features], 2).numpy()


def prepare(speech: Speech, folder: Path) -> Workload:
    backends = Backends(Encoder(save_model(folder / "codec")), [read_frames(speech.timed[0])], {1: "n"}, folder)
    return Workload(speech.timed, ["--codec", folder / "codec"], only_fp32(peers_on(backends, read_frames)), ["fp32"])
