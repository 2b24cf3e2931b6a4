"""w2v-BERT 2.0 with its released weights to layer 17, and a semantic codec of full size with random ones."""

import copy
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional
from transformers import SeamlessM4TFeatureExtractor, Wav2Vec2BertModel

from workloads import Output, Workload, read
from workloads.semantic_codec import SemanticCodec

MODEL = "facebook/w2v-bert-2.0"
LAYER = 17
SEGMENT = 2048


def flags_for(folder: Path) -> list[object]:
    files = ["--stats", folder / "stats.pt", "--quantizer", folder / "codec.safetensors"]
    return ["--encoder", MODEL, "--layer", LAYER, *files]


def prepare(clips: Sequence[Path], folder: Path) -> Workload:
    torch.manual_seed(0)
    extractor = SeamlessM4TFeatureExtractor.from_pretrained(MODEL)
    whole = Wav2Vec2BertModel.from_pretrained(MODEL).requires_grad_(False)
    # A copy that shares the weights.
    stopped = copy.deepcopy(whole, {id(parameter): parameter for parameter in whole.parameters()})
    del stopped.encoder.layers[LAYER:]
    codec = SemanticCodec()

    def rows_and_mask(clip: Path) -> tuple[Tensor, Tensor]:
        inputs = extractor(read(clip), sampling_rate=16000, return_tensors="pt")
        return inputs.input_features[0], inputs.attention_mask[0]

    def unpadded_states(clip: Path) -> Tensor:
        rows, mask = rows_and_mask(clip)
        segments = zip(torch.split(rows, SEGMENT), torch.split(mask, SEGMENT), strict=True)
        return torch.cat(
            [stopped(part[None], attention_mask=valid[None]).last_hidden_state[0] for part, valid in segments]
        )

    def padded_states(clip: Path) -> Tensor:
        rows, mask = rows_and_mask(clip)
        missing = -len(rows) % SEGMENT
        segments = functional.pad(rows, (0, 0, 0, missing)).view(-1, SEGMENT, rows.shape[1])
        valid = functional.pad(mask, (0, missing)).view(-1, SEGMENT)
        states: Tensor = whole(segments, attention_mask=valid, output_hidden_states=True).hidden_states[LAYER]
        return states.flatten(0, 1)[: len(rows)]

    variance, mean = torch.var_mean(unpadded_states(clips[0]), 0)

    def tokenize(states: Tensor) -> Output:
        features = (states - mean) / variance.sqrt()
        return Output(features.numpy(), codec.quantize(codec.encode(features))[0][0].numpy())

    torch.save({"mean": mean, "var": variance}, folder / "stats.pt")
    save_file(codec.state, folder / "codec.safetensors")
    peers = {
        "transformers, 17 layers, unpadded": lambda clip: tokenize(unpadded_states(clip)),
        "MoonCast's way: 24 layers, padded": lambda clip: tokenize(padded_states(clip)),
    }
    return Workload(clips, flags_for(folder), peers)
