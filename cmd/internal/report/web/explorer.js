// The list of prompts: search, filters, order, pages and the saved CSV.

const PAGE = 12; // rows
const PAUSE = 3000; // milliseconds
const detail = byId("detail");

// shownGap is a prompt's groups furthest apart: as rated, or as predicted by a model that has shown that it can.
const shownGap = (p) => p.gap ?? (figures.knowsWhere ? p.ends : null);
const gapWidth = (gap) => (gap ? gap.means[1] - gap.means[0] : -1);
const mostDisagreement = largest(prompts.map((p) => p.disagreement));
const causes = ["groups", "individuals", "unknown"].map((cause) => [cause, prompts.filter((p) => p.cause === cause).length]).filter(([, n]) => n > 0);
const causeWords = { groups: "between groups", individuals: "within groups", unknown: "unknown" };
const hasGaps = prompts.filter(shownGap).length > prompts.length / 10; // else the column would stand nearly empty
const hasVotes = prompts.some((p) => p.split != null);

// fold makes a search blind to case, width, spacing, the shape of quotation marks, Latin accents and Arabic vowel marks.
function fold(text) {
  const bare = /^[\0-\x7f]*$/.test(text) ? text
    : text.replace(/[‘’‚‛ʼ′´]/g, "'").replace(/[“”„‟«»″]/g, '"').normalize("NFKD").replace(/[\u0300-\u036f\u0640\u064b-\u065f]/g, "");
  return bare.toLowerCase().replace(/\s{2,}|[^\S ]/g, " ");
}
const folded = [];
const searchable = (row) => (folded[row] ??= fold([prompts[row].id, prompts[row].text, ...prompts[row].responses.flatMap((r) => [r.id, r.text])].join("\0")));
// A search is words, and phrases in double quotes.
const sought = (query) => [...fold(query).matchAll(/"([^"]*)"?|[^\s"]+/g)].map(([word, phrase]) => (phrase ?? word).trim()).filter(Boolean);

// prepareSearch folds the text a little at a time, so that the first search does not wait for it.
function prepareSearch(row = 0) {
  for (const until = performance.now() + 15; row < prompts.length && performance.now() < until;) searchable(row++);
  if (row < prompts.length) setTimeout(() => prepareSearch(row));
}

const subsets = [
  { value: "divided", label: "Divided, as rated", has: (p) => p.divided },
  { value: "contested", label: "Contested, as predicted", has: (p) => p.contested },
  { value: "dividing", label: "Groups predicted to differ", has: (p) => p.divides },
  { value: "viewpoints", label: "Viewpoints predicted to differ", has: (p) => p.viewpoints },
  { value: "all", label: "All", has: () => true },
].map((subset) => ({ ...subset, size: prompts.filter(subset.has).length })).filter(({ size }) => size > 0);
// themes has each term's and topic's rows of the list, by its value in the address.
const themes = new Map((figures.themes ?? []).flatMap((t) => (t.themes ?? []).map(({ rows }, k) => [`${t.thing}:${t.rows[k][0]}`, rows])));

const anew = { page: null, open: null, response: null };
const unfiltered = { ...anew, q: null, show: null, cause: null, theme: null, group: null, against: null, where: null, sort: null };
const groupOptions = groups.map(({ name }) => [name, name]);
const groupOf = (name) => (name ? groups.findIndex((group) => group.name === name) : null);
const filters = {
  show: menu("show", "Show", () => subsets.map(({ value, label: text, size }) => [value, counted(text, size)]),
    { resets: anew, fallback: () => (filters.group.value() || filters.theme.value() || address.has("q") || !["divided", "contested"].includes(subsets[0].value) ? "all" : null) }),
  cause: menu("cause", "Predicted cause", () => [["", "Any"], ...(causes.length > 1 ? causes : []).map(([cause, n]) => [cause, counted(causeWords[cause], n)])], { resets: anew }),
  theme: menu("theme", "Term or topic", () => [["", "Any"], ...[...themes.keys()].map((value) => [value, value.replace(/^term:(.*)/, "“$1”").replace(/^topic:(topic )?/, "topic: ")])], { resets: anew }),
  group: menu("group", "Compare a group", () => [["", "None"], ...(groups.length > 1 ? groupOptions : [])], { resets: { ...anew, sort: null } }),
  against: menu("against", "With", () => [["", "the rest"], ...groupOptions.filter(([name]) => filters.group.value() && name !== filters.group.value())], { resets: anew }),
  where: menu("where", "Where it rates", () => [["", "either way"], ...(filters.group.value() ? [["higher", "higher"], ["lower", "lower"]] : [])], { resets: anew }),
};

