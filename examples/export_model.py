"""Exports a small tokenizer of your own, which `speechtok tokenize --codec FILE` then runs.

Usage: python export_model.py FILE.pt2
"""

import json
import sys

import torch
from torch import Tensor, nn

HOP = 320


class MyTokenizer(nn.Module):
    """Put your own model here. This one has random weights, and rounds each frame to one of 256 codes."""

    def __init__(self) -> None:
        super().__init__()
        self.frames = nn.Conv1d(1, 64, kernel_size=2 * HOP, stride=HOP, padding=HOP // 2)
        self.scores = nn.Sequential(nn.LayerNorm(64), nn.GELU(), nn.Linear(64, 256))

    def forward(self, samples: Tensor) -> Tensor:
        """Float [batch, samples] to integer [batch, codebooks, frames]."""
        scores: Tensor = self.scores(self.frames(samples.unsqueeze(1)).transpose(1, 2))
        return scores.argmax(2).unsqueeze(1)


if __name__ == "__main__":
    torch.manual_seed(0)
    model = MyTokenizer().eval()
    # Without dynamic_shapes, the graph would take only the example's length. A dynamic batch lets a GPU join clips.
    free = torch.export.Dim.DYNAMIC
    program = torch.export.export(model, (torch.zeros(2, 16000),), dynamic_shapes=({0: free, 1: free},))
    # Tracing assumes two frames or more, so that is the shortest clip.
    description = {"sampleRate": 16000, "hop": HOP, "minSamples": 2 * HOP, "codebookSize": 256}
    torch.export.save(program, sys.argv[1], extra_files={"speechtok.json": json.dumps(description)})
