// An open prompt: its responses, each with strips of ratings that share one axis.

const STRIPS = 8; // groups shown before the reader asks for all
const RESPONSES = 6; // responses added at a time

const binWidth = Math.min(...scale.bins.slice(1).map((bin, b) => bin - scale.bins[b]));
// The share of the scale that one level stands for, when a density is drawn over it.
const step = (scale.bins.at(-1) - scale.bins[0]) / (scale.bins.length - 1);
const axisLow = scale.bins[0] - step / 2, axisHigh = scale.bins.at(-1) + step / 2;
const camps = figures.people?.camps ?? [];
const campName = (c) => `camp ${c + 1}`;

const listedItems = remembering(() => new Map(prompts.flatMap((prompt) => prompt.responses.map((r) => [r.item, [prompt, r]]))));

// quotation shows an item that another view refers to, and opens it if the list has it.
function quotation(item, { beside, note } = {}) {
  const [prompt, r = figures.quotes[item]] = listedItems().get(item) ?? [], asked = prompt ? prompt.brief ?? prompt.text : r.prompt;
  const text = html("span", { class: "clamp", dir: "auto" }, (r.text || asked || r.id).slice(0, 400));
  const context = prompt && prompt === beside ? "the same prompt" : r.text && asked;
  return html("li", {}, prompt ? button("plain quoted", () => reveal(prompt, r), text) : text,
    context && html("small", { class: "clamp" }, "to: ", named(context.slice(0, 200))), note && html("small", {}, note(r)));
}

// forecast returns the predicted share of the ratings along the axis, as [x, share].
function forecast(r) {
  if (r.shares) return r.shares.map((share, bin) => [scale.bins[bin], share]);
  const std = Math.max(r.std, step / 100), spread = (from, to) => series(41, (i) => from + ((to - from) * i) / 40);
  return [...spread(axisLow, axisHigh), ...spread(r.mean - 3 * std, r.mean + 3 * std)]
    .filter((x) => x >= axisLow && x <= axisHigh).sort((a, b) => a - b)
    .map((x) => [x, (step * Math.exp(-(((x - r.mean) / std) ** 2) / 2)) / (std * Math.sqrt(2 * Math.PI))]);
}

// stripsOf returns a strip {kind, k, name, ratings, predicted} for each group or camp that has a figure, lowest first.
function stripsOf(kind, names, cells, predictions) {
  const mean = (s) => s.ratings?.mean ?? s.predicted;
  return names.map((name, k) => ({ kind, k, name, ratings: cells?.find((cell) => cell.group === k), predicted: predictions?.[k] }))
    .filter((s) => mean(s) != null).sort((a, b) => mean(a) - mean(b));
}

// fewStrips keeps, of many groups, the highest and the lowest that rated, and those chosen.
// Predictions alone make no strip at first, unless the model knows where groups differ.
function fewStrips(all, chosen) {
  const rated = all.filter((s) => s.ratings), pool = (all.length > STRIPS && rated.length > 1) || !figures.knowsWhere ? rated : all;
  const ends = new Set([...pool.slice(0, STRIPS / 2), ...pool.slice(-STRIPS / 2)]);
  return all.filter((s) => ends.has(s) || chosen.includes(s.k));
}

const stripKey = present([
  figures.rated && { name: "share of the ratings", hue: "observed", shape: 2 },
  { name: scale.likelihood === "comparisons" ? "predicted worth to a voter, and its spread" : "predicted mean, and distribution", hue: "predicted", shape: 3 },
]);

