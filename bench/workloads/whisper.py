"""Whisper small's encoder with its released weights, on clips of exactly 30 s, the only length that its peers take."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import ctranslate2
import numpy as np
import soundfile
import torch
from backends import Backends
from codebooks import fit_codebook, nearest
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import WhisperFeatureExtractor, WhisperModel

from workloads import Output, Peer, Speech, Workload, peers_on, read

MODEL = "openai/whisper-small"
CLIP_SAMPLES = 480_000


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = WhisperModel.from_pretrained(MODEL).encoder
        self.eval().requires_grad_(False)

    def forward(self, log_mel: Tensor) -> tuple[Tensor]:
        return (self.model(log_mel).last_hidden_state[0],)


def join_and_cut(clips: Sequence[Path], folder: Path) -> list[Path]:
    folder.mkdir()
    speech = np.concatenate([read(clip) for clip in clips])
    pieces = np.resize(speech, (max(1, len(speech) // CLIP_SAMPLES), CLIP_SAMPLES))
    paths = [folder / f"{index}.flac" for index in range(len(pieces))]
    for path, piece in zip(paths, pieces, strict=True):
        soundfile.write(path, piece, 16000)
    return paths


def prepare(speech: Speech, folder: Path) -> Workload:
    extractor = WhisperFeatureExtractor.from_pretrained(MODEL)
    # CTranslate2 can't leave out the final norm, so all apply it.
    encoder = ["--encoder", MODEL, "--layer", "final"]
    others = join_and_cut(speech.others(210), folder / "others")
    centres = fit_codebook(encoder, others, folder / "codebook.npy")

    def log_mel(clip: Path) -> NDArray[np.float32]:
        return np.ascontiguousarray(extractor(read(clip), sampling_rate=16000, return_tensors="np").input_features)

    def finish(features: NDArray[np.float32]) -> Output:
        return Output(features, nearest(features, centres))

    def ctranslate(compute_type: str) -> Peer:
        converted = ctranslate2.converters.TransformersConverter(MODEL).convert(str(folder / compute_type))
        model = ctranslate2.models.Whisper(converted, compute_type=compute_type, intra_threads=torch.get_num_threads())
        return lambda clip: finish(np.array(model.encode(ctranslate2.StorageView.from_array(log_mel(clip))))[0])

    peers = peers_on(Backends(Encoder(), [log_mel(clip) for clip in others[:2]], {}, folder), log_mel, finish)
    peers |= {"CTranslate2 fp32": partial(ctranslate, "float32"), "CTranslate2 int8": partial(ctranslate, "int8")}
    flags = [*encoder, "--quantizer", folder / "codebook.npy"]
    return Workload(join_and_cut(speech.timed, folder / "timed"), flags, peers, ["fp32", "fast", "int16", "bf16"])
