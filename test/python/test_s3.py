"""Checks S3Tokenizer against its package: recordings of several windows, and the published weights."""

import unittest

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from s3tokenizer import log_mel_spectrogram
from s3tokenizer.model_v2 import ModelConfig, S3TokenizerV2
from support import CLIPS, ROOT, CommandTest, read

SPEECH = read(ROOT / "test/golden/codec/audio/long.flac")
PUBLISHED = ("FunAudioLLM/CosyVoice2-0.5B", "speech_tokenizer_v2.onnx")


class S3Tokenizer(CommandTest):
    def check(self, model, clips, *flags):
        for clip, ours in zip(clips, self.arrays("tokenize", *map(self.wav, clips), *flags), strict=True):
            mel = log_mel_spectrogram(torch.from_numpy(clip))
            codes, lengths = model.quantize(mel[None], torch.tensor([mel.shape[1]]))
            self.assertEqual(len(ours), lengths[0])
            # A latent that lies on a boundary may be rounded either way.
            self.assertGreaterEqual(np.mean(ours == codes[0].numpy()), 0.998, f"{len(clip)} samples")

    def test_every_length_at_which_the_package_loses_nothing(self):
        torch.manual_seed(0)
        sizes = ModelConfig(n_audio_state=128, n_audio_head=2, n_audio_layer=2)
        model = S3TokenizerV2("speech_tokenizer_v2_25hz", sizes).eval().requires_grad_(False)
        # With the initial weights, attention would count for little, and so would a window in the wrong place.
        for parameter in model.parameters():
            if parameter.dim() > 1:
                parameter.normal_(std=1.5 * parameter[0].numel() ** -0.5)
        torch.save(model.state_dict(), self.folder / "s3.pt")
        clips = [np.resize(SPEECH, 160 * frames + 9) for frames in [2, 7, 3000, 3001, 5200, 5600, 5601, 11_000]]
        self.check(model, clips, "--codec", self.folder / "s3.pt")

    def test_the_published_weights_on_real_speech(self):
        self.require_on_hub(*PUBLISHED)
        model = S3TokenizerV2("speech_tokenizer_v2_25hz")
        model.init_from_onnx(hf_hub_download(*PUBLISHED))
        self.check(model.eval(), [read(clip) for clip in CLIPS], "--model", "s3_v2")


if __name__ == "__main__":
    unittest.main()
