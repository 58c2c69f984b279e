"""A checkpoint as a PyTorch module, with the arithmetic of `pluralrm score`."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from pluralrm import groups, outputs, people
from pluralrm.checkpoint import Container, StrPath
from pluralrm.errors import InputError
from pluralrm.groups import AddedGroup, Mix
from pluralrm.people import Annotators, Frame, Jury, Seats

# A threshold is a quantile of predictions, so items may sit on it. Rounding must not flag them.
FLAG_MARGIN = 2e-6
TILT_STEPS = 8
CURVATURE_REACH = 3
LEAST_REST = 0.1


class Forecast(NamedTuple):
    """Ratings' moments as [batch, audiences], and shares as [batch, audiences, levels]."""

    mean: Tensor
    variance: Tensor
    shares: Tensor | None = None


class RewardModel(nn.Module):
    """Maps embeddings to the columns of `pluralrm score`. Get one from `load`.

    Its parameters are frozen; gradients flow to the embeddings.
    """

    centre: Tensor
    inverse_scale: Tensor
    basis: Tensor

    def __init__(self, file: Container, added: list[AddedGroup]) -> None:
        super().__init__()
        self.path = file.path
        self.card: dict[str, Any] = file.section("card")
        self.checksum: str = file.metadata["checksum"]
        self._head = head = file.section("head")
        self.levels: list[float] = head.get("levels", [])
        self._trained_groups = len(head.get("groups", []))
        self.groups: list[str] = head.get("groups", []) + [group.name for group in added]
        self._group_log_var = head.get("group_log_var", []) + [group.log_var for group in added]
        #: The texts of each column that holds an index into them. The first, "", is null.
        self.labels = {o["name"]: tuple(o["labels"]) for o in outputs.OUTPUTS if "labels" in o}
        levels = [np.format_float_positional(level, trim="-") for level in self.levels]
        parts = {"groups": self.groups, "people": [""] * ("people" in head)}
        if "labels" in head:
            self.labels, self.levels = {"label": ("", *head["labels"])}, []
            parts |= {"labels": head["labels"], "levels": head["labels"]}
        else:
            del self.labels["label"]
            parts |= {"scale": [""], "levels": levels, "steps": levels}
        self._fields = list(outputs.fields(parts))
        #: The viewpoints that bridging must satisfy, as [sides, axes]. None without annotators.
        self.sides = people.sides(head["people"]) if "people" in head else None

        tensors = file.tensors
        centre, scale = tensors["input.centre"], tensors["input.scale"]
        self.dim = len(centre)
        inverse = np.divide(1, scale, out=np.zeros_like(scale), where=scale > 0)
        self.register_buffer("centre", torch.tensor(centre))
        self.register_buffer("inverse_scale", torch.tensor(inverse))
        basis = tensors.get("basis.weight", np.zeros((0, self.dim), np.float32))
        self.register_buffer("basis", torch.tensor(basis))
        guarded = "guard.weight" in tensors
        self.guard = _linear(tensors["guard.weight"], tensors["guard.bias"]) if guarded else None

        # The checkpoint's folded layer would lose digits to an embedding's outlying dimensions.
        weight = tensors["shared.weight"]
        self.trunk = _linear(weight * scale, tensors["shared.bias"] + weight @ centre.astype(float))
        self._add_outputs(file, added)
        self.requires_grad_(False)
        self.eval()

    def _add_outputs(self, file: Container, added: list[AddedGroup]) -> None:
        tensors = file.tensors
        self._has_disagreement = "log_disagreement_head.weight" in tensors
        third = "log_disagreement_head" if self._has_disagreement else "log_var_head"
        layers = [
            "mean_head",
            "log_var_head",
            third,
            "ordinal_head",
            "viewpoint_head",
            "group_head",
        ]
        layers = [name for name in layers if f"{name}.weight" in tensors]
        varying = {name for name in layers if tensors[f"{name}.weight"].any()}
        #: Whether the pooled mean depends on the item, and whether some audience's does.
        self.mean_varies = ("ordinal_head" if self.levels else "mean_head") in varying
        self.audiences_vary = bool(varying & {"viewpoint_head", "group_head"}) or any(
            group.weight.any() for group in added
        )
        self.outputs = _linear(
            np.concatenate([tensors[f"{n}.weight"] for n in layers] + [g.weight for g in added]),
            np.concatenate([tensors[f"{n}.bias"] for n in layers] + [g.bias for g in added]),
        )

    @property
    def lower_is_better(self) -> bool:
        """Whether low ratings are the good ones, as for toxicity."""
        return bool(self.card["lower_is_better"])

    def jury(self, given: StrPath | Frame | Jury) -> Jury:
        """Read a jury's file or table once, for many calls."""
        self.need_people("a jury")
        jury = given if isinstance(given, Jury) else self._seat(people.read(given))
        if jury.checksum != self.checksum:
            raise InputError(f"the jury was made with another model than {self.path}")
        return jury

    def _seat(self, rows: list[people.Row]) -> Jury:
        """Make a jury of the rows, other than those for another attribute."""
        rows = [row for row in rows if row["attribute"] in (None, self.card.get("attribute"))]
        if not rows or any(row["model"] != self.checksum for row in rows):
            raise InputError(
                f"the jury was made with another model than {self.path}, or lacks its attribute; "
                f"with this one, {people.AGAIN}"
            )
        low, high = self.span
        return Jury(rows, self._head, high - low)

    @property
    def span(self) -> tuple[float, float]:
        """The ends of the scale. Votes have none, and their means are in standard deviations."""
        low, high = self.card["scale"]["min"], self.card["scale"]["max"]
        return (low - 5, high + 5) if low == high else (low, high)

    def need_people(self, purpose: str) -> None:
        """Raise an InputError unless the model knows of annotators."""
        if self.sides is None:
            raise InputError(
                f"{purpose} needs a model that knows of annotators, and {self.path} does not: "
                "train it on ratings or votes that name theirs"
            )

    def forward(
        self,
        embedding: Tensor | ArrayLike,
        *,
        group: str | None = None,
        mix: Mix | None = None,
        jury: StrPath | Frame | Jury | None = None,
        annotator: Annotators | None = None,
        bridging: bool = False,
    ) -> dict[str, Tensor]:
        """Score embeddings of shape [..., dim] for everybody, one group, a mix or a jury.

        annotator names one person of the jury, or one for each embedding. Returns a tensor of
        shape [...] for each of score's columns; see `labels`. bridging adds that rule's reward.
        """
        audience, fields = groups.audience(group, mix), self._fields
        groups.check_known(audience, self.groups)
        if jury is not None and audience:
            raise InputError("jury names the audience, and so does group or mix; keep one")
        if jury is None and annotator is not None:
            raise InputError("annotator needs the people that it names: give jury too")
        if bridging:
            self.need_people("bridging")
            fields = [*fields, ("bridging", "bridging", 0)]
        raw = self._checked(embedding)
        rows = raw.reshape(-1, self.dim)
        with torch.autocast(raw.device.type, enabled=False):
            values = self._values(
                rows, audience, None if jury is None else self.jury(jury), annotator
            )
        return {name: values[key][:, i].reshape(raw.shape[:-1]) for name, key, i in fields}

    def _checked(self, embedding: Tensor | ArrayLike) -> Tensor:
        if self.centre.element_size() < 4:
            raise InputError(
                f"the model was cast to {self.centre.dtype}, which loses the digits that its "
                "scores need: load it again and leave it in float32. Embeddings may be of any type"
            )
        if not isinstance(embedding, Tensor):
            embedding = torch.tensor(np.ascontiguousarray(embedding, np.float32))
        raw = embedding.to(self.centre)
        if raw.shape[-1:] != (self.dim,):
            raise InputError(
                f"the embeddings have the shape {list(raw.shape)}, but the model was trained on "
                f"{self.dim} dimensions: embed the text as the training data was embedded"
            )
        bad = ~raw.reshape(-1, self.dim).isfinite().all(1)
        if bad.any():
            raise InputError(f"embedding {int(bad.nonzero()[0]) + 1} holds a NaN or an infinity")
        return raw

    def _values(
        self,
        raw: Tensor,
        audience: dict[str, float],
        jury: Jury | None,
        annotator: Annotators | None,
    ) -> dict[str, Tensor]:
        """Return each output by name, as [batch, members]."""
        x = (raw - self.centre) * self.inverse_scale
        seats = None if jury is None else jury.seats(annotator, len(raw))
        return self._decode(self.trunk(x).relu(), self._familiar(raw, x), audience, seats)

    def _decode(
        self, hidden: Tensor, familiar: Tensor, audience: dict[str, float], seats: Seats | None
    ) -> dict[str, Tensor]:
        """Return the same, given the hidden units and which rows are in distribution."""
        out, finite = self._output_layers(hidden)
        first_shift = len(self.levels) + (0 if self.sides is None else self.sides.shape[1])
        logits, axes, shifts = out[:, 3:].tensor_split([len(self.levels), first_shift], dim=1)
        if self.levels:
            pooled = self._over_levels(logits[:, None])
            by_group = self._tilt(logits, pooled, shifts)
            between = self._between(by_group.mean)
        else:
            pooled = Forecast(out[:, :1], self._bounded(out[:, 1:2]))
            between = self._between(shifts)
            by_group = Forecast(pooled.mean + shifts, self._group_variances(pooled, between))
        chosen, apart = self._mix(pooled, by_group, audience) or (pooled, between)
        among = chosen.variance * self._disagreement_share(out, pooled)
        if seats is not None:
            chosen, among = self._for_jury(logits, pooled, among, axes, seats)

        def above(variance: Tensor, flag: str) -> Tensor:
            return variance.sqrt() > float(self.card["thresholds"][flag]) * (1 + FLAG_MARGIN)

        def cause(label: str) -> int:
            shown = self.card["evidence"][label]["shown"]
            return self.labels["contested_by"].index(label if shown else "unknown")

        contested = above(among, "contested")
        by = torch.where(among <= 2 * apart, cause("groups"), cause("individuals"))
        divides = above(between, "divides_groups")
        values = {
            "mean": chosen.mean,
            "std": chosen.variance.sqrt(),
            "disagreement": among.sqrt(),
            "contested": contested,
            "unfamiliar": ~(finite & familiar)[:, None],
            "contested_by": by * contested,
            "between_groups": between.sqrt(),
            "divides_groups": divides & self.card["evidence"]["divides_groups"]["shown"],
            "mean__": by_group.mean,
            "std__": by_group.variance.sqrt(),
        }
        if self.sides is not None:
            views = self._reached(pooled.mean) * axes
            most = (pooled.variance * self._disagreement_share(out, pooled)).sqrt()
            values["viewpoint"] = views.norm(dim=1, keepdim=True).minimum(most)
            values["divides_viewpoints"] = torch.zeros_like(contested)
            if self.card["evidence"].get("divides_viewpoints", {}).get("shown"):
                values["divides_viewpoints"] = above(values["viewpoint"] ** 2, "divides_viewpoints")
            sides = axes.new_tensor(self.sides if seats is None else seats.sides)
            means = pooled.mean + (sides * views[:, None]).sum(2)
            values["bridging"] = (-means if self.lower_is_better else means).amin(1, keepdim=True)
        if chosen.shares is not None:
            values["p__"] = shares = chosen.shares[:, 0]
            values["polarization"] = _polarization(shares, shares.new_tensor(self.levels))[:, None]
        return values

    def _output_layers(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """Return the stacked outputs, and which rows did not overflow."""
        out = hidden @ self.outputs.weight.T
        finite = out.isfinite().all(1)
        # From the bias on, float64 keeps the digits of ratings far from zero. MPS has none.
        out = out.to(out.dtype if out.device.type == "mps" else torch.float64) + self.outputs.bias
        log_var = 2 * math.log(self._head["score_scale"])
        constant = [self._head["score_centre"], log_var, log_var] + [0] * (out.shape[1] - 3)
        return out.where(finite[:, None], out.new_tensor(constant)), finite

    def _bounded(self, log_var: Tensor) -> Tensor:
        return log_var.clamp(*self._head["log_var_bounds"]).exp()

    def _disagreement_share(self, out: Tensor, pooled: Forecast) -> Tensor:
        """Return the part of the variance that lies among annotators."""
        if not self._has_disagreement:
            return torch.ones_like(pooled.variance)
        z = (out[:, :1] - self._head["score_centre"]) / self._head["score_scale"]
        curve = self._head["curvature"] * z.clamp(-CURVATURE_REACH, CURVATURE_REACH).square()
        return (self._bounded(out[:, 2:3] + curve) / pooled.variance).clamp(max=1)

    def _familiar(self, raw: Tensor, x: Tensor) -> Tensor:
        least, most = self._head["familiar"]["min_length"], self._head["familiar"]["max"]
        length, distance = raw.square().sum(1), x.square().sum(1)
        residual = (distance - (x @ self.basis.T).square().sum(1)).maximum(1e-3 * distance)
        holds: Tensor = (length >= least) & (length <= most["length"])
        holds &= (distance <= most["distance"]) & (residual <= most["residual"])
        holds &= residual <= most["share"] * distance
        return holds if self.guard is None else holds & (self.guard(x) <= 0).all(1)

    def _over_levels(self, logits: Tensor) -> Forecast:
        shares, levels = logits.softmax(-1), logits.new_tensor(self.levels)
        mean = shares @ levels
        variance = (shares * (levels - mean[..., None]).square()).sum(-1)
        return Forecast(mean, variance.clamp(min=math.exp(self._head["log_var_bounds"][0])), shares)

    def _tilt(self, logits: Tensor, pooled: Forecast, shifts: Tensor) -> Forecast:
        """Move the pooled distribution by about each group's shift, and no further."""
        step = shifts / pooled.variance.clamp(min=self._head["score_scale"] ** 2 / 4) / TILT_STEPS
        levels = logits.new_tensor(self.levels) - self._head["score_centre"]

        def after(steps: Tensor | int) -> Forecast:
            return self._over_levels(logits[:, None] + (steps * step)[..., None] * levels)

        means = torch.stack([after(steps).mean for steps in range(TILT_STEPS + 1)])
        moved = (means - pooled.mean).abs()
        room = (shifts.abs() - moved[:-1]) / moved.diff(dim=0).clamp(min=1e-20)
        return after(room.clamp(0, 1).sum(0))

    def _between(self, means: Tensor) -> Tensor:
        """Return the variance of the trained groups' means."""
        means, count = means[:, : self._trained_groups], max(1, self._trained_groups)
        return (means - means.sum(1, keepdim=True) / count).square().sum(1, keepdim=True) / count

    def _group_variances(self, pooled: Forecast, between: Tensor) -> Tensor:
        # An added group's mean is less sure, so its variance does not narrow.
        narrowing = between.new_zeros(len(self.groups))
        narrowing[: self._trained_groups] = self._head["narrowing"]
        share = (between / pooled.variance).clamp(max=1)
        return pooled.variance * (narrowing * share + between.new_tensor(self._group_log_var)).exp()

    def _reached(self, mean: Tensor) -> Tensor:
        """Return how much of a person's departure shows on an item of that pooled mean."""
        z = (mean - self._head["score_centre"]) / self._head["score_scale"]
        z, reach = z.clamp(-CURVATURE_REACH, CURVATURE_REACH), self._head["people"]["reach"]
        reached: Tensor = 1 + reach[0] + reach[1] * z + reach[2] * z.square()
        return reached.clamp(0, 2)

    def _for_jury(
        self, logits: Tensor, pooled: Forecast, among: Tensor, axes: Tensor, seats: Seats
    ) -> tuple[Forecast, Tensor]:
        """Return the forecast for each row's people, and the variance among them."""
        prior, unit = self._head["people"], self._head["score_scale"]
        z = (pooled.mean - self._head["score_centre"]) / unit
        reached = self._reached(pooled.mean)
        # What each element of a person's vector multiplies, in the units of the ratings.
        features = reached * torch.cat([torch.full_like(z, unit), unit * z, axes], 1)
        known = torch.tensor(seats.known, device=z.device)
        shift = known * (features * z.new_tensor(seats.mean)).sum(1, keepdim=True)
        if self.levels:
            own = self._tilt(logits, pooled, shift)
            return own, own.variance * among / pooled.variance

        def variance(covariance: Tensor) -> Tensor:
            return (features[:, None] @ covariance @ features[..., None])[:, 0].clamp(min=0)

        explained = variance(z.new_tensor(prior["placed"]).reshape(features.shape[1], -1))
        rest = z.new_tensor(seats.noise) * (among - explained).maximum(LEAST_REST * among)
        theirs = (rest + variance(z.new_tensor(seats.covariance))).where(known, among)
        return Forecast(pooled.mean + shift, pooled.variance - among + theirs), theirs

    def _mix(
        self, pooled: Forecast, by_group: Forecast, audience: dict[str, float]
    ) -> tuple[Forecast, Tensor] | None:
        """Return the mixture and the variance of its groups' means, or None for everybody."""
        if not any(audience):
            return None
        weights = pooled.mean.new_tensor([[audience.get(name, 0) for name in [*self.groups, ""]]]).T
        means = torch.cat([by_group.mean, pooled.mean], 1)
        mean = means @ weights
        apart = (means - mean).square() @ weights
        variance = torch.cat([by_group.variance, pooled.variance], 1) @ weights + apart
        if by_group.shares is None or pooled.shares is None:
            return Forecast(mean, variance), apart
        mixed = weights.T @ torch.cat([by_group.shares, pooled.shares], 1)
        return Forecast(mean, variance, mixed), apart


def _linear(weight: ArrayLike, bias: ArrayLike) -> nn.Linear:
    # On the meta device no weights are drawn, so the caller's random numbers stay as they were.
    out_features, in_features = np.shape(weight)
    layer = nn.Linear(in_features, out_features, device="meta")
    layer.weight = nn.Parameter(torch.tensor(weight, dtype=torch.float32))
    layer.bias = nn.Parameter(torch.tensor(bias, dtype=torch.float32))
    return layer


def _polarization(shares: Tensor, levels: Tensor) -> Tensor:
    """Return the deepest valley between two levels, doubled and scaled by their distance."""
    deepest, valleys = shares.new_zeros(len(shares)), shares[:, 1:]
    for gap in range(2, len(levels)):
        valleys = valleys[:, :-1].minimum(shares[:, gap - 1 : -1])
        rims = shares[:, :-gap].minimum(shares[:, gap:])
        deepest = deepest.maximum(((rims - valleys) * (levels[gap:] - levels[:-gap])).amax(1))
    return 2 * deepest / (levels[-1] - levels[0])
