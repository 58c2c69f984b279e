"""Write reference.json: the reference head's arithmetic as PyTorch does it.

Run `python testdata/parity/make_fixture.py` to make it again. The sizes are odd,
so that the kernels' edge cases are used, and the ratings are ragged.
"""

import json
from pathlib import Path

import torch
from torch import Tensor, nn

DIM, HIDDEN, ITEMS, BATCH, STEPS = 19, 21, 26, 13, 10
FLOOR, FLOOR_WEIGHT, RATE, DECAY = 1.0, 0.01, 1e-2, 0.1


class Head(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.shared = nn.Linear(DIM, HIDDEN)
        self.mean_head = nn.Linear(HIDDEN, 1)
        self.log_var_head = nn.Linear(HIDDEN, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        h = torch.relu(self.shared(x))
        return self.mean_head(h)[:, 0], self.log_var_head(h)[:, 0]


def loss_of(head: Head, x: Tensor, scores: list[list[float]]) -> Tensor:
    mean, log_var = head(x)
    item = torch.tensor([i for i, ratings in enumerate(scores) for _ in ratings])
    y = torch.tensor([rating for ratings in scores for rating in ratings])
    normal = torch.distributions.Normal(mean[item], (log_var[item] / 2).exp())
    nll: Tensor = -normal.log_prob(y).mean()
    return nll + FLOOR_WEIGHT * torch.relu(FLOOR - log_var.exp()).mean()


def numbers(t: Tensor) -> list[float]:
    return [float(f"{v:.9g}") for v in t.detach().flatten().tolist()]


def arrays(t: dict[str, Tensor]) -> list[list[float]]:
    """The trunk's weight and bias, then those of both heads stacked."""
    return [
        numbers(t["shared.weight"]),
        numbers(t["shared.bias"]),
        numbers(torch.cat([t["mean_head.weight"], t["log_var_head.weight"]])),
        numbers(torch.cat([t["mean_head.bias"], t["log_var_head.bias"]])),
    ]


def main() -> None:
    torch.manual_seed(0)
    head, x = Head(), torch.randn(ITEMS, DIM)
    scores = [numbers(torch.randint(1, 6, (1 + i % 7,)).float()) for i in range(ITEMS)]
    fixture: dict[str, object] = {
        "torch": torch.__version__.split("+")[0],
        "dim": DIM,
        "hidden": HIDDEN,
        "batch": BATCH,
        "floor": FLOOR,
        "floor_weight": FLOOR_WEIGHT,
        "rate": RATE,
        "decay": DECAY,
        "embeddings": numbers(x),
        "scores": scores,
        "start": arrays(head.state_dict()),
        "outputs": numbers(torch.stack(head(x[:BATCH]), dim=1)),
    }
    optimiser = torch.optim.AdamW(head.parameters(), lr=RATE, weight_decay=DECAY)
    losses = []
    for step in range(STEPS):
        rows = slice(step * BATCH % ITEMS, step * BATCH % ITEMS + BATCH)
        optimiser.zero_grad()
        loss = loss_of(head, x[rows], scores[rows])
        loss.backward()
        if step == 0:
            named = head.named_parameters()
            fixture["gradients"] = arrays({n: p.grad for n, p in named if p.grad is not None})
        optimiser.step()
        losses.append(loss.item())
    fixture |= {"losses": losses, "end": arrays(head.state_dict())}
    Path(__file__).with_name("reference.json").write_text(json.dumps(fixture) + "\n")


if __name__ == "__main__":
    main()
