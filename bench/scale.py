#!/usr/bin/env python3
"""Measures what a job costs beside its model as the corpus grows: the start, the time per utterance, memory, resuming
a finished store and exporting it; and takes one very long recording through.

The model is a test fixture of width 8 and each clip lasts 50 ms, so nearly all the time is the job's own. A thousand
files stand for all the utterances, under as many links to their folder as it takes.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from clips import RATE, bundled_samples, write_speech
from command import ROOT

CLIP_SAMPLES = 800
FILES = 1000
ENCODER = ROOT / "test/fixtures/checkpoints/encoders/hubert"
WIDTH = 8


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_megabytes: int
    # When the store's first part was opened, which the first result does.
    first_result_seconds: float | None


def timed(*arguments: object, store: Path | None = None) -> Timing:
    command = ["node", str(ROOT / "bin/speechtok.js"), *map(str, arguments), "--quiet"]
    start = time.perf_counter()
    process = subprocess.Popen(command)
    first_result = None
    while True:
        waiting = store is not None and first_result is None
        pid, status, usage = os.wait4(process.pid, os.WNOHANG if waiting else 0)
        if pid != 0:
            break
        if store is not None and any(store.glob("*part-*")):
            first_result = round(time.perf_counter() - start, 2)
        time.sleep(0.01)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Timing(round(time.perf_counter() - start, 2), round(usage.ru_maxrss * 1024 / 1e6), first_result)


def tokenize(folder: Path, source: Path, store: Path) -> Timing:
    model = ["--encoder", ENCODER, "--layer", 1, "--quantizer", folder / "codes.npy", "--device", "cpu"]
    return timed("tokenize", source, *model, "--out", store, store=None if store.exists() else store)


def write_manifest(folder: Path, utterances: int) -> Path:
    path = folder / f"train-{utterances}.tsv"
    with path.open("w") as manifest:
        manifest.write(f"{folder}\n")
        for index in range(utterances):
            speaker = f"speaker-{index // FILES:06}"
            if index % FILES == 0 and not (folder / speaker).exists():
                (folder / speaker).symlink_to("clips")
            manifest.write(f"{speaker}/{index % FILES:04}.wav\t{CLIP_SAMPLES}\n")
    return path


def measure_corpus(folder: Path, utterances: int) -> dict[str, float | None]:
    manifest, store = write_manifest(folder, utterances), folder / f"store-{utterances}"
    run = tokenize(folder, manifest, store)
    resume = tokenize(folder, manifest, store)
    export = timed("export", store, "--out", folder / "tokens.km")
    with (folder / "tokens.km").open() as lines:
        if sum(1 for line in lines if line.strip()) != utterances:
            raise RuntimeError("The export lacks utterances.")
    return {
        "firstResultSeconds": run.first_result_seconds,
        "seconds": run.seconds,
        "microsecondsPerUtterance": round(1e6 * (run.seconds - (run.first_result_seconds or 0)) / utterances),
        "peakMegabytes": run.peak_megabytes,
        "resumeSeconds": resume.seconds,
        "resumePeakMegabytes": resume.peak_megabytes,
        "exportSeconds": export.seconds,
        "exportPeakMegabytes": export.peak_megabytes,
        "parts": len(list(store.glob("*.parquet"))),
    }


def measure_recording(folder: Path, hours: float) -> dict[str, float]:
    path, store, samples = folder / "long.flac", folder / "store-long", round(hours * 3600 * RATE)
    write_speech(path, samples)
    run = tokenize(folder, path, store)
    timed("export", store, "--out", folder / "long.npy")
    return {
        "hours": hours,
        "tokens": len(np.load(folder / "long.npy", mmap_mode="r")),
        "seconds": run.seconds,
        "peakMegabytes": run.peak_megabytes,
        "sampleMegabytes": round(4 * samples / 1e6),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--utterances", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--hours", type=float, default=10, help="the length of the long recording; 0 for none")
    options = parser.parse_args()
    speech = bundled_samples()
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "codes.npy", random.standard_normal((100, WIDTH), np.float32))
        (folder / "clips").mkdir()
        for index, start in enumerate(random.integers(len(speech) - CLIP_SAMPLES, size=FILES)):
            soundfile.write(folder / f"clips/{index:04}.wav", speech[start : start + CLIP_SAMPLES], RATE)
        report = {
            "byUtterances": {size: measure_corpus(folder, size) for size in options.utterances},
            "longRecording": measure_recording(folder, options.hours) if options.hours else None,
        }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
