// Whether the predictions hold, and how training went.

const pointRecords = (all, x, y) => all.flatMap((s) => s.points.map((p) => ({ series: s.name, [x]: p.x, [y]: p.y })));

// The Bhatia-Davis bound: everyone is at one end of the scale or at the other.
function mostAllowed() {
  const half = (scale.max - scale.min) / 2;
  return series(101, (i) => ({ x: scale.min + half * (1 - Math.cos((i * Math.PI) / 100)), y: half * Math.sin((i * Math.PI) / 100) }));
}

function scatterFigure(basis) {
  const points = figures.scatter, bounded = scale.likelihood !== "comparisons", predicted = basis === "predicted";
  function point({ [basis]: [x, y], item }) {
    const [p, r] = listedItems().get(item) ?? [], about = p ? `: ${(p.brief ?? title(p)).slice(0, 120)}` : "";
    return { x, y, tip: `mean ${fixed(x)}, disagreement ${fixed(y)}${about}`, act: p && (() => reveal(p, r)) };
  }
  const kinds = [{ name: "contested (predicted)", hue: "predicted", shape: 3, r: 3, opacity: 0.8 }, { name: "not contested", hue: "calm", r: 2.2, opacity: 0.55, behind: true }]
    .map((kind) => ({ ...kind, points: points.filter((p) => !p.contested === Boolean(kind.behind) && p[basis]).map(point).sort((a, b) => b.y - a.y) })).filter((kind) => kind.points.length > 0);
  const all = present([
    kinds,
    bounded && { name: "the most that the scale allows", hue: "muted", line: true, r: 0, points: mostAllowed() },
    predicted && figures.threshold != null && { name: "threshold", hue: "muted", line: true, dashed: true, r: 0, points: [scale.min, scale.max].map((x) => ({ x, y: figures.threshold })) },
  ]);
  return {
    of: predicted ? "predicted" : "rated",
    caption: [`Each point is a response${points.length < figures.listing.of ? `, from a sample of ${whole(points.length)} of ${whole(figures.listing.of)}` : ""}; click one to open it. `,
      bounded && "Near the ends of the scale there is little room to disagree, so the mean alone explains much of the disagreement."],
    method: [bounded && "On the arch, everyone is at one end of the scale or the other. ",
      predicted ? "Responses above the threshold are contested. " : "Here the standard deviation divides by n. The colours are still the model's predictions. ",
      predicted && scale.likelihood === "gaussian" && "A Gaussian model does not know the scale's ends, and may stray past the arch."],
    records: () => pointRecords(kinds, "mean", "disagreement"),
    draw: (width) => plot(width, {
      all, height: Math.min(400, width), x: { label: ratingAxis(predicted ? "predicted mean" : "mean rating") },
      y: { label: predicted ? "predicted disagreement" : "standard deviation of the ratings", spans: [0] },
    }),
  };
}

// Each kind of calibration has a heading, two axes, and how to read it.
const calibrations = {
  mean: ["Are the predicted means right?", "predicted mean", "mean rating", "A point above the diagonal would mean that the predictions are too low."],
  disagreement: ["Is the predicted disagreement right?", "predicted disagreement", "standard deviation of the ratings", "A point above the diagonal would mean that people disagree more than predicted."],
  intervals: ["Do the intervals hold their share?", "share that an interval should hold", "share of the ratings", "A point below the diagonal would mean that the model is too sure."],
  shares: ["Are the predicted shares right?", "predicted share of a level", "share of the ratings at that level", "A point above the diagonal would mean that a level is chosen more than predicted."],
  votes: ["Are the predicted preferences right?", "the favourite's predicted share", "its share of the votes", "A point below the diagonal would mean that the model is too sure."],
};

