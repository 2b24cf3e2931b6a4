#!/usr/bin/env python3
"""Measures what each precision costs in tokens and gives in speed against fp32, with the default preset."""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from command import speechtok


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of speech")
    parser.add_argument("--limit", type=int, default=20, help="how many utterances to take")
    options = parser.parse_args()
    tokens, seconds = {}, {}
    for precision in ("fp32", "bf16", "fp16"):
        start = time.perf_counter()
        run = speechtok("tokenize", options.corpus, "--limit", options.limit, "--precision", precision)
        seconds[precision] = time.perf_counter() - start
        tokens[precision] = np.concatenate([json.loads(line)["tokens"] for line in run.stdout.splitlines()])
    report = {
        precision: {
            "frames": len(found),
            "tokenAgreement": float(np.mean(found == tokens["fp32"])),
            "speedOverFp32": seconds["fp32"] / seconds[precision],
        }
        for precision, found in tokens.items()
    }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
