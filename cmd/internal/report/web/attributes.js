// A model's several attributes, side by side.

views.attributes = (view) => {
  const { list, correlations } = attributes, names = list.map(({ attribute }) => attribute), twoPlaces = (x) => fixed(x, 2);
  figure(view, "each-attribute", "Each attribute", "wide", () => ({
    caption: "Click an attribute to see every view for it.",
    node: table("Each attribute", [
      { label: "Attribute", cell: ({ attribute }) => button("plain quoted", () => go({ ...unfiltered, attribute, view: null }), named(attribute)) },
      { label: "Scale", cell: ({ scale: own }) => `${plain(own.min)} to ${plain(own.max)}` },
      { label: "Spread", cell: (a) => spelled(a.spread, (x) => fixed(x, a.scale.decimals)) }, { label: "Alpha", cell: ({ alpha }) => spelled(alpha, twoPlaces) },
      { label: "Beats a constant baseline?", cell: ({ fit }) => fit }, { label: "Knows where people disagree?", cell: ({ flags }) => flags },
    ], list.toSorted((a, b) => b.spread.value / b.range - a.spread.value / a.range)),
  }));
  // add draws, for each attribute that has them, the figures that some series name.
  function add(name, heading, caption, all, x, spell) {
    const rows = list.map((a) => ({ name: a.attribute, figures: all.map(({ of }) => of(a)) })).filter((row) => row.figures.every((f) => f?.value != null));
    if (rows.length > 0) figure(view, name, heading, "half", () => ({ attribute: "", caption, ...bars("attribute", rows, all, x, spell) }));
  }
  add("attribute-agreement", "How far do people agree on each?", "Krippendorff's alpha is 1 if people always agree, and 0 if they agree no more than chance. Lines are 95% intervals.",
    [{ field: "alpha", hue: "hue0", of: (a) => a.alpha }], { label: "Krippendorff's alpha", spans: [1], tight: true }, twoPlaces);
  add("attribute-fit", "How well is each predicted?", "The rank correlation of the predicted with the observed mean ratings: 1 is perfect, and 0 is chance. Lines are 95% intervals.",
    [{ field: "spearman", hue: "hue0", of: (a) => a.spearman }], { label: "Spearman correlation", spans: [1], tight: true }, twoPlaces);
  add("attribute-variance", "Why do people differ on each?", varianceTerms,
    [{ field: "offset", name: "offset", hue: "hue4", shape: 2, of: (a) => a.shares?.harshness }, { field: "viewpoint", name: "viewpoint", hue: "hue0", shape: 2, of: (a) => a.shares?.viewpoint }],
    varianceAxis, percent);
  add("attribute-weights", "How much does each weigh?", "The weights that training learned for one reward, in each attribute's own units. Attributes that move together share their weight.",
    [{ field: "weight", hue: "hue0", of: (a) => a.weight }], { label: "weight" }, (x) => plain(+x.toPrecision(2)));
  if (correlations.length === 0) return;
  figure(view, "attribute-correlations", "Do they move together?", list.length > 8 ? "wide" : "half", () => ({
    attribute: "", caption: "A high figure says that someone who rates a response above its prediction on one attribute does so on the other too. It was measured in training.",
    draw: (width) => heatmap(width, { names, values: correlations, most: 1, meaning: "correlation", spell: twoPlaces, tip: (i, j) => `${names[i]} and ${names[j]}: ${twoPlaces(correlations[i][j])}` }),
    records: () => names.flatMap((name, i) => series(i, (j) => ({ attribute: names[j], against: name, correlation: correlations[i][j] }))),
  }));
};
