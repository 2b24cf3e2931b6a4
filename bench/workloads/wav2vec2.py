"""wav2vec 2.0 base to layer 9, with its released weights and a codebook fitted on other speakers."""

from pathlib import Path

from backends import Backends
from codebooks import fit_codebook, nearest
from torch import Tensor, nn
from transformers import Wav2Vec2Model

from workloads import Output, Speech, Workload, peers_on, read_normalized

MODEL = "facebook/wav2vec2-base-960h"
LAYER = 9


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = Wav2Vec2Model.from_pretrained(MODEL)
        del self.model.encoder.layers[LAYER:]
        self.eval().requires_grad_(False)

    def forward(self, samples: Tensor) -> tuple[Tensor]:
        return (self.model(samples).last_hidden_state[0],)


def prepare(speech: Speech, folder: Path) -> Workload:
    encoder = ["--encoder", MODEL, "--layer", LAYER]
    centres = fit_codebook(encoder, speech.others(200), folder / "codebook.npy")
    backends = Backends(Encoder(), [read_normalized(clip) for clip in speech.others(60)], {1: "n"}, folder)
    peers = peers_on(backends, read_normalized, lambda features: Output(features, nearest(features, centres)))
    flags = [*encoder, "--quantizer", folder / "codebook.npy"]
    return Workload(speech.timed, flags, peers, ["fp32", "fast", "int16", "int8", "bf16"])
