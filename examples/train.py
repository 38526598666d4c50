"""A training loop that keeps each loss for a plot, and with it the step's graph. The cure is `loss.item()`.

Usage: [torchrun --nproc-per-node 2] train.py [STEPS]. The regions need memtrace.py, and all else works without them.
"""
import os
import sys

import memtrace
import torch
from torch.utils.data import DataLoader, TensorDataset


class Trainer:
    def __init__(self) -> None:
        layers = [torch.nn.Linear(256, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 1)]
        self.model: torch.nn.Module = torch.nn.Sequential(*layers)
        if "RANK" in os.environ:
            torch.distributed.init_process_group("gloo")
            self.model = torch.nn.parallel.DistributedDataParallel(self.model)
        self.optimizer = torch.optim.Adam(self.model.parameters())
        self.losses: list[torch.Tensor] = []

    @memtrace.region("train")
    def train(self, inputs: torch.Tensor, targets: torch.Tensor) -> None:
        with memtrace.region("forward"):
            loss = (self.model(inputs) - targets).square().mean()
        with memtrace.region("backward"):
            loss.backward()
        with memtrace.region("update"):
            self.optimizer.step()
            self.optimizer.zero_grad()

    @memtrace.region("validate")
    def validate(self, inputs: torch.Tensor, targets: torch.Tensor) -> None:
        loss = (self.model(inputs) - targets).square().mean()
        self.losses.append(loss)


steps = int(sys.argv[1]) if len(sys.argv) > 1 else 600
data = TensorDataset(torch.randn(16384, 256), torch.randn(16384, 1))
loader = DataLoader(data, batch_size=256, num_workers=2, persistent_workers=True)
trainer = Trainer()
while len(trainer.losses) < steps:
    for inputs, targets in loader:
        trainer.train(inputs, targets)
        trainer.validate(*data[:128])
print(f"last loss {trainer.losses[-1].item():.3f}")
