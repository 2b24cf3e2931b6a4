#!/usr/bin/env python3
"""Makes the default preset's quantizer: trains one for each layer, and keeps the best on held-out speakers.

The best has the highest PNMI of those that keep enough of their tokens under `--precision int8`.
"""

import argparse
import hashlib
import json
import shutil
from pathlib import Path

from command import figures_of, speechtok
from held_out import ENCODER, LAYERS, split_corpus

CODES = 500
# 99%, with room for the chance of another sample.
LEAST_AGREEMENT = 0.992
MOST_BYTES = 20e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="LibriSpeech, or a part of it")
    parser.add_argument("work", type=Path, help="a folder that keeps the features and tokens between runs")
    parser.add_argument("--layers", type=int, nargs="+", choices=LAYERS, default=list(LAYERS))
    parser.add_argument("--also", type=Path, nargs="*", default=[], help="other candidates, as from bench/repcodec.py")
    parser.add_argument("--out", type=Path, required=True, help="gets the winner")
    options = parser.parse_args()
    training, held_out = split_corpus(options.corpus, options.work)
    candidates = [path for path in options.also if path.stat().st_size < MOST_BYTES]
    for layer in options.layers:
        candidates.append(options.work / f"km{CODES}-layer{layer}.npy")
        encoder = ["--encoder", ENCODER, "--layer", layer]
        speechtok("train", "kmeans", training.features(layer), *encoder, "--clusters", CODES, "--out", candidates[-1])

    def store_of(candidate: Path, precision: str) -> Path:
        store: Path = options.work / f"{candidate.stem}-{precision}"
        speechtok("tokenize", *held_out.clips, "--model", candidate, "--precision", precision, "--out", store)
        return store

    scores = {}
    for candidate in candidates:
        report = figures_of("report", store_of(candidate, "int8"), "--alignments", held_out.labels)
        scores[candidate] = report["phones"]["pnmi"]
        found = {name: report[name] for name in ("tokens", "used", "perplexity")}
        print(json.dumps({"candidate": candidate.name, "pnmi": scores[candidate], **found}), flush=True)
    for candidate in sorted(candidates, key=lambda each: -scores[each]):
        agreement = figures_of("compare", store_of(candidate, "fp32"), store_of(candidate, "int8"))["agreement"]
        print(json.dumps({"candidate": candidate.name, "agreement": agreement}), flush=True)
        if agreement >= LEAST_AGREEMENT:
            shutil.copyfile(candidate, options.out)
            print(f"For models/presets.json: sha256 {hashlib.sha256(candidate.read_bytes()).hexdigest()}")
            return
    raise SystemExit("No candidate keeps enough of its tokens.")


if __name__ == "__main__":
    main()
