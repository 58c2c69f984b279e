// The files that a reader saves.

const PAPER = 640; // the width of a saved chart: a page's text, with labels of 9 points
const MARGIN = 8; // within it, for a font that runs wider elsewhere

function download(name, type, parts) {
  const url = URL.createObjectURL(new Blob(parts, { type }));
  html("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

// csvField quotes text, and puts an apostrophe before any that a spreadsheet would run.
// One that splits at semicolons overlooks the quotes, and starts cells within the text too.
function csvField(value) {
  if (typeof value !== "string") return String(value ?? "");
  const formula = /^[\s\p{Cc}]*[=+\-@＝＋－＠]/u.test(value) && !/^[-+]\d+$/.test(value);
  const text = value.replace(/([;\t\r\n] *)(?==|[+\-@] *\w+[(|])/g, "$1'");
  return `"${formula ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

// A saved file leaves the page behind, so it names what it is of, and carries its caption and the page's warnings.
const fileName = (name, { of, attribute = figures.attribute }) => present([attribute, name, of]).join("-").replace(/[^\p{L}\p{N}\p{M}_]+/gu, "-").slice(0, 120);
const warnings = [...document.querySelectorAll("#verdict .warnings li")].map((item) => [" ", item]);
const noteOf = ({ caption, method }) => present([caption, " ", method, warnings]).map((part) => part.textContent ?? part).join("").replace(/ +/g, " ").trim();

// saveCSV writes records that all have the same keys. Without the byte order mark Excel does not read UTF-8.
function saveCSV(name, drawing) {
  const { attribute = figures.attribute, records } = drawing;
  const rows = records().map((record, k) => ({ ...record, ...(attribute && { attribute }), note: k ? null : noteOf(drawing) }));
  const lines = [Object.keys(rows[0] ?? {}), ...rows.map((row) => Object.values(row).map(csvField))];
  download(`${fileName(name, drawing)}.csv`, "text/csv", ["\ufeff", lines.map((line) => `${line.join(",")}\r\n`).join("")]);
}

// wrap breaks text into lines of a width.
function wrap(text, width) {
  const lines = [""];
  for (const { segment } of new Intl.Segmenter(undefined, { granularity: "word" }).segment(text)) {
    if (/[\p{L}\p{N}]/u.test(segment) && textWidth(lines.at(-1) + segment) > width) lines.push("");
    lines[lines.length - 1] += segment;
  }
  return lines;
}

// saveSVG draws a chart anew for paper: at one width, on white, in plain attributes that any program reads.
function saveSVG(name, drawing) {
  const { attribute = figures.attribute, of, heading, draw } = drawing;
  const sheet = draw(PAPER - 2 * MARGIN, true), palette = document.body.appendChild(html("div", { class: "paper" })), hues = getComputedStyle(palette);
  sheet.querySelectorAll("title").forEach((tip) => tip.remove());
  const title = present([attribute, heading, of]).join(" · "), description = noteOf(drawing);
  const above = wrap(title, 0.85 * PAPER), below = wrap(description, 0.92 * PAPER), top = MARGIN + 16 * above.length + 6, bottom = Number(sheet.getAttribute("height"));
  sheet.append(...above.map((line, k) => label(0, 16 * (k - above.length), line, "start", { "font-weight": "bold" })), ...below.map((line, k) => label(0, bottom + 12 + 16 * k, line, "start", faint)));
  const box = { x: -MARGIN, y: -top, width: Number(sheet.getAttribute("width")) + 2 * MARGIN, height: top + bottom + 16 * below.length + 2 * MARGIN };
  fill(sheet, { width: box.width, height: box.height, viewBox: Object.values(box).join(" ") }, []);
  sheet.prepend(svg("title", {}, title), svg("desc", {}, description), svg("rect", { ...box, fill: "#fff" }));
  for (const node of [sheet, ...sheet.querySelectorAll("*")]) {
    node.removeAttribute("class");
    for (const part of ["fill", "stroke"]) {
      const [, variable] = /^var\((.*)\)$/.exec(node.getAttribute(part)) ?? [];
      if (variable) node.setAttribute(part, hues.getPropertyValue(variable).trim());
    }
  }
  palette.remove();
  const text = new XMLSerializer().serializeToString(sheet).replace(/[^\t\n\r\u0020-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu, "\ufffd");
  download(`${fileName(name, drawing)}.svg`, "image/svg+xml", ['<?xml version="1.0" encoding="UTF-8"?>\n', text, "\n"]);
}

// saveButtons offers a drawing, which is {heading, attribute, of, caption, method, draw, records}, as both files.
const saveButtons = (name, drawing) => html("span", { class: "save" },
  Object.entries({ SVG: saveSVG, CSV: saveCSV }).map(([kind, save]) =>
    fill(button("small", () => save(name, drawing()), kind), { "data-save": `${name}.${kind.toLowerCase()}`, title: `Save as ${kind}`, "aria-label": `Save ${name} as ${kind}` }, [])));