function calibrationFigure({ of, bins, ruling }) {
  const [, across, up, reading] = calibrations[of], ticks = !["mean", "disagreement"].includes(of) && { spell: percent }, spell = ticks ? percent : fixed;
  const stepped = bins.some((b) => Math.abs(b.adjusted - b.observed) > 0.005), ends = bins.flatMap((b) => [b.predicted, b.observed]);
  const line = (name, field, look) => ({
    name, ...look, line: true, points: bins.map((b) => ({ x: b.predicted, y: b[field], low: b.low, high: b.high, tip: `predicted ${spell(b.predicted)}, ${name || "observed"} ${spell(b[field])}` })),
  });
  const all = present([
    { hue: "muted", line: true, dashed: true, r: 0, points: [Math.min(...ends), Math.max(...ends)].map((x) => ({ x, y: x })) },
    line(stepped && "inside the interval", "observed", style(0)), stepped && line("adjusted for the scale's steps", "adjusted", style(1)),
  ]);
  const worst = bins.map((b) => [b.predicted, b.adjusted ?? b.observed]).sort((a, b) => Math.abs(b[0] - b[1]) - Math.abs(a[0] - a[1]))[0];
  return {
    caption: [strong(ruling || `At worst, the ${stepped ? "adjusted " : ""}share is ${spell(worst[1])} where ${spell(worst[0])} was predicted.`), " ",
      stepped ? "Judge by the adjusted line." : reading],
    method: of !== "intervals" ? "The predictions are sorted into bins of equal size, and each point sets a bin's average against what people said. The vertical lines are 95% intervals."
      : stepped && "On a scale of few levels an interval holds a whole level or none of it, so the plain share jumps even for a perfect model. The adjusted share counts a level on the edge in part.",
    records: () => bins, draw: (width, paper) => plot(width, { all, height: paper ? 400 : 270, x: { label: across, ...ticks }, y: { label: up, ...ticks } }),
  };
}

function curveFigure(stage) {
  const epochs = figures.curve.filter((e) => e.stage === stage), ensembles = [...new Set(epochs.map((e) => e.tower))];
  const point = (name, e, y) => ({ x: e.epoch, y, tip: `${name}, epoch ${e.epoch}: ${fixed(y, 3)}` });
  const all = ensembles.flatMap((ensemble, t) => [["held out", "held_out_loss"], ["training", "loss"]].map(([kind, field]) => {
    const name = ensembles.length > 1 ? `ensemble ${ensemble}, ${kind}` : kind, dashed = field === "loss";
    const points = epochs.filter((e) => e.tower === ensemble && e[field] != null).map((e) => point(name, e, e[field]));
    return { name, ...style(t), line: true, dashed, r: points.length > 1 ? 0 : 2.5, points };
  }));
  const kept = epochs.filter((e) => e.kept);
  all.push({ name: "kept", hue: "ink", shape: 3, r: 5, points: kept.map((e) => point("kept", e, e.held_out_loss ?? e.loss)) });
  return {
    caption: [figures.curve.some((e) => e.kept) && strong(kept.length > 0 ? "Diamonds mark the epochs whose weights were kept. " : "No epoch improved on the starting weights, so those were kept. "), "A held-out line that turns upwards shows overfitting."],
    method: "An epoch is one pass over the training data. Each output, such as an attribute's mean or its disagreement, keeps the epoch that did best for it on held-out data, in each ensemble of networks.",
    records: () => pointRecords(all, "epoch", "loss"),
    draw: (width) => plot(width, { all: all.filter(({ points }) => points.length > 0), x: { label: "epoch", integers: true }, y: { label: "loss" } }),
  };
}

views.checks = (view) => {
  for (const c of figures.calibration) figure(view, `calibration-${c.of}`, calibrations[c.of][0], "", () => calibrationFigure(c));
  const basis = menu("points", "From", () => [["predicted", "the predictions"], ...(figures.scatter.some((p) => p.observed) ? [["observed", "the ratings"]] : [])]);
  figure(view, "scatter", "How does disagreement depend on the mean?", "wide", () => scatterFigure(basis.value()), [basis]);
  for (const stage of new Set(figures.curve?.map((e) => e.stage))) {
    const whose = { pooled: "everyone's ratings", groups: "each group's ratings", people: "viewpoints" }[stage] ?? stage;
    figure(view, `learning-${stage}`, `Learning curve: ${whose}`, "half", () => curveFigure(stage));
  }
};
