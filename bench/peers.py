#!/usr/bin/env python3
"""Times speechtok and its peers on the same weights, clips and threads, and checks that they agree in fp32.

Each takes files and gives tokens, on the CPU. They take turns, so that a slow spell of the machine hits all.
"""

import argparse
import importlib
import json
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from backends import HAS_BF16, Backends
from clips import choose_clips
from command import speechtok
from numpy.typing import NDArray
from workloads import Output, Speech, Workload

WORKLOADS = ["data2vec", "wav2vec2", "whisper", "w2v_bert", "encodec", "dac", "mimi", "snac", "s3", "xcodec2"]
MOST_FEATURE_ERROR = 1e-4
# Two programs may give a frame different tokens only if both codes are this near, relative to the distance.
MOST_TIE_GAP = 1e-4
# Where a workload can't tell a tie.
LEAST_TOKEN_AGREEMENT = 0.999


def our_output(clips: Sequence[Path], flags: Sequence[object], folder: Path) -> Output:
    def arrays(command: str) -> list[NDArray[np.generic]]:
        speechtok(command, *clips, *flags, "--ids", "path", "--out", folder / "ours.npz")
        with np.load(folder / "ours.npz") as saved:
            return list(saved.values())

    features = np.concatenate(arrays("features"), dtype=np.float32)
    return Output(features, np.concatenate(arrays("tokenize"), axis=-1, dtype=np.int64).T)


def joined(outputs: Sequence[Output]) -> Output:
    return Output(
        np.concatenate([part.features for part in outputs]), np.concatenate([part.tokens for part in outputs])
    )


def agreement(output: Output, reference: Output, distances: NDArray[np.float64] | None) -> dict[str, float]:
    found = {
        "featureError": float(
            np.linalg.norm(output.features - reference.features) / np.linalg.norm(reference.features)
        ),
        "tokenAgreement": float(np.mean(output.tokens == reference.tokens)),
    }
    if distances is not None:
        frames = np.arange(len(distances))
        ratios = distances[frames, output.tokens] / distances[frames, reference.tokens]
        found["widestTieGap"] = float(np.abs(ratios - 1).max())
    return found


def agrees(found: dict[str, float]) -> bool:
    if "widestTieGap" in found:
        same_tokens = found["widestTieGap"] < MOST_TIE_GAP
    else:
        same_tokens = found["tokenAgreement"] >= LEAST_TOKEN_AGREEMENT
    return same_tokens and found["featureError"] < MOST_FEATURE_ERROR


class Product(torch.nn.Linear):
    def forward(self, rows: torch.Tensor) -> tuple[torch.Tensor]:  # type: ignore[override]
        return (super().forward(rows),)


def peer_matrix_gflops(names: Sequence[str], folder: Path) -> dict[str, float]:
    """The best rate of one large fp32 product on each of these backends, by the method of `speechtok bench`."""
    rows = np.random.default_rng(0).standard_normal((1536, 1024), dtype=np.float32)
    builders = Backends(Product(1024, 4096).requires_grad_(False), [rows], {}, folder).builders()
    rates = {}
    for name in (name for name in names if name in builders and name.endswith("fp32")):
        run = builders[name]()
        seconds = []
        for _ in range(12):
            start = time.perf_counter()
            run(rows)
            seconds.append(time.perf_counter() - start)
        rates[name] = 2 * rows.size * 4096 / min(seconds) / 1e9
    return rates


@torch.no_grad()
def compare(workload: Workload, wanted: str, rounds: int, folder: Path) -> dict[str, Any]:
    def chosen(name: str) -> bool:
        return name in ("speechtok fp32", next(iter(workload.peers))) or re.search(wanted, name) is not None

    precisions = [precision for precision in workload.precisions if precision != "bf16" or HAS_BF16]
    ours = {f"speechtok {precision}": [*workload.flags, "--precision", precision] for precision in precisions}
    ours |= {name: list(flags()) for name, flags in workload.variants.items() if chosen(name)}
    ours = {name: [*flags, "--threads", torch.get_num_threads()] for name, flags in ours.items() if chosen(name)}
    peers, failures = {}, {}
    for name in filter(chosen, workload.peers):
        print(f"Setting up {name}", file=sys.stderr)
        try:
            peer = workload.peers[name]()
            for clip in workload.clips[:2]:
                peer(clip)
            peers[name] = peer
        except Exception as error:
            # One that can't take the model is reported, and must not cost the others' set-up.
            if not peers:
                raise
            failures[name] = str(error)[:300]

    our_rounds: dict[str, list[dict[str, Any]]] = {name: [] for name in ours}
    speeds: dict[str, list[float]] = {name: [] for name in [*ours, *peers]}
    outputs: dict[str, list[Output]] = {}
    for _ in range(rounds):
        for name, flags in ours.items():
            figures = json.loads(speechtok("bench", *workload.clips, *flags, "--json", "--profile").stdout)
            our_rounds[name].append(figures)
            speeds[name].append(figures["timesRealTime"])
        for name, peer in peers.items():
            start = time.perf_counter()
            outputs[name] = [peer(clip) for clip in workload.clips]
            speeds[name].append(figures["audioSeconds"] / (time.perf_counter() - start))
        print(json.dumps(speeds), file=sys.stderr)

    reference = next(iter(outputs.values()))
    distances = None
    if workload.exact_distances:
        distances = np.concatenate([workload.exact_distances(output.features) for output in reference])
    outputs |= {name: [our_output(workload.clips, flags, folder)] for name, flags in ours.items()}
    programs = {
        name: {
            "timesRealTime": statistics.median(speeds[name]),
            "byRound": speeds[name],
            **agreement(joined(outputs[name]), joined(reference), distances),
        }
        for name in speeds
    }
    best_of_ours = max(figures["bestMatrixGflops"] for figures in our_rounds["speechtok fp32"])
    return {
        "frames": len(joined(reference).tokens),
        "distinctTokens": len(np.unique(joined(reference).tokens)),
        "bestMatrixGflops": {"speechtok": best_of_ours, **peer_matrix_gflops(list(peers), folder)},
        "programs": programs,
        "failedToSetUp": failures,
        "medianRounds": {
            name: sorted(runs, key=lambda figures: figures["timesRealTime"])[rounds // 2]
            for name, runs in our_rounds.items()
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="LibriSpeech, or a part of it")
    parser.add_argument("--workload", choices=WORKLOADS, default=WORKLOADS[0])
    parser.add_argument("--seconds", type=float, default=60, help="how much of it to time")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--only", default="", help="a pattern for the programs to run beside the two plain fp32 ones")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the result in")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    clips = choose_clips(options.corpus, options.seconds)
    speech = Speech(clips, partial(choose_clips, options.corpus, unlike=clips))
    # Some peers print as they set up, and stdout is for the report.
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        workload = importlib.import_module(f"workloads.{options.workload}").prepare(speech, Path(folder))
        report = compare(workload, options.only, options.rounds, Path(folder))
    print(json.dumps(report, indent=2))
    if options.chart:
        machine = "{cpu} ({cpuInstructions}), {threads} threads".format(**report["medianRounds"]["speechtok fp32"])
        importlib.import_module("chart").draw(report["programs"], f"{options.workload} on {machine}", options.chart)
    if report["failedToSetUp"]:
        sys.exit(f"These could not run the model: {', '.join(report['failedToSetUp'])}.")
    if wrong := [name for name, found in report["programs"].items() if name.endswith("fp32") and not agrees(found)]:
        sys.exit(f"These do not agree with the reference: {', '.join(wrong)}.")


if __name__ == "__main__":
    main()