// promptCell names the response, of several, that the row's groups are of.
function promptCell(p, open, r) {
  return html("button", { type: "button", class: "plain", "aria-controls": "detail", "aria-expanded": String(p === open) },
    html("span", { class: p.brief ? "brief" : "clamp asked", dir: "auto" }, p.brief ?? title(p).slice(0, 400)),
    r && p.items > 1 ? html("small", { class: "clamp reply" }, `↳ 1 of ${whole(p.items)}: `, named((r.text || r.id).slice(0, 200)))
      : p.items > 1 ? html("small", { class: "clamp reply" }, `over its ${count(p.items, "response")}`)
        : p.text && p.responses[0].text && html("small", { class: "clamp reply" }, "↳ ", named(p.responses[0].text.slice(0, 200))));
}

const endLine = (name, mean, ties) => html("div", { class: "end" }, named(name), ties > 0 && html("small", { title: `tied with ${count(ties, "other group")}` }, `+${ties}`), html("span", {}, mean));

function gapCell(p) {
  const gap = shownGap(p);
  if (!gap) return null;
  if (fixed(gap.means[0]) === fixed(gap.means[1])) return html("span", { class: `muted ${gap.basis}` }, gap.basis === "observed" ? "rated alike" : "predicted alike");
  return html("div", { class: gap.basis }, [1, 0].map((end) =>
    endLine(groups[gap.groups[end]].name, `${end === 1 && p.differ ? "✱ " : ""}${fixed(gap.means[end])}`, gap.ties?.[end])));
}

// A column sorts by its key: text upwards first, and numbers downwards.
const promptColumn = { name: "prompt", label: "Prompt", key: title, text: true };
const disagreementColumn = { name: "disagreement", label: "Disagreement", key: (p) => p.disagreement, cell: (p) => meter(fixed(p.disagreement), p.disagreement, 0, mostDisagreement) };

// A layout is the list's columns, the one that orders it at first, and the response that a row is of.
const plainLayout = {
  columns: present([
    promptColumn, disagreementColumn,
    hasVotes && { name: "split", label: "Split pairs", key: (p) => p.split ?? -1, cell: (p) => p.split != null && meter(percent(p.split), p.split, 0, 1) },
    causes.length > 1 && !hasGaps && { name: "cause", label: "Predicted cause", key: (p) => p.cause ?? "zz", text: true, cell: (p) => causeWords[p.cause] },
    hasGaps && { name: "gap", label: "Groups furthest apart", key: (p) => gapWidth(shownGap(p)), cell: gapCell },
    !hasGaps && { name: "mean", label: "Predicted mean", key: (p) => p.mean, cell: (p) => fixed(p.mean) },
    !hasGaps && figures.rated && { name: "ratings", label: "Ratings", key: (p) => p.ratings ?? 0, cell: (p) => whole(p.ratings ?? 0) },
  ]),
  // Where the model tells no prompt from another, the votes still may.
  first: hasVotes && prompts.every((p) => p.disagreement === mostDisagreement) ? "split" : "disagreement",
  has: () => true, chosen: [], responseOf: (p) => p.responses.find((r) => hasGaps && r.item === shownGap(p)?.item), key: listKey(),
};

const comparingLayout = remembering((c, widest) => {
  let reach = 0;
  for (const g of widest.values()) reach = Math.max(reach, Math.abs(g.beyond) + (g.margin ?? 0) / 2);
  function beyondCell(p) {
    const g = widest.get(p), { value, low, high } = gapFigure(g);
    return [meter(`${signed(value)}${g.clear ? " ✱" : ""}`, value, -reach, reach, c.tested && [low, high]), c.tested && html("small", {}, `${signed(low)} to ${signed(high)}`)];
  }
  return {
    columns: [
      promptColumn,
      { name: "gap", label: c.basis === "observed" ? "Their means" : "Predicted means", key: (p) => Math.abs(widest.get(p).gap),
        cell: (p) => html("div", { class: c.basis }, widest.get(p).sides.map(({ mean }, k) => endLine(c.names[k], fixed(mean)))) },
      { name: "beyond", label: "Gap less the offset", key: (p) => Math.abs(widest.get(p).beyond), cell: beyondCell },
    ],
    first: "beyond", has: (p) => widest.has(p), chosen: [c.a, c.b], responseOf: (p) => widest.get(p).response, c, widest, words: comparisonInWords(c, widest),
    key: `A row is of the response on which the gap is widest.${c.tested ? " The intervals allow for the number of responses compared, so one excludes zero only where the gap is beyond chance (✱), at 5% false discoveries." : ""}`,
  };
});

