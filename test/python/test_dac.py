"""Checks DAC against transformers: other strides, awkward lengths, fewer codebooks, and recordings cut into pieces."""

import unittest

import numpy as np
import torch
from support import ROOT, CommandTest, read
from transformers import DacConfig, DacModel

SPEECH = read(ROOT / "test/golden/codec/audio/long.flac")


class Dac(CommandTest):
    def random_model(self, strides):
        torch.manual_seed(0)
        sizes = {"encoder_hidden_size": 4, "decoder_hidden_size": 64, "n_codebooks": 3, "codebook_size": 16}
        model = DacModel(DacConfig(downsampling_ratios=strides, **sizes)).eval().requires_grad_(False)
        # With the initial weights, the far end of the receptive field would count for nothing, and so would a seam.
        for name, parameter in model.named_parameters():
            if name.endswith("alpha"):
                parameter.uniform_(0.5, 3)
            else:
                parameter.normal_(std=0.7 * parameter[0].numel() ** -0.5 if parameter.dim() > 1 else 0.1)
        model.save_pretrained(self.folder / "model")
        return model

    def check(self, strides, lengths):
        model = self.random_model(strides)
        clips = [np.resize(SPEECH[8000:], length) for length in lengths]
        actual = self.arrays("features", *map(self.wav, clips), "--codec", self.folder / "model")
        for clip, ours in zip(clips, actual, strict=True):
            padded = np.pad(clip, (0, -len(clip) % np.prod(strides)))
            expected = model.encoder(torch.from_numpy(padded)[None, None])[0].T
            np.testing.assert_allclose(ours, expected, atol=1e-4, err_msg=f"{len(clip)} samples")

        codes = [torch.randint(16, (1 + index % 3, len(frames))) for index, frames in enumerate(actual)]
        np.savez(self.folder / "codes.npz", *codes)
        self.speechtok("decode", self.folder / "codes.npz", "--codec", self.folder / "model", "--out", self.folder)
        for index, given in enumerate(codes):
            expected = model.decode(audio_codes=given[None]).audio_values[0]
            np.testing.assert_allclose(read(self.folder / f"arr_{index}.wav"), expected, atol=1e-4)

    def test_each_layout_at_awkward_lengths(self):
        for strides in [[2, 4, 5, 8], [2, 4, 8, 8], [3, 7], [4]]:
            with self.subTest(strides):
                self.check(strides, [1, 2, 319, 320, 321, 2000, 22_401, 90_241])

    def test_a_recording_of_several_batches_equals_the_whole_run(self):
        self.check([2, 4, 5, 8], [1_500_001, 3000])


if __name__ == "__main__":
    unittest.main()
