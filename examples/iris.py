"""Train a small network on Fisher's irises in PyTorch, and save it as iris.json beside this file.

The data are from the UCI Machine Learning Repository (R. A. Fisher, 1936; CC BY 4.0).
"""

from pathlib import Path

import numpy as np
import torch
from torch import nn

import verify

HERE = Path(__file__).parent

with np.load(HERE.parent / "tests" / "data" / "networks" / "data.npz") as sets:
    flowers, species = sets["iris"][::2], sets["iris_targets"][::2]  # half of them
inputs = torch.tensor((flowers - flowers.mean(0)) / flowers.std(0)).float()
targets = nn.functional.one_hot(torch.tensor(species)).float()

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(4, 2), nn.Tanh(), nn.Linear(2, 3))
criterion = nn.MSELoss()
optimizer = torch.optim.SGD(model.parameters(), lr=1.5, weight_decay=0.01)
for _ in range(20):
    optimizer.zero_grad()
    criterion(model(inputs), targets).backward()
    optimizer.step()
print(f"accuracy {(model(inputs).argmax(1) == targets.argmax(1)).float().mean():.0%}")

problem = verify.problem(
    model=model, data=(inputs, targets), criterion=criterion, optimizer=optimizer
)
problem.save(HERE / "iris.json")