function drawStrips(width, strips, r, chosen, paper) {
  const left = Math.min(0.25 * width, largest(strips.map((s) => textWidth(s.name) + 4))) + 10, second = width - textWidth("predicted") - 9, right = second - (figures.rated ? 42 : 0);
  const at = (x) => left + (right - left) * Math.min(1, Math.max(0, (x - axisLow) / (axisHigh - axisLow)));
  const bar = Math.min(34, Math.max(2, (0.8 * (right - left) * binWidth) / (axisHigh - axisLow))), key = legend(paper ? stripKey : [], width);
  const numbers = (y, rated, predicted) => [figures.rated && label(second, y, rated, "end", { fill: hue("observed") }), label(width - 1, y, predicted, "end", { fill: hue("predicted") })];
  let y = key.height + 8;
  const rows = strips.map((s, k) => {
    const height = k > 0 ? 22 : strips.length > 1 ? 48 : 72, curve = k > 0 ? [] : forecast(r), n = s.ratings && total(s.ratings);
    // The share that fills the height.
    const top = k > 0 ? 1 : Math.max(largest(s.ratings?.bars.map(([, given]) => given / n) ?? []), Math.min(1.5, largest(curve.map(([, share]) => share))), 1e-9);
    const size = (share) => (height - 3) * Math.min(1, share / top), stressed = s.kind === "group" && chosen.includes(s.k);
    y += height + (k > 0 && s.kind !== strips[k - 1].kind ? 8 : 0);
    return [
      stressed && svg("rect", { x: 0, y: y - height, width, height, fill: hue("open") }),
      label(0, y - 9, clip(s.name, left - 8), "start", { "font-weight": stressed && "bold" }), rule(left, y - 0.5, right, y - 0.5),
      s.ratings?.bars.map(([bin, given]) => telling(
        svg("rect", { x: at(scale.bins[bin]) - bar / 2, y: y - Math.max(1, size(given / n)), width: bar, height: Math.max(1, size(given / n)), fill: hue("observed"), "fill-opacity": 0.7 }),
        `${s.name}: ${given} of ${n} rated ${scale.levels ? "" : "about "}${plain(scale.bins[bin])}`)),
      k === 0 && svg("polyline", { points: curve.map(([x, share]) => `${at(x).toFixed(1)},${(y - size(share)).toFixed(1)}`).join(" "), fill: "none", ...stroke({ hue: "predicted" }) }),
      s.predicted != null && telling(mark(at(s.predicted), y - 7, { hue: "predicted", shape: 3, r: 4.5, edge: true }), `${s.name}: predicted ${fixed(s.predicted)}`),
      numbers(y - 9, fixed(s.ratings?.mean), fixed(s.predicted)),
    ];
  });
  const ticks = scale.levels && 22 * scale.bins.length <= right - left ? scale.bins : [scale.min, (scale.min + scale.max) / 2, scale.max];
  const end = (k) => clip(scale.ends[k], (right - left) / 2 - 20);
  return sheet(width, y + 32, key.nodes, rows, numbers(key.height + 8, "rated", "predicted"),
    ticks.map((x) => label(at(x), y + 9, plain(x), "middle", faint)),
    label(left, y + 23, `← ${end(0)}`, "start", faint), label(right, y + 23, `${end(1)} →`, "end", faint));
}

const stripRecords = (r, strips) => strips.flatMap((s) => (s.ratings?.bars ?? [[]]).map(([bin, given]) =>
  ({ id: r.id, kind: s.kind, who: s.name, rating: scale.bins[bin], count: given, mean: s.ratings?.mean, predicted_mean: s.predicted })));

// passage shows users' text in its own direction, and folds a long one.
function passage(tag, text, language) {
  const long = text.length > 500 || text.split("\n").length > 7;
  // A language tag picks the right forms of Han characters.
  const lang = /^[a-z]{2,3}([-_]\w+)*$/i.test(language ?? "") ? language.replaceAll("_", "-") : "";
  const node = html(tag, { class: long ? "text clamp long" : "text", dir: "auto", lang }, text);
  node.classList.toggle("dialogue", text.length > 160);
  const unfold = long && button("plain link", () => {
    const folded = node.classList.toggle("clamp");
    unfold.textContent = folded ? "Show all of it" : "Show less";
    // The button has moved to the text's end, and the browser would follow it there.
    fill(node, { tabindex: -1 }, []).focus({ preventScroll: true });
    node.scrollIntoView({ block: folded ? "nearest" : "start" });
  }, "Show all of it");
  return [node, unfold];
}

function attributeTable(r) {
  const column = (text, j) => ({ label: text, number: true, cell: (k) => fixed(attributes.items[r.item][k][j], attributes.list[k].scale.decimals) });
  return table("Each attribute", [{ label: "Attribute", cell: (k) => named(attributes.list[k].attribute) }, column("Mean rating", 1), column("Disagreement", 2), column("Predicted mean", 0)], [...attributes.list.keys()]);
}

function neighbourList(p, r) {
  const found = figures.neighbours[r.item];
  if (!found) return html("p", { class: "muted" }, "The page has room for the neighbours of the top prompts only. pluralrm explain --id gives any response's.");
  return html("ul", { class: "quotes" }, found.map(([item, similarity]) =>
    quotation(item, { beside: p, note: ({ ratings }) =>
      `${count(total(ratings), "rating")}: mean ${fixed(ratings.mean)}, disagreement ${fixed(ratings.sd)} · similarity ${fixed(similarity, 2)}` })));
}

