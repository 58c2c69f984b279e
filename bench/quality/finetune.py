"""The encoder fine-tuned end to end, as a peer for a head on its frozen embeddings.

It reads prompt and response as a pair, and a linear layer on the tokens' mean predicts the
standardised mean rating. A sixth of the training prompts choose the learning rate and the epoch,
and then recalibrate the prediction by a line, as our own held-out folds do.
"""

import numpy as np

from .sets import Array, Columns
from .texts import ENCODER, Sample

RATES = (5e-5, 2e-4)
EPOCHS = 5
BATCH = 16
MOST_TOKENS = 192


def fine_tuned(sample: Sample) -> Columns:
    """Return the test items' predicted means."""
    import torch
    from transformers import AutoModel, AutoTokenizer, get_linear_schedule_with_warmup

    tokenizer = AutoTokenizer.from_pretrained(ENCODER, truncation_side="left")
    rows = sample.known.table.to_pylist() + sample.test.table.to_pylist()
    sides = [[row[key] for row in rows] for key in ("prompt", "response") if key in rows[0]]
    tokens = tokenizer(*sides, truncation=True, max_length=MOST_TOKENS)
    lengths = np.array([len(ids) for ids in tokens["input_ids"]])
    y = sample.known.mean
    target = torch.tensor((y - y.mean()) / y.std(), dtype=torch.float32)
    held = sample.known.prompt % 6 == 0
    train, choose, test = np.flatnonzero(~held), np.flatnonzero(held), np.arange(len(y), len(rows))

    def forward(some: Array) -> torch.Tensor:
        batch = tokenizer.pad(
            {k: [v[i] for i in some] for k, v in tokens.items()}, return_tensors="pt"
        )
        with torch.autocast("cpu", torch.bfloat16):
            states = network(**batch).last_hidden_state
        mask = batch["attention_mask"][..., None]
        return torch.as_tensor(head((states.float() * mask).sum(1) / mask.sum(1))[:, 0])

    def predict(some: Array) -> Array:
        order = np.argsort(lengths[some])
        with torch.no_grad():
            parts = [forward(part) for part in np.array_split(some[order], 1 + len(some) // 32)]
        return np.asarray(torch.cat(parts).numpy()[np.argsort(order)])

    best = -np.inf
    means: Array = np.zeros(len(test))
    for rate in RATES:
        torch.manual_seed(0)
        random = np.random.default_rng(0)
        network = AutoModel.from_pretrained(ENCODER, attention_probs_dropout_prob=0.0)
        head = torch.nn.Linear(network.config.hidden_size, 1)
        groups = [{"params": network.parameters()}, {"params": head.parameters(), "lr": 1e-3}]
        optimiser = torch.optim.AdamW(groups, rate, fused=True)
        steps = len(train) // BATCH
        schedule = get_linear_schedule_with_warmup(optimiser, steps // 2, steps * EPOCHS)
        for _ in range(EPOCHS):
            network.train()
            # Batches of roughly one length spare padding, and still mix prompts.
            order = train[np.argsort(lengths[train] * random.uniform(0.6, 1.4, len(train)))]
            batches = np.array_split(order, steps)
            for step in random.permutation(steps):
                (forward(batches[step]) - target[batches[step]]).square().mean().backward()
                torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimiser.step()
                schedule.step()
                optimiser.zero_grad()
            network.eval()
            chosen = predict(choose)
            if (merit := np.corrcoef(chosen, y[choose])[0, 1]) > best:
                best, means = merit, np.polyval(np.polyfit(chosen, y[choose], 1), predict(test))
    return {"mean": means}
