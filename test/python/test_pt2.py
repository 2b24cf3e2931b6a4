"""Exports models with torch.export, and checks that speechtok gives what PyTorch does, or refuses by name."""

import json
import sys
import unittest
import warnings
import zipfile

import numpy as np
import torch
from support import CLIPS, ROOT, CommandTest, arrays_of, read, relative_error
from torch import nn
from torch.export import Dim
from torch.nn import functional
from transformers import DacModel, Wav2Vec2Model

sys.path.insert(0, str(ROOT / "models"))
import export_torchscript as exporter

SPEECH = read(ROOT / "test/golden/codec/audio/long.flac")[8000:]
GOLDEN = ROOT / "test/golden/ssl"
ENCODER = {"sampleRate": 16000, "hop": 320, "minSamples": 400, "layer": 1, "normalize": False}
DEVICES = {"cpu": "bin/speechtok.js", "cuda": "test/stand-in/run.js"}


class Around(nn.Module):
    """A module whose forward is `function(self, samples)`, and which holds the given parts."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part if isinstance(part, nn.Module) else nn.Buffer(part))

    def forward(self, samples):
        return self.function(self, samples)


def over_frames(function, **parts):
    """An encoder that applies `function(self, x)` to the [batch, 16, frames] of a convolution."""
    torch.manual_seed(0)
    conv = nn.Conv1d(1, 16, 400, 320)
    return Around(lambda self, x: function(self, self.conv(x[:, None] * 9)).transpose(1, 2), conv=conv, **parts).eval()


@torch.library.custom_op("mine::double", mutates_args=())
def custom_double(x: torch.Tensor) -> torch.Tensor:
    return 2 * x


custom_double.register_fake(torch.empty_like)


class ExportTest(CommandTest):
    def export(self, model, description=ENCODER, length=Dim.DYNAMIC, batch=Dim.STATIC, decompose=False):
        example = torch.zeros(1 if batch is Dim.STATIC else 2, 16000)
        program = torch.export.export(model, (example,), dynamic_shapes=({0: batch, 1: length},))
        program = program.run_decompositions() if decompose else program
        torch.export.save(program, self.folder / "model.pt2", extra_files={"speechtok.json": json.dumps(description)})
        return self.folder / "model.pt2"

    def run_on(self, device, command, clips, *flags):
        out = self.folder / "out.npz"
        run = self.speechtok(
            command, *map(self.wav, clips), *flags, "--device", device, "--out", out, program=DEVICES[device]
        )
        self.assertNotIn("self-check", run.stderr)
        return arrays_of(out)

    def check_features(self, model, lengths=(3000, 16000, 40_001), devices=("cpu",), **options):
        clips, path = [SPEECH[:length] for length in lengths], self.export(model, **options)
        with torch.no_grad():
            expected = [model(torch.from_numpy(clip)[None])[0].numpy() for clip in clips]
        for device in devices:
            for ours, theirs in zip(self.run_on(device, "features", clips, "--encoder", path), expected, strict=True):
                self.assertLess(relative_error(ours, theirs), 1e-5)

    def refusal(self, path, samples=16000, status=1):
        clips = [self.wav(SPEECH[:samples])] + [self.wav(SPEECH[:16000])] * (status == 3)
        return self.speechtok(
            "features", *clips, "--encoder", path, "--out", self.folder / "x.npz", status=status
        ).stderr


class WholeModels(ExportTest):
    def test_the_exporter_gives_the_golden_features_of_each_kind_of_encoder(self):
        for name in ["hubert-base-kmeans", "hf-wavlm", "wav2vec2-finetuned"]:
            check = json.loads((GOLDEN / name / "case.json").read_text())["checks"][0]
            source, out = GOLDEN / name / check["encoder"], self.folder / "encoder.pt2"
            self.assertEqual(
                exporter.main(["encoder", str(source), "--layer", str(check["layer"]), "--out", str(out)]), 0
            )
            with zipfile.ZipFile(out) as archive:
                self.assertFalse(any(str(ROOT).encode() in archive.read(member) for member in archive.namelist()))
            clips = [*(GOLDEN / path for path in check["audio"]), self.wav(SPEECH[:400])]
            *actual, shortest = self.arrays("features", *clips, "--encoder", out)
            self.assertEqual(len(shortest), 1)
            for ours, expected in zip(actual, arrays_of(GOLDEN / name / check["features"]), strict=True):
                np.testing.assert_allclose(ours, expected, atol=1e-4, err_msg=name)

    def test_wav2vec2_from_transformers_gives_the_tokens_of_pytorch(self):
        self.require_on_hub("facebook/wav2vec2-base-960h")
        whole = Wav2Vec2Model.from_pretrained("facebook/wav2vec2-base-960h").eval().requires_grad_(False)
        del whole.encoder.layers[10:]
        model = Around(lambda self, x: self.whole(x).last_hidden_state, whole=whole)
        centres = ROOT / "models/wav2vec2_base_l10_km500.npy"
        flags = ["--encoder", self.export(model, ENCODER | {"layer": 10, "normalize": True, "normalizeEps": 1e-7})]
        clips = [SPEECH[:3001], *map(read, CLIPS[:2])]
        expected = []
        for clip in clips:
            features = model(torch.from_numpy((clip - clip.mean()) / np.sqrt(clip.var() + 1e-7))[None])[0]
            expected.append(
                torch.cdist(features.double(), torch.from_numpy(np.load(centres)).double()).argmin(1).tolist()
            )
        for device in DEVICES:
            actual = self.run_on(device, "tokenize", clips, *flags, "--quantizer", centres)
            self.assertEqual([tokens.tolist() for tokens in actual], expected)

    def test_dac_from_transformers_is_a_whole_tokenizer_in_either_kind_of_export(self):
        dac = DacModel.from_pretrained(ROOT / "test/golden/codec/dac-hf/model").eval().requires_grad_(False)
        model = Around(lambda self, x: self.dac.encode(x[:, None]).audio_codes, dac=dac)
        description = {"sampleRate": 16000, "hop": 320, "minSamples": 640, "codebookSize": dac.config.codebook_size}
        traced = self.folder / "dac.ts.pt"
        with warnings.catch_warnings(action="ignore"):
            torch.jit.trace(model, torch.zeros(1, 16000)).save(
                traced, _extra_files={"speechtok.json": json.dumps(description)}
            )
        clips = [SPEECH[:length] for length in (640, 9999, 48_000)]
        expected = [model(torch.from_numpy(clip)[None])[0].tolist() for clip in clips]
        for path in [self.export(model, description, batch=Dim.DYNAMIC), traced]:
            for device in DEVICES:
                actual = self.run_on(device, "tokenize", clips, "--codec", path)
                self.assertEqual([codes.tolist() for codes in actual], expected, (path, device))


def writes_through_a_view(self, x):
    x.transpose(1, 2).reshape(-1, 16).mul_(2)
    x.view(-1)[:5] = 7
    x[:, :4] += 1
    return x


def builds_its_weight(self, x):
    weight = self.weight.clone()
    weight[0] = 1
    return functional.conv1d(x, weight)


def without_gradients(self, x):
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        scale = x.abs().amax(1, keepdim=True)
    return x / scale


def attends(self, x):
    heads = x.transpose(1, 2).view(x.shape[0], -1, 2, 8).transpose(1, 2)
    mixed = functional.scaled_dot_product_attention(heads, heads, heads, scale=0.9)
    return mixed.transpose(1, 2).reshape(x.shape[0], -1, 16).transpose(1, 2)


def makes_tensors(self, x):
    steps = torch.arange(x.shape[2], device="cpu")
    masked = x.masked_fill(self.mask[:, None], -torch.inf).softmax(1)
    return masked[:, self.order] * torch.tensor([2.0]) + (steps % 3).to("cpu", torch.float32) / (x.shape[2] // 2 + 1)


def spectrum(self, samples):
    bins = torch.stft(samples, 400, 320, window=self.window, return_complex=True) * 1j
    return torch.cat([bins.real, self.nothing.new_zeros(1, 0, bins.shape[2]), bins.imag], 1).transpose(1, 2)


class Operators(ExportTest):
    def test_graphs_that_write_in_place_or_nest(self):
        for function in [writes_through_a_view, builds_its_weight, without_gradients, attends]:
            with self.subTest(function.__name__):
                self.check_features(over_frames(function, weight=torch.linspace(-1, 1, 256).view(16, 16, 1)))

    def test_device_constants_follow_the_run_and_buffers_keep_their_types(self):
        parts = {"mask": torch.arange(16) % 5 == 0, "order": torch.arange(16).flip(0)}
        self.check_features(over_frames(makes_tensors, **parts), devices=DEVICES)

    def test_a_trace_follows_the_device_too(self):
        model, path = over_frames(lambda self, x: x + torch.ones(16, 1, device="cpu")), self.folder / "traced.pt"
        with warnings.catch_warnings(action="ignore"):
            torch.jit.trace(model, torch.zeros(1, 16000)).save(
                path, _extra_files={"speechtok.json": json.dumps(ENCODER)}
            )
        on_cpu, on_stand_in = (
            self.run_on(device, "features", [SPEECH[:9000]], "--encoder", path) for device in DEVICES
        )
        np.testing.assert_allclose(on_stand_in, on_cpu, atol=1e-5)

    def test_complex_numbers_and_an_empty_buffer(self):
        self.check_features(Around(spectrum, window=torch.hann_window(400), nothing=torch.zeros(0)))

    def test_common_layers_as_they_are_exported_and_decomposed(self):
        layers = nn.Sequential(
            nn.BatchNorm1d(16),
            nn.ReLU(inplace=True),
            nn.utils.parametrizations.weight_norm(nn.Conv1d(16, 16, 3, padding="same", groups=4)),
            nn.Dropout(),
            nn.GroupNorm(4, 16),
            nn.ConvTranspose1d(16, 16, 4, 2),
            nn.AvgPool1d(2),
            nn.Conv1d(16, 32, 3, padding=1, padding_mode="reflect"),
            nn.GLU(1),
        )
        block = nn.TransformerEncoderLayer(16, 2, 32, activation="gelu", batch_first=True)
        model = over_frames(lambda self, x: self.block(self.layers(x).mT).mT, layers=layers, block=block)
        for decompose in [False, True]:
            with self.subTest(decompose=decompose):
                self.check_features(model, decompose=decompose)


class Refusals(ExportTest):
    def test_what_is_not_pure_or_not_known(self):
        for function, message in [
            (lambda self, x: x + torch.randn_like(x), "random numbers in aten::randn_like"),
            (lambda self, x: functional.dropout(x, training=True), r"random numbers in aten::dropout.*eval\(\)"),
            (lambda self, x: x + self.seen.add_(1), "changes its own tensor seen"),
            (lambda self, x: functional.batch_norm(x, self.seen, self.seen, training=True), "running statistics"),
            (lambda self, x: custom_double(x), "torch.ops.mine.double"),
            (lambda self, x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)), "higher_order.cond"),
        ]:
            with self.subTest(message):
                seen = torch.ones(16 if "running" in message else 1)
                self.assertRegex(self.refusal(self.export(over_frames(function, seen=seen))), message)

    def test_a_length_that_the_graph_was_not_made_for_is_set_aside(self):
        plain = over_frames(lambda self, x: x)
        branching = over_frames(lambda self, x: x + 1 if x.shape[2] % 2 else x)
        for model, length, samples, message in [
            (plain, Dim.DYNAMIC(min=2000, max=20_000), 20_001, "at most 20000.*--max-chunk 20000"),
            (plain, Dim.DYNAMIC(min=2000, max=20_000), 1999, "at least 2000"),
            (plain, Dim.STATIC, 16_001, "exactly 16000.*dynamic_shapes"),
            (Around(lambda self, x: x.view(1, -1, 320)), 320 * Dim("frames"), 16_001, "only for sizes of 320 n"),
            (branching, Dim.AUTO, 16_320, r"only for inputs where .*input\.size\(\)\[1\]"),
        ]:
            with self.subTest(message):
                self.assertRegex(self.refusal(self.export(model, length=length), samples, status=3), message)


if __name__ == "__main__":
    unittest.main()
