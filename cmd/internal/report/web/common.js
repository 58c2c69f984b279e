"use strict";
// What the other scripts share. Users' text enters the page only as text nodes.

const byId = (id) => document.getElementById(id);

// The address holds all that a reader has chosen, by name, and the page is drawn from it.
let address = new URLSearchParams(location.hash.slice(1));

// The file has a page for each attribute: the first in place, and the others as templates.
const addressedPage = () => [...document.querySelectorAll("template")].find(({ dataset }) => dataset.attribute === address.get("attribute"));
const loadedPage = addressedPage();
if (loadedPage) byId("page").replaceChildren(loadedPage.content);

const figures = JSON.parse(byId("figures").textContent), attributes = JSON.parse(byId("attribute-figures").textContent);
const { scale, groups } = figures;
const prompts = figures.listing.rows; // the most disagreement first
const narrow = matchMedia("(max-width: 1080px)");

const present = (parts) => parts.flat(Infinity).filter(Boolean);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null && value !== false) node.setAttribute(name, typeof value === "number" ? +value.toFixed(2) : value);
  }
  for (const child of present(children)) node.append(child);
  return node;
}

// html and svg make an element. A function among the attributes is a listener.
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const refill = (node, ...children) => node.replaceChildren(...present(children));
const button = (kind, click, ...children) => html("button", { type: "button", class: kind, click }, children);
// named sets a user's name apart, so that its direction does not spread.
const named = (name) => html("bdi", {}, name);
const strong = (...children) => html("strong", {}, children);
const groupName = (g) => named(groups[g].name);

function fixed(x, decimals = scale.decimals) {
  if (x == null) return "–";
  return x.toFixed(decimals).replace(/^-(?=[0.]+$)/, "").replace("-", "−");
}
const signed = (x, decimals) => fixed(x, decimals).replace(/^(?=[\d.]*[1-9])/, "+");
const plain = (x) => String(+x.toPrecision(6)).replace("-", "−");
const percent = (x) => `${fixed(100 * x, 0)}%`;
const whole = (n) => n.toLocaleString("en");
const count = (n, thing) => `${whole(n)} ${thing}${n === 1 ? "" : "s"}`;
const spelled = ({ value, low, high }, spell) => (value == null ? "cannot tell" : `${spell(value)}${low == null ? "" : ` (${spell(low)} to ${spell(high)})`}`);
const largest = (values) => values.reduce((a, b) => Math.max(a, b ?? 0), 0);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const total = (ratings) => ratings.bars.reduce((n, bar) => n + bar[1], 0);
const series = (n, make) => Array.from({ length: n }, (_, i) => make(i));
const namedEnds = scale.ends[0] !== "lower";
const scaleWords = [scale.min, scale.max].map((end, k) => `${plain(end)}${namedEnds ? ` (${scale.ends[k]})` : ""}`).join(" to ");
const ratingAxis = (quantity) => (namedEnds ? `${quantity}: ${scale.ends.join(" ↔ ")}` : quantity);
const title = (p) => p.text || (p.items === 1 && p.responses[0].text) || p.id;

// remembering makes a function that computes anew only when its arguments change.
function remembering(compute) {
  let last, result;
  return (...given) => {
    if (!last || given.some((value, i) => value !== last[i])) [last, result] = [given, compute(...given)];
    return result;
  };
}

// meter shows a number beside a bar from zero, on an axis from low to high. With an interval it is a point on a line.
function meter(text, value, low, high, interval) {
  const at = (x) => `${(100 * (Math.min(high, Math.max(low, x)) - low)) / (high - low || 1)}%`;
  return html("div", { class: low < 0 ? "meter centred" : "meter" }, html("span", {}, text),
    svg("svg", { "aria-hidden": true },
      low < 0 && svg("line", { x1: at(0), x2: at(0), y1: -3, y2: 13 }),
      interval ? [svg("line", { class: "interval", x1: at(interval[0]), x2: at(interval[1]), y1: 5, y2: 5 }), svg("circle", { cx: at(value), cy: 5, r: 4 })]
        : value != null && svg("rect", { x: at(Math.min(0, value)), width: at(low + Math.abs(value)), height: 10, rx: 1 })));
}

// table lays out rows by columns of {label, cell, number}. The first column stays in view.
function table(name, columns, rows) {
  const kind = (column) => column.number && "number";
  return html("div", { class: "scroll tall", tabindex: 0, role: "group", "aria-label": name }, html("table", {},
    html("thead", {}, html("tr", {}, columns.map((column) => html("th", { scope: "col", class: kind(column) }, column.label)))),
    html("tbody", {}, rows.map((row) => html("tr", {}, columns.map((column, j) =>
      html(j ? "td" : "th", { scope: !j && "row", class: kind(column) }, column.cell(row))))))));
}

// A view is built when it is first shown. What it adds to its updates then runs at each change.
const views = {};

// The changes of one run, such as the keys of one word, make one step in the history.
let lastRun;

// go changes the address, where null is the default.
function go(changes, run) {
  for (const [key, value] of Object.entries(changes)) {
    if (value == null || value === "") address.delete(key);
    else address.set(key, value);
  }
  try {
    history[run && run === lastRun ? "replaceState" : "pushState"](null, "", `#${address}`);
  } catch {
    // Browsers refuse a quick run of changes, as from a held key. The next one writes it all.
  }
  lastRun = run;
  render();
}

// menu makes a choice that lives in the address. Options gives each [value, label], and
// fallback the value to start with, if not the first. Choosing also applies resets.
function menu(key, label, options, { fallback, resets } = {}) {
  const select = html("select", { id: key, autocomplete: "off", change: () => go({ ...resets, [key]: select.value }) });
  const node = html("label", {}, label, select);
  const value = () => [address.get(key), fallback?.(), options()[0]?.[0]].find((wanted) => options().some(([v]) => v === wanted));
  const offer = remembering(() => refill(select, options().map(([v, text]) => html("option", { value: v }, text))));
  function update() {
    offer(JSON.stringify(options()));
    node.hidden = options().length < 2;
    select.value = value();
  }
  return { node, value, update };
}
const counted = (label, n) => `\u2068${label}\u2069 (${whole(n)})`;

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
function setDark(dark) {
  document.documentElement.classList.toggle("dark", dark);
  byId("dark").setAttribute("aria-pressed", dark);
}
setDark(prefersDark.matches);
prefersDark.addEventListener("change", () => setDark(prefersDark.matches));
byId("dark").addEventListener("click", () => setDark(!document.documentElement.classList.contains("dark")));
