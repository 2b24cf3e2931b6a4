"""What each comparison gives the harness in peers.py."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import torch
from backends import Backends, Run
from numpy.typing import NDArray


@dataclass(frozen=True)
class Speech:
    timed: Sequence[Path]
    # Of other speakers, for fitting and calibration. Only a workload that needs that much speech asks for it.
    others: Callable[[float], Sequence[Path]]


@dataclass(frozen=True)
class Output:
    """Of one clip, or of several end to end."""

    features: NDArray[np.float32]  # [frames, width]
    tokens: NDArray[np.int64]  # [frames], or [frames, codebooks]


Peer = Callable[[Path], Output]


@dataclass(frozen=True)
class Workload:
    clips: Sequence[Path]
    flags: Sequence[object]  # What names the same model to speechtok.
    peers: dict[str, Callable[[], Peer]]  # The first is the reference. A name ends in its precision.
    precisions: Sequence[str]  # speechtok's.
    # Other ways to name the model to speechtok, by their names in the report.
    variants: dict[str, Callable[[], Sequence[object]]] = field(default_factory=dict)
    # From a clip's features to [frames, codes] in float64, which tells whose rounding made two programs differ.
    exact_distances: Callable[[NDArray[np.float32]], NDArray[np.float64]] | None = None


def read(path: Path) -> NDArray[np.float32]:
    samples: NDArray[np.float32] = soundfile.read(path, dtype="float32")[0]
    return samples


def read_batch(path: Path) -> NDArray[np.float32]:
    """Returns [1, 1, samples]."""
    return read(path)[None, None]


def at_codec_rate(clip: Path, rate: int, multiple: int, folder: Path) -> Path:
    """Resamples a clip beforehand, and cuts it to a multiple of samples, so that an export needs no padding."""
    samples = torch.from_numpy(read(clip))
    length = len(samples) * rate // soundfile.info(clip).samplerate
    resampled = torch.fft.irfft(torch.fft.rfft(samples, norm="forward"), length, norm="forward")
    path = folder / f"{clip.stem}.wav"
    soundfile.write(path, resampled[: length // multiple * multiple].numpy(), rate, subtype="FLOAT")
    return path


def read_normalized(path: Path) -> NDArray[np.float32]:
    """Returns [1, samples]."""
    samples = read(path)
    normalized: NDArray[np.float32] = (samples - samples.mean()) / np.sqrt(samples.var() + 1e-7)
    return normalized[None]


def peers_on(
    backends: Backends, prepare: Callable[[Path], NDArray[np.float32]], finish: Callable[..., Output] = Output
) -> dict[str, Callable[[], Peer]]:
    """Puts each backend between what reads a clip and what takes the module's outputs."""

    def build(builder: Callable[[], Run]) -> Peer:
        run: Callable[[NDArray[np.float32]], Sequence[Any]] = builder()
        return lambda clip: finish(*run(prepare(clip)))

    return {name: partial(build, builder) for name, builder in backends.builders().items()}


def only_fp32(peers: dict[str, Callable[[], Peer]]) -> dict[str, Callable[[], Peer]]:
    return {name: peer for name, peer in peers.items() if name.endswith("fp32")}
