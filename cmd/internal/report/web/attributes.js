// A checkpoint's several attributes, side by side.

// attributeFigure draws, for each attribute that has them, the figures that some fields name.
function attributeFigure(caption, fields, x, spell) {
  const list = figures.attributes.list.filter((a) => fields.every(({ of }) => of(a)));
  const rows = list.map((a) => ({ name: a.name, figures: fields.map(({ of }) => of(a)) }));
  return {
    caption, draw: (width) => forest(width, { rows, all: fields, x, spell }),
    records: () => list.map((a) => Object.assign({ attribute: a.name }, ...fields.map(({ field, of }) => bounds(field, of(a))))),
  };
}

views.attributes = (view) => {
  const { list, correlations } = figures.attributes, names = list.map(({ name }) => name), twoPlaces = (x) => fixed(x, 2);
  const contested = (a, k = list.indexOf(a)) => (a.contested ? button("plain quoted", () => listOnly({ show: k ? `on:${a.name}` : "contested" }), count(a.contested, "prompt")) : "none");
  figure(view, "each-attribute", "The verdict on each", "wide", () => ({
    caption: [list[0].source, " The other views are of ", named(names[0]), ", and report --attribute NAME gives them for another."],
    node: table("Each attribute", [
      { label: "Attribute", cell: ({ name }) => named(name) },
      { label: "Scale", cell: ({ scale: own }) => `${plain(own.min)} to ${plain(own.max)}, ${own.lowerIsBetter ? "lower" : "higher"} is better` },
      { label: "Does it beat a constant?", cell: ({ fit }) => fit }, { label: "Can its flags be believed?", cell: ({ flags }) => flags },
      { label: "Contested", cell: contested },
    ], list),
  }));
  const add = (name, heading, caption, fields, x, spell) =>
    list.some(fields[0].of) && figure(view, name, heading, "half", () => attributeFigure(caption, fields, x, spell));
  add("attribute-fit", "How well is each predicted?", "The rank correlation of predicted and observed mean ratings, with 95% intervals.",
    [{ field: "spearman", hue: "hue0", of: (a) => a.spearman }], { label: "Spearman correlation", spans: [1], tight: true }, twoPlaces);
  add("attribute-variance", "Why do people differ on each?", "Habit is being harsher or kinder on everything, and viewpoint is differing on which responses are good. The rest is mostly noise.",
    [{ field: "habit", name: "habit", hue: "hue4", shape: 2, of: (a) => a.shares?.harshness }, { field: "viewpoint", name: "viewpoint", hue: "hue0", shape: 2, of: (a) => a.shares?.viewpoint }],
    { label: "share of the variance within a response", spell: percent }, percent);
  add("attribute-weights", "How much does each weigh?", "The weights that training learned for one reward, in each attribute's own units. Attributes that move together share their weight.",
    [{ field: "weight", hue: "hue0", of: (a) => a.weight }], { label: "weight" }, (x) => plain(+x.toPrecision(2)));
  if (correlations.length === 0) return;
  figure(view, "attribute-correlations", "Do they move together?", list.length > 8 ? "wide" : "half", () => ({
    caption: "The correlation between one person's ratings of a response, beyond what is predicted, on responses held out in training.",
    draw: (width) => heatmap(width, { names, values: correlations, most: 1, meaning: "correlation", spell: twoPlaces, tip: (i, j) => `${names[i]} and ${names[j]}: ${twoPlaces(correlations[i][j])}` }),
    records: () => names.flatMap((name, i) => series(i, (j) => ({ attribute: names[j], against: name, correlation: correlations[i][j] }))),
  }));
};
