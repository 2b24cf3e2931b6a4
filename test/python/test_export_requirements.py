"""Checks what the exporter declares that it needs, and what it says where that is missing."""

import os
import re
import subprocess
import sys
import tomllib

from support import ROOT, CommandTest

SCRIPT = ROOT / "models/export_torchscript.py"


def declared():
    """Reads the script's header as PEP 723 describes."""
    block = re.search(r"(?m)^# /// script$\s((?:^#(?:| .*)$\s)+)^# ///$", SCRIPT.read_text())[1]
    return tomllib.loads(re.sub(r"(?m)^# ?", "", block))


class ExportRequirements(CommandTest):
    def complaint(self, *python_flags, **env):
        command = [sys.executable, *python_flags, SCRIPT, "repcodec", "x.pkl", "--out", self.folder / "x.ts.pt"]
        run = subprocess.run(command, env={**os.environ, **env}, capture_output=True, text=True, check=False)
        self.assertEqual(run.returncode, 1)
        self.assertNotIn("Traceback", run.stderr)
        return run.stderr

    def test_a_python_without_the_packages_is_told_to_install_those_that_are_declared(self):
        advice = self.complaint("-S")
        self.assertEqual(re.findall(r'"(.+?)"', advice), declared()["dependencies"])

    def test_an_old_pytorch_is_named(self):
        (self.folder / "torch.py").write_text('__version__ = "2.9.1"\n')
        self.assertIn("2.11 or later, and this is 2.9.1", self.complaint(PYTHONPATH=str(self.folder)))

    def test_a_pytorch_without_torchscript_is_pointed_to_pt2(self):
        (self.folder / "sitecustomize.py").write_text("import torch\ndel torch.jit.script\n")
        self.assertRegex(self.complaint(PYTHONPATH=str(self.folder)), r"can't write TorchScript.*ends in \.pt2")
