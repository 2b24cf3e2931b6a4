#!/usr/bin/env python3
"""Times speechtok and its peers on the same weights, clips and threads, and checks that they agree in fp32.

Each takes files and gives tokens, on the CPU, with its model loaded. For speechtok that is the command `tokenize`, less
its start-up. They take turns, so that a slow spell of the machine hits all.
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
from command import speechtok, tokenize_seconds
from numpy.typing import NDArray
from rounds import ratio
from workloads import Output, Speech, Workload

WORKLOADS = [
    "data2vec",
    "wav2vec2",
    "whisper",
    "w2v_bert",
    "w2v_bert_kmeans",
    "encodec",
    "dac",
    "mimi",
    "snac",
    "s3",
    "xcodec2",
]
MOST_FEATURE_ERROR = 1e-4
# Two programs may give a frame different tokens only if both codes are this near, relative to the distance.
MOST_TIE_GAP = 1e-4
# Where a workload can't tell a tie.
LEAST_TOKEN_AGREEMENT = 0.999
# What `--precision fast` promises, and so what a peer must keep to be compared with it.
FAST_AGREEMENT = 0.99


def our_output(clips: Sequence[Path], flags: Sequence[object], folder: Path) -> Output:
    """Under `fast` the features are left empty, since alone they would get another plan."""

    def arrays(command: str) -> list[NDArray[np.generic]]:
        speechtok(command, *clips, *flags, "--ids", "path", "--out", folder / "ours.npz")
        with np.load(folder / "ours.npz") as saved:
            return list(saved.values())

    features = np.concatenate([np.empty(0)] if "fast" in flags else arrays("features"), dtype=np.float32)
    return Output(features, np.concatenate(arrays("tokenize"), axis=-1, dtype=np.int64).T)


def joined(outputs: Sequence[Output]) -> Output:
    return Output(
        np.concatenate([part.features for part in outputs]), np.concatenate([part.tokens for part in outputs])
    )


def agreement(output: Output, reference: Output, distances: NDArray[np.float64] | None) -> dict[str, float]:
    found = {"tokenAgreement": float(np.mean(output.tokens == reference.tokens))}
    if output.features.size:
        error = np.linalg.norm(output.features - reference.features) / np.linalg.norm(reference.features)
        found["featureError"] = float(error)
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


def leads(programs: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Our fp32 against the best peer in fp32, and `fast` against both our fp32 and the best peer that is as exact."""

    def over_best(ours: str, rivals: Sequence[str]) -> dict[str, Any]:
        best = max(rivals, key=lambda name: programs[name]["timesRealTime"])
        return {"rival": best, **ratio(programs[ours]["byRound"], programs[best]["byRound"])}

    peers = [name for name in programs if not name.startswith("speechtok")]
    pairs = {
        "fp32OverBestPeer": ("speechtok fp32", [name for name in peers if name.endswith("fp32")]),
        "fastOverFp32": ("speechtok fast", ["speechtok fp32"]),
        "fastOverBestPeer": (
            "speechtok fast",
            [name for name in peers if programs[name]["tokenAgreement"] >= FAST_AGREEMENT],
        ),
    }
    return {title: over_best(ours, rivals) for title, (ours, rivals) in pairs.items() if ours in programs and rivals}


@torch.no_grad()
def compare(workload: Workload, wanted: str, rounds: int, folder: Path) -> dict[str, Any]:
    def chosen(name: str) -> bool:
        return name == "speechtok fp32" or re.search(wanted, name) is not None

    precisions = [precision for precision in workload.precisions if precision != "bf16" or HAS_BF16]
    ours = {f"speechtok {precision}": [*workload.flags, "--precision", precision] for precision in precisions}
    ours |= {name: list(flags()) for name, flags in workload.variants.items() if chosen(name)}
    ours = {name: [*flags, "--threads", torch.get_num_threads()] for name, flags in ours.items() if chosen(name)}
    peers, failures = {}, {}
    reference_name = next(iter(workload.peers))
    for name in (name for name in workload.peers if chosen(name) or name == reference_name):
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

    # These runs also fill the caches, and measure the plan of `fast`.
    outputs = {name: [our_output(workload.clips, flags, folder)] for name, flags in ours.items()}
    profiles = {
        name: json.loads(speechtok("bench", *workload.clips, *flags, "--json", "--profile").stdout)
        for name, flags in ours.items()
    }
    own = profiles["speechtok fp32"]
    reference = [peers[reference_name](clip) for clip in workload.clips]
    peers = {name: peer for name, peer in peers.items() if chosen(name)}
    speeds: dict[str, list[float]] = {name: [] for name in [*ours, *peers]}
    for _ in range(rounds):
        for name, flags in ours.items():
            speeds[name].append(own["audioSeconds"] / tokenize_seconds(*workload.clips, *flags))
        for name, peer in peers.items():
            start = time.perf_counter()
            outputs[name] = [peer(clip) for clip in workload.clips]
            speeds[name].append(own["audioSeconds"] / (time.perf_counter() - start))
        print(json.dumps(speeds), file=sys.stderr)

    distances = None
    if workload.exact_distances:
        distances = np.concatenate([workload.exact_distances(output.features) for output in reference])
    programs: dict[str, Any] = {
        name: {
            "timesRealTime": statistics.median(speeds[name]),
            "byRound": speeds[name],
            **agreement(joined(outputs[name]), joined(reference), distances),
        }
        for name in speeds
    }
    best_rates = {"speechtok": own["bestMatrixGflops"], **peer_matrix_gflops(list(peers), folder)}
    gflop_per_second_of_speech = own["gflops"] / own["timesRealTime"]
    rates = [speed * gflop_per_second_of_speech for speed in speeds["speechtok fp32"]]
    return {
        "frames": len(joined(reference).tokens),
        "distinctTokens": len(np.unique(joined(reference).tokens)),
        "bestMatrixGflops": best_rates,
        "shareOfBestMatrixRate": ratio(rates, [max(best_rates.values())] * rounds),
        **leads(programs),
        "programs": programs,
        "failedToSetUp": failures,
        "profiles": profiles,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="LibriSpeech, or a part of it")
    parser.add_argument("--workload", choices=WORKLOADS, default=WORKLOADS[0])
    parser.add_argument("--seconds", type=float, default=60, help="how much of it to time")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--only", default="", help="a pattern for the programs to time beside our fp32")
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
        machine = "{cpu} ({cpuInstructions}), {threads} threads".format(**report["profiles"]["speechtok fp32"])
        importlib.import_module("chart").draw(report["programs"], f"{options.workload} on {machine}", options.chart)
    if report["failedToSetUp"]:
        sys.exit(f"These could not run the model: {', '.join(report['failedToSetUp'])}.")
    if wrong := [name for name, found in report["programs"].items() if name.endswith("fp32") and not agrees(found)]:
        sys.exit(f"These do not agree with the reference: {', '.join(wrong)}.")


if __name__ == "__main__":
    main()
