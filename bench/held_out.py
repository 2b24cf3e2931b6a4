"""Splits a corpus by speaker, and dumps what wav2vec 2.0 base makes of each part, by transformers."""

import multiprocessing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from clips import speaker_of

ENCODER = "facebook/wav2vec2-base-960h"
REVISION = "22aad52d435eb6dbaf354bdad9b0da84ce7d6156"
LAYERS = range(6, 13)
HELD_OUT_EVERY = 5


@dataclass(frozen=True)
class Part:
    clips: list[Path]
    folder: Path

    def features(self, layer: int) -> Path:
        """A dump in fairseq's layout."""
        return self.folder / f"layer{layer}_0_1.npy"

    @property
    def labels(self) -> Path:
        """For each frame, the CTC head's likeliest letter or its blank. They are model-labelled."""
        return self.folder / "labels.tsv"


def split_corpus(corpus: Path, work: Path) -> tuple[Part, Part]:
    """Returns the part to train on and the held-out one. What `work` has already is not dumped again."""
    clips = sorted(corpus.rglob("*.flac"))
    held = sorted({speaker_of(clip) for clip in clips})[::HELD_OUT_EVERY]
    training = Part([clip for clip in clips if speaker_of(clip) not in held], work / "training")
    held_out = Part([clip for clip in clips if speaker_of(clip) in held], work / "held-out")
    for part in (training, held_out):
        if not part.labels.exists():
            # The peak memory of a child process starts at its parent's, so this one stays small.
            with multiprocessing.Pool(1) as pool:
                pool.apply(dump, (part,))
    return training, held_out


def dump(part: Part) -> None:
    import torch
    from transformers import Wav2Vec2FeatureExtractor, Wav2Vec2ForCTC

    extractor = Wav2Vec2FeatureExtractor.from_pretrained(ENCODER, revision=REVISION)
    model = Wav2Vec2ForCTC.from_pretrained(ENCODER, revision=REVISION)
    states, lines = [], []
    for clip in part.clips:
        samples = extractor(soundfile.read(clip)[0], sampling_rate=16000, return_tensors="pt").input_values
        with torch.inference_mode():
            output = model(samples, output_hidden_states=True)
        states.append({layer: output.hidden_states[layer][0].numpy() for layer in LAYERS})
        lines.append(f"{clip.stem}\t{','.join(map(str, output.logits[0].argmax(1).tolist()))}\n")
    part.folder.mkdir(parents=True, exist_ok=True)
    for layer in LAYERS:
        np.save(part.features(layer), np.concatenate([state[layer] for state in states]))
        part.features(layer).with_suffix(".len").write_text("".join(f"{len(state[layer])}\n" for state in states))
    part.labels.write_text("".join(lines))