// ordered returns the rows that a layout has, by a column.
const ordered = remembering((layout, column, descending) => {
  const keys = prompts.map((p) => (layout.has(p) ? column.key(p) : null)), sign = descending ? -1 : 1;
  const differ = column.text ? new Intl.Collator(undefined, { numeric: true }).compare : (a, b) => a - b;
  return [...keys.keys()].filter((row) => keys[row] != null).sort((a, b) => sign * differ(keys[a], keys[b]));
});

// selected returns the prompts that pass the filters, and how many matches of a search they hide.
const selected = remembering((order, query, show, cause, theme) => {
  const words = sought(query), bits = theme && atob(themes.get(theme)), { has } = subsets.find(({ value }) => value === show);
  const matches = (row) => words.every((word) => searchable(row).includes(word));
  const selection = order.filter((row) => has(prompts[row]) && (!cause || prompts[row].cause === cause) && (!bits || bits.charCodeAt(row >> 3) & (1 << (row & 7))) && matches(row));
  return { selection: selection.map((row) => prompts[row]), hidden: words.length > 0 ? prompts.filter((_, row) => matches(row)).length - selection.length : 0 };
});

// listState reads the address. An open prompt decides the page.
function listState() {
  const group = groupOf(filters.group.value()), c = group != null && compare(group, groupOf(filters.against.value()));
  const layout = c ? comparingLayout(c, widestGaps(c, { higher: 1, lower: -1 }[filters.where.value()] ?? 0)) : plainLayout;
  const [sort, reversed] = (address.get("sort") ?? "").split("-"), find = (wanted) => layout.columns.find(({ name }) => name === wanted);
  const column = find(sort) ?? find(layout.first), descending = !column.text !== Boolean(reversed);
  const { selection, hidden } = selected(ordered(layout, column, descending), address.get("q") ?? "", filters.show.value(), filters.cause.value(), filters.theme.value());
  const wanted = address.get("open"), at = wanted == null ? -1 : selection.findIndex((p) => p.id === wanted);
  const page = at >= 0 ? Math.floor(at / PAGE) : Math.max(0, Math.min(Math.ceil(selection.length / PAGE), parseInt(address.get("page"), 10) || 1) - 1);
  const shown = selection.slice(page * PAGE, (page + 1) * PAGE);
  return { layout, column, descending, reversed, selection, hidden, page, shown, open: selection[at] ?? (narrow.matches || wanted != null ? null : shown[0]) };
}

// unhideOpen drops the filters of an address if they hide the prompt that it opens.
function unhideOpen() {
  const p = prompts.find(({ id }) => id === address.get("open")), kept = { open: p?.id, response: address.get("response"), show: "all" };
  if (!p || listState().selection.includes(p)) return;
  go({ ...unfiltered, ...kept }, (lastRun = "link"));
}

const drawHeadings = remembering((layout) => {
  refill(byId("list").tHead, html("tr", {}, layout.columns.map((column) => html("th", { scope: "col", class: column.name }, button("plain", () => {
    const now = listState();
    go({ ...anew, sort: column === now.column && !now.reversed ? `${column.name}-reversed` : column.name });
  }, column.label)))));
  refill(byId("comparison"), layout.words);
  byId("comparison").hidden = !layout.c;
  byId("key").textContent = layout.key;
});

const drawDetail = remembering((p, layout, id) => {
  const asked = p.responses.find((r) => r.id === id);
  refill(detail, promptView(p, layout.chosen, asked ?? layout.responseOf(p), asked ? "The response that you chose" : "The response in the list's row"));
  detail.scrollTop = 0;
});

