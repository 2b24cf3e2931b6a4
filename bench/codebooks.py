"""Fits the k-means that a token agreement is measured with."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from command import speechtok
from numpy.typing import NDArray
from sklearn.cluster import KMeans

CODES = 500


def fit_codebook(encoder: Sequence[object], clips: Sequence[Path], path: Path) -> NDArray[np.float32]:
    """encoder: speechtok's flags for it. Also saves the centres at `path`."""
    with tempfile.TemporaryDirectory() as folder:
        speechtok("features", *clips, *encoder, "--out", f"{folder}/features.npy")
        features = np.load(f"{folder}/features.npy")
    centres: NDArray[np.float32] = KMeans(CODES, max_iter=20, random_state=0).fit(features).cluster_centers_
    np.save(path, centres)
    return centres


def nearest(features: NDArray[np.float32], centres: NDArray[np.float32]) -> NDArray[np.int64]:
    mean = centres.mean(0)
    centred = centres - mean
    return np.asarray((np.square(centred).sum(1) - 2 * (features - mean) @ centred.T).argmin(1), dtype=np.int64)
