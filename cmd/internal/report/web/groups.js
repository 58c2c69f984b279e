// Who stands where: the distances between groups, and each group's lean and error.

const MAPPED = 16; // the groups on a map, until the reader chooses
const BESIDE = 6; // the most groups for which the map and the table share a row

const pairAt = (map, i, j) => ({ a: map.groups[i], b: map.groups[j], value: map.values[i][j], shared: map.shared[i][j] });
const rough = ({ shared }) => shared < ROUGH;
const measure = ({ value, shared }) => `${fixed(value)}, on ${count(shared, "prompt")}`;

// mapped returns the places in a map of the groups to draw: those ticked, or one with its nearest, or the largest.
function mapped(map, like) {
  const all = [...map.groups.keys()], ticked = tickedGroups(), at = map.groups.indexOf(like);
  if (ticked) return all.filter((i) => ticked.includes(groups[map.groups[i]].name));
  if (at < 0) return all.filter((i) => map.largest.slice(0, MAPPED).includes(map.groups[i]));
  return [at, ...all.filter((i) => i !== at && map.values[at][i] != null).sort((i, j) => map.values[at][i] - map.values[at][j])].slice(0, MAPPED);
}

// Ticked names are joined by a character that no name holds.
const tickedGroups = () => address.get("ticked")?.split("\x1f");

// groupPicker lets a reader tick the groups of a map.
function groupPicker(shownNames) {
  const change = () => go({ like: null, ticked: boxes.filter((box) => box.checked).map((box) => box.value).join("\x1f") || "\x1f" });
  const boxes = groups.map(({ name }) => html("input", { type: "checkbox", value: name, change }));
  const node = html("details", { class: "picker", hidden: groups.length <= BESIDE && "" }, html("summary", {}, "Choose the groups"),
    html("p", {}, button("small", () => go({ like: null, ticked: "\x1f" }), "None"), " ", button("small", () => go({ like: null, ticked: null }), "The largest")),
    html("div", {}, boxes.map((box) => html("label", {}, box, named(box.value)))));
  return { node, update: () => { const on = tickedGroups() ?? shownNames(); boxes.forEach((box) => { box.checked = on.includes(box.value); }); } };
}

function distanceFigure(map, like) {
  const places = mapped(map, like), k = places.length, observed = map.basis === "observed", pair = (i, j) => pairAt(map, places[i], places[j]);
  const near = !tickedGroups() && map.groups.includes(like);
  if (k < 2) return { caption: near ? "That group rated too little in common with any other. The predicted distances may have it." : "Choose two groups or more." };
  const every = places.flatMap((_, i) => series(i, (j) => pair(j, i))), known = every.filter(({ value }) => value != null).sort((x, y) => y.value - x.value);
  const both = (p) => [groupName(p.a), " and ", groupName(p.b), ` (${measure(p)}). `];
  const caption = [
    near ? [groupName(like), ` and the ${count(k - 1, "group")} ${k < MAPPED ? "that it can be compared with" : "most like it"}, the nearest first. `]
      : [!tickedGroups() && k < map.of && `These are the ${k} largest of ${whole(map.of)} groups. `, "Like groups stand together. "],
    !near && known.length > 1 && !rough(known[0]) && !rough(known.at(-1)) && ["Closest: ", both(known.at(-1)), "Furthest apart: ", both(known[0])],
    `A cell is the typical (RMS) difference between two groups' ${observed ? "mean ratings of" : "predicted means for"} one response`,
    map.denoised ? ", less what chance gives. " : ". ",
    known.some(rough) && `${known.every(rough) ? "All" : "Some"} rest on under ${ROUGH} prompts, and are rough. `,
    !observed && !figures.knowsWhere && "The model has not shown that it knows where groups differ, so read these as constant offsets. ",
    "Click one for the prompts that part the two.",
  ];
  const names = places.map((i) => groups[map.groups[i]].name);
  // The maps share their shades, so that they can be compared.
  const most = largest(figures.distances.flatMap((other) => other.values.flatMap((row, i) =>
    (names.includes(groups[other.groups[i]].name) ? row.filter((_, j) => names.includes(groups[other.groups[j]].name)) : []))));
  return {
    caption,
    draw: (width) => heatmap(width, {
      names, most, values: places.map((i) => places.map((j) => map.values[i][j])), meaning: "alike ← → far apart", spell: fixed,
      tip: (i, j) => `${names[i]} and ${names[j]}: ${measure(pair(i, j))}`, act: (i, j) => listOnly({ group: names[i], against: names[j] }),
    }),
    records: () => every.map(({ a, b, value, shared }) => ({ group: groups[a].name, against: groups[b].name, distance: value, prompts: shared, basis: map.basis })),
  };
}

