// Whether the predictions hold, and how training went.

const pointRecords = (all, x, y) => all.flatMap((s) => s.points.map((p) => ({ series: s.name, [x]: p.x, [y]: p.y })));

// The Bhatia-Davis bound: everyone is at one end of the scale or at the other.
function mostAllowed() {
  const half = (scale.max - scale.min) / 2;
  return series(101, (i) => ({ x: scale.min + half * (1 - Math.cos((i * Math.PI) / 100)), y: half * Math.sin((i * Math.PI) / 100) }));
}

function scatterFigure(basis) {
  const { points, items } = figures.scatter, bounded = scale.likelihood !== "comparisons", predicted = basis === "predicted";
  function point({ [basis]: [x, y], prompt: row }) {
    const p = prompts[row], about = p ? `: ${(p.brief ?? title(p)).slice(0, 120)}` : "";
    return { x, y, tip: `mean ${fixed(x)}, disagreement ${fixed(y)}${about}`, act: p && (() => reveal(p)) };
  }
  const kinds = [
    ["groups", "contested by groups", 1], ["individuals", "contested by individuals", 2],
    ["unknown", causeKnown ? "contested, cause unknown" : "contested", 3], [undefined, "not contested", 0],
  ].map(([cause, name, shape]) => ({
    name, shape, hue: cause ?? "calm", r: cause ? 3 : 2.2, opacity: cause ? 0.8 : 0.55, behind: !cause,
    points: points.filter((p) => p.cause === cause && p[basis]).map(point).sort((a, b) => b.y - a.y),
  })).filter((kind) => kind.points.length > 0);
  const all = present([
    kinds,
    bounded && { name: "the most that the scale allows", hue: "muted", line: true, r: 0, points: mostAllowed() },
    predicted && !figures.withheld && { name: "threshold", hue: "muted", line: true, dashed: true, r: 0, points: [scale.min, scale.max].map((x) => ({ x, y: figures.threshold })) },
  ]);
  const caption = [
    `Each point is a response${points.length < items ? `, from a random sample of ${whole(points.length)} of ${whole(items)}` : ""}; a click opens its prompt. `,
    bounded && "On the arch, everyone is at one end of the scale or the other. Near the ends there is little room to disagree, so the mean alone explains much. ",
    predicted && scale.likelihood === "gaussian" && "A Gaussian head does not know the scale's ends, and may stray past the arch. ",
    !predicted && "Here the standard deviation divides by n, and the flags are still the model's.",
  ];
  return {
    caption, records: () => pointRecords(kinds, "mean", "disagreement"),
    draw: (width) => plot(width, {
      all, height: Math.min(400, width),
      x: { label: `${predicted ? "predicted mean" : "mean rating"} (${scale.lowerIsBetter ? "lower" : "higher"} is better)` },
      y: { label: predicted ? "predicted disagreement" : "disagreement in the ratings", spans: [0] },
    }),
  };
}

const calibrations = {
  mean: ["Calibration of the mean", "predicted mean", "mean rating", "Responses in bins by their prediction. On the diagonal, the ratings came out as predicted."],
  disagreement: ["Calibration of disagreement", "predicted disagreement", "disagreement in the ratings", "Above the diagonal, people disagree more than predicted. A flat row of points would mean that it cannot tell."],
  intervals: ["Calibration of intervals", "share that an interval should hold", "share of the ratings in it", "Below the diagonal, the model is too sure. A scale with few levels bends this line."],
  shares: ["Calibration of shares", "predicted share at a level", "share of the ratings there", "Each response's levels, in bins by their prediction. On the diagonal, the shares came out as predicted."],
  votes: ["Calibration of preferences", "the favourite's predicted share", "its share of the votes", "Pairs in bins by their prediction. Below the diagonal, the model is too sure."],
};

function calibrationFigure({ of, points }) {
  const [, across, up, caption] = calibrations[of], ticks = !["mean", "disagreement"].includes(of) && { spell: percent }, spell = ticks ? percent : fixed;
  const all = [
    { hue: "muted", line: true, dashed: true, r: 0, points: [Math.min(...points.flat()), Math.max(...points.flat())].map((x) => ({ x, y: x })) },
    { hue: "observed", line: true, points: points.map(([x, y]) => ({ x, y, tip: `predicted ${spell(x)}, observed ${spell(y)}` })) },
  ];
  return {
    caption, records: () => points.map(([predicted, observed]) => ({ predicted, observed })),
    draw: (width, paper) => plot(width, { all, height: paper ? 400 : 270, x: { label: across, ...ticks }, y: { label: up, ...ticks } }),
  };
}

function curveFigure(stage) {
  const epochs = figures.curve.filter((e) => e.stage === stage), towers = [...new Set(epochs.map((e) => e.tower))];
  const all = towers.flatMap((tower, t) => [["held out", "held_out_loss"], ["training", "loss"]].map(([kind, field]) => {
    const name = towers.length > 1 ? `tower ${tower}, ${kind}` : kind, dashed = field === "loss";
    const points = epochs.filter((e) => e.tower === tower && e[field] != null).map((e) => ({ x: e.epoch, y: e[field], tip: `${name}, epoch ${e.epoch}: ${fixed(e[field], 3)}` }));
    return { name, ...style(t), line: true, dashed, r: dashed && points.length > 1 ? 0 : points.length > 60 ? 1.5 : 2.5, points };
  })).filter(({ points }) => points.length > 0);
  return {
    caption: "Loss before calibration. A held-out line that turns upwards shows overfitting.", records: () => pointRecords(all, "epoch", "loss"),
    draw: (width) => plot(width, { all, x: { label: "epoch", integers: true }, y: { label: "loss" } }),
  };
}

views.checks = (view) => {
  const basis = menu("points", "From", () => present([{ basis: "predicted", text: "the predictions" }, figures.scatter.points.some((p) => p.observed) && { basis: "observed", text: "the ratings" }])
    .map((option) => [option.basis, option.text]));
  figure(view, "scatter", "Mean against disagreement", "wide", () => scatterFigure(basis.value()), [basis]);
  for (const c of figures.calibration) figure(view, `calibration-${c.of}`, calibrations[c.of][0], "", () => calibrationFigure(c));
};

views.card = (view) => {
  for (const stage of new Set(figures.curve?.map((e) => e.stage))) {
    const whose = { pooled: "the pooled head", groups: "the groups' heads" }[stage] ?? stage;
    figure(view, `learning-${stage}`, `Learning curve: ${whose}`, "half", () => curveFigure(stage));
  }
};
