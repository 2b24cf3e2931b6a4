"""Checks w2v-BERT against transformers, and the semantic codec's variants against the benchmark's PyTorch one."""

import json
import subprocess
import sys
import unittest

import numpy as np
import torch
from safetensors.torch import save_file
from support import CLIPS, ROOT, CommandTest, read, relative_error, speechtok
from torch.nn import functional
from transformers import SeamlessM4TFeatureExtractor, Wav2Vec2BertModel

sys.path.append(str(ROOT / "bench"))
from workloads.semantic_codec import SemanticCodec

RELEASED = "facebook/w2v-bert-2.0"
CASE = ROOT / "test/golden/codec/w2vbert-semantic"
TINY = ["--encoder", CASE / "encoder", "--layer", 17]
LONG = ROOT / "test/golden/codec/audio/long.flac"
ODD = ROOT / "test/golden/codec/audio/3s.flac"


@torch.inference_mode()
def layer_17(model, samples, segment=None):
    """As MoonCast, in padded and masked segments; with no `segment`, in one piece as MaskGCT."""
    inputs = SeamlessM4TFeatureExtractor()(samples, sampling_rate=16000, return_tensors="pt")
    rows, mask = inputs.input_features[0], inputs.attention_mask[0]
    segment = segment or len(rows)
    missing = -len(rows) % segment
    padded = functional.pad(rows, (0, 0, 0, missing)).view(-1, segment, 160)
    states = model(padded, functional.pad(mask, (0, missing)).view(-1, segment), output_hidden_states=True)
    return states.hidden_states[17].flatten(0, 1)[: len(rows)].numpy()


class Conformer(CommandTest):
    def test_the_released_model_at_layer_17(self):
        self.require_on_hub(RELEASED)
        model = Wav2Vec2BertModel.from_pretrained(RELEASED)
        clips = [CLIPS[1], ODD]
        actual = self.arrays("features", *clips, "--encoder", RELEASED, "--layer", 17)
        errors = [relative_error(ours, layer_17(model, read(clip))) for ours, clip in zip(actual, clips, strict=True)]
        print("w2v-BERT 2.0, relative L2 error by clip:", *(f"{error:.1e}" for error in errors))
        self.assertLess(max(errors), 1e-4)

    def test_segments_of_any_size_and_a_lone_masked_row(self):
        model = Wav2Vec2BertModel.from_pretrained(CASE / "encoder")
        speech = read(LONG)
        for segment, filterbank_frames in [(100, 401), (100, 400), (100, 403), (2, 9), (0, 4201)]:
            samples = speech[: 240 + 160 * filterbank_frames]
            [actual] = self.arrays("features", self.wav(samples), *TINY, "--max-chunk", 320 * segment)
            np.testing.assert_allclose(actual, layer_17(model, samples, segment), atol=1e-4)


class Statistics(CommandTest):
    def test_an_npz_standardises_any_encoder(self):
        flags = ["--encoder", ROOT / "test/golden/ssl/hubert-large/encoder.pt", "--layer", 1]
        [raw] = self.arrays("features", CLIPS[0], *flags)
        mean, std = raw.mean(0, keepdims=True, dtype=np.float64), raw.std(0, keepdims=True)
        np.savez_compressed(self.folder / "stats.npz", mean=mean, std=std, count=len(raw))
        [actual] = self.arrays("features", CLIPS[0], *flags, "--stats", self.folder / "stats.npz")
        np.testing.assert_allclose(actual, (raw - mean) / std, atol=1e-5)

    def test_a_variance_of_zero_is_refused(self):
        torch.save({"mean": torch.zeros(32), "var": torch.arange(32.0)}, self.folder / "stats.pt")
        run = speechtok(
            "features", CLIPS[0], *TINY, "--stats", self.folder / "stats.pt", "--out", self.folder / "x.npz"
        )
        self.assertEqual(run.returncode, 1)
        self.assertIn("stats.pt gives a dimension a spread of zero or less", run.stderr)


class Codec(CommandTest):
    SCRIPT = """
        import { loadTokenizer } from "speechtok";
        const [encoder, quantizer, clip] = process.argv.slice(1);
        const tokenizer = await loadTokenizer({ encoder, layer: 17, quantizer, maxChunk: 6400, quiet: true });
        const { tokens, vectors } = await tokenizer.tokenize(clip, { vectors: true });
        console.log(JSON.stringify([[...tokens], [...vectors.data]]));
    """

    def test_tokens_and_vectors_of_each_variant(self):
        [features] = self.arrays("features", ODD, *TINY, "--max-chunk", 6400)
        for code_width, stages, timbre in [(8, 1, False), (4, 3, False), (32, 2, False), (8, 1, True)]:
            torch.manual_seed(0)
            codec = SemanticCodec(32, width=20, hidden=36, blocks=2, codes=40, code_width=code_width, stages=stages)
            path = self.folder / "codec.safetensors"
            save_file(codec.state | ({"timbre_linear.bias": torch.zeros(1)} if timbre else {}), path)
            encoded = codec.encode(torch.from_numpy(features))
            tokens, vectors = codec.quantize(functional.layer_norm(encoded, (32,)) if timbre else encoded)
            command = ["node", "--input-type=module", "-e", self.SCRIPT, CASE / "encoder", path, ODD]
            actual = json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)
            self.assertEqual(actual[0], tokens.flatten().tolist())
            np.testing.assert_allclose(actual[1], vectors.flatten(), atol=1e-5)


if __name__ == "__main__":
    unittest.main()
