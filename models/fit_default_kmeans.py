#!/usr/bin/env python3
"""Fits the default preset's codebook: 500 k-means centres of layer 9 of facebook/wav2vec2-base-960h.

The features come from transformers and the fit from scikit-learn, so the codebook owes nothing to speechtok's engine.
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile
import torch
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from transformers import Wav2Vec2FeatureExtractor, Wav2Vec2Model

ENCODER = "facebook/wav2vec2-base-960h"
REVISION = "22aad52d435eb6dbaf354bdad9b0da84ce7d6156"
LAYER = 9
CODES = 500


def features_of(files: list[Path]) -> NDArray[np.float32]:
    """Returns [frames, 768]."""
    extractor = Wav2Vec2FeatureExtractor.from_pretrained(ENCODER, revision=REVISION)
    model = Wav2Vec2Model.from_pretrained(ENCODER, revision=REVISION, num_hidden_layers=LAYER)
    features = []
    with torch.inference_mode():
        for file in files:
            samples, rate = soundfile.read(file, dtype="float32")
            inputs = extractor(samples, sampling_rate=rate, return_tensors="pt")
            features.append(model(inputs.input_values).last_hidden_state[0].numpy())
    return np.concatenate(features)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of 16 kHz FLAC files")
    parser.add_argument("--out", type=Path, required=True, help="the .npy file to write")
    options = parser.parse_args()
    files = sorted(options.corpus.rglob("*.flac"))
    frames = features_of(files)
    kmeans = KMeans(CODES, n_init=1, max_iter=100, random_state=0).fit(frames)
    np.save(options.out, kmeans.cluster_centers_.astype(np.float32))

    shares = np.bincount(kmeans.labels_, minlength=CODES) / len(frames)
    perplexity = np.exp(-np.sum(shares * np.log(shares)))
    explained = 1 - kmeans.inertia_ / len(frames) / frames.var(0, dtype=np.float64).sum()
    print(f"{len(files)} files, {len(frames)} frames, perplexity {perplexity:.0f}, variance explained {explained:.1%}")


if __name__ == "__main__":
    main()
