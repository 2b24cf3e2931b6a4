"""Checks SNAC against its package: other options, awkward lengths, long recordings and the published weights."""

import json
import unittest

import numpy as np
import torch
from snac import SNAC
from support import CLIPS, ROOT, CommandTest, read

SPEECH = read(ROOT / "test/golden/codec/audio/long.flac")
SMALL = {
    "sampling_rate": 16000,
    "encoder_dim": 16,
    "encoder_rates": [3, 4],
    "decoder_dim": 64,
    "decoder_rates": [4, 3],
    "codebook_size": 16,
    "vq_strides": [4, 2, 1],
    "noise": False,
}


def at_finest_rate(model, codes):
    return torch.cat([row.repeat_interleave(stride, 1) for row, stride in zip(codes, model.vq_strides, strict=True)])


class Snac(CommandTest):
    def random_model(self, options):
        torch.manual_seed(0)
        model = SNAC(**{**SMALL, **options}).eval().requires_grad_(False)
        for name, parameter in model.named_parameters():
            if name.endswith("alpha"):
                parameter.uniform_(0.5, 3)
        (self.folder / "config.json").write_text(json.dumps({**SMALL, **options}))
        torch.save(model.state_dict(), self.folder / "pytorch_model.bin")
        return model

    def check(self, options, lengths):
        model = self.random_model(options)
        clips = [np.resize(SPEECH[8000:], length) for length in lengths]
        actual = self.arrays("features", *map(self.wav, clips), "--codec", self.folder)
        for clip, ours in zip(clips, actual, strict=True):
            expected = model.encoder(model.preprocess(torch.from_numpy(clip)[None, None]))[0].T
            np.testing.assert_allclose(ours, expected, atol=1e-4, err_msg=f"{len(clip)} samples")

        codes = [[torch.randint(16, (1, len(frames) // stride)) for stride in model.vq_strides] for frames in actual]
        np.savez(self.folder / "codes.npz", *(at_finest_rate(model, given) for given in codes))
        self.speechtok("decode", self.folder / "codes.npz", "--codec", self.folder, "--out", self.folder)
        for index, given in enumerate(codes):
            np.testing.assert_allclose(read(self.folder / f"arr_{index}.wav"), model.decode(given)[0, 0], atol=1e-4)

    def test_each_layout_at_awkward_lengths(self):
        for options in [{}, {"attn_window_size": None}, {"attn_window_size": 6, "depthwise": False}]:
            with self.subTest(options):
                self.check(options, [1, 47, 48, 49, 384, 385, 22_401])

    def test_a_recording_of_several_batches_equals_the_whole_run(self):
        self.check({"attn_window_size": 6}, [150_001, 3000])

    def test_the_published_weights_on_real_speech(self):
        self.require_on_hub("hubertsiuzdak/snac_24khz")
        model = SNAC.from_pretrained("hubertsiuzdak/snac_24khz").requires_grad_(False)
        # Taken for 24 kHz, so that no resampler comes between the two.
        clips = [read(clip) for clip in CLIPS]
        actual = self.arrays("tokenize", *(self.wav(clip, 24000) for clip in clips), "--model", "snac_24khz")
        expected = [at_finest_rate(model, model.encode(torch.from_numpy(clip)[None, None])) for clip in clips]
        self.assertGreaterEqual(np.mean(np.hstack(actual) == np.hstack(expected)), 0.999)


if __name__ == "__main__":
    unittest.main()
