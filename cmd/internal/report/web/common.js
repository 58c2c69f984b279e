"use strict";
// What the other scripts share. Users' text enters the page only as text nodes.

const figures = JSON.parse(document.getElementById("figures").textContent);
const { scale, groups } = figures;

const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(2).filter(Boolean));
  return node;
}

// html and svg make an element. A function among the attributes is a listener.
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const groupName = (g) => html("bdi", {}, groups[g].name);

function fixed(x, decimals = scale.decimals) {
  if (x == null) return "–";
  return x.toFixed(decimals).replace(/^-(?=[0.]+$)/, "").replace("-", "−");
}
const signed = (x, decimals) => fixed(x, decimals).replace(/^(?=[\d.]*[1-9])/, "+");
const percent = (x) => `${Math.round(100 * x)}%`;
const whole = (n) => n.toLocaleString("en");
const count = (n, thing) => `${whole(n)} ${thing}${n === 1 ? "" : "s"}`;
const largest = (values) => values.reduce((a, b) => Math.max(a, b ?? 0), 0);

// meter shows a number beside a bar from zero, on an axis from low to high.
function meter(text, value, low, high) {
  const at = (x) => (100 * (x - low)) / (high - low || 1);
  return html("div", { class: "meter" }, html("span", {}, text),
    svg("svg", { "aria-hidden": true },
      value != null && svg("rect", { x: `${at(Math.min(0, value))}%`, width: `${Math.abs(at(value) - at(0))}%`, height: 10, rx: 1 }),
      low < 0 && svg("line", { x1: `${at(0)}%`, x2: `${at(0)}%`, y1: -2, y2: 12 })));
}

const redraws = []; // a canvas does not follow the theme by itself

// panel adds a figure with one or more views, each {name, caption, draw}, and buttons to choose among them.
function panel(parent, title, views, size) {
  const caption = html("p"), body = html("div"), index = redraws.length;
  const buttons = views.map((view) => html("button", { type: "button", click: () => show(view) }, view.name));
  function show(view) {
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", views[i] === view));
    caption.replaceChildren(...[view.caption].flat());
    redraws[index] = () => view.draw(body);
    view.draw(body);
  }
  const heading = html("h3", {}, html("span", {}, title), views.length > 1 && buttons);
  parent.append(html("figure", { class: size }, html("figcaption", {}, heading, caption), body));
  show(views[0]);
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
function setDark(dark) {
  document.documentElement.classList.toggle("dark", dark);
  byId("theme").setAttribute("aria-pressed", dark);
  redraws.forEach((redraw) => redraw());
}
setDark(prefersDark.matches);
prefersDark.addEventListener("change", () => setDark(prefersDark.matches));
byId("theme").addEventListener("click", () => setDark(!document.documentElement.classList.contains("dark")));
