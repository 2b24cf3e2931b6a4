#!/usr/bin/env python3
"""Measures how many tokens each precision keeps, on released weights and on speakers that the codebook never saw.

Each encoder is taken at three quarters of its depth, with 500 codes that scikit-learn fits on its fp32 features.
"""

import argparse
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from clips import choose_clips, speaker_of
from codebooks import fit_codebook
from command import speechtok
from numpy.typing import NDArray

LAYERS = {"facebook/wav2vec2-base-960h": 9, "openai/whisper-small": 9, "facebook/w2v-bert-2.0": 18}


def tokens_of(model: Sequence[object], clips: Sequence[Path], precision: str) -> NDArray[np.int64]:
    run = speechtok("tokenize", *clips, *model, "--precision", precision)
    return np.concatenate([json.loads(line)["tokens"] for line in run.stdout.splitlines()], dtype=np.int64)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="LibriSpeech, or a part of it")
    parser.add_argument("--encoders", nargs="+", choices=LAYERS, default=list(LAYERS))
    parser.add_argument("--precisions", nargs="+", default=["fast", "int16", "int8", "bf16"])
    parser.add_argument("--seconds", type=float, default=200, help="of speech to fit on, and as much to judge on")
    parser.add_argument("--codebooks", type=Path, help="a folder that keeps the fitted codebooks for later runs")
    options = parser.parse_args()
    clips = choose_clips(options.corpus, 2 * options.seconds)
    unseen = sorted({speaker_of(clip) for clip in clips})[::2]
    fitted = [clip for clip in clips if speaker_of(clip) not in unseen]
    judged = [clip for clip in clips if speaker_of(clip) in unseen]
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.encoders:
            encoder = ["--encoder", name, "--layer", LAYERS[name]]
            codebook = (options.codebooks or Path(scratch)) / f"{Path(name).name}-{options.seconds:g}s.npy"
            if not codebook.exists():
                fit_codebook(encoder, fitted, codebook)
            model = [*encoder, "--quantizer", codebook]
            exact = tokens_of(model, judged, "fp32")
            found = {mode: float(np.mean(tokens_of(model, judged, mode) == exact)) for mode in options.precisions}
            print(json.dumps({"encoder": name, "speakers": len(unseen), "frames": len(exact), **found}), flush=True)


if __name__ == "__main__":
    main()
