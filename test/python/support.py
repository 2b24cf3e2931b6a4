"""What the tests against other implementations share."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

ROOT = Path(__file__).resolve().parents[2]
SHARED_DATA = Path(os.environ.get("SPEECHTOK_TEST_DATA") or ROOT.parent / "shared/data").resolve()
CLIPS = sorted((ROOT / "test/golden/ssl/audio").glob("*.flac"))


def speechtok(*arguments, quiet=True, cwd=None, program="bin/speechtok.js"):
    command = ["node", ROOT / program, *map(str, arguments), *["--quiet"] * quiet]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def arrays_of(path):
    with np.load(path) as archive:
        return [archive[f"arr_{index}"] for index in range(len(archive))]


def read(clip):
    return soundfile.read(clip, dtype="float32")[0]


def relative_error(actual, expected):
    assert actual.shape == expected.shape, (actual.shape, expected.shape)
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


class CommandTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def speechtok(self, *arguments, status=0, **options):
        run = speechtok(*arguments, **options)
        self.assertEqual(run.returncode, status, run.stderr)
        return run

    def arrays(self, *arguments):
        """Runs a command into an .npz, and returns an array for each input."""
        self.speechtok(*arguments, "--out", self.folder / "out.npz")
        return arrays_of(self.folder / "out.npz")

    def wav(self, samples, rate=16000):
        path = self.folder / f"{len(samples)}.wav"
        soundfile.write(path, samples, rate, subtype="FLOAT")
        return path

    def require_on_hub(self, name, file="config.json"):
        try:
            hf_hub_download(name, file)
        except (HfHubHTTPError, LocalEntryNotFoundError):
            self.skipTest(f"the Hub does not give {name} to this machine")
