// The list of prompts: search, filters, order, pages and the saved CSV.

const PAGE = 12;
const prompts = figures.listing.rows; // most contested first
const narrow = matchMedia("(max-width: 1080px)");
const detail = byId("detail");

const title = (p) => p.text || (p.items === 1 && p.responses[0].text) || p.id;
for (const p of prompts) p.gap ??= p.ends;
const width = (p) => (p.gap ? p.gap.means[1] - p.gap.means[0] : -1);
const mostDisagreement = largest(prompts.map((p) => p.disagreement));
const causeKnown = prompts.some((p) => p.cause && p.cause !== "unknown");
const hasGaps = prompts.some((p) => p.gap);
const hasVotes = prompts.some((p) => p.split != null);
const collator = new Intl.Collator(undefined, { numeric: true });

function gapCell(p) {
  if (!p.gap) return null;
  if (fixed(p.gap.means[0]) === fixed(p.gap.means[1])) return html("span", { class: `muted ${p.gap.basis}` }, p.gap.basis === "observed" ? "rated alike" : "predicted alike");
  return html("div", { class: p.gap.basis }, [1, 0].map((end) =>
    html("div", { class: "end" }, groupName(p.gap.groups[end]), html("span", {}, end === 1 && p.differ && "✱ ", fixed(p.gap.means[end])))));
}

function promptCell(p) {
  return html("button", { type: "button", class: "plain", "aria-controls": "detail", "aria-expanded": String(p === state.open) },
    html("span", { class: "clamp", dir: "auto" }, title(p).slice(0, 400)));
}

// A column sorts by its key; text upwards first, and numbers downwards.
const columns = [
  { name: "prompt", label: "Prompt", key: title, cell: promptCell },
  { name: "disagreement", label: "Disagreement", key: (p) => p.disagreement, cell: (p) => meter(fixed(p.disagreement), p.disagreement, 0, mostDisagreement) },
  hasVotes && { name: "split", label: "Split pairs", key: (p) => p.split ?? -1, cell: (p) => p.split != null && meter(percent(p.split), p.split, 0, 1) },
  causeKnown && { name: "cause", label: "Cause", key: (p) => p.cause ?? "~", cell: (p) => p.cause && html("span", { class: `tag ${p.cause}` }, p.cause) },
  hasGaps && { name: "gap", label: "Groups furthest apart", key: width, cell: gapCell },
  !hasGaps && { name: "mean", label: "Mean", key: (p) => p.mean, cell: (p) => fixed(p.mean) },
  !hasGaps && figures.rated && { name: "ratings", label: "Ratings", key: (p) => p.ratings ?? 0, cell: (p) => whole(p.ratings ?? 0) },
].filter(Boolean);

const subsets = {
  contested: { label: "Contested", has: (p) => p.cause },
  dividing: { label: "Dividing groups", has: (p) => p.divides },
  all: { label: "All", has: () => true },
};

// Where the model tells no prompt from another, the votes still may.
const firstColumn = hasVotes && prompts.every((p) => p.disagreement === mostDisagreement) ? "split" : "disagreement";
const state = { column: columns.find(({ name }) => name === firstColumn), descending: true, page: 0, open: null, selection: [] };

// fold makes a search blind to case, width, Latin accents and Arabic vowel marks.
const fold = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f\u0640\u064b-\u065f]/g, "").toLowerCase();
const searchable = (p) => (p.folded ??= fold([p.id, p.text, ...p.responses.flatMap((r) => [r.id, r.text])].join("\n")));
const chosenGroup = () => (byId("group").value === "" ? null : Number(byId("group").value));

