"""A head of unordered labels."""

import numpy as np
import torch
from torch import Tensor

from pluralrm.checkpoint import Container
from pluralrm.groups import AddedGroup
from pluralrm.model import FLAG_MARGIN, RewardModel, _linear
from pluralrm.people import Annotators, Jury


class LabelModel(RewardModel):
    """Gives each label's share, and the chance that two annotators differ. It has no reward."""

    def _add_outputs(self, file: Container, added: list[AddedGroup]) -> None:
        weight, bias = file.tensors["class_head.weight"], file.tensors["class_head.bias"]
        self.outputs = _linear(
            np.concatenate([weight, file.tensors.get("log_among_head.weight", 0 * weight[:1])]),
            np.concatenate([bias, file.tensors.get("log_among_head.bias", 0 * bias[:1])]),
        )

    def _values(
        self,
        raw: Tensor,
        audience: dict[str, float],
        jury: Jury | None,
        annotator: Annotators | None,
    ) -> dict[str, Tensor]:
        x = (raw - self.centre) * self.inverse_scale
        out = self.outputs(self.trunk(x).relu())
        finite = out.isfinite().all(1, keepdim=True)
        out = out.where(finite, 0).to(out.dtype if out.device.type == "mps" else torch.float64)
        shares = out[:, :-1].softmax(1)
        impurity = (1 - shares.square().sum(1, keepdim=True)).clamp(min=1e-9)
        among = impurity * out[:, -1:].clamp(max=0).exp()
        return {
            "disagreement": among,
            "contested": among > float(self.card["thresholds"]["contested"]) * (1 + FLAG_MARGIN),
            "unfamiliar": ~(finite & self._familiar(raw, x)[:, None]),
            "p__": shares,
            "label": shares.argmax(1, keepdim=True) + 1,
        }
