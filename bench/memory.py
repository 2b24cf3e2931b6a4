#!/usr/bin/env python3
"""Measures the peak memory of `speechtok tokenize` as the corpus grows, and as one recording does; and of dumping
and labelling as the shard grows.

The models have the base size's widths and random weights, and stop at block 1: later blocks reuse its memory.
"""

import argparse
import json
import multiprocessing
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
from clips import RATE, write_speech
from command import speechtok

# Two whole chunks: the working memory is all there, and the samples are still few.
SHORT_RECORDING_SECONDS = 200
FAMILIES = {"wav2vec2": "group norm", "wavlm": "WavLM, group norm", "data2vec-audio": "layer norm"}
# Frames of the full width for little arithmetic: what could pile up in a dump is its features.
LIGHT = {"conv_dim": [32] * 7, "intermediate_size": 64, "num_conv_pos_embeddings": 16}


def save_models(folder: Path) -> None:
    # A child's peak starts at its parent's size, so torch is imported only in the process that does this.
    from transformers import AutoConfig, AutoModel, Wav2Vec2FeatureExtractor

    np.save(folder / "codes.npy", np.random.default_rng(0).standard_normal((500, 768), np.float32))
    configs = {family: AutoConfig.for_model(family, num_hidden_layers=1) for family in FAMILIES}
    configs["light"] = AutoConfig.for_model("wav2vec2", num_hidden_layers=1, **LIGHT)
    for name, config in configs.items():
        AutoModel.from_config(config).save_pretrained(folder / name)
        Wav2Vec2FeatureExtractor().save_pretrained(folder / name)


def peak_megabytes(folder: Path, family: str, inputs: Sequence[object]) -> int:
    model = ["--encoder", folder / family, "--layer", 1, "--quantizer", folder / "codes.npy"]
    return round(speechtok("tokenize", *inputs, *model, "--out", folder / "tokens.npz").peak_bytes / 1e6)


def corpus_sizes(utterances: int) -> list[int]:
    return sorted({100, max(100, utterances // 10), utterances})


def by_corpus_size(folder: Path, utterances: int) -> dict[int, int]:
    """Nearly every length is new, so a cache that is keyed by shape would show."""
    for index, seconds in enumerate(np.random.default_rng(0).uniform(0.5, 2.5, utterances)):
        write_speech(folder / f"corpus/{index:06}.flac", int(seconds * RATE))
    sizes = corpus_sizes(utterances)
    return {size: peak_megabytes(folder, "wav2vec2", [folder / "corpus", "--limit", size]) for size in sizes}


def by_shard_size(folder: Path, utterances: int) -> dict[str, dict[int, int]]:
    """Dumps and labels shards of the corpus that `by_corpus_size` wrote."""
    rows = [f"{path.name}\t{soundfile.info(path).frames}\n" for path in sorted((folder / "corpus").iterdir())]
    report: dict[str, dict[int, int]] = {"dump-w2v2-feature": {}, "dump-km-label": {}, "(the dump's size)": {}}
    for size in corpus_sizes(utterances):
        (folder / "train.tsv").write_text(f"{folder / 'corpus'}\n{''.join(rows[:size])}")
        for command, model in (
            ("dump-w2v2-feature", [folder / "light", "1"]),
            ("dump-km-label", [folder / "codes.npy"]),
        ):
            report[command][size] = round(speechtok(command, folder, "train", *model, 1, 0, folder).peak_bytes / 1e6)
        report["(the dump's size)"][size] = round((folder / "train_0_1.npy").stat().st_size / 1e6)
    return report


def by_recording_length(folder: Path, seconds: int) -> dict[str, dict[int, int]]:
    lengths = (SHORT_RECORDING_SECONDS, seconds)
    for length in lengths:
        write_speech(folder / f"{length}.flac", length * RATE)
    return {
        f"{family} ({note})": {
            length: peak_megabytes(folder, family, [folder / f"{length}.flac"]) for length in lengths
        }
        for family, note in FAMILIES.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--utterances", type=int, default=10_000)
    parser.add_argument("--seconds", type=int, default=3600, help="the length of the long recording")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with multiprocessing.Pool(1) as pool:
            pool.apply(save_models, [folder])
        report = {
            "peakMegabytesByUtterances": by_corpus_size(folder, options.utterances),
            "peakMegabytesByShardSize": by_shard_size(folder, options.utterances),
            "peakMegabytesBySeconds": by_recording_length(folder, options.seconds),
            "addedSampleMegabytes": round((options.seconds - SHORT_RECORDING_SECONDS) * RATE * 4 / 1e6),
        }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