function select() {
  const words = fold(byId("search").value).split(/\s+/).filter(Boolean), cause = byId("cause").value, group = chosenGroup();
  const matching = prompts.filter((p) => (!cause || p.cause === cause)
    && (group === null || (width(p) > 0 && p.gap.groups.includes(group)))
    && words.every((word) => searchable(p).includes(word)));
  const { key } = state.column, sign = state.descending ? -1 : 1;
  const compare = typeof key(prompts[0]) === "string" ? collator.compare : (a, b) => a - b;
  state.selection = matching.filter(subsets[byId("show").value].has).sort((a, b) => sign * compare(key(a), key(b)));
  state.page = 0;
  const others = matching.length - state.selection.length;
  byId("widen").hidden = others === 0 || (words.length === 0 && state.selection.length > 0);
  byId("widen").textContent = `Show ${whole(others)} more, among all prompts`;
  state.open = narrow.matches ? null : state.selection[0];
  drawList();
}

function drawList() {
  const { selection, page } = state, first = page * PAGE, shown = selection.slice(first, first + PAGE);
  for (const column of columns) {
    if (column === state.column) column.header.setAttribute("aria-sort", state.descending ? "descending" : "ascending");
    else column.header.removeAttribute("aria-sort");
  }
  const rows = shown.map((p) => html("tr", { class: p === state.open ? "row open" : "row", click: () => toggle(p) },
    columns.map((column) => html("td", { class: column.name }, column.cell(p)))));
  // On a narrow screen a prompt opens under its row, and else beside the list.
  const at = shown.indexOf(state.open);
  if (narrow.matches && at >= 0) rows.splice(at + 1, 0, html("tr", {}, html("td", { class: "holder", colspan: columns.length }, detail)));
  else byId("explorer").append(detail);
  byId("list").tBodies[0].replaceChildren(...rows);
  detail.hidden = !state.open || (narrow.matches && at < 0);
  if (state.open) detail.replaceChildren(promptView(state.open, chosenGroup()));

  byId("found").textContent = shown.length ? `${whole(first + 1)}–${whole(first + shown.length)} of ${count(selection.length, "prompt")}` : "No prompt matches.";
  byId("previous").disabled = page === 0;
  byId("next").disabled = first + PAGE >= selection.length;
  byId("save").disabled = selection.length === 0;
}

function focusRow(p, options) {
  byId("list").querySelectorAll("tr.row button")[state.selection.indexOf(p) % PAGE].focus(options);
}

function toggle(p) {
  state.open = narrow.matches && state.open === p ? null : p;
  drawList();
  focusRow(p);
}

// reveal opens a prompt and turns to its page, dropping any filter that hides it.
function reveal(p) {
  if (!state.selection.includes(p)) {
    for (const id of ["search", "cause", "group"]) byId(id).value = "";
    byId("show").value = p.cause ? "contested" : "all";
    select();
  }
  Object.assign(state, { open: p, page: Math.floor(state.selection.indexOf(p) / PAGE) });
  drawList();
  focusRow(p);
}

function sortBy(column) {
  state.descending = column === state.column ? !state.descending : typeof column.key(prompts[0]) !== "string";
  state.column = column;
  select();
}

function turn(by, button, other) {
  state.page += by;
  if (!narrow.matches) state.open = state.selection[state.page * PAGE];
  drawList();
  if (byId(button).disabled) byId(other).focus();
}

