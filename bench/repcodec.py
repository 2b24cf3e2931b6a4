#!/usr/bin/env python3
"""Holds a small RepCodec against k-means of as many codes, by the error of features rebuilt for held-out speakers."""

import argparse
import json
from pathlib import Path

from command import speechtok
from held_out import ENCODER, split_corpus

CODES = 500
SMALL = ["--codebook-size", CODES, "--channels", 128, "--batch-size", 8, "--learning-rate", 1e-3]
VARIANTS = [[], ["--kmeans-start"], ["--revive-codes"], ["--kmeans-start", "--revive-codes"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="LibriSpeech, or a part of it")
    parser.add_argument("work", type=Path, help="a folder that keeps the features and checkpoints between runs")
    parser.add_argument("--layer", type=int, default=9)
    parser.add_argument("--steps", type=int, default=400, help="for each variant")
    parser.add_argument("--more-steps", type=int, default=1600, help="to which the best variant then goes on")
    options = parser.parse_args()
    training, held_out = split_corpus(options.corpus, options.work)
    data = [training.features(options.layer), "--valid", held_out.features(options.layer), "--json"]
    data += ["--encoder", ENCODER, "--layer", options.layer]

    def train(kind: str, variant: list[str], *flags: object) -> float:
        out = options.work / f"{kind}-layer{options.layer}{''.join(variant)}.pkl"
        last = json.loads(speechtok("train", kind, *data, *variant, *flags, "--out", out).stdout.splitlines()[-1])
        print(json.dumps({"file": out.name, "step": last.get("step"), **last["heldOut"]}), flush=True)
        return float(last["heldOut"]["error"])

    train("kmeans", [], "--clusters", CODES)
    best = min(VARIANTS, key=lambda variant: train("repcodec", variant, *SMALL, "--steps", options.steps))
    train("repcodec", best, *SMALL, "--steps", options.more_steps)


if __name__ == "__main__":
    main()
