// Which groups are alike, and how well the model serves each.

const MAPPED = 16; // the groups on a map, until the reader chooses
const BESIDE = 6; // the most groups for which the map needs no row of its own

const { distances } = figures;
const pairs = new Map(distances?.pairs.map((pair) => [String(pair.groups), pair]));
const pairOf = (a, b) => pairs.get(`${a},${b}`) ?? pairs.get(`${b},${a}`);
const pairRecord = ({ groups: [a, b], gap, prompts: n, ruling }) => ({ group: groups[a].name, against: groups[b].name, distance: gap, prompts: n, beyond_chance: ruling });
const comparePair = ([a, b]) => listOnly({ group: groups[a].name, against: groups[b].name });
const ruledPairs = distances?.pairs.filter(({ ruling }) => ruling) ?? [];

// Ticked names are joined by a character that no name holds.
const tickedGroups = () => address.get("ticked")?.split("\x1f");

// mapped returns the groups to draw: those ticked, or one with its nearest, or else those that the answer names and the largest.
function mapped(like) {
  const all = distances.groups, ticked = tickedGroups();
  if (ticked) return all.filter((g) => ticked.includes(groups[g].name));
  if (all.includes(like)) return [like, ...all.filter((g) => pairOf(like, g)).sort((g, h) => pairOf(like, g).gap - pairOf(like, h).gap)].slice(0, MAPPED);
  const first = [...new Set([...present([ruledPairs[0], ruledPairs[1], ruledPairs.at(-1)]).flatMap((pair) => pair.groups), ...distances.largest])].slice(0, MAPPED);
  return all.filter((g) => first.includes(g));
}

// groupPicker lets a reader tick the groups of a map.
function groupPicker(shownNames) {
  const change = () => go({ like: null, ticked: boxes.filter((box) => box.checked).map((box) => box.value).join("\x1f") || "\x1f" });
  const boxes = groups.map(({ name }) => html("input", { type: "checkbox", value: name, change }));
  const node = html("details", { class: "picker", hidden: groups.length <= BESIDE && "" }, html("summary", {}, "Choose the groups"),
    html("p", {}, button("small", () => go({ like: null, ticked: "\x1f" }), "None"), " ", button("small", () => go({ like: null, ticked: null }), "Reset")),
    html("div", {}, boxes.map((box) => html("label", {}, box, named(box.value)))));
  return { node, update: () => { const on = tickedGroups() ?? shownNames(); boxes.forEach((box) => { box.checked = on.includes(box.value); }); } };
}

function distanceFigure(like) {
  const shown = mapped(like), names = shown.map((g) => groups[g].name), near = !tickedGroups() && distances.groups.includes(like), pair = (i, j) => pairOf(shown[i], shown[j]);
  if (shown.length < 2) return { caption: near ? "That group rated too little in common with any other." : "Choose two groups or more." };
  return {
    of: near && `like ${groups[like].name}`,
    caption: [
      near ? [groupName(like), " and the groups with the smallest gaps to it. "] : shown.length < distances.groups.length && `These are ${shown.length} of the ${whole(distances.groups.length)} groups. `,
      "A cell is the typical gap between two groups' ratings of one response; one that rests on few prompts can be small or large by luck. Click a cell for those prompts.",
    ],
    draw: (width) => heatmap(width, {
      names, most: largest(distances.pairs.map(({ gap }) => gap)), values: shown.map((_, i) => shown.map((_, j) => pair(i, j)?.gap)), meaning: "alike ← → far apart", spell: fixed,
      tip: (i, j) => `${names[i]} and ${names[j]}: ${fixed(pair(i, j).gap)}, on ${count(pair(i, j).prompts, "prompt")}`, act: (i, j) => comparePair([shown[i], shown[j]]),
    }),
    records: () => distances.pairs.filter((p) => p.groups.every((g) => shown.includes(g))).map(pairRecord),
  };
}

const pairsFigure = () => ({
  caption: "The pairs that are more alike, or further apart, than the other groups on the same prompts, beyond chance. Click a pair for its prompts.",
  node: table("Pairs of groups", [
    { label: "Groups", cell: (p) => button("plain quoted", () => comparePair(p.groups), groupName(p.groups[0]), " and ", groupName(p.groups[1])) },
    { label: "They are", cell: (p) => (p.ruling === "alike" ? "alike" : "far apart") },
    { label: "Typical gap", number: true, cell: (p) => fixed(p.gap) }, { label: "Prompts in common", number: true, cell: (p) => whole(p.prompts) },
  ], ruledPairs),
});

function groupFigure() {
  const has = (name) => groups.some((group) => group[name] != null), offset = has("offset") ? "offset" : "predictedOffset";
  // Small differences must look small, so a bar's axis is never under half a typical error.
  const end = Math.max(largest(groups.map((group) => Math.abs(group[offset]))), largest(groups.map((group) => group.rmse)) / 2);
  const differ = groups.some((group) => /[1-9]/.test(fixed(group[offset]))), number = (name, text, spell) => has(name) && { label: text, number: true, cell: (group) => spell(group[name]) };
  const columns = present([
    { label: "Group", cell: ({ name }) => button("plain quoted", () => listOnly({ group: name }), named(name)) },
    differ && { label: has("offset") ? "Offset" : "Predicted offset", cell: (group) => meter(signed(group[offset]), group[offset], -end, end) },
    number("rmse", "Error (RMSE)", fixed), number("nll", "Loss (NLL)", (x) => fixed(x, 3)), number("bias", "Bias", signed), number("gain", "Gain", (x) => signed(x, 3)),
    has("rmse") && number("ratings", "Ratings", (n) => (n ? whole(n) : "–")),
  ]);
  const order = groups.toSorted((a, b) => (b.nll ?? -1e9) - (a.nll ?? -1e9) || b[offset] - a[offset]);
  const rows = groups.toSorted((a, b) => b[offset] - a[offset]).map((group) => ({ name: group.name, figures: [{ value: group[offset] }] }));
  return {
    caption: [strong(figures.served), differ && " A group's offset is how far it rates above a response's mean, on average.", groups.length > 1 && " Click a group for the prompts that separate it from the rest."],
    method: has("rmse") && "RMSE is the model's typical error on one of the group's ratings, and NLL its negative log-likelihood, by which the table is sorted. Bias is rating less prediction. Gain is the NLL saved by predicting the group apart from everyone.",
    node: table("Each group", columns, order),
    draw: (width) => forest(width, { rows, spell: signed, x: { label: `offset: ${has("offset") ? "rating" : "prediction"} less the response's mean`, spans: [-end, end] } }),
    records: () => order.map((g) => ({ group: g.name, offset: g.offset, predicted_offset: g.predictedOffset, ratings: g.ratings, rmse: g.rmse, nll: g.nll, bias: g.bias, gain: g.gain })),
  };
}

views.groups = (view) => {
  if (ruledPairs.length > 1) figure(view, "group-pairs", "Which pairs stand out?", "half", pairsFigure);
  if (distances) {
    const like = menu("like", "Groups most like", () => [["", "–"], ...(groups.length > BESIDE ? groupOptions.filter((_, g) => distances.groups.includes(g)) : [])], { resets: { ticked: null } });
    const picker = groupPicker(() => mapped(groupOf(like.value())).map((g) => groups[g].name));
    figure(view, "group-map", "How far apart is each pair?", groups.length > BESIDE ? "wide" : "half", () => distanceFigure(groupOf(like.value())), [like, picker]);
  }
  figure(view, "each-group", "How well is each group predicted?", "half", groupFigure);
};
