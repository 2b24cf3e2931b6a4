"""w2v-BERT 2.0 with its released weights to layer 17, and a semantic codec of full size with random ones."""

import copy
from functools import cache
from pathlib import Path

import numpy as np
import torch
from backends import Backends
from numpy.typing import NDArray
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional
from transformers import SeamlessM4TFeatureExtractor, Wav2Vec2BertModel

from workloads import Output, Speech, Workload, only_fp32, peers_on, read
from workloads.semantic_codec import SemanticCodec

MODEL = "facebook/w2v-bert-2.0"
LAYER = 17
SEGMENT = 2048


class Encoder(nn.Module):
    def __init__(self, whole: Wav2Vec2BertModel) -> None:
        super().__init__()
        # A copy that shares the weights.
        self.model = copy.deepcopy(whole, {id(parameter): parameter for parameter in whole.parameters()})
        del self.model.encoder.layers[LAYER:]
        self.eval()

    def forward(self, rows_and_mask: Tensor) -> tuple[Tensor]:
        """One segment, unpadded, with its mask as a last column."""
        rows, mask = rows_and_mask[None, :, :-1], rows_and_mask[None, :, -1].long()
        return (self.model(rows, attention_mask=mask).last_hidden_state[0],)


@cache
def extractor() -> SeamlessM4TFeatureExtractor:
    return SeamlessM4TFeatureExtractor.from_pretrained(MODEL)


def rows_and_mask(clip: Path) -> NDArray[np.float32]:
    inputs = extractor()(read(clip), sampling_rate=16000, return_tensors="np")
    if len(inputs.input_features[0]) > SEGMENT:
        raise ValueError(f"{clip} is longer than one segment.")
    return np.column_stack([inputs.input_features[0], inputs.attention_mask[0]]).astype(np.float32)


def flags_for(folder: Path) -> list[object]:
    files = ["--stats", folder / "stats.pt", "--quantizer", folder / "codec.safetensors"]
    return ["--encoder", MODEL, "--layer", LAYER, *files]


def prepare(speech: Speech, folder: Path) -> Workload:
    torch.manual_seed(0)
    whole = Wav2Vec2BertModel.from_pretrained(MODEL).requires_grad_(False)
    encoder = Encoder(whole)
    codec = SemanticCodec()
    example = rows_and_mask(speech.timed[0])
    variance, mean = torch.var_mean(encoder(torch.from_numpy(example))[0], 0)

    def tokenize(states: NDArray[np.float32]) -> Output:
        features = (torch.from_numpy(states) - mean) / variance.sqrt()
        return Output(features.numpy(), codec.quantize(codec.encode(features))[0][0].numpy())

    def padded_through_all_layers(clip: Path) -> Output:
        given = torch.from_numpy(rows_and_mask(clip))
        padded = functional.pad(given, (0, 0, 0, SEGMENT - len(given)))[None]
        states = whole(padded[..., :-1], attention_mask=padded[..., -1].long(), output_hidden_states=True).hidden_states
        return tokenize(states[LAYER][0, : len(given)].numpy())

    torch.save({"mean": mean, "var": variance}, folder / "stats.pt")
    save_file(codec.state, folder / "codec.safetensors")
    peers = only_fp32(peers_on(Backends(encoder, [example], {0: "n"}, folder), rows_and_mask, tokenize))
    peers["MoonCast's way fp32"] = lambda: padded_through_all_layers
    return Workload(speech.timed, flags_for(folder), peers, ["fp32", "int16", "bf16"])
