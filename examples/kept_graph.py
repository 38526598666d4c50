"""A training loop that sums its losses as tensors, and so keeps every step's graph. The cure is `loss.item()`.

The memory is allocated in the forward pass, which is not at fault. `memtrace --holders` leads to `total_loss`.
"""
import sys
import time

import torch


class Trainer:
    def __init__(self) -> None:
        self.model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 1))
        self.total_loss = torch.zeros(())

    def validate(self, batch: torch.Tensor) -> None:
        loss = self.model(batch).square().mean()
        self.total_loss += loss


steps = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
trainer = Trainer()
for step in range(steps):
    trainer.validate(torch.randn(128, 256))
    time.sleep(0.02)
print(f"mean loss {trainer.total_loss.item() / steps:.3f}")
