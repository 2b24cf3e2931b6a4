"""The speech that a benchmark runs on: chosen from a corpus, or made of the bundled clip."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
from command import ROOT
from numpy.typing import NDArray

RATE = 16000
# These speak in models/probe.flac, which `--precision fast` is measured on.
PROBE_SPEAKERS = frozenset(["460", "533", "1998", "2414", "3005", "4970", "6272", "7176", "7312", "8463"])


def choose_clips(corpus: Path, seconds: float, unlike: Sequence[Path] = ()) -> list[Path]:
    """A seeded sample, with lengths spread as the corpus's are. None has a speaker of `unlike` or of the probe."""
    files = sorted(path for path in corpus.rglob("*") if path.suffix in (".flac", ".wav"))
    taken = PROBE_SPEAKERS | {speaker_of(clip) for clip in unlike}
    clips: list[Path] = []
    for index in np.random.default_rng(0).permutation(len(files)):
        if seconds <= 0 or speaker_of(files[index]) in taken:
            continue
        info = soundfile.info(files[index])
        if (info.samplerate, info.channels) == (RATE, 1) and info.duration <= 100:
            clips.append(files[index])
            seconds -= info.duration
    if not clips:
        sys.exit(f"{corpus} holds too few 16 kHz mono FLAC or WAV files of up to 100 s.")
    return clips


def speaker_of(clip: Path) -> str:
    """As LibriSpeech names its files."""
    return clip.name.partition("-")[0]


def bundled_samples() -> NDArray[np.int16]:
    return np.asarray(soundfile.read(ROOT / "examples/speech.flac", dtype="int16")[0])


def write_speech(path: Path, samples: int) -> None:
    clip = bundled_samples()
    path.parent.mkdir(exist_ok=True)
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        for start in range(0, samples, len(clip)):
            file.write(clip[: samples - start])