function drawList() {
  const { layout, column, descending, selection, hidden, page, shown, open } = listState(), first = page * PAGE;
  Object.values(filters).forEach((filter) => filter.update());
  if (byId("search").value !== (address.get("q") ?? "")) byId("search").value = address.get("q") ?? "";
  drawHeadings(layout);
  for (const heading of byId("list").tHead.rows[0].cells) heading.ariaSort = heading.className !== column.name ? null : descending ? "descending" : "ascending";
  const rows = shown.map((p) => html("tr", { class: p === open ? "row open" : "row", click: () => openRow(p, p === open && narrow.matches) },
    layout.columns.map(({ name, cell }) => html("td", { class: name }, cell ? cell(p) : promptCell(p, open, layout.responseOf(p))))));
  // On a narrow screen a prompt opens under its row, and else beside the list.
  if (narrow.matches && open) rows.splice(shown.indexOf(open) + 1, 0, html("tr", {}, html("td", { class: "holder", colspan: layout.columns.length }, detail)));
  else if (detail.parentNode !== byId("explorer")) byId("explorer").append(detail);
  refill(byId("list").tBodies[0], rows);
  detail.hidden = !open;
  if (open) drawDetail(open, layout, address.get("response"));

  byId("missing").hidden = !address.has("open") || Boolean(open);
  byId("found").textContent = shown.length ? `${whole(first + 1)}–${whole(first + shown.length)} of ${count(selection.length, "prompt")}`
    : hidden ? "The filters hide every match." : address.has("q") ? "No prompt matches." : "No prompt passes these filters.";
  byId("widen").hidden = hidden === 0;
  byId("widen").textContent = `Clear the filters, which hide ${whole(hidden)} ${hidden > 1 ? "matches" : "match"}`;
  byId("previous").disabled = page === 0;
  byId("next").disabled = first + PAGE >= selection.length;
  byId("saving").hidden = selection.length === 0;
}

// showOpen brings the open prompt's row and the start of its detail into view.
function showOpen() {
  const row = byId("list").querySelector("tr.open");
  if (!row) return;
  row.scrollIntoView({ block: narrow.matches ? "start" : "nearest" });
  if (!narrow.matches) detail.scrollIntoView({ block: "nearest" });
}

function openRow(p, close, run) {
  go({ ...anew, open: close ? null : p.id, page: close && listState().page + 1 || null }, run);
  byId("list").querySelectorAll("tr.row button")[listState().shown.indexOf(p)].focus({ preventScroll: true });
  showOpen();
}

// reveal opens a prompt from anywhere, with one of its responses first, dropping any filter that hides it.
function reveal(p, r) {
  const keep = listState().selection.includes(p) ? anew : { ...unfiltered, show: "all" };
  go({ ...keep, view: null, open: p.id, response: r?.id });
  byId("list").querySelector("tr.open button").focus({ preventScroll: true });
  showOpen();
}

// listOnly shows the list under some filters and no others.
function listOnly(changes) {
  go({ ...unfiltered, view: null, ...changes });
  byId("prompts").focus({ preventScroll: true });
  showView();
}

function turn(by) {
  go({ ...anew, page: listState().page + 1 + by });
  byId("list").scrollIntoView({ block: "start" });
  byId("list").querySelector("tr.row button").focus({ preventScroll: true });
}

function promptRecords(selection) {
  // Without group heads, contested has no ends, and the rated ones take their place.
  const heads = groups.some((group) => group.predictedOffset != null), anyGaps = prompts.some((p) => p.gap ?? p.ends);
  const rated = (p) => (gapWidth(p.gap) > 0 ? p.gap : null), ends = heads ? (p) => p.ends : rated;
  const pair = (gap, suffix) => Object.fromEntries(["lowest", "highest"].flatMap((name, side) =>
    [[`${name}${suffix}`, groups[gap?.groups[side]]?.name], [`${name}${suffix}_mean`, gap?.means[side]]]));
  const hasText = prompts.some((p) => title(p) !== p.id), hasBoth = heads && prompts.some(rated);
  return selection.map((p) => ({
    prompt_id: p.id, disagreement: p.disagreement, basis: p.basis, predicted: p.predicted, observed: p.observed, mean: p.mean,
    items: p.items, ratings: p.ratings ?? 0, divided: p.observed == null ? null : Boolean(p.divided), contested: Boolean(p.contested), contested_by: p.cause,
    ...(hasVotes && { split_pairs: p.split }),
    ...(anyGaps && { between_groups: p.between, divides_groups: Boolean(p.divides), ...pair(ends(p), ""), ends_basis: ends(p)?.basis }),
    ...(hasText && { prompt: title(p) }),
    ...(heads && { between_groups_item: p.beyond ?? 0 }),
    ...(hasBoth && pair(rated(p), "_rated")),
    ...(hasGaps && { gap_id: plainLayout.responseOf(p)?.id }),
  }));
}

