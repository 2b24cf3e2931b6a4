"""Whisper small's encoder with its released weights, on clips of exactly 30 s, the only length that its peers take."""

from collections.abc import Sequence
from pathlib import Path

import ctranslate2
import numpy as np
import soundfile
import torch
from numpy.typing import NDArray
from transformers import WhisperFeatureExtractor, WhisperModel

from workloads import Output, Workload, onnx_session, read

MODEL = "openai/whisper-small"
CLIP_SAMPLES = 480_000


def join_and_cut(clips: Sequence[Path], folder: Path) -> list[Path]:
    speech = np.concatenate([read(clip) for clip in clips])
    pieces = np.resize(speech, (max(1, len(speech) // CLIP_SAMPLES), CLIP_SAMPLES))
    paths = [folder / f"{index}.flac" for index in range(len(pieces))]
    for path, piece in zip(paths, pieces, strict=True):
        soundfile.write(path, piece, 16000)
    return paths


def prepare(clips: Sequence[Path], folder: Path) -> Workload:
    extractor = WhisperFeatureExtractor.from_pretrained(MODEL)
    encoder = WhisperModel.from_pretrained(MODEL).encoder
    session = onnx_session(encoder, torch.zeros(1, 80, 3000), {}, folder)
    converted = ctranslate2.converters.TransformersConverter(MODEL).convert(str(folder / "ctranslate2"))
    translator = ctranslate2.models.Whisper(converted, compute_type="float32", intra_threads=torch.get_num_threads())

    def log_mel(clip: Path) -> NDArray[np.float32]:
        return np.ascontiguousarray(extractor(read(clip), sampling_rate=16000, return_tensors="np").input_features)

    def eager(clip: Path) -> Output:
        return Output(encoder(torch.from_numpy(log_mel(clip))).last_hidden_state[0].numpy())

    def onnx(clip: Path) -> Output:
        return Output(session.run(None, {"input": log_mel(clip)})[0][0])

    def ctranslate(clip: Path) -> Output:
        return Output(np.array(translator.encode(ctranslate2.StorageView.from_array(log_mel(clip))))[0])

    # CTranslate2 can't leave out the final norm, so all apply it.
    flags = ["--encoder", MODEL, "--layer", "final"]
    return Workload(
        join_and_cut(clips, folder), flags, {"PyTorch eager": eager, "ONNX Runtime": onnx, "CTranslate2": ctranslate}
    )