function groupFigure() {
  const has = (name) => groups.some((group) => group[name] != null), lean = has("lean") ? "lean" : "predictedLean";
  // Small differences must look small, so a bar's axis is never under half a typical error.
  const end = Math.max(largest(groups.map((group) => Math.abs(group[lean]))), largest(groups.map((group) => group.rmse)) / 2);
  const leans = groups.some((group) => /[1-9]/.test(fixed(group[lean])));
  const worst = groups[figures.worstServed], number = (name, text, spell) => has(name) && { label: text, number: true, cell: (group) => spell(group[name]) };
  const columns = present([
    { label: "Group", cell: ({ name }) => button("plain quoted", () => listOnly({ group: name }), named(name)) },
    leans && { label: has("lean") ? "Leans" : "Predicted to lean", cell: (group) => meter(signed(group[lean]), group[lean], -end, end) },
    number("rmse", "RMSE", fixed), number("nll", "NLL", (x) => fixed(x, 3)), number("bias", "Bias", signed), number("gain", "Gain", (x) => signed(x, 3)),
    has("rmse") && number("ratings", "Ratings", (n) => (n ? whole(n) : "–")),
  ]);
  const order = groups.toSorted((a, b) => (b === worst) - (a === worst) || (b.nll ?? -1e9) - (a.nll ?? -1e9) || b[lean] - a[lean]);
  const caption = [
    html("strong", { id: "worst" }, worst ? ["The worst served is ", named(worst.name), ". "] : has("nll") && "No group named here is served worst beyond chance. "),
    leans ? "A group leans by how far it rates above a response's mean, on average. " : has(lean) && "On average, no group rates higher than another. ",
    has("rmse") && `The error is the model's on ${figures.heldOut ? "the group's ratings held out in training" : "the group's ratings here"}, highest NLL first; bias is rating less prediction`,
    has("rmse") && (has("gain") ? "; gain is the NLL that the group's own head saves. " : ". "),
    groups.length > 1 && "A name leads to the prompts that part that group from the rest.",
  ];
  const rows = groups.toSorted((a, b) => b[lean] - a[lean]).map((group) => ({ name: group.name, figures: [{ value: group[lean] }] }));
  return {
    caption, node: table("Each group", columns, order),
    draw: (width) => forest(width, { rows, spell: signed, x: { label: `${has("lean") ? "rating" : "prediction"} less the response's mean`, spans: [-end, end] } }),
    records: () => order.map((g) => ({ group: g.name, lean: g.lean, predicted_lean: g.predictedLean, ratings: g.ratings, rmse: g.rmse, nll: g.nll, bias: g.bias, gain: g.gain })),
  };
}

views.groups = (view) => {
  const size = groups.length > BESIDE ? "wide" : "half";
  if (figures.distances.length > 0) {
    const basis = menu("distances", "From", () => figures.distances.map((map) => [map.basis, map.basis === "observed" ? "the ratings" : "the predictions"]));
    const map = () => figures.distances.find((own) => own.basis === basis.value());
    const like = menu("like", "Groups most like", () => [["", "–"], ...(groups.length > BESIDE ? groupOptions.filter((_, g) => map().groups.includes(g)) : [])], { resets: { ticked: null } });
    const picker = groupPicker(() => mapped(map(), groupOf(like.value())).map((i) => groups[map().groups[i]].name));
    figure(view, "group-map", "How far apart are they?", size, () => distanceFigure(map(), groupOf(like.value())), [basis, like, picker]);
  }
  figure(view, "each-group", "How well is each group served?", size, groupFigure);
};