// csvField quotes text, and puts an apostrophe before any that a spreadsheet would run.
function csvField(value) {
  if (typeof value !== "string") return String(value ?? "");
  const formula = /^[\s\p{Cc}]*[=+\-@＝＋－＠]/u.test(value) && !/^[-+]\d+$/.test(value);
  return `"${formula ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

function save() {
  // Without group heads, contested has no ends, and the rated ones take their place.
  const heads = groups.some((group) => group.predictedLean != null);
  const rated = (p) => (p.gap?.basis === "observed" && width(p) > 0 ? p.gap : null), ends = heads ? (p) => p.ends : rated;
  const pair = (of, suffix) => Object.fromEntries(["lowest", "highest"].flatMap((name, side) => [
    [`${name}${suffix}`, (p) => groups[of(p)?.groups[side]]?.name], [`${name}${suffix}_mean`, (p) => of(p)?.means[side]]]));
  const fields = {
    prompt_id: (p) => p.id, disagreement: (p) => p.disagreement, basis: (p) => p.basis, predicted: (p) => p.predicted,
    observed: (p) => p.observed, mean: (p) => p.mean, items: (p) => p.items, ratings: (p) => p.ratings ?? 0,
    contested: (p) => Boolean(p.cause), contested_by: (p) => p.cause,
    ...(hasVotes && { split_pairs: (p) => p.split }),
    ...(hasGaps && {
      between_groups: (p) => p.between, divides_groups: (p) => Boolean(p.divides),
      ...pair(ends, ""), ends_basis: (p) => ends(p)?.basis,
    }),
    ...(prompts.some((p) => title(p) !== p.id) && { prompt: title }),
    ...(heads && { between_groups_item: (p) => p.beyond ?? 0 }),
    ...(heads && prompts.some(rated) && pair(rated, "_rated")),
  };
  const lines = [Object.keys(fields), ...state.selection.map((p) => Object.values(fields).map((get) => csvField(get(p))))];
  // Without the byte order mark Excel does not read UTF-8.
  const url = URL.createObjectURL(new Blob(["\ufeff", ...lines.map((line) => `${line.join(",")}\r\n`)], { type: "text/csv" }));
  html("a", { href: url, download: "prompts.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

function listKey() {
  const has = (basis) => prompts.some((p) => p.gap?.basis === basis);
  return [
    scale.likelihood === "comparisons" ? "Disagreement is the predicted standard deviation of a response's worth to voters."
      : `Disagreement is the standard deviation of people's ratings, on the scale from ${level(scale.min)} to ${level(scale.max)}.`,
    hasVotes && "A pair is split if both sides got a vote.",
    !hasGaps && "Mean is the predicted mean of the prompt's responses.",
    hasGaps && "The groups are the highest and the lowest, with their means, on the response that parts them most.",
    has("observed") && (figures.listing.tested ? "A few raters can differ by luck: ✱ marks prompts on which groups differ beyond chance." : "A few raters can differ by luck."),
    has("predicted") && `Those in italics are predicted, less each group's constant offset${figures.knowsWhere ? "" : ", and may be chance: held-out ratings did not bear such predictions out"}.`,
  ].filter(Boolean).join(" ");
}

// offer fills a menu with the [value, label, count] that have prompts, and hides it if that leaves no choice.
function offer(id, options, useful = true) {
  const some = options.filter(([, , n]) => n !== 0);
  byId(id).append(...some.map(([value, label, n]) => html("option", { value }, n ? `\u2068${label}\u2069 (${whole(n)})` : label)));
  byId(id).parentElement.hidden = some.length < 2 || !useful;
  byId(id).addEventListener("change", select);
}

offer("show", Object.entries(subsets).map(([value, { label, has }]) => [value, label, prompts.filter(has).length]));
offer("cause", [["", "Any"], ...["groups", "individuals", "unknown"].map((cause) => [cause, cause, prompts.filter((p) => p.cause === cause).length])], causeKnown);
offer("group", [["", "Any"], ...groups.map((group, g) => [g, group.name])], hasGaps);
for (const column of columns) {
  column.header = html("th", { scope: "col", class: column.name }, html("button", { type: "button", class: "plain", click: () => sortBy(column) }, column.label));
}
byId("list").tHead.append(html("tr", {}, columns.map((column) => column.header)));
byId("key").textContent = listKey();
byId("search").addEventListener("input", select);
byId("save").addEventListener("click", save);
byId("previous").addEventListener("click", () => turn(-1, "previous", "next"));
byId("next").addEventListener("click", () => turn(1, "next", "previous"));
byId("widen").addEventListener("click", () => { byId("show").value = "all"; select(); focusRow(state.selection[0]); });
byId("list").addEventListener("keydown", (event) => {
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key], at = [...byId("list").querySelectorAll("tr.row button")].indexOf(event.target);
  const next = by && at >= 0 && state.selection[state.page * PAGE + at + by];
  if (next) {
    event.preventDefault();
    reveal(next);
  }
});
narrow.addEventListener("change", drawList);
select();
