// Who disagrees: where the variance comes from, the map of annotators, and their traits.

const { people } = figures;

const coordinateName = (name) => ({
  offset: "offset: rates lower ← → higher", slope: "slope: uses less ← → more of the scale", noise: "noise",
}[name] ?? `viewpoint: ${name.replace("_", " ")}`);
const axisNumber = (name) => Number(name.split("_")[1] ?? 0);

const varianceTerms = "Offset is how strict someone is on everything. Viewpoint is which responses they rate higher than others do. Lines are 95% intervals.";
const varianceAxis = { label: "share of the variance in a response's ratings", spell: (x) => `${plain(100 * x)}%` };

function varianceFigure() {
  const { shares, between } = people;
  const rows = present([
    shares && [["offset", shares.harshness, "hue4"], ["viewpoint", shares.viewpoint, "hue0"], ["unexplained", shares.rest, "calm"]].map(([name, f, own]) => ({ name, figures: [f], hue: own })),
    between && { name: "groups", figures: [between], hue: "groups", apart: Boolean(shares) },
  ]);
  const caption = [
    shares ? varianceTerms : "Offsets and viewpoints cannot be told apart here: too few people judged the same responses.",
    between && shares && " The first three add up to 100%. The share between groups is not a fourth part: groups differ by offset and viewpoint too.",
    rows.filter(({ figures: [f] }) => f.reason).map(({ name, figures: [f] }) => ` The share “${name}” cannot be told: ${f.reason}.`),
  ];
  return { caption, ...bars("source", rows, [{ field: "share" }], { ...varianceAxis, spans: [1], tight: true }, percent) };
}

// dotSeries has a dot for each person, by camp.
function dotSeries(plane) {
  const r = plane.dots.length > 400 ? 2.5 : 4;
  return [...camps.keys(), -1].map((c) => ({
    name: c >= 0 ? `${campName(c)} (${whole(camps[c])})` : camps.some(Boolean) && "smaller camps",
    ...(c >= 0 ? style(c) : { hue: camps.some(Boolean) ? "calm" : "observed" }), r, opacity: 0.75, edge: r > 3,
    points: plane.dots.filter(({ camp }) => camp === c).map(({ at: [x, y], id }) => ({ x, y, tip: id && `${id}: ${plain(x)}, ${plain(y)}` })),
  })).filter(({ points }) => points.length > 0);
}

// bunchSeries has a mark for each bunch of a colouring, over faint dots. Levels beyond the hues are grey.
function bunchSeries(plane, k, stressed) {
  const { levels } = people.map.colourings[k], bunches = plane.bunches[k], fewest = Math.min(...bunches.map((b) => b.people));
  const hued = stressed ? [levels.indexOf(stressed)] : [...levels.keys()].filter((level) => levels[level] !== "other or unknown").slice(0, SHAPES.length);
  // Rounding puts some bunches in one place, and there they step aside in a ring.
  function aside(b) {
    const here = bunches.filter(({ at }) => at[0] === b.at[0] && at[1] === b.at[1]), angle = (2 * Math.PI * here.indexOf(b)) / here.length;
    return here.length > 1 ? [5 * Math.cos(angle), 5 * Math.sin(angle)] : null;
  }
  const of = (name, look, own) => own.length > 0 && {
    name: `${name} (${whole(sum(own.map((b) => b.people)))})`, ...look, opacity: 0.8, edge: true,
    points: own.map((b) => ({ x: b.at[0], y: b.at[1], aside: aside(b), r: 6 * Math.sqrt(b.people / fewest), tip: `${levels[b.level]}: ${whole(b.people)} people` })),
  };
  return present([
    { hue: "calm", r: 1.5, opacity: 0.6, behind: true, points: plane.dots.map(({ at: [x, y] }) => ({ x, y })) },
    hued.map((level, n) => of(levels[level], style(n), bunches.filter((b) => b.level === level))),
    of("others", { hue: "calm", behind: true }, bunches.filter((b) => !hued.includes(b.level))),
  ]);
}

// alignment says whether what a colouring seems to show is beyond chance.
function alignment({ name, tested, aligned, offsets }, plane) {
  if (!tested) return "The verdict says whether groups differ beyond chance.";
  const found = present([aligned.filter((k) => plane.axes.map(axisNumber).includes(k)).map((k) => `axis ${k}`), offsets && plane.axes.includes("offset") && "the offset"]);
  return ["The trait ", named(name), found.length ? ` goes with ${found.join(" and ")} beyond chance.` : " is not shown to go with these axes: a pattern here may be chance."];
}

