"""Checks XCodec2 against transformers: awkward lengths, and the published weights."""

import unittest

import numpy as np
from support import CLIPS, ROOT, CommandTest, read
from transformers import Xcodec2FeatureExtractor, Xcodec2Model

SPEECH = read(ROOT / "test/golden/codec/audio/long.flac")
SMALL = ROOT / "test/golden/codec/xcodec2/model-hf"
PUBLISHED = "HKUSTAudio/xcodec2-hf"


class XCodec2(CommandTest):
    def check(self, name, clips, *flags):
        model = Xcodec2Model.from_pretrained(name).eval().requires_grad_(False)
        for clip, ours in zip(clips, self.arrays("tokenize", *map(self.wav, clips), *flags), strict=True):
            inputs = Xcodec2FeatureExtractor()(clip, sampling_rate=16000, padding=True, return_tensors="pt")
            expected = model.encode(**inputs).audio_codes.flatten().numpy()
            self.assertEqual(ours.shape, expected.shape)
            # A latent that lies on a boundary may be rounded either way.
            self.assertGreaterEqual(np.mean(ours == expected), 0.998, f"{len(clip)} samples")

    def test_awkward_lengths(self):
        self.check(SMALL, [SPEECH[8000 : 8000 + length] for length in [319, 320, 321, 9599, 90_241]], "--codec", SMALL)

    def test_the_published_weights_on_real_speech(self):
        self.require_on_hub(PUBLISHED)
        self.check(PUBLISHED, [read(clip) for clip in CLIPS[:2]], "--model", "xcodec2")


if __name__ == "__main__":
    unittest.main()
