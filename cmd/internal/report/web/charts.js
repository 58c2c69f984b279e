// The kinds of chart. Each draws an SVG of a given width that needs no style sheet but for its hues.

const FONT = "Helvetica, Arial, sans-serif";
const hue = (name) => `var(--${name})`;

const ruler = Object.assign(html("canvas").getContext("2d"), { font: `12px ${FONT}` });
const textWidth = (text) => ruler.measureText(text).width;
const letters = new Intl.Segmenter();

// clip shortens text to a width.
function clip(text, width) {
  const line = text.replace(/\s+/g, " ");
  if (textWidth(line) <= width) return line;
  let kept = "";
  for (const { segment } of letters.segment(line)) {
    if (textWidth(`${kept}${segment}…`) > width) break;
    kept += segment;
  }
  return `${kept}…`;
}

const sheet = (width, height, ...children) =>
  svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT, "font-size": 12, fill: hue("ink") }, children);
// label centres a line of text on y.
const label = (x, y, text, anchor, more) => svg("text", { x, y: y + 4, "text-anchor": anchor, ...more }, text);
const axisLabel = (text, x, y, width) => label(Math.min(x, width - textWidth(clip(text, width)) / 2), y, clip(text, width), "middle");
const faint = { fill: hue("muted") };
const rule = (x1, y1, x2, y2, name = "line", more = {}) => svg("line", { x1, y1, x2, y2, stroke: hue(name), ...more });
const upright = (x, y) => ({ transform: `rotate(-90 ${x.toFixed(2)} ${y.toFixed(2)})` });

// telling gives a mark words, for the pointer and the keyboard, and something to do.
function telling(node, tip, act) {
  return tip ? fill(node, { class: act ? "told acts" : "told", click: act }, [svg("title", {}, tip)]) : node;
}

// Series differ in shape as well as hue. A shape is its corners and its turn.
const SHAPES = [[0], [3, 0], [4, 0.5], [4, 0], [3, 0.5], [5, 0], [6, 0.5]];
const style = (k) => ({ hue: `hue${k % SHAPES.length}`, shape: k % SHAPES.length });

function mark(x, y, { hue: name, shape = 0, r = 4, opacity, edge }) {
  const [corners, turn] = SHAPES[shape], paint = { fill: hue(name), "fill-opacity": opacity, stroke: edge && hue("panel") };
  if (!corners) return svg("circle", { cx: x, cy: y, r, ...paint });
  const reach = r * Math.sqrt((2 * Math.PI) / (corners * Math.sin((2 * Math.PI) / corners))); // of the circle's area
  const corner = (angle) => `${(x + reach * Math.sin(angle)).toFixed(1)},${(y - reach * Math.cos(angle)).toFixed(1)}`;
  return svg("polygon", { points: series(corners, (k) => corner((2 * Math.PI * (k + turn)) / corners)).join(" "), ...paint });
}

const stroke = (s) => ({ stroke: hue(s.hue), "stroke-width": s.dashed ? 1.25 : 2, "stroke-dasharray": s.dashed && "5 4" });

// legend wraps the series that have a name into lines.
function legend(all, width) {
  let x = 0, y = 9;
  const nodes = all.filter((s) => s.name).map((s) => {
    const text = clip(s.name, width - 26), size = 22 + textWidth(text);
    if (x > 0 && x + size > width) [x, y] = [0, y + 18];
    const entry = [s.line && rule(x, y, x + 17, y, s.hue, stroke(s)), s.r !== 0 && mark(x + 8.5, y, { ...s, r: 4, opacity: null }), label(x + 21, y, text)];
    x += size + 14;
    return entry;
  });
  return { nodes, height: nodes.length ? y + 15 : 4 };
}

