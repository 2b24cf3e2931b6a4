"""Checks Mimi against transformers: the published weights, other layouts, awkward lengths and long recordings."""

import json
import unittest

import numpy as np
import torch
from support import ROOT, CommandTest, arrays_of, read
from transformers import MimiConfig, MimiModel

SPEECH = read(ROOT / "test/golden/codec/mimi-hf/audio/16s-24khz.flac")
PUBLISHED = ROOT / "test/golden/real/mimi"
SMALL = {
    "hidden_size": 32,
    "upsample_groups": 32,
    "num_filters": 4,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "intermediate_size": 48,
    "num_quantizers": 4,
    "codebook_size": 16,
    "codebook_dim": 8,
    "vector_quantization_hidden_dimension": 8,
}


def latents_of(model, clip):
    """What the quantizer is given in one unstreamed call, as [frames, width]."""
    return model.encoder(torch.from_numpy(clip)[None, None]).latents[0].T


class Mimi(CommandTest):
    def random_model(self, options):
        torch.manual_seed(0)
        model = MimiModel(MimiConfig(**{**SMALL, **options})).eval().requires_grad_(False)
        # With the initial weights, attention would count for nothing, and so would a fault in its window.
        for name, tensor in model.state_dict().items():
            if name.endswith(("scale", "cluster_usage", "layernorm.weight")):
                tensor.uniform_(0.5, 1.5)
            else:
                tensor.normal_(std=tensor[0].numel() ** -0.5 if tensor.dim() > 1 else 0.1)
        model.save_pretrained(self.folder / "model")
        return model

    def check(self, options, lengths):
        model = self.random_model(options)
        codec = ["--codec", self.folder / "model"]
        clips = [np.resize(SPEECH[24000:], length) for length in lengths]
        actual = self.arrays("features", *(self.wav(clip, 24000) for clip in clips), *codec)
        for clip, ours in zip(clips, actual, strict=True):
            np.testing.assert_allclose(ours, latents_of(model, clip), atol=1e-4, err_msg=f"{len(clip)} samples")

        codes = [torch.randint(16, (4 - index % 3, len(frames))) for index, frames in enumerate(actual)]
        np.savez(self.folder / "codes.npz", *codes)
        self.speechtok("decode", self.folder / "codes.npz", *codec, "--out", self.folder)
        for index, given in enumerate(codes):
            expected = model.decode(given[None]).audio_values[0, 0]
            np.testing.assert_allclose(read(self.folder / f"arr_{index}.wav"), expected, atol=1e-4)

    def test_each_layout_at_awkward_lengths(self):
        for options in [
            {},
            {"sliding_window": 5, "head_dim": 6, "num_semantic_quantizers": 2, "upsampling_ratios": [5, 3]},
            {"codebook_dim": 32, "vector_quantization_hidden_dimension": 32, "num_residual_layers": 2},
            {"rope_parameters": {"rope_type": "default", "rope_theta": 50.0}, "use_conv_shortcut": True},
        ]:
            with self.subTest(options):
                self.check(options, [1, 2, 959, 960, 961, 1920, 1921, 22_401, 90_241])

    def test_a_recording_of_several_batches_equals_the_whole_run(self):
        # A frame has 16 samples here, so transformers can still take these 4,500 frames in one call.
        self.check({"upsampling_ratios": [4, 2]}, [72_001, 3000])

    def test_the_published_weights_give_the_golden_codes_and_the_waveform_of_transformers(self):
        self.require_on_hub("kyutai/mimi")
        case = json.loads((PUBLISHED / "case.json").read_text())
        clips = [PUBLISHED.parent / path for path in case["checks"][0]["audio"]]
        actual = self.arrays("tokenize", *clips, "--model", "mimi")
        ties = {(tie["index"], tie["codebook"], tie["frame"]) for tie in case["nearTies"]}
        for index, (ours, expected) in enumerate(zip(actual, arrays_of(PUBLISHED / "codes.npz"), strict=True)):
            self.assertEqual(ours.shape, expected.shape)
            # A near tie that falls the other way changes the later codebooks of its frame too.
            for frame in np.flatnonzero((ours != expected).any(0)):
                self.assertIn((index, np.argmax(ours[:, frame] != expected[:, frame]), frame), ties)

        self.speechtok("decode", self.folder / "out.npz", "--index", 2, "--out", self.folder / "long.wav")
        model = MimiModel.from_pretrained("kyutai/mimi").eval().requires_grad_(False)
        expected = model.decode(torch.from_numpy(actual[2])[None]).audio_values[0, 0]
        np.testing.assert_allclose(read(self.folder / "long.wav"), expected, atol=1e-4)


if __name__ == "__main__":
    unittest.main()
