// An open prompt: its responses, each with strips of ratings that share one axis.

const STRIPS = 8; // groups shown before the reader asks for all
const RESPONSES = 6; // responses added at a time

const binWidth = Math.min(...scale.bins.slice(1).map((bin, b) => bin - scale.bins[b]));
// The share of the scale that one level stands for, when a density is drawn over it.
const step = (scale.bins.at(-1) - scale.bins[0]) / (scale.bins.length - 1);
const axisLow = scale.bins[0] - step / 2, axisHigh = scale.bins.at(-1) + step / 2;
const along = (x) => Math.min(100, Math.max(0, (100 * (x - axisLow)) / (axisHigh - axisLow)));
const total = (ratings) => ratings.bars.reduce((sum, [, n]) => sum + n, 0);
const level = (x) => String(+x.toPrecision(6)).replace("-", "−");

// bars draws ratings so that the share top fills the height.
function bars(ratings, height, top) {
  const n = total(ratings), width = Math.min(12, Math.max(1, (80 * binWidth) / (axisHigh - axisLow)));
  return ratings.bars.map(([bin, given]) => {
    const size = Math.max(1, ((height - 3) * given) / n / top);
    return svg("rect", { x: `${along(scale.bins[bin]) - width / 2}%`, width: `${width}%`, y: height - size, height: size },
      svg("title", {}, `${given} of ${n} rated ${scale.levels ? "" : "about "}${level(scale.bins[bin])}`));
  });
}

const diamond = (x, y) =>
  svg("svg", { class: "mark", x: `${along(x)}%`, y }, svg("path", { class: "diamond", d: "M0-6 6 0 0 6-6 0z" }));

// forecast returns the predicted share of the ratings along the axis, as [x, share].
function forecast(r) {
  if (r.shares) return r.shares.map((share, bin) => [scale.bins[bin], share]);
  const std = Math.max(r.std, step / 100), spread = (n, from, to) => Array.from({ length: n + 1 }, (_, i) => from + ((to - from) * i) / n);
  return [...spread(40, axisLow, axisHigh), ...spread(40, r.mean - 3 * std, r.mean + 3 * std)]
    .filter((x) => x >= axisLow && x <= axisHigh).sort((a, b) => a - b)
    .map((x) => [x, (step * Math.exp(-(((x - r.mean) / std) ** 2) / 2)) / (std * Math.sqrt(2 * Math.PI))]);
}

function strip({ name, height, marks, ratings, predicted, chosen }) {
  const spoken = ratings?.bars.map(([bin, n]) => `${n} at ${level(scale.bins[bin])}`).join(", ");
  return html("div", { class: chosen ? "strip chosen" : "strip" }, name,
    svg("svg", spoken ? { height, role: "img", "aria-label": `Ratings: ${spoken}` } : { height, "aria-hidden": true },
      svg("line", { x2: "100%", y1: height - 0.5, y2: height - 0.5 }), marks),
    html("span", { class: "observed" }, figures.rated && fixed(ratings?.mean)),
    html("span", { class: "predicted" }, fixed(predicted)));
}