// axis covers some values with round ticks, about n of them, unless it is given its own.
function axis(values, n, { ticks, integers, tight }) {
  const known = values.filter((v) => v != null);
  let low = known.reduce((a, b) => Math.min(a, b), known[0] ?? 0), high = known.reduce((a, b) => Math.max(a, b), low);
  if (high - low <= 1e-9 * Math.abs(high)) [low, high] = [low - (Math.abs(low) / 10 || 1), high + (Math.abs(low) / 10 || 1)];
  const rough = Math.max((high - low) / Math.max(2, n), integers ? 1 : 0), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((k) => k * power >= 0.8 * rough), margin = tight ? 0 : (high - low) / 25;
  [low, high] = [low === 0 ? 0 : low - margin, high + margin];
  const first = Math.ceil(low / step - 1e-9);
  return {
    ticks: ticks ?? series(Math.floor(high / step + 1e-9) - first + 1, (k) => (first + k) * step),
    between: (from, to) => (v) => from + ((to - from) * (v - low)) / (high - low),
  };
}

// plot draws series of {x, y, low, high, r, aside, tip, act}, as marks and, for a series with line, joined.
function plot(width, { x, y, all, height = 270 }) {
  const key = legend(all, width), points = all.flatMap((s) => s.points), top = key.height + 4, bottom = top + height - 44;
  const across = axis([...points.map((p) => p.x), ...(x.spans ?? [])], width / 80, x);
  const up = axis([...points.flatMap((p) => [p.y, p.low, p.high]), ...(y.spans ?? [])], height / 55, y);
  const [spellX, spellY] = [x.spell ?? plain, y.spell ?? plain];
  const left = 28 + largest(up.ticks.map((v) => textWidth(spellY(v)))), right = width - 14, middle = (top + bottom) / 2;
  const atX = across.between(left, right), atY = up.between(bottom, top), grid = (v) => (v === 0 && x.cross ? "calm" : "line");
  return sheet(width, bottom + 42, key.nodes,
    across.ticks.map((v) => [rule(atX(v), top, atX(v), bottom + 4, grid(v)), label(atX(v), bottom + 13, spellX(v), "middle", faint)]),
    up.ticks.map((v) => [rule(left - 4, atY(v), right, atY(v), grid(v)), label(left - 7, atY(v), spellY(v), "end", faint)]),
    rule(left, bottom, right, bottom, "muted"), rule(left, top, left, bottom, "muted"),
    axisLabel(x.label, (left + right) / 2, bottom + 32, width), label(8, middle, y.label, "middle", upright(8, middle)),
    all.toSorted((a, b) => Boolean(b.behind) - Boolean(a.behind)).map((s) => svg("g", {},
      s.line && svg("polyline", { points: s.points.map((p) => `${atX(p.x).toFixed(1)},${atY(p.y).toFixed(1)}`).join(" "), fill: "none", ...stroke(s) }),
      s.points.map((p) => [
        p.low != null && rule(atX(p.x), atY(p.low), atX(p.x), atY(p.high), s.hue),
        s.r !== 0 && telling(mark(atX(p.x) + (p.aside?.[0] ?? 0), atY(p.y) + (p.aside?.[1] ?? 0), { ...s, r: p.r ?? s.r }), p.tip, p.act),
      ]))));
}

// forest draws rows of {name, figures, apart}, with a figure {value, low, high} for each series, as bars
// from zero. The names take up to a share of the width.
function forest(width, { rows, all = [style(0)], x, spell, names = 0.38 }) {
  const key = legend(all, width), pitch = all.length > 1 ? 15 : 20, block = pitch * all.length + 8, tall = rows.length * block + 10 * rows.filter((row) => row.apart).length;
  const left = Math.min(names * width, largest(rows.map((row) => textWidth(row.name)))) + 10;
  const words = (f) => (f.value == null ? "cannot tell" : spell(f.value)), every = rows.flatMap((row) => row.figures);
  const right = width - 14 - largest(every.map((f) => textWidth(words(f)))), bottom = key.height + tall;
  const across = axis([0, ...every.flatMap((f) => [f.value, f.low, f.high]), ...(x.spans ?? [])], (right - left) / 70, x), at = across.between(left, right);
  let top = key.height - block;
  return sheet(width, bottom + 40, key.nodes,
    across.ticks.map((v) => [rule(at(v), key.height, at(v), bottom + 4, v === 0 ? "muted" : "line"), label(at(v), bottom + 13, (x.spell ?? plain)(v), "middle", faint)]),
    axisLabel(x.label, (left + right) / 2, bottom + 31, width),
    rows.map((row) => {
      top += block + (row.apart ? 10 : 0);
      return [
        row.apart && rule(0, top - 5, width, top - 5, "calm", { "stroke-dasharray": "3 3" }),
        label(left - 9, top + block / 2, clip(row.name, left - 9), "end"),
        row.figures.map((f, k) => {
          const y = top + 4 + pitch * (k + 0.5), tip = present([row.name, all[k].name, spelled(f, spell)]).join(": ");
          return [
            f.value != null && telling(svg("rect", {
              x: at(Math.min(0, f.value)), y: y - pitch / 2 + 2, width: Math.max(1, Math.abs(at(f.value) - at(0))), height: pitch - 4, fill: hue(row.hue ?? all[k].hue), "fill-opacity": 0.75,
            }), tip),
            f.low != null && [rule(at(f.low), y, at(f.high), y, "ink"), [f.low, f.high].map((end) => rule(at(end), y - 3, at(end), y + 3, "ink"))],
            label(width - 1, y, words(f), "end"),
          ];
        }),
      ];
    }));
}

