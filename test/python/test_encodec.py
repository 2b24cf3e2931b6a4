"""Checks EnCodec against transformers: other layouts, awkward lengths, and recordings that go through in pieces."""

import unittest

import numpy as np
import torch
from support import CLIPS, ROOT, CommandTest, read
from transformers import EncodecConfig, EncodecModel

SPEECH = read(ROOT / "test/golden/codec/audio/long.flac")
RELEASED = "facebook/encodec_24khz"
LAYOUTS = [
    {"use_causal_conv": True, "pad_mode": "reflect", "trim_right_ratio": 0.5},
    {"use_causal_conv": False, "pad_mode": "reflect", "upsampling_ratios": [8, 5, 4, 4], "use_conv_shortcut": False},
    {"use_causal_conv": False, "pad_mode": "constant", "upsampling_ratios": [3, 7], "num_residual_layers": 3},
    {"use_causal_conv": True, "pad_mode": "constant", "kernel_size": 4, "last_kernel_size": 9, "num_lstm_layers": 1},
]


class Encodec(CommandTest):
    def random_model(self, layout):
        torch.manual_seed(0)
        sizes = {"sampling_rate": 16000, "num_filters": 4, "hidden_size": 8, "codebook_dim": 8, "codebook_size": 16}
        model = EncodecModel(EncodecConfig(**sizes, target_bandwidths=[12.0], **layout)).eval().requires_grad_(False)
        for layer in model.quantizer.layers:
            layer.codebook.embed.normal_()
        model.save_pretrained(self.folder / "model")
        return model

    def check(self, model, lengths):
        clips = [np.resize(SPEECH[8000:], length) for length in lengths]
        actual = self.arrays("features", *map(self.wav, clips), "--codec", self.folder / "model")
        for clip, ours in zip(clips, actual, strict=True):
            expected = model.encoder(torch.from_numpy(clip)[None, None])[0].T
            np.testing.assert_allclose(ours, expected, atol=1e-5, err_msg=f"{len(clip)} samples")

        codes = [torch.randint(16, (2, len(frames))) for frames in actual]
        np.savez(self.folder / "codes.npz", *codes)
        self.speechtok("decode", self.folder / "codes.npz", "--codec", self.folder / "model", "--out", self.folder)
        for index, given in enumerate(codes):
            expected = model.decoder(model.quantizer.decode(given[:, None]))[0, 0]
            np.testing.assert_allclose(read(self.folder / f"arr_{index}.wav"), expected, atol=1e-5)

    def test_each_layout_at_awkward_lengths(self):
        for layout in LAYOUTS:
            with self.subTest(layout):
                self.check(self.random_model(layout), [1, 2, 7, 319, 320, 321, 641, 2000, 22_401, 90_241])

    def test_a_recording_of_several_batches_equals_the_whole_run(self):
        self.check(self.random_model(LAYOUTS[2]), [500_001, 3000])

    def test_the_released_model_on_real_speech(self):
        self.require_on_hub(RELEASED)
        model = EncodecModel.from_pretrained(RELEASED).requires_grad_(False)
        # Taken for 24 kHz, so that no resampler comes between the two.
        clips = [read(clip) for clip in CLIPS]
        actual = self.arrays("tokenize", *(self.wav(clip, 24000) for clip in clips), "--model", "encodec_24khz")
        expected = [model.encode(torch.from_numpy(clip)[None, None], bandwidth=6.0).audio_codes[0, 0] for clip in clips]
        self.assertGreaterEqual(np.mean(np.hstack(actual) == np.hstack(expected)), 0.999)


if __name__ == "__main__":
    unittest.main()
