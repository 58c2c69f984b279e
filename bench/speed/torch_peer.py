"""The reference head in PyTorch."""

import math
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from .files import Floats, records

warnings.filterwarnings("ignore", "The given NumPy array is not writable")


class Head(nn.Module):
    def __init__(self, dim: int, hidden: int) -> None:
        super().__init__()
        self.shared = nn.Linear(dim, hidden)
        self.mean_head = nn.Linear(hidden, 1)
        self.log_var_head = nn.Linear(hidden, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        h = torch.relu(self.shared(x))
        return self.mean_head(h).float(), self.log_var_head(h).float()


def train(
    data: Path, out: Path, variant: str, hidden: int, batch: int, epochs: int, limit: float
) -> tuple[list[float], bool]:
    """Return each epoch's rows a second, and whether all ended within limit seconds."""
    torch.manual_seed(0)
    x, y = (torch.from_numpy(np.concatenate(records(data, c))) for c in ("embedding", "scores"))
    head = Head(x.shape[1], hidden)
    optimiser = torch.optim.Adam(head.parameters(), 1e-3, fused=variant != "default" or None)

    def loss(x: Tensor, y: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=variant == "bf16"):
            mean, log_var = head(x)
        variance = log_var.exp()
        nll = 0.5 * (math.log(2 * math.pi) + log_var + (y - mean) ** 2 / variance)
        return nll.mean() + 0.01 * torch.relu(0.1 - variance).mean()  # type: ignore[no-any-return]

    step = torch.compile(loss, dynamic=False) if variant == "compile" else loss
    rates: list[float] = []
    deadline = time.perf_counter() + limit
    for _ in range(epochs):
        began, done = time.perf_counter(), 0
        for rows in torch.randperm(len(x)).split(batch):
            optimiser.zero_grad()
            step(x.index_select(0, rows), y.index_select(0, rows)).backward()
            optimiser.step()
            done += len(rows)
            if time.perf_counter() > deadline:
                return [*rates, done / (time.perf_counter() - began)], False
        rates.append(done / (time.perf_counter() - began))
    save_file(head.state_dict(), out)
    return rates, True


def scorer(checkpoint: Path, variant: str) -> Callable[[Floats], list[Floats]]:
    """Return a function from embeddings to mean and log_var."""
    tensors = load_file(checkpoint)
    hidden, dim = tensors["shared.weight"].shape
    dtype = torch.bfloat16 if variant == "bf16" else torch.float32
    head = Head(dim, hidden)
    head.load_state_dict({name: tensors[name] for name in head.state_dict()})
    head.to(dtype)  # once, where autocast would round the weights on every call

    @torch.inference_mode()
    def score(x: Floats) -> list[Floats]:
        return [out.numpy() for out in head(torch.from_numpy(x).to(dtype))]

    return score