// heatmap shades a square table from zero to most, with a key. Cells keep a size
// that can be read, so it may be wider than asked; its names then stay in view.
function heatmap(width, { names, values, most, meaning, spell, tip, act }) {
  const n = names.length, reach = Math.min(width < 480 ? 92 : 140, largest(names.map(textWidth))), left = reach + 8;
  const cell = Math.max(15, Math.min(n <= 8 ? 110 : 68, Math.floor((width - left) / n))), high = Math.min(cell, n <= 8 ? 34 : 26);
  const turned = reach > cell - 4, top = 48 + (turned ? left : 20), numbered = cell >= textWidth(spell(most)) + 6;
  // The shades in which neither dark nor light figures can be read are skipped.
  const shade = (strength) => 0.1 + 0.9 * (strength > 0.75 ? 0.3 + 0.7 * strength : 0.8 * strength);
  const box = (x, y, w, h, value) => svg("rect", { x, y, width: w - 1, height: h - 1, fill: hue(value < 0 ? "predicted" : "observed"), "fill-opacity": shade(Math.abs(value) / (most || 1)) });
  const blank = (x, y, w, h) => svg("path", { d: `M${x + w / 2 - 3.5} ${y + h / 2 - 3.5}l6 6m0-6l-6 6`, stroke: hue("muted"), fill: "none" });
  const gaps = values.some((row, i) => row.some((value, j) => value == null && i !== j)), least = values.flat().some((value) => value < 0) ? -most : 0;
  const keyEnd = textWidth(spell(least) + spell(most)) + 156, key = [
    label(0, 7, meaning), label(0, 27, spell(least), "start", faint),
    series(10, (k) => box(textWidth(spell(least)) + 5 + 13 * k, 20, 14, 15, least + ((most - least) * k) / 9)),
    label(textWidth(spell(least)) + 140, 27, spell(most), "start", faint),
    gaps && [blank(keyEnd, 20, 14, 15), label(keyEnd + 15, 27, "too few", "start", faint)],
  ];
  return sheet(Math.max(width, left + n * cell), top + n * high,
    names.map((name, j) => {
      const x = left + (j + 0.5) * cell;
      return turned ? label(x, top - 5, clip(name, reach), "start", upright(x, top - 5)) : label(x, top - 10, name, "middle");
    }),
    values.map((row, i) => row.map((value, j) => {
      const x = left + j * cell, y = top + i * high, strong = Math.abs(value) > 0.75 * most;
      if (i === j || value == null) return i !== j && blank(x, y, cell, high);
      return [telling(box(x, y, cell, high, value), tip(i, j), act && (() => act(i, j))),
        numbered && label(x + cell / 2, y + high / 2, spell(value), "middle", { fill: strong && hue("panel"), "pointer-events": "none" })];
    })),
    svg("g", { class: "stays" }, svg("rect", { x: -1, y: 40, width: left - 1, height: top + n * high - 40, fill: hue("panel") }), key,
      names.map((name, i) => label(left - 6, top + (i + 0.5) * high, clip(name, reach), "end"))));
}