function everyoneStrip(r) {
  const height = groups.length > 0 ? 56 : 84, curve = forecast(r);
  const given = r.ratings ? largest(r.ratings.bars.map(([, n]) => n)) / total(r.ratings) : 0;
  const top = Math.max(given, Math.min(1.5, largest(curve.map(([, share]) => share))), 1e-9);
  const y = (share) => height - ((height - 3) * share) / top;
  const marks = [
    r.ratings && bars(r.ratings, height, top),
    svg("svg", { viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none", width: "100%", height },
      svg("polyline", { points: curve.map(([x, share]) => `${along(x)},${y(share)}`).join(" ") })),
    diamond(r.mean, height - 6),
  ];
  return strip({ name: html("span", {}, "everyone"), height, marks, ratings: r.ratings, predicted: r.mean });
}

// groupStrips puts the groups in the order of their means. Of many, it starts with the highest and lowest that rated.
function groupStrips(r, chosen) {
  const cells = new Map(r.cells?.map((cell) => [cell.group, cell]));
  const mean = (g) => cells.get(g)?.mean ?? r.groups?.[g];
  const all = [...groups.keys()].filter((g) => mean(g) != null).sort((a, b) => mean(a) - mean(b));
  const pool = all.length > STRIPS && cells.size > 1 ? all.filter((g) => cells.has(g)) : all;
  const ends = new Set([...pool.slice(0, STRIPS / 2), ...pool.slice(-STRIPS / 2), chosen]);
  const few = all.filter((g) => ends.has(g));
  const draw = (g) => {
    const height = 22, ratings = cells.get(g), predicted = r.groups?.[g];
    const marks = [ratings && bars(ratings, height, 1), predicted != null && diamond(predicted, height - 7)];
    return strip({ name: fill(groupName(g), { title: groups[g].name }, []), height, marks, ratings, predicted, chosen: g === chosen });
  };
  const strips = html("div", { tabindex: -1 }, few.map(draw));
  const more = few.length < all.length && html("button", {
    type: "button", class: "plain link",
    click() { strips.replaceChildren(...all.map(draw)); more.remove(); strips.focus({ preventScroll: true }); },
  }, `Show all ${all.length} groups`);
  return { strips, more };
}

function axisStrip() {
  const ticks = scale.levels && scale.bins.length <= 11 ? scale.bins : [scale.min, (scale.min + scale.max) / 2, scale.max];
  return html("div", { class: "strip axis" },
    html("small", {}, scale.lowerIsBetter && "lower is better"),
    svg("svg", { height: 16, "aria-hidden": true }, ticks.map((x) => svg("text", { x: `${along(x)}%`, y: 12 }, level(x)))),
    html("span", { class: "observed" }, figures.rated && "rated"),
    html("span", { class: "predicted" }, "predicted"));
}

// passage shows users' text in its own direction, and folds a long one.
function passage(tag, text, language) {
  const long = text.length > 500 || text.split("\n").length > 7;
  // A language tag picks the right forms of Han characters.
  const lang = /^[a-z]{2,3}([-_]\w+)*$/i.test(language ?? "") ? language.replaceAll("_", "-") : "";
  const node = html(tag, { class: long ? "text clamp long" : "text", dir: "auto", lang }, text);
  node.classList.toggle("dialogue", text.length > 160);
  const unfold = long && html("button", {
    type: "button", class: "plain link",
    click() { unfold.textContent = node.classList.toggle("clamp") ? "Show all of it" : "Show less"; },
  }, "Show all of it");
  return [node, unfold];
}

function responseView(r, chosen) {
  const { strips, more } = groupStrips(r, chosen), v = r.votes;
  const facts = [
    r.ratings && count(total(r.ratings), "rating"),
    `disagreement ${r.ratings?.sd == null ? "" : `${fixed(r.ratings.sd)} rated, `}${fixed(r.disagreement)} predicted`,
    r.contested && "contested", r.unfamiliar && "unlike the training data", r.language,
  ];
  return html("article", { class: "response", tabindex: -1 },
    r.text && passage("p", r.text, r.language),
    html("p", { class: "muted" }, html("bdi", {}, r.id), facts.filter(Boolean).map((fact) => [" · ", html("bdi", {}, fact)])),
    v && html("p", {}, `Won ${whole(v.won)}, tied ${whole(v.tied)}, lost ${whole(v.lost)}: ` +
      `${percent((v.won + v.tied / 2) / (v.won + v.tied + v.lost))} of its votes, where ${percent(v.expected)} were predicted.`),
    everyoneStrip(r), strips, axisStrip(), more);
}

function promptSummary(p) {
  const cause = {
    groups: "Contested: groups disagree with each other.",
    individuals: "Contested: people disagree within their own groups.",
    unknown: groups.length > 1 ? "Contested, but it is not known whether by groups or by individuals." : "Contested.",
  }[p.cause] ?? "Not contested.";
  const parts = p.observed == null ? "predicted" : `${p.basis}; ${fixed(p.observed)} rated, ${fixed(p.predicted)} predicted`;
  return [cause, p.divides && p.cause !== "groups" && "Predicted to divide groups.", `Disagreement ${fixed(p.disagreement)} (${parts}).`,
    p.differ && "The groups' ratings differ beyond chance.",
    p.responses.length < p.items && `These are the ${whole(p.responses.length)} most disputed of its ${whole(p.items)} responses.`,
  ].filter(Boolean).join(" ");
}

// promptView returns the nodes of an open prompt. Chosen is a group to stress.
function promptView(p, chosen) {
  const list = html("div"), more = html("button", { type: "button", click: () => extend().focus() });
  function extend() {
    const views = p.responses.slice(list.children.length).slice(0, RESPONSES).map((r) => responseView(r, chosen));
    list.append(...views);
    const left = p.responses.length - list.children.length;
    more.textContent = `Show more responses (${whole(left)} left)`;
    more.hidden = left === 0;
    return views[0];
  }
  extend();
  const withheld = figures.withholds && p.responses.some((r) => r.ratings && (r.cells?.length ?? 0) < groups.length);
  return html("div", {},
    p.text ? passage("h3", p.text, p.responses[0].language) : html("h3", {}, "Prompt ", html("bdi", {}, p.id)),
    html("p", { class: "muted" }, p.text && [html("bdi", {}, p.id), " · "], promptSummary(p)),
    html("div", { class: "legend" },
      figures.rated && html("span", { class: "observed" }, "share of the ratings"),
      html("span", { class: "predicted" }, scale.likelihood === "comparisons" ? "predicted worth to a voter, and its spread" : "predicted mean, and distribution")),
    withheld && html("p", { class: "muted" },
      `A group has no bars where fewer than ${figures.minGroupSize} of its people rated, or where its bars would give such a group away.`),
    list, more);
}
