#!/usr/bin/env python3
"""Times speechtok and its peers on the same weights, clips and threads, and checks that they agree.

Each takes files and gives results, in fp32 on the CPU. They take turns, so that a slow spell of the machine hits all.
"""

import argparse
import importlib
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
import soundfile
import torch
from command import speechtok
from numpy.typing import NDArray
from workloads import Output, Workload

WORKLOADS = ["data2vec", "whisper", "w2v_bert", "encodec"]
MOST_FEATURE_ERROR = 1e-4
# Two programs may give a frame different tokens only if both codes are this near, relative to the distance.
MOST_TIE_GAP = 1e-4
# Where a workload can't tell a tie.
LEAST_TOKEN_AGREEMENT = 0.999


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


def our_output(workload: Workload, flags: Sequence[object], with_tokens: bool, folder: Path) -> Output:
    def arrays(command: str) -> list[NDArray[np.generic]]:
        speechtok(command, *workload.clips, *flags, "--ids", "path", "--out", folder / "ours.npz")
        with np.load(folder / "ours.npz") as saved:
            return list(saved.values())

    features = np.concatenate(arrays("features"), dtype=np.float32)
    return Output(features, np.concatenate(arrays("tokenize"), axis=-1, dtype=np.int64).T if with_tokens else None)


def agreement(ours: Output, theirs: Sequence[Output], distances: NDArray[np.float64] | None) -> dict[str, float]:
    features = np.concatenate([output.features for output in theirs])
    found = {"featureError": float(np.linalg.norm(ours.features - features) / np.linalg.norm(features))}
    if ours.tokens is None:
        return found
    tokens = np.concatenate([output.tokens for output in theirs if output.tokens is not None])
    found["tokenAgreement"] = float(np.mean(ours.tokens == tokens))
    if distances is not None:
        frames = np.arange(len(tokens))
        found["widestTieGap"] = float(np.abs(distances[frames, ours.tokens] / distances[frames, tokens] - 1).max())
        found["tokensOffFloat64Search"] = int(np.sum(tokens != distances.argmin(1)))
    return found


def agrees(found: dict[str, float]) -> bool:
    if "widestTieGap" in found:
        same_tokens = found["widestTieGap"] < MOST_TIE_GAP
    else:
        same_tokens = found.get("tokenAgreement", 1) >= LEAST_TOKEN_AGREEMENT
    return same_tokens and found["featureError"] < MOST_FEATURE_ERROR


@torch.inference_mode()
def compare(workload: Workload, rounds: int, folder: Path) -> bool:
    flags = [*workload.flags, "--threads", torch.get_num_threads()]
    for peer in workload.peers.values():
        peer(workload.clips[0])

    our_rounds = []
    speeds: dict[str, list[float]] = {name: [] for name in workload.peers}
    outputs: dict[str, list[Output]] = {}
    for _ in range(rounds):
        our_rounds.append(json.loads(speechtok("bench", *workload.clips, *flags, "--json").stdout))
        for name, peer in workload.peers.items():
            start = time.perf_counter()
            outputs[name] = [peer(clip) for clip in workload.clips]
            speeds[name].append(our_rounds[-1]["audioSeconds"] / (time.perf_counter() - start))

    reference = next(iter(outputs.values()))
    ours = our_output(workload, flags, reference[0].tokens is not None, folder)
    our_speeds = [figures["timesRealTime"] for figures in our_rounds]
    distances = None
    if workload.exact_distances:
        distances = np.concatenate([workload.exact_distances(output.features) for output in reference])
    agreements = {name: agreement(ours, outputs[name], distances) for name in workload.peers}
    report = {
        "versions": {name: version(name) for name in ("torch", "transformers", "onnxruntime", "ctranslate2")},
        "speechtok": sorted(our_rounds, key=lambda figures: figures["timesRealTime"])[rounds // 2],
        "frames": len(ours.features),
        "distinctTokens": None if ours.tokens is None else len(np.unique(ours.tokens)),
        "tokensOffFloat64Search": None if distances is None else int(np.sum(ours.tokens != distances.argmin(1))),
        "peers": {
            name: {
                "timesRealTime": statistics.median(speeds[name]),
                "speechtokOverPeer": statistics.median(our_speeds) / statistics.median(speeds[name]),
                "speechtokOverPeerByRound": [a / b for a, b in zip(our_speeds, speeds[name], strict=True)],
                **agreements[name],
            }
            for name in workload.peers
        },
    }
    print(json.dumps(report, indent=2))
    return all(agrees(found) for found in agreements.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of 16 kHz speech, such as LibriSpeech")
    parser.add_argument("--workload", choices=WORKLOADS, default=WORKLOADS[0])
    parser.add_argument("--seconds", type=float, default=120, help="how much of it to take")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    with tempfile.TemporaryDirectory() as folder:
        clips = choose_clips(options.corpus, options.seconds)
        workload = importlib.import_module(f"workloads.{options.workload}").prepare(clips, Path(folder))
        if not compare(workload, options.rounds, Path(folder)):
            sys.exit("The outputs do not agree.")


if __name__ == "__main__":
    main()
