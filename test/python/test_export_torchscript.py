"""Checks models/export_torchscript.py against the original implementations' outputs. Needs numpy and soundfile too."""

import contextlib
import importlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
import warnings
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from support import ROOT
from torch import Tensor

GOLDEN = ROOT / "test/golden/ssl"
FIXTURES = ROOT / "test/fixtures/checkpoints"
DATA2VEC = GOLDEN / "data2vec-repcodec"

sys.path.insert(0, str(ROOT / "models"))
exporter, soundfile = map(importlib.import_module, ("export_torchscript", "soundfile"))


@dataclass(frozen=True)
class Export:
    path: Path
    module: Any
    description: dict[str, Any]

    @staticmethod
    def load(path: Path, device: str = "cpu") -> "Export":
        extra = {"speechtok.json": ""}
        with warnings.catch_warnings(action="ignore"):
            module = torch.jit.load(path, device, _extra_files=extra)  # type: ignore[no-untyped-call]
        return Export(path, module, json.loads(extra["speechtok.json"]))

    def features(self, samples: Tensor, max_chunk: int | None = None) -> Tensor:
        """[T, D], normalising and chunking as the engine does around an export."""
        if self.description["normalize"]:
            samples = (samples - samples.mean()) / (samples.var(correction=0) + self.description["normalizeEps"]).sqrt()
        chunks = torch.split(samples, max_chunk or len(samples))
        return torch.cat([self.module(x[None])[0] for x in chunks if len(x) >= self.description["minSamples"]])

    def tokens(self, features: Tensor) -> Tensor:
        """[Q, T], by a search in float64."""
        residual = self.module(features.T[None])[0].T.double()
        stages = []
        for codes in self.module.codebook.double().reshape(-1, *self.module.codebook.shape[-2:]):
            stages.append(torch.cdist(residual, codes).argmin(1))
            residual = residual - codes[stages[-1]]
        return torch.stack(stages)


