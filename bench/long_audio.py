#!/usr/bin/env python3
"""Measures `--segment vad`: its speed against Silero's own package, and its memory as a recording grows.

The recordings are the VAD's golden minute, over and over. The model is a tiny one, so that its memory hides nothing.
"""

import argparse
import json
import multiprocessing
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import soundfile
from command import ROOT, speechtok
from rounds import ratio, spread

SPEECH = ROOT / "test/golden/real/vad/speech.flac"
MODEL = ["--codec", ROOT / "test/golden/codec/mimi-hf/model"]
RATE = 16_000


def write_recording(path: Path, minutes: int) -> Path:
    samples, _ = soundfile.read(SPEECH, dtype="int16")
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        for first in range(0, minutes * 60 * RATE, len(samples)):
            file.write(samples[: minutes * 60 * RATE - first])
    return path


def makers_seconds(path: Path, onnx: bool) -> float:
    """From the file to the segments, without the import and the loading of the model. The package uses one thread."""
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    model = load_silero_vad(onnx=onnx)
    get_speech_timestamps(torch.zeros(10 * RATE), model)
    start = time.perf_counter()
    samples, _ = soundfile.read(path, dtype="float32")
    get_speech_timestamps(torch.from_numpy(samples), model, max_speech_duration_s=30)
    return time.perf_counter() - start


def our_seconds(path: Path) -> float:
    """The whole command, with its start-up. One recording is scanned by one thread."""
    start = time.perf_counter()
    subprocess.run(["node", ROOT / "bin/speechtok.js", "segment", path, "--quiet"], stdout=subprocess.PIPE, check=True)
    return time.perf_counter() - start


def speed(path: Path, minutes: int, rounds: int) -> dict[str, dict[str, float]]:
    our_seconds(path)
    times: dict[str, list[float]] = {"speechtok": [], "TorchScript": [], "ONNX": []}
    # A child's peak starts at its parent's size, so torch is kept out of this process.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as makers:
        for _ in range(rounds):
            times["speechtok"].append(our_seconds(path))
            for name in ("TorchScript", "ONNX"):
                times[name].append(makers.submit(makers_seconds, path, name == "ONNX").result())
    return {
        "times real time": spread(minutes * 60 / seconds for seconds in times["speechtok"]),
        **{f"over the package's {name}": ratio(times[name], times["speechtok"]) for name in ("TorchScript", "ONNX")},
    }


def peak_megabytes(path: Path, *flags: object) -> int:
    with tempfile.TemporaryDirectory() as store:
        return round(speechtok("tokenize", path, *MODEL, *flags, "--out", store).peak_bytes / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--hours", type=int, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        minutes = (10, 60 * options.hours)
        paths = {each: write_recording(Path(name, f"{each}.flac"), each) for each in minutes}
        print(json.dumps({"speed": speed(paths[10], 10, options.rounds)}), flush=True)
        for flags in (["--segment", "vad"], []):
            peaks = {each: peak_megabytes(path, *flags) for each, path in paths.items()}
            print(json.dumps({"flags": flags, "peak megabytes by minutes": peaks}), flush=True)


if __name__ == "__main__":
    main()