// responseView takes the groups to stress, and a note on why this response leads.
function responseView(p, r, chosen, leads, first) {
  const ofGroups = stripsOf("group", groups.map(({ name }) => name), r.cells, r.groups), v = r.votes, body = html("div");
  let strips;
  function show(some) {
    strips = [{ kind: "everyone", name: "everyone", ratings: r.ratings, predicted: r.mean }, ...some, ...stripsOf("camp", series(camps.length, campName), r.campCells, r.camps)];
    refill(body, chart("How this response was rated.", draw));
  }
  const draw = (width, paper) => drawStrips(width, strips, r, chosen, paper), few = fewStrips(ofGroups, chosen);
  show(few);
  const more = few.length < ofGroups.length && button("plain link", () => {
    show(ofGroups);
    paint();
    more.remove();
    body.firstChild.focus({ preventScroll: true });
  }, `Show all ${ofGroups.length} groups`);
  const facts = present([
    r.id, r.ratings && count(total(r.ratings), "rating"),
    `disagreement ${r.ratings?.sd == null ? "" : `${fixed(r.ratings.sd)} rated, `}${fixed(r.disagreement)} predicted`,
    r.contested && "contested (predicted)", r.unfamiliar && "unlike the training data", r.language,
  ]);
  const folded = (heading, content) => html("details", { open: first && "" }, html("summary", {}, heading), content);
  return html("article", { class: leads ? "response leads" : "response", tabindex: -1 },
    leads && html("p", { class: "lead" }, leads),
    r.text && passage("p", r.text, r.language),
    html("div", { class: "facts" }, html("p", { class: "muted" }, facts.map((fact, k) => [k > 0 && " · ", named(fact)])),
      saveButtons("ratings", () => ({ heading: "The ratings of a response", of: r.id, caption: r.text?.slice(0, 600), method: withheldNote([r]), draw, records: () => stripRecords(r, strips) }))),
    v && html("p", {}, `Won ${whole(v.won)}, tied ${whole(v.tied)}, lost ${whole(v.lost)}: ` +
      `${percent((v.won + v.tied / 2) / (v.won + v.tied + v.lost))} of its votes, where ${percent(v.expected)} were predicted.`),
    body, more,
    attributes && folded("Each attribute", attributeTable(r)),
    figures.neighbours && folded("The most similar rated responses", neighbourList(p, r)));
}

// promptSummary keeps what was rated apart from what was predicted.
function promptSummary(p) {
  const gap = gapWidth(p.gap) > 0 && p.gap, flagged = p.responses.filter((r) => r.contested).length;
  const rated = p.observed != null && [
    strong(p.divided ? "Divided: " : "Not divided: "), `its ratings have a standard deviation of ${fixed(p.observed)}`,
    fixed(p.observed) === fixed(p.disagreement) || p.basis === "predicted" ? ". " : `, or ${fixed(p.disagreement)} once blended with the prediction. `,
    gap && ["Of the groups, ", groupName(gap.groups[1]), ` rated ${p.items > 1 ? "one response" : "it"} ${fixed(gap.means[1])} and `, groupName(gap.groups[0]), ` ${fixed(gap.means[0])}`,
      p.differ ? "; the groups differ beyond chance. " : figures.listing.tested ? "; with so few raters, that may be luck. " : ". "],
  ];
  // The ratings of the groups, where they are shown, say more of the cause than a prediction does.
  const cause = !p.gap && { groups: ", mostly between groups", individuals: ", mostly within groups" }[p.cause];
  const predicted = [
    strong(p.contested ? "Contested: " : flagged ? `${whole(flagged)} of its responses ${flagged > 1 ? "are" : "is"} contested: ` : "Not contested: "),
    p.items > 1 && "over all its responses, ", `the model predicts a standard deviation of ${fixed(p.predicted)}`, cause, ". ",
    (p.divides || p.viewpoints) && `It expects ${present([p.divides && "groups", p.viewpoints && "viewpoints"]).join(" and ")} to differ on it. `,
  ];
  const cutShort = p.responses.length < p.items && `Of its ${whole(p.items)} responses, these ${whole(p.responses.length)} have the most disagreement.`;
  return [rated, predicted, cutShort].map((parts) => parts && html("p", { class: "muted summary" }, parts));
}

function withheldNote(responses) {
  const lacks = (cells, n) => responses.some((r) => r.ratings && (r[cells]?.length ?? 0) < n);
  const withheld = present([figures.withholds && lacks("cells", groups.length) && "group", lacks("campCells", camps.filter(Boolean).length) && "camp"]);
  return withheld.length > 0 && `For privacy, a ${withheld.join(" or ")} has no bars where too few of its people rated, or where they would give a few others away.`;
}

// promptView returns the nodes of an open prompt. The response lead, if any, comes first, under the note why.
function promptView(p, chosen, lead, why) {
  const responses = p.responses.toSorted((a, b) => (b === lead) - (a === lead));
  const list = html("div"), more = button("", () => { const added = extend(); paint(); added.focus(); });
  function extend() {
    const added = responses.slice(list.children.length).slice(0, RESPONSES).map((r) => responseView(p, r, chosen, r === lead && p.items > 1 && why, r === responses[0]));
    list.append(...added);
    const left = responses.length - list.children.length;
    more.textContent = `Show more responses (${whole(left)} left)`;
    more.hidden = left === 0;
    return added[0];
  }
  extend();
  return html("div", {},
    p.text ? passage("h3", p.text, p.responses[0].language) : html("h3", {}, "Prompt ", named(p.id)),
    p.text && html("p", { class: "muted" }, "Prompt ", named(p.id)), promptSummary(p),
    html("p", { class: "legend" }, stripKey.map((s) => html("span", { class: s.hue }, s.name))),
    html("p", { class: "muted" }, withheldNote(responses)),
    list, more);
}
