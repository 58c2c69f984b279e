// The terms and topics that go with disagreement, each a filter on the list.

const themeCell = (thing, name, { also }) => [
  button("plain quoted", () => listOnly({ theme: `${thing}:${name}` }), named(name)),
  also && html("small", { class: "clamp" }, "always with ", named(also.join(", "))),
];

function themeFigure({ thing, name, quantity, sentences, header, rows: cells, themes: list }) {
  const caption = sentences.map((sentence, k) => [k ? sentence : strong(sentence), " "]), shares = name === "flags";
  if (!list) return { caption };
  const columns = header.map((text, j) => ({ label: text, number: j > 0 && !["highest", "lowest"].includes(text), cell: (k) => (j ? named(cells[k][j]) : themeCell(thing, cells[k][0], list[k])) }));
  const rows = list.map((t, k) => ({
    name: `${cells[k][0]}${name === "gaps" ? ` (${t.highest} over ${t.lowest})` : ""}${t.q > 0.05 ? " (may be chance)" : ""}`, figures: [{ value: t.value }],
  })).sort((a, b) => b.figures[0].value - a.figures[0].value);
  return {
    caption, method: `A ${thing} that goes with disagreement need not cause it. Findings are beyond chance at 5% false discoveries (q up to 0.05).`,
    node: table(`The ${thing}s`, columns, [...list.keys()]),
    draw: (width) => forest(width, { rows, spell: shares ? percent : (x) => plain(+x.toPrecision(2)), names: 0.6, x: { label: quantity, spell: shares ? percent : null } }),
    records: () => list.flatMap((t, k) => present([cells[k][0], t.also]).map((term) => ({
      term, prompts: t.prompts, kind: t.kind, ...(shares ? { share: t.value, share_elsewhere: t.elsewhere } : { effect: t.value, highest: t.highest, lowest: t.lowest }), q: t.q, basis: t.basis,
    }))),
  };
}

views.why = (view) => {
  for (const [thing, tables] of Map.groupBy(figures.themes ?? [], (t) => t.thing)) {
    const place = view.place.appendChild(html("div", { class: "half" }));
    for (const t of tables) figure({ ...view, place }, `${thing}s-${t.name}`, t.title, "", () => themeFigure(t));
  }
};
