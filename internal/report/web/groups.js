// Who stands where: the distances between groups, and each group's lean and error.

const NUMBERED = 10; // the most groups on a map whose cells hold their numbers

// pairs returns a map's [distance, a, b], furthest first.
const pairs = (map) => map.values
  .flatMap((row, a) => row.slice(0, a).map((value, b) => [value, map.groups[b], map.groups[a]]))
  .filter(([value]) => value != null).sort((x, y) => y[0] - x[0]);

function mapTable(map) {
  const dense = map.groups.length > NUMBERED;
  // One colour scale serves the observed map and the predicted, so that they can be compared.
  const most = largest(figures.distances.flatMap((other) => other.values.flat())) || 1;
  const cell = (value, a, b) => {
    if (a === b || value == null) return html("td", {}, !dense && a !== b && "–");
    // The shades in which neither dark nor light figures can be read are skipped.
    const strength = value / most, shade = dense ? strength : strength > 0.75 ? 0.6 + 0.4 * strength : 0.75 * strength;
    const node = html("td", { class: strength > 0.75 && "strong", title: `${groups[a].name} – ${groups[b].name}: ${fixed(value)}` }, !dense && fixed(value));
    node.style.background = `color-mix(in srgb, var(--observed) ${6 + 94 * shade}%, var(--panel))`;
    return node;
  };
  return html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": "Distances between groups" },
    html("table", { class: dense ? "map dense" : "map" },
      html("thead", {}, html("tr", {}, html("td"), map.groups.map((g) => html("th", { scope: "col" }, groupName(g))))),
      html("tbody", {}, map.values.map((row, i) => html("tr", {},
        html("th", { scope: "row" }, groupName(map.groups[i])), row.map((value, j) => cell(value, map.groups[i], map.groups[j])))))));
}

function mapView(map) {
  const all = pairs(map), named = ([value, a, b]) => [groupName(a), " and ", groupName(b), ` (${fixed(value)})`];
  const notes = [
    `Each cell is the typical (RMS) difference between two groups' ${map.basis === "observed" ? "mean ratings of" : "predicted means for"} one response`,
    map.denoised ? ", less what chance gives." : ".",
    map.basis === "observed" && all.length < (map.groups.length * (map.groups.length - 1)) / 2 && " It is empty where they rated too little in common.",
    map.groups.length < map.of && ` These are the ${map.groups.length} largest of ${whole(map.of)} groups.`,
  ];
  return {
    name: map.basis === "observed" ? "Rated" : "Predicted",
    caption: [...(all.length > 1 ? ["Furthest apart: ", ...named(all[0]), ". Closest: ", ...named(all.at(-1)), ". "] : []), ...notes.filter(Boolean)],
    draw: (body) => body.replaceChildren(mapTable(map)),
  };
}

function groupTable() {
  const has = (name) => groups.some((group) => group[name] != null);
  const bar = (name, label, centred) => {
    const most = largest(groups.map((group) => Math.abs(group[name])));
    // Small differences must look small, so a bar's axis is never under half a typical error.
    const end = Math.max(most, largest(groups.map((group) => group.rmse)) / 2);
    return has(name) && { label, cell: (group) => meter((centred ? signed : fixed)(group[name]), group[name], centred ? -end : 0, end) };
  };
  const lean = has("lean") ? "lean" : "predictedLean";
  const fields = [
    bar(lean, has("lean") ? "Leans" : "Predicted to lean", true),
    bar("rmse", "Error (RMSE)"),
    has("bias") && { label: "Bias", cell: (group) => signed(group.bias) },
    has("gain") && { label: "Gain", cell: (group) => signed(group.gain, 3) },
    has("rmse") && { label: "Ratings", cell: (group) => (group.ratings ? whole(group.ratings) : "–") },
  ].filter(Boolean);
  const order = [...groups.keys()].sort((a, b) => (groups[b].rmse ?? -1) - (groups[a].rmse ?? -1) || groups[b][lean] - groups[a][lean]);
  const table = html("table", { id: "each-group" },
    html("thead", {}, html("tr", {}, [{ label: "Group" }, ...fields].map(({ label }) => html("th", { scope: "col" }, label)))),
    html("tbody", {}, order.map((g) => html("tr", {}, html("th", { scope: "row" }, groupName(g)), fields.map(({ cell }) => html("td", {}, cell(groups[g])))))));
  const caption = [
    has(lean) && "A group leans by how far it rates above a response's mean, on average. ",
    has("rmse") && `The error is the model's on ${figures.heldOut ? "the group's ratings held out in training" : "the group's ratings here"}, worst first; bias is rating less prediction`,
    has("rmse") && (has("gain") ? "; gain is the NLL that the group's own head saves." : "."),
  ].filter(Boolean);
  return { caption, draw: (body) => body.append(html("div", { class: "scroll tall", tabindex: 0, role: "group", "aria-label": "Each group" }, table)) };
}

if (groups.length > 0) {
  const parent = document.querySelector("#groups .figures"), size = groups.length > 30 ? "wide" : "half";
  if (figures.distances.length > 0) panel(parent, "How far apart are they?", figures.distances.map(mapView), size);
  panel(parent, "Each group, and how well the model serves it", [groupTable()], size);
}
