// Who disagrees: where the variance comes from, the map of annotators, and their traits.

const { people } = figures;

const coordinateName = (name) => ({
  offset: "offset: rates lower ← → higher", slope: "slope: uses less ← → more of the scale", noise: "noise",
}[name] ?? `viewpoint: ${name.replace("_", " ")}`);
const axisNumber = (name) => Number(name.split("_")[1] ?? 0);

function varianceFigure() {
  const { shares, between } = people;
  const rows = present([
    shares && [["habit", shares.harshness, "hue4"], ["viewpoint", shares.viewpoint, "hue0"], ["the rest", shares.rest, "calm"]].map(([name, f, own]) => ({ name, figures: [f], hue: own })),
    between && { name: "groups", figures: [between], hue: "groups", apart: Boolean(shares) },
  ]);
  const caption = [
    shares ? "Habit is being harsher or kinder on everything, and viewpoint is differing on which responses are good. With the rest, mostly noise, they make the whole. "
      : "Habits and viewpoints cannot be told apart here: too few people judged the same responses. ",
    between && shares && "What lies between groups overlaps them. ",
    rows.filter(({ figures: [f] }) => f.reason).map(({ name, figures: [f] }) => `Of ${name} it cannot tell: ${f.reason}. `),
  ];
  return {
    caption,
    draw: rows.length > 0 && ((width) => forest(width, { rows, spell: percent, x: { label: "share of the variance within a response", spell: percent, spans: [1], tight: true } })),
    records: () => rows.map(({ name, figures: [f] }) => ({ source: name, ...bounds("share", f) })),
  };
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

// alignment says whether what a colouring seems to show is borne out.
function alignment({ name, tested, aligned, offsets }, plane) {
  if (!tested) return "The verdict says whether groups differ beyond chance.";
  const found = present([aligned.filter((k) => plane.axes.map(axisNumber).includes(k)).map((k) => `axis ${k}`), offsets && plane.axes.includes("offset") && "the offset"]);
  return ["The trait ", named(name), found.length ? ` goes with ${found.join(" and ")} beyond chance.` : " is not shown to go with these axes: a pattern here may be chance."];
}

function mapFigure(plane, colouring, stressed) {
  const { map } = people, k = map.colourings.indexOf(colouring), [across, up] = plane.axes;
  const caption = [
    people.ends.length === 0 && "No viewpoint is borne out, so this shows habits. ",
    colouring ? [`A mark is ${map.fewest} or more people of one kind who lie near each other, so that it gives nobody away. The small dots are everyone. `, alignment(colouring, plane)]
      : [`Each dot is an annotator${plane.dots.length < map.people ? `, of a random ${whole(plane.dots.length)}` : ""}, drawn toward the middle as far as their ratings are few. `,
        axisNumber(across) > 0 && "Those near each other like the same responses."],
  ];
  const all = colouring ? bunchSeries(plane, k, stressed) : dotSeries(plane), place = ([x, y]) => ({ [across]: x, [up]: y });
  return {
    caption,
    draw: (width) => plot(width, { all, height: Math.min(470, 0.95 * width), x: { label: coordinateName(across), cross: true }, y: { label: coordinateName(up) } }),
    records: () => (colouring ? plane.bunches[k].map((b) => ({ trait: colouring.name, level: colouring.levels[b.level], people: b.people, ...place(b.at) }))
      : plane.dots.map(({ at, camp, id }) => ({ ...(id && { annotator: id }), ...place(at), camp: camp < 0 ? null : camp + 1 }))),
  };
}

function axisEnds(plane) {
  const shown = plane.axes.map(axisNumber).filter(Boolean), each = shown.length > 1 ? 2 : 4;
  const textOf = (item) => (listedItems().get(item)?.[1] ?? figures.quotes[item]).text || item;
  const distinct = (items) => items.filter((item, n) => items.findIndex((other) => textOf(other) === textOf(item)) === n);
  return shown.map((k, along) => [0, 1].map((end) => html("div", {},
    html("h4", {}, `${[["← Low", "→ High"], ["↓ Low", "↑ High"]][along][end]} on axis ${k}`),
    html("ul", { class: "quotes" }, distinct(people.ends[k - 1][end]).slice(0, each).map((item) => quotation(item))))));
}

function traitFigure() {
  const tested = people.traits.filter(({ q }) => q != null), spell = (x) => `${fixed(100 * x, 1)}%`;
  const rows = tested.map((t) => ({ name: `${t.q <= 0.05 ? "✱ " : ""}${t.name}`, figures: [t.offset, t.item] }));
  const all = [{ name: "a constant offset", hue: "hue4", shape: 2 }, { name: "depends on the response", hue: "hue0", shape: 2 }];
  return {
    caption: tested.length ? "Lines are 95% intervals over people. ✱ marks the traits that part people beyond chance." : "No trait can be tested.",
    draw: tested.length > 0 && ((width) => forest(width, { rows, all, spell, x: { label: "share of the variance within a response", spell: (x) => `${plain(100 * x)}%` } })),
    records: () => tested.map((t) => ({ trait: t.name, people: t.people, ...bounds("offset_share", t.offset), ...bounds("item_share", t.item), q: t.q })),
  };
}

views.people = (view) => {
  figure({ ...view, place: byId("beside-map") }, "variance", "Where does the variance come from?", "", varianceFigure);
  if (people.map) {
    const { planes, colourings } = people.map, byValue = (plane) => plane.axes.join(",");
    const axes = menu("axes", "Axes", () => planes.map((plane) => [byValue(plane), axisNumber(plane.axes[0]) ? plane.axes.join(" and ").replaceAll("_", " ") : "habits"]));
    const colour = menu("colour", "Colour by", () => [["", camps.some(Boolean) ? "camp" : "nothing"], ...colourings.map(({ name }) => [name, name])], { resets: { level: null } });
    const plane = () => planes.find((p) => byValue(p) === axes.value()), colouring = () => colourings.find(({ name }) => name === colour.value());
    const level = menu("level", "Pick out", () => [["", "the largest"], ...(colouring()?.levels.length > SHAPES.length ? colouring().levels.toSorted().map((name) => [name, name]) : [])]);
    figure(view, "annotators", "A map of the annotators", "half first", () => mapFigure(plane(), colouring(), level.value()), [axes, colour, level]);
    const ends = byId("beside-map").appendChild(html("div", { id: "ends", class: "block" }));
    view.updates.push(() => {
      ends.hidden = axisNumber(plane().axes[0]) === 0;
      refill(ends, html("h3", {}, "What each end rates higher than the others do"), html("div", { class: "ends" }, axisEnds(plane())));
    });
  }
  if (people.traits.length === 0) return;
  const [place, size] = people.ends.length > 0 ? ["traits", "half first"] : ["beside-map", ""];
  figure({ ...view, place: byId(place) }, "trait-shares", "Which traits matter?", size, traitFigure);
};
