#!/usr/bin/env python3
"""Measures fp32 where it is hardest to keep fast: short clips, a long recording, more cores, and the first token."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from clips import choose_clips
from command import ROOT, speechtok

RATE = 16000
CLIP = ROOT / "examples/speech.flac"

# The default preset's job, as a user of transformers would write it.
IN_PYTHON = """
import sys, numpy, soundfile, torch
from transformers import AutoFeatureExtractor, Wav2Vec2Model
name = "facebook/wav2vec2-base-960h"
model = Wav2Vec2Model.from_pretrained(name, num_hidden_layers=10, local_files_only=True)
extractor = AutoFeatureExtractor.from_pretrained(name, local_files_only=True)
samples = extractor(soundfile.read(sys.argv[1])[0], sampling_rate=16000, return_tensors="pt").input_values
with torch.inference_mode():
    print(torch.cdist(model(samples).last_hidden_state[0], torch.from_numpy(numpy.load(sys.argv[2]))).argmin(1))
"""


def write_pieces(speech: np.typing.NDArray[np.float64], lengths: list[int], folder: Path) -> Path:
    folder.mkdir()
    for index, piece in enumerate(np.split(np.resize(speech, sum(lengths)), np.cumsum(lengths)[:-1])):
        soundfile.write(folder / f"{index:03}.flac", piece, RATE)
    return folder


def bench(*arguments: object) -> Any:
    return json.loads(speechtok("bench", *arguments, "--json", "--profile").stdout)


def seconds_of(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def first_token_over_python() -> dict[str, float]:
    script = [sys.executable, "-c", IN_PYTHON, str(CLIP), str(ROOT / "models/wav2vec2_base_l10_km500.npy")]
    ours = seconds_of(lambda: speechtok("tokenize", CLIP))
    theirs = seconds_of(lambda: subprocess.run(script, check=True, capture_output=True))
    return {"first token, s": ours, "first token in Python, s": theirs, "first token over Python": ours / theirs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="LibriSpeech, or a part of it")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    clips = choose_clips(options.corpus, 30)
    speech = np.concatenate([soundfile.read(clip)[0] for clip in choose_clips(options.corpus, 100)])
    cores = len(os.sched_getaffinity(0))
    first_token_over_python()  # Warms the caches.
    rounds = []
    with tempfile.TemporaryDirectory() as folder:
        lengths = np.random.default_rng(0).integers(RATE, 3 * RATE, 40).tolist()
        short = write_pieces(speech, lengths, Path(folder) / "short")
        long = write_pieces(speech, [100 * RATE], Path(folder) / "long")
        for _ in range(options.rounds):
            one, every = (bench(*clips, "--threads", threads)["timesRealTime"] for threads in (1, cores))
            rounds.append(
                {
                    "clips of 1 to 3 s, share of the limit": bench(short)["shareOfBestMatrixRate"],
                    "100 s, share of the limit": bench(long)["shareOfBestMatrixRate"],
                    f"{cores} cores over one": every / one,
                    **first_token_over_python(),
                }
            )
    for name in rounds[0]:
        figures = [found[name] for found in rounds]
        print(f"{name}: {statistics.median(figures):.2f} ({min(figures):.2f} to {max(figures):.2f})")


if __name__ == "__main__":
    main()
