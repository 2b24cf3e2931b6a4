#!/usr/bin/env python3
"""Measures the peak memory of `speechtok tokenize` on one long recording, with a model of the published size."""

import argparse
import json
import multiprocessing
import tempfile
from pathlib import Path

from clips import RATE, write_speech
from command import ROOT, speechtok


def save_model(name: str, folder: Path) -> list[object]:
    # A child's peak starts at its parent's size, so torch is imported only in the process that does this.
    import torch
    from safetensors.torch import save_file
    from workloads import dac, encodec, s3, semantic_codec, snac, w2v_bert

    if name == "mimi":
        return ["--model", name]
    if save := {"dac": dac.save_model, "snac": snac.save_model, "s3": s3.save_model}.get(name):
        save(folder / "codec")
        return ["--codec", folder / "codec"]
    if name == "encodec":
        encodec.save_model([ROOT / "examples/speech.flac"], folder / "codec")
        return ["--codec", folder / "codec"]
    torch.save({"mean": torch.zeros(1024), "var": torch.ones(1024)}, folder / "stats.pt")
    save_file(semantic_codec.SemanticCodec().state, folder / "codec.safetensors")
    return w2v_bert.flags_for(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["w2v_bert", "encodec", "mimi", "dac", "snac", "s3"])
    parser.add_argument("--seconds", type=int, default=3600)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with multiprocessing.Pool(1) as pool:
            flags = pool.apply(save_model, [options.model, folder])
        flags += ["--threads", options.threads] if options.threads else []
        write_speech(folder / "long.flac", options.seconds * RATE)
        run = speechtok("tokenize", folder / "long.flac", *flags, "--out", folder / "tokens.npz")
    print(json.dumps({"seconds": options.seconds, "peakMegabytes": round(run.peak_bytes / 1e6)}))


if __name__ == "__main__":
    main()