class RemovesFile:
    """Unpickling this the ordinary way deletes a file."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __reduce__(self) -> tuple[Any, ...]:
        return os.remove, (str(self.path),)


def read_audio(name: str) -> Tensor:
    return torch.from_numpy(soundfile.read(GOLDEN / name, dtype="float32")[0])


def read_arrays(path: Path) -> dict[str, Tensor]:
    with np.load(path) as arrays:
        return {name: torch.from_numpy(array) for name, array in arrays.items()}


def assert_near(actual: Tensor, expected: Tensor) -> None:
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


class ExportTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.folder / "out.pt"
        self.stderr = self.enterContext(contextlib.redirect_stderr(io.StringIO()))

    def export(self, *arguments: object) -> Export:
        self.assertEqual(exporter.main([*map(str, arguments), "--out", str(self.out)]), 0, self.stderr.getvalue())
        export = Export.load(self.out)
        self.assert_portable(export)
        return export

    def assert_portable(self, export: Export) -> None:
        self.assertIsNone(re.search(r"Device\S* = prim::Constant\[", str(export.module.inlined_graph)))
        with zipfile.ZipFile(export.path) as archive:
            for name in archive.namelist():
                self.assertNotRegex(name, r"debug_pkl$")
                self.assertNotIn(str(ROOT).encode(), archive.read(name))
                if name.endswith(".py"):
                    self.assertNotRegex(archive.read(name).decode(), r'torch\.device\(|"cpu"|"cuda')

    def assert_refused(self, message: str, *arguments: object) -> None:
        self.assertEqual(exporter.main([*map(str, arguments), "--out", str(self.out)]), 1)
        self.assertRegex(self.stderr.getvalue().splitlines()[-1], message)
        self.assertFalse(self.out.exists())

    def edited_wavlm(self, **changes: object) -> Path:
        saved = torch.load(FIXTURES / "encoders/wavlm-microsoft.pt")
        saved["cfg"] |= changes
        torch.save(saved, self.folder / "edited.pt")
        return self.folder / "edited.pt"

    def test_exports_give_every_golden_feature_and_repcodec_token(self) -> None:
        cases = sorted(set(GOLDEN.glob("*/case.json")) - {GOLDEN / "whisper/case.json"})
        self.assertGreaterEqual(len(cases), 9)
        for case in cases:
            for check in json.loads(case.read_text())["checks"]:
                with self.subTest(case=case.parent.name, layer=check["layer"], max_chunk=check.get("maxChunk")):
                    self.check_golden(case.parent, check)

    def test_whisper_is_refused_by_name(self) -> None:
        self.assert_refused("is a Whisper model", "encoder", GOLDEN / "whisper/tiny-test.pt", "--layer", 3)

    def check_golden(self, case: Path, check: dict[str, Any]) -> None:
        encoder = self.export("encoder", case / check["encoder"], "--layer", check["layer"])
        sizes = [encoder.description[field] for field in ("version", "sampleRate", "hop", "minSamples", "layer")]
        self.assertEqual(sizes, [1, 16000, 320, 400, check["layer"]])
        features = [encoder.features(read_audio(name), check.get("maxChunk")) for name in check["audio"]]
        if "features" in check:
            for actual, expected in zip(features, read_arrays(case / check["features"]).values(), strict=True):
                assert_near(actual, expected)
        if "quantizerConfig" in check:
            quantizer = self.export("repcodec", case / check["quantizer"], "--config", case / check["quantizerConfig"])
            for frames, expected in zip(features, read_arrays(case / check["tokens"]).values(), strict=True):
                self.assertEqual(quantizer.tokens(frames).tolist(), [expected.tolist()])

    def test_committed_exports_give_the_golden_tokens(self) -> None:
        encoder, quantizer = Export.load(FIXTURES / "data2vec-l3.ts.pt"), Export.load(FIXTURES / "repcodec.ts.pt")
        self.assert_portable(encoder)
        self.assert_portable(quantizer)
        tokens = quantizer.tokens(encoder.features(read_audio("audio/2414-128291-0000.flac")))
        self.assertEqual(tokens[0].tolist(), read_arrays(DATA2VEC / "tokens.npz")["arr_0"].tolist())

    def test_shards_omegaconf_and_microsoft_files_agree_with_transformers(self) -> None:
        samples = read_audio("audio/8463-294825-0005.flac")
        for source in ("hubert", "hubert-omegaconf.pt", "wavlm", "wavlm-microsoft.pt"):
            with self.subTest(source):
                encoder = self.export("encoder", FIXTURES / "encoders" / source, "--layer", 1)
                expected = np.load(FIXTURES / f"encoders/{source.partition('-')[0]}-layer1.npy")
                assert_near(encoder.module(samples[None])[0], torch.from_numpy(expected))

    def test_frame_count_is_right_at_the_edges_of_frames_and_tiles(self) -> None:
        encoder = self.export("encoder", GOLDEN / "hf-wavlm/model", "--layer", 1)
        for length in (400, 719, 720, 80_079, 80_080, 80_399, 80_400, 82_320):
            self.assertEqual(encoder.module(torch.zeros(1, length)).shape, (1, (length - 400) // 320 + 1, 48))

    def test_a_graph_follows_its_weights_to_another_device(self) -> None:
        for case in ("hf-wavlm", "hf-data2vec"):
            self.export("encoder", GOLDEN / case / "model", "--layer", 1)
            module = Export.load(self.out, "meta").module
            features = module(torch.zeros(1, 16000, device="meta"))
            self.assertEqual((features.device.type, features.shape), ("meta", (1, 49, 48)))

    def test_strided_repcodec_agrees_with_the_original_and_states_its_context(self) -> None:
        folder = FIXTURES / "repcodec"
        quantizer = self.export("repcodec", folder / "strided.pkl", "--config", folder / "strided.yaml")
        expected = read_arrays(folder / "strided.npz")
        assert_near(quantizer.module(expected["features"].T[None])[0].T, expected["projected"])
        self.assertEqual(quantizer.tokens(expected["features"]).tolist(), expected["tokens"].tolist())

        # NaN spreads to exactly the frames that depend on it, however small the weights between.
        self.assertEqual(quantizer.description["stride"], 6)
        reach = 0
        for frame in range(150, 156):
            features = torch.zeros(1, 6, 300).index_fill(2, torch.tensor(frame), torch.nan)
            touched = quantizer.module(features)[0, 0].isnan().nonzero()
            reach = max(reach, int((6 * touched - frame).abs().max()))
        self.assertEqual(quantizer.description["context"], reach)

    def test_released_layout_needs_no_config_and_warns_unless_it_is_a_release(self) -> None:
        release = shutil.copy(DATA2VEC / "repcodec.pkl", self.folder / "data2vec_large_l18.pkl")
        self.assertEqual(self.export("repcodec", release).description, {"version": 1, "context": 8, "stride": 1})
        self.assertNotIn("dilations", self.stderr.getvalue())
        self.assertEqual(
            self.export("repcodec", FIXTURES / "repcodec/two-codebooks.pkl").module.codebook.shape, (2, 7, 5)
        )
        self.assertIn("dilations", self.stderr.getvalue())

    def test_nothing_in_a_checkpoint_is_run(self) -> None:
        witness = self.folder / "witness"
        witness.touch()
        self.export("encoder", self.edited_wavlm(extra=RemovesFile(witness)), "--layer", 1)
        self.assert_no_export_from(f"__import__('os').remove('{witness}')")
        self.assertTrue(witness.exists())

    def assert_no_export_from(self, conv_layers: str) -> None:
        self.out.unlink(missing_ok=True)
        edited = self.edited_wavlm(conv_feature_layers=conv_layers)
        self.assert_refused("conv_feature_layers", "encoder", edited, "--layer", 1)

    def test_bad_input_is_refused_with_its_cause(self) -> None:
        encoder, cut, tuned = DATA2VEC / "encoder.pt", self.folder / "cut.pt", self.folder / "tuned.pt"
        cut.write_bytes(encoder.read_bytes()[:100_000])
        torch.save({"cfg": {"model": {"_name": "wav2vec_ctc", "w2v_args": None, "w2v_path": str(encoder)}}}, tuned)
        self.assert_refused("cut.pt is cut short", "encoder", cut, "--layer", 1)
        self.assert_refused("w2v_path", "encoder", tuned, "--layer", 1)
        self.assert_refused("from 1 to 4", "encoder", encoder, "--layer", 5)
        self.assert_refused("does not exist", "encoder", self.folder / "absent.pt", "--layer", 1)
        self.assert_refused("already TorchScript", "encoder", FIXTURES / "data2vec-l3.ts.pt", "--layer", 3)
        self.assert_refused("conformer", "encoder", self.edited_wavlm(layer_type="conformer"), "--layer", 1)
        self.assert_refused("does not fit its config", "encoder", self.edited_wavlm(conv_bias=False), "--layer", 1)
        self.assert_no_export_from("[(4, 10, 5)] * 10000000000")
        self.assert_refused("not a RepCodec", "repcodec", encoder)
        self.assert_refused("--config", "repcodec", FIXTURES / "repcodec/strided.pkl")

    def test_the_command_takes_a_hugging_face_name(self) -> None:
        repository, revision = self.folder / "models--owner--tiny", "0" * 40
        shutil.copytree(GOLDEN / "hf-hubert/model", repository / "snapshots" / revision)
        (repository / "refs").mkdir()
        (repository / "refs/main").write_text(revision)
        command = [sys.executable, str(ROOT / "models/export_torchscript.py"), "encoder", "owner/tiny", "--layer", "2"]
        offline = {"HF_HUB_CACHE": str(self.folder), "HF_HUB_OFFLINE": "1"}
        subprocess.run([*command, "--out", str(self.out)], env=os.environ | offline, check=True)
        features = Export.load(self.out).features(read_audio("audio/2414-128291-0000.flac"))
        assert_near(features, read_arrays(GOLDEN / "hf-hubert/features.npz")["arr_0"])

        (repository / "snapshots" / revision / "preprocessor_config.json").unlink()
        run = subprocess.run(
            [*command, "--out", str(self.out)], env=os.environ | offline, capture_output=True, text=True, check=False
        )
        self.assertNotEqual(run.returncode, 0)
        self.assertIn("preprocessor_config.json of owner/tiny is not cached", run.stderr)


if __name__ == "__main__":
    unittest.main()
