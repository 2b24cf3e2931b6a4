"""Checks the command line against transformers and fairseq's own sample, on released weights from the Hub."""

import json
import unittest

import numpy as np
import torch
from support import CLIPS, ROOT, SHARED_DATA, CommandTest, read, relative_error
from transformers import AutoModel, Wav2Vec2FeatureExtractor, Wav2Vec2Model

FAIRSEQ_SAMPLES = SHARED_DATA / "upstream/fairseq_hubert"
WAV2VEC2 = "facebook/wav2vec2-base-960h"


class RealWeights(CommandTest):
    @classmethod
    def setUpClass(cls):
        extractor = Wav2Vec2FeatureExtractor.from_pretrained(WAV2VEC2)
        model = Wav2Vec2Model.from_pretrained(WAV2VEC2)
        states = []
        with torch.inference_mode():
            for clip in CLIPS:
                inputs = extractor(read(clip), sampling_rate=16000, return_tensors="pt")
                states.append(model(inputs.input_values, output_hidden_states=True).hidden_states)
        cls.layers = [torch.cat(layer, 1)[0].numpy() for layer in zip(*states, strict=True)]

    def setUp(self):
        super().setUp()
        self.out = self.folder / "out.npy"

    def test_every_layer_of_wav2vec2_base_agrees_with_transformers(self):
        errors = []
        for layer in range(1, 13):
            self.speechtok("features", *CLIPS, "--encoder", WAV2VEC2, "--layer", layer, "--out", self.out)
            errors.append(relative_error(np.load(self.out), self.layers[layer]))
        print("relative L2 error by layer:", *(f"{error:.1e}" for error in errors))
        self.assertLess(np.max(errors), 1e-4)

    def default_preset_agreement(self, *flags, **options):
        run = self.speechtok("tokenize", *CLIPS, *flags, **options)
        self.assertNotIn("self-check", run.stderr)
        tokens = [token for line in run.stdout.splitlines() for token in json.loads(line)["tokens"]]
        centres = torch.from_numpy(np.load(ROOT / "models/wav2vec2_base_l10_km500.npy"))
        nearest = torch.cdist(torch.from_numpy(self.layers[10]).double(), centres.double()).argmin(1)
        self.assertEqual(len(tokens), len(nearest))
        return np.mean(np.array(tokens) == nearest.numpy())

    def test_the_default_preset_gives_the_nearest_codes_of_layer_10(self):
        self.assertEqual(self.default_preset_agreement(), 1)

    def test_the_default_preset_gives_them_on_the_stand_in_device(self):
        for precision, least in (("fp32", 1), ("bf16x3", 1), ("fp16", 0.99)):
            with self.subTest(precision):
                flags = ["--device", "cuda", "--precision", precision]
                agreement = self.default_preset_agreement(*flags, quiet=False, program="test/stand-in/run.js")
                self.assertGreaterEqual(agreement, least)

    def test_fast_keeps_the_tokens_of_the_default_preset(self):
        clips = [*CLIPS, ROOT / "test/golden/ssl/whisper/long.flac"]
        exact, fast = (
            np.concatenate(self.arrays("tokenize", *clips, "--device", "cpu", "--precision", precision), axis=None)
            for precision in ("fp32", "fast")
        )
        self.assertGreaterEqual(np.mean(exact == fast), 0.99)

    def test_reduced_precision_stays_near_transformers_whatever_the_company(self):
        for precision, tolerance in (("int16", 2e-3), ("bf16", 1e-2), ("int8", 2e-2)):
            with self.subTest(precision):
                flags = ["--encoder", WAV2VEC2, "--layer", 9, "--device", "cpu", "--precision", precision]
                together = self.arrays("features", *CLIPS, *flags)
                self.assertLess(relative_error(np.concatenate(together), self.layers[9]), tolerance)
                if precision != "bf16":
                    [alone] = self.arrays("features", CLIPS[1], *flags, "--threads", 1)
                    np.testing.assert_array_equal(alone, together[1])

    def test_hubert_base_gives_fairseqs_own_sample(self):
        if not FAIRSEQ_SAMPLES.exists():
            self.skipTest(f"{FAIRSEQ_SAMPLES} is absent")
        name = "facebook/hubert-base-ls960"
        self.require_on_hub(name)
        clip = FAIRSEQ_SAMPLES / "6313-76958-0021.flac"
        self.speechtok("features", clip, "--encoder", name, "--layer", 9, "--out", self.out)
        self.assertLess(relative_error(np.load(self.out), np.load(FAIRSEQ_SAMPLES / "sample.base.L9.npy")), 1e-4)


class FinalLayer(CommandTest):
    def test_final_is_the_last_hidden_state_of_pre_norm_and_post_norm_models(self):
        pre_norms = set()
        for case in ("hf-hubert", "hf-wav2vec2", "hf-data2vec", "hf-wavlm"):
            folder = ROOT / "test/golden/ssl" / case / "model"
            model = AutoModel.from_pretrained(folder)
            pre_norms.add(getattr(model.config, "do_stable_layer_norm", False))
            inputs = Wav2Vec2FeatureExtractor.from_pretrained(folder)(
                read(CLIPS[0]), sampling_rate=16000, return_tensors="pt"
            )
            with torch.inference_mode():
                expected = model(inputs.input_values).last_hidden_state[0].numpy()
            [actual] = self.arrays("features", CLIPS[0], "--encoder", folder, "--layer", "final")
            np.testing.assert_allclose(actual, expected, atol=1e-4, err_msg=case)
        self.assertEqual(pre_norms, {True, False})


if __name__ == "__main__":
    unittest.main()