// listDrawing has records of the whole selection, and a chart of the page of it that is in view.
function listDrawing() {
  const { layout: { c, widest, words, key }, selection, shown } = listState();
  const rows = shown.map((p) => ({ name: p.brief ?? title(p), figures: [c ? gapFigure(widest.get(p)) : { value: p.disagreement }] }));
  const x = { label: c ? `${c.names[0]} less ${c.names[1]}, less an offset of ${signed(c.offset)}` : "disagreement" };
  const chosen = present([address.has("q") && `the search “${address.get("q")}”`, ["show", "cause", "theme", "where"].map((name) => filters[name].value() && byId(name).selectedOptions[0].text)]);
  return {
    heading: c ? "Where two groups differ" : "Disagreement by prompt", of: c && c.names.join(" against "),
    caption: [words ?? byId("prompts").querySelector(".answer"), ` Selected by: ${chosen.join("; ")}.`], method: [key, ` The chart has the ${shown.length} rows in view, and the CSV all ${whole(selection.length)}. `, figures.listing.sample],
    draw: (width) => forest(width, { rows, x, spell: c ? signed : fixed, names: 0.55 }),
    records: () => (c ? selection.map((p) => gapRecord(c, widest.get(p))) : promptRecords(selection)),
  };
}

function listKey() {
  const has = (basis) => hasGaps && prompts.some((p) => shownGap(p)?.basis === basis);
  return present([
    scale.likelihood === "comparisons" ? "Disagreement is the predicted standard deviation of a response's worth to voters"
      : `Disagreement is the standard deviation of people's ratings, on the scale from ${scaleWords}`,
    prompts.some((p) => p.items > 1) ? ", over all of a prompt's responses. " : ". ",
    hasVotes && "A pair is split if both sides got a vote. ",
    hasGaps && "The groups are the highest and the lowest, with their means, on the response that separates them most. ",
    hasGaps && prompts.some((p) => p.gap?.ties) && "+1 says that one more group has that mean. ",
    has("observed") && (figures.listing.tested ? "A few raters can differ by luck: ✱ marks prompts on which groups differ beyond chance. " : "A few raters can differ by luck. "),
    has("predicted") && "Those in italics are predicted, less each group's constant offset: the model knows something of where groups differ.",
  ]).join("");
}

views.prompts = (view) => {
  byId("filters").append(...Object.values(filters).map(({ node }) => node));
  byId("saving").append(saveButtons("prompts", listDrawing));
  // A search is one step in the history, however many keys it takes. The next begins
  // when the reader pauses, leaves the box, or starts to take back what they typed.
  let search = { text: "" };
  byId("search").addEventListener("input", ({ target: { value: text }, timeStamp: time }) => {
    const grows = text.startsWith(search.text), goesOn = search.run && time - search.time < PAUSE && (grows || (!search.grows && search.text.startsWith(text)));
    search = { text, time, grows, run: goesOn ? search.run : Symbol("search") };
    go({ ...anew, q: text }, search.run);
  });
  byId("search").addEventListener("change", () => { search.run = null; });
  byId("previous").addEventListener("click", () => turn(-1));
  byId("next").addEventListener("click", () => turn(1));
  byId("widen").addEventListener("click", () => { go({ ...unfiltered, q: address.get("q"), show: "all" }); byId("list").querySelector("tr.row button").focus(); });
  byId("list").addEventListener("keydown", (event) => {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key], at = [...byId("list").querySelectorAll("tr.row button")].indexOf(event.target);
    const { selection, page } = listState(), next = by && at >= 0 && selection[page * PAGE + at + by];
    if (!next) return;
    event.preventDefault();
    openRow(next, false, "arrows");
  });
  view.updates.push(drawList);
  setTimeout(prepareSearch, 100);
};
