#!/usr/bin/env python3
"""Times `speechtok train kmeans` against scikit-learn with fairseq's settings and against faiss, on real features.

speechtok's time is that of the whole command. The peers start with the features in memory.
"""

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from codebooks import nearest
from command import speechtok
from held_out import split_corpus
from numpy.typing import NDArray

CLUSTERS = 500
LAYER = 9
Array = NDArray[np.float32]


def by_scikit_learn(features: Array) -> Array:
    from sklearn.cluster import MiniBatchKMeans

    model = MiniBatchKMeans(
        CLUSTERS, max_iter=100, batch_size=10000, compute_labels=False, tol=0.0, max_no_improvement=100, n_init=20
    )
    return np.asarray(model.set_params(reassignment_ratio=0.0, random_state=0).fit(features).cluster_centers_)


def by_faiss(features: Array, iterations: int) -> Array:
    import faiss

    model = faiss.Kmeans(features.shape[1], CLUSTERS, niter=iterations, seed=0)
    model.train(features)
    return np.asarray(model.centroids)


def by_speechtok(dump: Path, out: Path, *flags: object) -> Array:
    speechtok("train", "kmeans", dump, "--clusters", CLUSTERS, "--out", out, *flags)
    return np.asarray(np.load(out))


def inertia_of(features: Array, centres: Array) -> float:
    return float(np.square(features - centres[nearest(features, centres)]).sum(1).mean(dtype=np.float64))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="LibriSpeech, or a part of it")
    parser.add_argument("work", type=Path, help="a folder that keeps the features between runs")
    parser.add_argument("--memory", type=float, default=400e6, help="the budget to try on four times as many bytes")
    options = parser.parse_args()
    training, held_out = split_corpus(options.corpus, options.work)
    dump, out = training.features(LAYER), options.work / "centres.npy"

    copies = int(np.ceil(4 * options.memory / dump.stat().st_size))
    flags = ["--clusters", CLUSTERS, "--memory", int(options.memory), "--passes", 3, "--out", out]
    peak = speechtok("train", "kmeans", *[dump] * copies, *flags).peak_bytes
    print(json.dumps({"featureBytes": copies * dump.stat().st_size, "budget": options.memory, "peakBytes": peak}))

    features, unseen = np.load(dump), np.load(held_out.features(LAYER))
    programs: dict[str, Callable[[], Array]] = {
        "speechtok": partial(by_speechtok, dump, out),
        "speechtok --passes 3": partial(by_speechtok, dump, out, "--passes", 3),
        "faiss, 25 iterations (its default)": partial(by_faiss, features, 25),
        "faiss, 100 iterations": partial(by_faiss, features, 100),
        "scikit-learn": partial(by_scikit_learn, features),
    }
    for name, fit in programs.items():
        start = time.perf_counter()
        centres = fit()
        seconds = time.perf_counter() - start
        figures = {"inertia": inertia_of(features, centres), "heldOutInertia": inertia_of(unseen, centres)}
        print(json.dumps({"program": name, "frames": len(features), "seconds": seconds, **figures}), flush=True)


if __name__ == "__main__":
    main()
