#!/usr/bin/env python3
"""Measures what a short job pays beside its work: the start of the command, a recipe, and a cold first batch."""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from clips import choose_clips
from command import ROOT, speechtok, tokenize_seconds
from rounds import ratio, spread


def seconds_of(run: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    run(*arguments)
    return time.perf_counter() - start


def node(*arguments: str) -> None:
    subprocess.run(["node", *arguments], check=True, stdout=subprocess.DEVNULL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="LibriSpeech, or a part of it")
    parser.add_argument("--seconds", type=float, default=30, help="of speech in the short job")
    parser.add_argument("--rounds", type=int, default=9)
    # It is always named, since `bench` and `tokenize` have different defaults.
    parser.add_argument("--model", default="wav2vec2_base_l10_km500", help="a preset, recipe or store")
    options = parser.parse_args()
    model = ["--model", options.model]
    clips = choose_clips(options.corpus, options.seconds)
    # A job of one short clip ends with its first result, so its whole time bounds the time to that.
    one_clip = ["tokenize", ROOT / "test/golden/ssl/audio/4970-29095-0013.flac", *model]
    rounds = []
    with tempfile.TemporaryDirectory() as folder:
        speechtok(*one_clip, "--out", f"{folder}/warm/")
        for index in range(options.rounds):
            timed = {
                "node": seconds_of(node, "-e", "0"),
                "version": seconds_of(node, str(ROOT / "bin/speechtok.js"), "--version"),
                "stdout": seconds_of(speechtok, *one_clip),
                "file": seconds_of(speechtok, *one_clip, "--out", f"{folder}/{index}.npz"),
                "store": seconds_of(speechtok, *one_clip, "--out", f"{folder}/{index}/"),
                "job": tokenize_seconds(*clips, *model),
                "bench": json.loads(speechtok("bench", *clips, *model, "--json").stdout)["seconds"],
            }
            rounds.append(timed)
    times = {name: [timed[name] for timed in rounds] for name in rounds[0]}
    report = {
        "versionOverNode": ratio(times["version"], times["node"]),
        "stdoutSeconds": spread(times["stdout"]),
        "secondsMoreForFile": spread(timed["file"] - timed["stdout"] for timed in rounds),
        "secondsMoreForStore": spread(timed["store"] - timed["stdout"] for timed in rounds),
        "jobOverBench": ratio(times["job"], times["bench"]),
    }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
