"""Trains a tiny language model for a few steps on packed sequences: python examples/train_speech_lm.py train.parquet"""

import json
import sys

import datasets
import pyarrow.parquet
import torch
from torch import nn

STEPS = 8
WIDTH = 64
HEADS = 2
IGNORED = -100


def collate(rows: list[dict[str, list[int]]]) -> dict[str, torch.Tensor]:
    """Pads rows to `[batch, time]`. Positions start again with each sequence, and none predicts the next one."""
    shape = (len(rows), max(len(row["input_ids"]) for row in rows))
    ids, positions = torch.zeros(shape, dtype=torch.long), torch.zeros(shape, dtype=torch.long)
    for index, row in enumerate(rows):
        ids[index, : len(row["input_ids"])] = torch.tensor(row["input_ids"])
        positions[index, : len(row["input_ids"])] = torch.cat([torch.arange(length) for length in row["lengths"]])
    return {"input_ids": ids, "position_ids": positions, "labels": ids.masked_fill(positions == 0, IGNORED)}


class TinyModel(nn.Module):
    def __init__(self, vocab_size: int, longest: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocab_size, WIDTH)
        self.positions = nn.Embedding(longest, WIDTH)
        self.block = nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, dropout=0, batch_first=True)
        self.head = nn.Linear(WIDTH, vocab_size)

    def forward(self, ids: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        """Maps `[batch, time]` to logits `[batch, time, vocabulary]`. An id sees only its own sequence so far."""
        time = torch.arange(ids.shape[1])
        distance = time[:, None] - time[None, :]
        hidden = (distance < 0) | (distance > positions[:, :, None])
        frames = self.block(self.tokens(ids) + self.positions(positions), hidden.repeat_interleave(HEADS, 0))
        logits: torch.Tensor = self.head(frames)
        return logits


def main(path: str) -> None:
    torch.manual_seed(0)
    layout = json.loads(pyarrow.parquet.read_metadata(path).metadata[b"speechtok.recipe"])["sequences"]
    if "pack" not in layout:
        sys.exit(f"{path} is not packed. Export it with --pack.")
    rows = datasets.load_dataset("parquet", data_files=path, split="train")
    loader = torch.utils.data.DataLoader(rows, batch_size=2, shuffle=True, collate_fn=collate)
    model = TinyModel(layout["vocabSize"], layout["pack"])
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    for step, batch in zip(range(1, STEPS + 1), loader, strict=False):
        logits = model(batch["input_ids"], batch["position_ids"])
        loss = nn.functional.cross_entropy(logits[:, :-1].flatten(0, 1), batch["labels"][:, 1:].flatten())
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main(sys.argv[1])