function mapFigure(plane, colouring, stressed) {
  const { map } = people, k = map.colourings.indexOf(colouring), [across, up] = plane.axes;
  const caption = [
    people.axes.length === 0 && "No viewpoint was confirmed on held-out data, so this shows how each annotator uses the scale. ",
    colouring ? [strong(alignment(colouring, plane)), ` A mark stands for ${map.fewest} or more people who lie near each other, so that it gives nobody away. The small dots are everyone.`]
      : [`Each dot is an annotator${plane.dots.length < map.people ? `, of a random ${whole(plane.dots.length)}` : ""}. Someone with few ratings stays near the middle. `,
        axisNumber(across) > 0 && "Those near each other favour the same responses."],
  ];
  const all = colouring ? bunchSeries(plane, k, stressed) : dotSeries(plane), place = ([x, y]) => ({ [across]: x, [up]: y });
  return {
    caption, of: colouring && `by ${colouring.name}`,
    draw: (width) => plot(width, { all, height: Math.min(470, 0.95 * width), x: { label: coordinateName(across), cross: true }, y: { label: coordinateName(up) } }),
    records: () => (colouring ? plane.bunches[k].map((b) => ({ trait: colouring.name, level: colouring.levels[b.level], people: b.people, ...place(b.at) }))
      : plane.dots.map(({ at, camp, id }) => ({ ...(id && { annotator: id }), ...place(at), camp: camp < 0 ? null : camp + 1 }))),
  };
}

function endsFigure({ sentence, higher }) {
  const spell = figures.rated ? fixed : percent;
  const note = ({ means, counts }) => [1, 0].map((end) => `${["low", "high"][end]} end ${spell(means[end])} (n=${counts[end]})`).join(", ");
  return {
    caption: [strong(sentence), figures.rated && ` Each response has both ends' mean ratings, on the scale from ${scaleWords}.`],
    node: html("div", { class: "ends" }, [1, 0].map((end) => higher[end]?.length > 0 && html("div", {}, html("h4", {}, `The ${["low", "high"][end]} end rates these higher`),
      html("ul", { class: "quotes" }, higher[end].map((d) => quotation(d.item, { note: () => note(d) })))))),
  };
}

function traitFigure() {
  const rows = people.traits.filter(({ q }) => q != null).map((t) => ({ key: t.name, name: `${t.q <= 0.05 ? "✱ " : ""}${t.name}`, figures: [t.offset, t.item], more: { people: t.people, q: t.q } }));
  const all = [{ field: "offset_share", name: "a constant offset", hue: "hue4", shape: 2 }, { field: "item_share", name: "depends on the response", hue: "hue0", shape: 2 }];
  return {
    caption: strong(people.findings.join(" ")), ...bars("trait", rows, all, varianceAxis, (x) => `${fixed(100 * x, 1)}%`),
    method: "A trait is a column of the annotators' file. ✱ marks those that separate people beyond chance. Lines are 95% intervals.",
  };
}

views.people = (view) => {
  if (people.map) {
    const { planes, colourings } = people.map, byValue = (plane) => plane.axes.join(",");
    const axes = menu("axes", "Axes", () => planes.map((plane) => [byValue(plane), plane.axes.join(" and ").replaceAll("_", " ")]));
    const colour = menu("colour", "Colour by", () => [["", camps.some(Boolean) ? "camp" : "nothing"], ...colourings.map(({ name }) => [name, name])], { resets: { level: null } });
    const plane = () => planes.find((p) => byValue(p) === axes.value()), colouring = () => colourings.find(({ name }) => name === colour.value());
    const level = menu("level", "Pick out", () => [["", "the largest"], ...(colouring()?.levels.length > SHAPES.length ? colouring().levels.toSorted().map((name) => [name, name]) : [])]);
    figure(view, "annotators", "A map of the annotators", "half", () => mapFigure(plane(), colouring(), level.value()), [axes, colour, level]);
  }
  people.axes.forEach((axis, k) => figure(view, `ends-${k + 1}`, `What do the two ends of axis ${k + 1} differ on?`, "half", () => endsFigure(axis)));
  figure(view, "variance", "Where does the variance come from?", "half", varianceFigure);
  if (people.traits.length > 0) figure(view, "trait-shares", "Which traits matter?", "half", traitFigure);
};
