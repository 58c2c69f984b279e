// Who stands where: the distances between groups, and each group's lean and error.

const NUMBERED = 16; // the most groups on a map whose cells hold their numbers
const BESIDE = 6; // the most groups for which the map and the table share a row

// cropped keeps a map's n largest groups.
function cropped(map, n) {
  const kept = new Set(map.largest.slice(0, n)), keep = (row) => row.filter((_, i) => kept.has(map.groups[i]));
  return { ...map, groups: keep(map.groups), values: keep(map.values).map(keep), shared: keep(map.shared).map(keep) };
}

const pairAt = (map, i, j) => ({ a: map.groups[i], b: map.groups[j], value: map.values[i][j], shared: map.shared[i][j] });
const measure = ({ value, shared }) => `${fixed(value)}, on ${count(shared, "response")}`;

// pairs returns a map's known pairs, furthest first.
const pairs = (map) => map.values.flatMap((row, i) => row.slice(0, i).map((_, j) => pairAt(map, j, i)))
  .filter(({ value }) => value != null).sort((x, y) => y.value - x.value);

// mapTable shades a map so that the distance most is the strongest.
function mapTable(map, most) {
  const dense = map.groups.length > NUMBERED;
  const cell = (pair) => {
    const { a, b, value } = pair;
    if (a === b || value == null) return html("td", {}, !dense && a !== b && "–");
    // The shades in which neither dark nor light figures can be read are skipped.
    const strength = value / (most || 1), shade = dense ? strength : strength > 0.75 ? 0.6 + 0.4 * strength : 0.75 * strength;
    const node = html("td", { class: strength > 0.75 && "strong", title: `${groups[a].name} – ${groups[b].name}: ${measure(pair)}` }, !dense && fixed(value));
    node.style.background = `color-mix(in srgb, var(--observed) ${Math.round(6 + 94 * shade)}%, var(--panel))`;
    return node;
  };
  return html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": "Distances between groups" },
    html("table", { class: dense ? "map dense" : "map" },
      html("thead", {}, html("tr", {}, html("td"), map.groups.map((g) => html("th", { scope: "col" }, groupName(g))))),
      html("tbody", {}, map.values.map((row, i) => html("tr", {},
        html("th", { scope: "row" }, groupName(map.groups[i])), row.map((_, j) => cell(pairAt(map, i, j))))))));
}

// mapViews shows the n largest groups. The maps share their shades, so that they can be compared.
function mapViews(n) {
  const maps = figures.distances.filter((map) => n === NUMBERED || map.groups.length > NUMBERED).map((map) => cropped(map, n));
  const most = largest(maps.flatMap((map) => map.values.flat()));
  return maps.map((map) => {
    const all = pairs(map), k = map.groups.length, observed = map.basis === "observed";
    const named = (pair) => [groupName(pair.a), " and ", groupName(pair.b), ` (${measure(pair)}). `];
    const caption = [
      k < map.of && `These are the ${k} largest of ${whole(map.of)} groups. `,
      all.length > 1 && ["Furthest apart: ", ...named(all[0]), "Closest: ", ...named(all.at(-1))],
      `Each cell is the typical (RMS) difference between two groups' ${observed ? "mean ratings of" : "predicted means for"} one response`,
      map.denoised ? ", less what chance gives. " : ". ",
      all.length < (k * (k - 1)) / 2 && "It is empty where they rated too little in common. ",
      all.some(({ shared }) => shared < 50) && "Some cells rest on few responses, and are rough. ",
      k > NUMBERED && `The strongest shade is ${fixed(most)}.`,
    ].flat().filter(Boolean);
    return { name: `${observed ? "Rated" : "Predicted"}${k > NUMBERED ? `, ${k} groups` : ""}`, caption, draw: (body) => body.replaceChildren(mapTable(map, most)) };
  });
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
    has("rmse") && { label: "RMSE", plain: true, cell: (group) => fixed(group.rmse) },
    has("nll") && { label: "NLL", plain: true, cell: (group) => fixed(group.nll, 3) },
    has("bias") && { label: "Bias", plain: true, cell: (group) => signed(group.bias) },
    has("gain") && { label: "Gain", plain: true, cell: (group) => signed(group.gain, 3) },
    has("rmse") && { label: "Ratings", plain: true, cell: (group) => (group.ratings ? whole(group.ratings) : "–") },
  ].filter(Boolean);
  const order = [...groups.keys()].sort((a, b) => (b === figures.worstServed) - (a === figures.worstServed)
    || (groups[b].nll ?? -1e9) - (groups[a].nll ?? -1e9) || groups[b][lean] - groups[a][lean]);
  const table = html("table", { id: "each-group" },
    html("thead", {}, html("tr", {}, [{ label: "Group" }, ...fields].map(({ label, plain }) => html("th", { scope: "col", class: plain && "number" }, label)))),
    html("tbody", {}, order.map((g) => html("tr", {}, html("th", { scope: "row" }, groupName(g)), fields.map(({ cell, plain }) => html("td", { class: plain && "number" }, cell(groups[g])))))));
  const caption = [
    ...(figures.worstServed >= 0 ? ["The worst served is ", groupName(figures.worstServed), ". "] : [has("nll") && "No group named here is served worst beyond chance. "]),
    has(lean) && "A group leans by how far it rates above a response's mean, on average. ",
    has("rmse") && `The error is the model's on ${figures.heldOut ? "the group's ratings held out in training" : "the group's ratings here"}, highest NLL first; bias is rating less prediction`,
    has("rmse") && (has("gain") ? "; gain is the NLL that the group's own head saves." : "."),
  ].filter(Boolean);
  return { caption, draw: (body) => body.replaceChildren(html("div", { class: "scroll tall", tabindex: 0, role: "group", "aria-label": "Each group" }, table)) };
}

if (groups.length > 0) {
  const parent = document.querySelector("#groups .figures"), size = groups.length > BESIDE ? "wide" : "half";
  if (figures.distances.length > 0) panel(parent, "How far apart are they?", [...mapViews(NUMBERED), ...mapViews(Infinity)], size);
  panel(parent, "How well is each group served?", [groupTable()], size);
}
