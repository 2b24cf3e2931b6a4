#!/usr/bin/env python3
"""Times `speechtok voicecraft` with and without phonemizing, with a codec of VoiceCraft's size and random weights.

The job without finds its phoneme files finished, so it only encodes. They take turns, and the fastest of each counts.
"""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

from command import ROOT, speechtok
from workloads.encodec import save_model

CODES = "encodec_16khz_4codebooks"
FRAME_RATE = 50


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a corpus with transcripts, such as LibriSpeech")
    parser.add_argument("--limit", type=int, default=60, help="how many of its utterances to take")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tree = folder / "xs"
        save_model([ROOT / "examples/speech.flac"], folder / "codec")
        job = ["--dataset", options.corpus, "--limit", options.limit, "--valid-fraction", 0.1]

        def seconds_after_removing(stale: Path) -> float:
            shutil.rmtree(stale, ignore_errors=True)
            start = time.perf_counter()
            speechtok("voicecraft", *job, "--encodec_model_path", folder / "codec", "--save_dir", folder)
            return time.perf_counter() - start

        rounds = []
        for index in range(options.rounds):
            pair = seconds_after_removing(tree), seconds_after_removing(tree / CODES)
            print(f"round {index + 1}: {pair[0]:.2f} s with, {pair[1]:.2f} s without", file=sys.stderr)
            rounds.append(pair)
        frames = [len(path.read_text().partition("\n")[0].split()) for path in (tree / CODES).iterdir()]

    full, bare = (min(times) for times in zip(*rounds, strict=True))
    print(f"{len(frames)} utterances, {sum(frames) / FRAME_RATE:.0f} s of speech")
    print(f"with phonemizing {full:.2f} s, without {bare:.2f} s: ratio {full / bare:.3f}")


if __name__ == "__main__":
    main()
