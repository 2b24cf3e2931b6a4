"""Checks Whisper features against transformers' layers, run as RepCodec runs OpenAI's."""

import unittest

import numpy as np
import torch
from support import CLIPS, ROOT, CommandTest, read, relative_error
from torch.nn.functional import gelu
from transformers import WhisperConfig, WhisperFeatureExtractor, WhisperForConditionalGeneration, WhisperModel
from transformers.models.whisper.modeling_whisper import sinusoids

TINY = "openai/whisper-tiny"


def log_mel(samples, bands):
    extractor = WhisperFeatureExtractor(feature_size=bands)
    return extractor(samples, sampling_rate=16000, padding=False, truncation=False, return_tensors="pt").input_features


@torch.inference_mode()
def hidden_states(encoder, mel):
    """Returns [frames, width] for each layer, from 1."""
    x = gelu(encoder.conv2(gelu(encoder.conv1(mel)))).transpose(1, 2)
    stored = encoder.embed_positions.weight
    x = x + (stored[: x.shape[1]] if x.shape[1] <= len(stored) else sinusoids(*x.shape[1:]))
    states = {}
    for number, layer in enumerate(encoder.layers, 1):
        x = layer(x, attention_mask=None)
        states[number] = x[0, : mel.shape[2] // 2].numpy()
    return states


class Whisper(CommandTest):
    def random_model(self, kind, bands):
        torch.manual_seed(0)
        sizes = {"d_model": 24, "encoder_ffn_dim": 40, "encoder_layers": 2, "decoder_layers": 1, "init_std": 0.2}
        model = kind(WhisperConfig(num_mel_bins=bands, **sizes)).eval()
        model.save_pretrained(self.folder / "model")
        return model.get_encoder()

    def test_every_layer_of_whisper_tiny(self):
        encoder = WhisperModel.from_pretrained(TINY).encoder
        clips = [*CLIPS, ROOT / "test/golden/ssl/whisper/long.flac"]
        expected = [hidden_states(encoder, log_mel(read(clip), 80)) for clip in clips]
        errors = []
        for layer in range(1, 5):
            actual = self.arrays("features", *clips, "--encoder", TINY, "--layer", layer)
            errors.append(
                max(relative_error(ours, theirs[layer]) for ours, theirs in zip(actual, expected, strict=True))
            )
        print("whisper-tiny, the worst clip's relative L2 error by layer:", *(f"{error:.1e}" for error in errors))
        self.assertLess(max(errors), 1e-4)

    def test_final_on_30_seconds_is_the_stock_output_with_128_bands(self):
        encoder = self.random_model(WhisperForConditionalGeneration, 128)
        samples = read(ROOT / "test/golden/ssl/whisper/long.flac")[:480_000]
        with torch.inference_mode():
            expected = encoder(log_mel(samples, 128)).last_hidden_state[0].numpy()
        [actual] = self.arrays("features", self.wav(samples), "--encoder", self.folder / "model", "--layer", "final")
        self.assertLess(relative_error(actual, expected), 1e-5)

    def test_chunks_are_cut_from_the_spectrogram_of_the_whole_clip(self):
        encoder = self.random_model(WhisperModel, 80)
        pieces = log_mel(read(CLIPS[0]), 80).split(100, dim=2)
        expected = np.concatenate([hidden_states(encoder, piece)[2] for piece in pieces])
        [actual] = self.arrays(
            "features", CLIPS[0], "--encoder", self.folder / "model", "--layer", 2, "--max-chunk", 16000
        )
        self.assertLess(relative_error(actual, expected), 1e-5)


if __name__ == "__main__":
    unittest.main()
