#!/usr/bin/env python3
"""Times speechtok, PyTorch eager and ONNX Runtime on the same weights, clips and threads, and checks that they agree.

Each takes files and gives tokens, in fp32 on the CPU. They take turns, so that a slow spell of the machine hits all.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
import soundfile
import torch
from command import speechtok
from numpy.typing import NDArray
from workload import Workload, read_normalized

Output = tuple[NDArray[np.float32], NDArray[np.int64]]
Peer = Callable[[NDArray[np.float32]], Output]

MOST_FEATURE_ERROR = 1e-4
# Two programs may give a frame different tokens only if both codes are this near, relative to the distance.
MOST_TIE_GAP = 1e-4


def eager_peer(workload: Workload) -> Peer:
    def run(samples: NDArray[np.float32]) -> Output:
        with torch.inference_mode():
            features, tokens = workload(torch.from_numpy(samples))
        return features.numpy(), tokens.numpy()

    return run


def onnx_peer(workload: Workload, folder: Path, threads: int) -> Peer:
    path = folder / "workload.onnx"
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            workload,
            (torch.randn(1, 32000),),
            path,
            input_names=["samples"],
            dynamic_axes={"samples": {1: "length"}},
            opset_version=20,
            dynamo=False,
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])

    def run(samples: NDArray[np.float32]) -> Output:
        features, tokens = session.run(None, {"samples": samples})
        return features, tokens

    return run


def choose_clips(corpus: Path, seconds: float) -> list[Path]:
    """A seeded sample, so that the lengths are spread as the corpus's are."""
    files = sorted(path for path in corpus.rglob("*") if path.suffix in (".flac", ".wav"))
    clips: list[Path] = []
    for index in np.random.default_rng(0).permutation(len(files)):
        info = soundfile.info(files[index])
        if seconds > 0 and (info.samplerate, info.channels) == (16000, 1) and info.duration <= 100:
            clips.append(files[index])
            seconds -= info.duration
    if not clips:
        sys.exit(f"{corpus} holds no 16 kHz mono FLAC or WAV file of up to 100 s.")
    return clips


def our_outputs(clips: Sequence[Path], flags: Sequence[object], folder: Path) -> Output:
    for command in ("features", "tokenize"):
        speechtok(command, *clips, *flags, "--ids", "path", "--out", folder / f"{command}.npy")
    return np.load(folder / "features.npy"), np.load(folder / "tokenize.npy")


def agreement(ours: Output, theirs: Sequence[Output], distances: NDArray[np.float64]) -> dict[str, float]:
    features, tokens = (np.concatenate(part) for part in zip(*theirs, strict=True))
    frames = np.arange(len(tokens))
    return {
        "featureError": float(np.linalg.norm(ours[0] - features) / np.linalg.norm(features)),
        "tokenAgreement": float(np.mean(ours[1] == tokens)),
        "widestTieGap": float(np.abs(distances[frames, ours[1]] / distances[frames, tokens] - 1).max()),
        "tokensOffFloat64Search": int(np.sum(tokens != distances.argmin(1))),
    }


def compare(clips: Sequence[Path], threads: int, rounds: int, folder: Path) -> bool:
    torch.set_num_threads(threads)
    workload = Workload(clips)
    flags = [*workload.save(folder), "--threads", threads]
    peers = {"PyTorch eager": eager_peer(workload), "ONNX Runtime": onnx_peer(workload, folder, threads)}
    for peer in peers.values():
        peer(read_normalized(clips[0]))

    our_rounds = []
    speeds: dict[str, list[float]] = {name: [] for name in peers}
    outputs: dict[str, list[Output]] = {}
    for _ in range(rounds):
        our_rounds.append(json.loads(speechtok("bench", *clips, *flags, "--json").stdout))
        for name, peer in peers.items():
            start = time.perf_counter()
            outputs[name] = [peer(read_normalized(clip)) for clip in clips]
            speeds[name].append(our_rounds[-1]["audioSeconds"] / (time.perf_counter() - start))

    ours = our_outputs(clips, flags, folder)
    our_speeds = [figures["timesRealTime"] for figures in our_rounds]
    distances = np.concatenate([workload.exact_distances(features) for features, _ in outputs["PyTorch eager"]])
    agreements = {name: agreement(ours, outputs[name], distances) for name in peers}
    report = {
        "versions": {"torch": torch.__version__, "onnxruntime": onnxruntime.__version__},
        "speechtok": sorted(our_rounds, key=lambda figures: figures["timesRealTime"])[rounds // 2],
        "frames": len(ours[1]),
        "distinctTokens": len(np.unique(ours[1])),
        "tokensOffFloat64Search": int(np.sum(ours[1] != distances.argmin(1))),
        "peers": {
            name: {
                "timesRealTime": statistics.median(speeds[name]),
                "speechtokOverPeer": statistics.median(our_speeds) / statistics.median(speeds[name]),
                "speechtokOverPeerByRound": [a / b for a, b in zip(our_speeds, speeds[name], strict=True)],
                **agreements[name],
            }
            for name in peers
        },
    }
    print(json.dumps(report, indent=2))
    return all(
        found["featureError"] < MOST_FEATURE_ERROR and found["widestTieGap"] < MOST_TIE_GAP
        for found in agreements.values()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of 16 kHz speech, such as LibriSpeech")
    parser.add_argument("--seconds", type=float, default=120, help="how much of it to take")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        clips = choose_clips(options.corpus, options.seconds)
        if not compare(clips, options.threads, options.rounds, Path(folder)):
            sys.exit("The outputs do not agree.")


if __name__ == "__main__":
    main()
