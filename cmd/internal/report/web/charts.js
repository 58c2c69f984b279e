// The charts, by Chart.js.

const colour = (name, alpha = "") => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim() + alpha;

Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, locale: "en" });
Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;

const axis = (text, more = {}) => ({
  type: "linear", title: { display: true, text, color: colour("muted") }, grid: { color: colour("line") }, border: { display: false },
  ...more, ticks: { color: colour("muted"), maxTicksLimit: 7, ...more.ticks },
});
const line = (label, data, name, more) => ({
  label, data, showLine: true, pointRadius: 0, pointStyle: "line", borderWidth: 2, borderColor: colour(name), backgroundColor: colour(name), ...more,
});

// plot draws into a panel. Spoken is what a screen reader gets in its place.
function plot(body, spoken, datasets, { legend = true, tooltip = {}, ...options }) {
  const old = body.querySelector("canvas"), canvas = html("canvas", { role: "img", "aria-label": spoken });
  if (old) Chart.getChart(old).destroy();
  body.replaceChildren(html("div", { class: "canvas" }, canvas));
  const labels = { usePointStyle: true, boxHeight: 8, color: colour("ink") };
  new Chart(canvas, { type: "scatter", data: { datasets }, options: { ...options, plugins: { legend: { display: legend, labels }, tooltip } } });
}

// The Bhatia-Davis bound: everyone is at one end of the scale or at the other.
function mostAllowed() {
  const half = (scale.max - scale.min) / 2;
  return Array.from({ length: 101 }, (_, i) => ({ x: scale.min + half * (1 - Math.cos((i * Math.PI) / 100)), y: half * Math.sin((i * Math.PI) / 100) }));
}

function scatterView(basis) {
  const { points, items } = figures.scatter, bounded = scale.likelihood !== "comparisons", predicted = basis === "predicted";
  const kinds = [
    ["groups", "contested by groups", "triangle"], ["individuals", "contested by individuals", "rect"],
    ["unknown", causeKnown ? "contested, cause unknown" : "contested", "rectRot"], [undefined, "not contested", "circle"],
  ];
  const sets = () => kinds.map(([cause, label, pointStyle]) => ({
    label, pointStyle, pointRadius: cause ? 4 : 2.5, borderWidth: 0, backgroundColor: colour(cause ?? "calm", cause ? "cc" : "88"),
    data: points.filter((p) => p.cause === cause && p[basis]).map((p) => ({ x: p[basis][0], y: p[basis][1], prompt: prompts[p.prompt] })),
  })).filter((set) => set.data.length > 0);
  const caption = [
    `Each point is a response${points.length < items ? `, from a random sample of ${whole(points.length)} of ${whole(items)}` : ""}; a click opens its prompt.`,
    bounded && "On the arch, everyone is at one end of the scale or the other. Near the ends there is little room to disagree, so the mean alone explains much.",
    predicted && scale.likelihood === "gaussian" && "A Gaussian head does not know the scale's ends, and may stray past the arch.",
    !predicted && "Here the standard deviation divides by n, and the flags are still the model's.",
  ].filter(Boolean).join(" ");
  const promptAt = (chart, [hit]) => hit && chart.data.datasets[hit.datasetIndex].data[hit.index].prompt;
  return {
    name: predicted ? "Predicted" : "Rated", caption,
    draw: (body) => plot(body, `Mean against disagreement. ${caption}`, [
      ...sets(),
      bounded && line("the most that the scale allows", mostAllowed(), "ink", { borderWidth: 1.5, pointHitRadius: 0 }),
      predicted && line("threshold", [scale.min, scale.max].map((x) => ({ x, y: figures.threshold })), "muted", { borderWidth: 1, borderDash: [5, 4] }),
    ].filter(Boolean), {
      scales: {
        x: axis(`${predicted ? "predicted mean" : "mean rating"}${scale.lowerIsBetter ? " (lower is better)" : ""}`, { bounds: "data", ticks: { includeBounds: false, maxTicksLimit: 12 } }),
        y: axis(predicted ? "predicted disagreement" : "disagreement in the ratings", { beginAtZero: true }),
      },
      tooltip: {
        filter: (_, i) => i === 0,
        callbacks: {
          title: ([hit]) => (hit?.raw.prompt ? [...title(hit.raw.prompt).replace(/\s+/g, " ")].slice(0, 70).join("") : ""),
          label: ({ raw }) => `mean ${fixed(raw.x)}, disagreement ${fixed(raw.y)}`,
        },
      },
      onClick: (_, hits, chart) => promptAt(chart, hits) && reveal(promptAt(chart, hits)),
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

function calibrationPanel({ of, points }) {
  const [heading, x, y, caption] = calibrations[of], isShare = !["mean", "disagreement"].includes(of), spell = isShare ? percent : fixed;
  const ends = [Math.min(...points.flat()), Math.max(...points.flat())], ticks = isShare ? { callback: percent } : {};
  const spoken = `${heading}. Predicted, then observed: ${points.map((point) => point.map((value) => spell(value)).join(", ")).join("; ")}.`;
  panel(byId("charts"), heading, [{
    caption,
    draw: (body) => plot(body, spoken, [
      line("bins", points.map(([x, y]) => ({ x, y })), "observed", { pointRadius: 4, pointStyle: "circle" }),
      line("perfect", ends.map((x) => ({ x, y: x })), "muted", { borderWidth: 1, borderDash: [5, 4] }),
    ], {
      legend: false, scales: { x: axis(x, { ticks }), y: axis(y, { ticks }) },
      tooltip: { callbacks: { label: ({ raw }) => `predicted ${spell(raw.x)}, observed ${spell(raw.y)}` } },
    }),
  }]);
}

function curvePanel(stage) {
  const epochs = figures.curve.filter((e) => e.stage === stage), towers = [...new Set(epochs.map((e) => e.tower))];
  const hues = ["observed", "predicted", "individuals", "groups"], shapes = ["circle", "triangle", "rect", "rectRot"];
  const datasets = () => towers.flatMap((tower, t) => [["held out", "held_out_loss", []], ["training", "loss", [5, 4]]].map(([label, field, borderDash]) => {
    const data = epochs.filter((e) => e.tower === tower && e[field] != null).map((e) => ({ x: e.epoch, y: e[field] }));
    const marks = borderDash.length === 0 || data.length === 1 ? { pointRadius: data.length > 60 ? 1.5 : 2.5, pointStyle: shapes[t % 4] } : {};
    return line(towers.length > 1 ? `tower ${tower}, ${label}` : label, data, hues[t % 4], { borderDash, borderWidth: 1.5, ...marks });
  })).filter((set) => set.data.length > 0);
  const heading = `Learning curve: ${stage === "groups" ? "the groups' heads" : "the pooled head"}`;
  const spoken = datasets().map(({ label, data }) => `${label}: from ${fixed(data[0].y, 3)} to ${fixed(data.at(-1).y, 3)} in ${count(data.length, "epoch")}`);
  panel(byId("curves"), heading, [{
    caption: "Loss before calibration. A held-out line that turns upwards shows overfitting.",
    draw: (body) => plot(body, `${heading}. ${spoken.join("; ")}.`, datasets(), { scales: { x: axis("epoch", { ticks: { precision: 0 } }), y: axis("loss") } }),
  }], "half");
}

const bases = figures.scatter.points.some((p) => p.observed) ? ["predicted", "observed"] : ["predicted"];
panel(byId("charts"), "Mean against disagreement", bases.map(scatterView), "wide");
figures.calibration.forEach(calibrationPanel);
new Set(figures.curve?.map((e) => e.stage)).forEach(curvePanel);
