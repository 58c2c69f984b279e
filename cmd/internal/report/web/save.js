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

// saveCSV writes records that all have the same keys. Without the byte order mark Excel does not read UTF-8.
function saveCSV(name, records) {
  const lines = [Object.keys(records[0] ?? {}), ...records.map((record) => Object.values(record).map(csvField))];
  download(`${name}.csv`, "text/csv", ["\ufeff", lines.map((line) => `${line.join(",")}\r\n`).join("")]);
}

// saveSVG draws a chart anew for paper: at one width, on white, in plain attributes that any program reads.
function saveSVG(name, { heading, description, draw }) {
  const sheet = draw(PAPER - 2 * MARGIN, true), palette = document.body.appendChild(html("div", { class: "paper" })), hues = getComputedStyle(palette);
  sheet.querySelectorAll("title").forEach((tip) => tip.remove());
  const [width, height] = ["width", "height"].map((side) => Number(sheet.getAttribute(side)) + 2 * MARGIN);
  fill(sheet, { width, height, viewBox: `${-MARGIN} ${-MARGIN} ${width} ${height}` }, []);
  sheet.prepend(svg("title", {}, heading), svg("desc", {}, description), svg("rect", { x: -MARGIN, y: -MARGIN, width, height, fill: "#fff" }));
  for (const node of [sheet, ...sheet.querySelectorAll("*")]) {
    node.removeAttribute("class");
    for (const part of ["fill", "stroke"]) {
      const [, variable] = /^var\((.*)\)$/.exec(node.getAttribute(part)) ?? [];
      if (variable) node.setAttribute(part, hues.getPropertyValue(variable).trim());
    }
  }
  palette.remove();
  const text = new XMLSerializer().serializeToString(sheet).replace(/[^\t\n\r\u0020-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu, "\ufffd");
  download(`${name}.svg`, "image/svg+xml", ['<?xml version="1.0" encoding="UTF-8"?>\n', text, "\n"]);
}

// saveButtons offers a drawing, which is {heading, description, draw, records}, as both files.
const saveButtons = (name, drawing) => html("span", { class: "save" },
  [["SVG", () => saveSVG(name, drawing())], ["CSV", () => saveCSV(name, drawing().records())]].map(([kind, save]) =>
    fill(button("small", save, kind), { "data-save": `${name}.${kind.toLowerCase()}`, title: `Save as ${kind}`, "aria-label": `Save ${name} as ${kind}` }, [])));
