"""The epochs of the default recipe in PyTorch, with all members in one product.

It is told how many epochs to run, and neither calibrates nor measures its head.
"""

from typing import Any

import torch
from torch import Tensor

from .files import Floats


def losses(out: Tensor, mean: Tensor, spread: Tensor) -> Tensor:
    """Return the sum of an item's three terms, given its ratings' mean and variance."""
    centre, log_var, log_spread = out.float().unbind(-1)
    nll = log_var + ((centre.detach() - mean) ** 2 + spread) * torch.exp(-log_var)
    return ((centre - mean) ** 2 + nll + log_spread.exp() - spread * log_spread) / 2


def fit(inputs: Floats, ratings: Floats, recipe: dict[str, Any], bf16: bool) -> None:
    torch.manual_seed(0)
    members, hidden, dim = recipe["members"], recipe["hidden"], inputs.shape[1]
    dtype = torch.bfloat16 if bf16 else torch.float32
    x, y = torch.from_numpy(inputs).to(dtype), torch.from_numpy(ratings)
    mean, spread, fold = y.mean(1), y.var(1), torch.arange(len(x)) % members
    trains = (fold != torch.arange(members)[:, None]).float()

    def forward(weights: list[Tensor], x: Tensor) -> Tensor:
        trunk, bias, heads, offsets = weights
        units = torch.relu(
            torch.addmm(bias.flatten().to(dtype), x, trunk.view(-1, dim).to(dtype).T)
        )
        return torch.baddbmm(offsets, units.float().view(len(x), -1, hidden).transpose(0, 1), heads)

    for tower in recipe["towers"]:
        shapes = [(hidden, dim), (hidden,), (hidden, 3), (1, 3)]
        weights = [(0.01 * torch.randn(members, *shape)).requires_grad_() for shape in shapes]
        averaged, step = [w.detach().clone() for w in weights], 0
        optimiser = torch.optim.AdamW(
            weights, recipe["lr"], weight_decay=tower["weight_decay"], fused=True
        )
        # Rows of a table drawn once are several times cheaper than torch.dropout.
        keep = 1 - tower["dropout"]
        masks = ((torch.rand(1024, dim) < keep) / keep).to(dtype)
        for _ in range(tower["epochs"]):
            for rows in torch.randperm(len(x)).split(recipe["batch_size"]):
                batch, first, step = x.index_select(0, rows), step * 37 % 768, step + 1
                if keep < 1:
                    batch *= masks[first : first + len(rows)]
                optimiser.zero_grad()
                each = losses(forward(weights, batch), mean[rows], spread[rows])
                (each * trains[:, rows]).mean().backward()  # type: ignore[no-untyped-call]
                optimiser.step()
                if step % 2 == 0:
                    for average, w in zip(averaged, weights, strict=True):
                        average.lerp_(w.detach(), min(1, 8 / step))
            for m in range(members):
                held = slice(m, 50_000, members)
                out = forward([w[m : m + 1] for w in averaged], x[held])
                losses(out, mean[held], spread[held]).mean().item()
