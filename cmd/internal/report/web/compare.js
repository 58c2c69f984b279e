// One group against another, or against the rest. There are too many pairs to
// prepare, so this works on the groups' ratings that the page was given.

const FEWEST_COMMON = 5; // responses that an offset may rest on
const ROUGH = 5; // prompts, below which a typical gap is too rough to go by

// studentTail is the two-sided tail of Student's t, for whole degrees of freedom (Abramowitz and Stegun 26.7.3-4).
function studentTail(t, freedom) {
  const angle = Math.atan(Math.abs(t) / Math.sqrt(freedom)), cos = Math.cos(angle), odd = freedom % 2;
  let terms = 0;
  for (let k = odd, term = odd ? cos : 1; k < freedom; term *= (cos * cos * (k + 1)) / (k + 2), k += 2) terms += term;
  return Math.max(0, 1 - (odd ? (2 / Math.PI) * (angle + Math.sin(angle) * terms) : Math.sin(angle) * terms));
}

// critical is the t whose two-sided tail is a chance.
function critical(freedom, chance) {
  let low = 1, high = 1e9;
  while (high > 1.00001 * low) {
    const middle = Math.sqrt(low * high);
    if (studentTail(middle, freedom) > chance) low = middle;
    else high = middle;
  }
  return high;
}

function moments(ratings) {
  if (!ratings) return null;
  const n = total(ratings);
  return { n, mean: ratings.mean, squares: (n - 1) * (ratings.sd ?? 0) ** 2 };
}

// ratedSides returns the moments of both sides' ratings of a response, if both are shown. A null b is the rest.
function ratedSides(r, a, b) {
  const own = moments(r.cells?.find((cell) => cell.group === a));
  if (!own) return null;
  if (b != null) {
    const other = moments(r.cells.find((cell) => cell.group === b));
    return other && [own, other];
  }
  const all = moments(r.ratings), n = all.n - own.n, mean = (all.n * all.mean - own.n * own.mean) / n;
  const squares = Math.max(0, all.squares - own.squares - ((own.n * n) / all.n) * (own.mean - mean) ** 2);
  return n >= figures.minGroupSize && [own, { n, mean, squares }];
}

function predictedSides(r, a, b) {
  const others = b == null ? r.groups?.filter((mean, g) => mean != null && g !== a) : [r.groups?.[b]];
  return r.groups?.[a] != null && others[0] != null && [{ n: 1, mean: r.groups[a] }, { n: 1, mean: sum(others) / others.length }];
}

const gapsBy = (sidesOf, a, b) => prompts.flatMap((prompt) => prompt.responses.map((response) => ({ prompt, response, sides: sidesOf(response, a, b) })))
  .filter(({ sides }) => sides).map((g) => Object.assign(g, { gap: g.sides[0].mean - g.sides[1].mean, chance: 1 / g.sides[0].n + 1 / g.sides[1].n }));

// test gives each gap an interval that excludes zero just where Benjamini-Hochberg finds it at 5% false
// discoveries (Benjamini and Yekutieli 2005). A few people often agree by luck, so a side's variance
// is never taken to be below its usual one.
function test(gaps, usual) {
  const variance = ({ n, squares }, k) => Math.max(usual[k], n > 1 ? squares / (n - 1) : 0) / n, criticals = [];
  for (const g of gaps) {
    g.error = Math.sqrt(variance(g.sides[0], 0) + variance(g.sides[1], 1));
    g.freedom = Math.min(200, Math.max(1, g.sides[0].n + g.sides[1].n - 2));
  }
  const small = gaps.filter((g) => Math.abs(g.beyond) > 1.96 * g.error).map((g) => studentTail(g.beyond / g.error, g.freedom)).sort((p, q) => p - q);
  const found = small.findLastIndex((p, k) => p <= (0.05 * (k + 1)) / gaps.length) + 1;
  for (const g of gaps) {
    g.margin = g.error * (criticals[g.freedom] ??= critical(g.freedom, (0.05 * Math.max(1, found)) / gaps.length));
    g.clear = Math.abs(g.beyond) > g.margin;
  }
}

const compare = remembering((a, b) => {
  let basis = "observed", gaps = gapsBy(ratedSides, a, b);
  if (gaps.length < FEWEST_COMMON) [basis, gaps] = ["predicted", gapsBy(predictedSides, a, b)];
  const over = (of) => sum(gaps.map(of)), offset = over((g) => g.gap / g.chance) / over((g) => 1 / g.chance);
  for (const g of gaps) g.beyond = g.gap - offset;
  const usual = [0, 1].map((k) => over((g) => g.sides[k].squares ?? 0) / over((g) => g.sides[k].n - 1) || 0), tested = sum(usual) > 0;
  if (tested) test(gaps, usual);
  // Two groups have the typical gap that the map gives them, which rests on all of the data.
  const pair = basis === "observed" && pairOf(a, b), noise = (g) => usual[0] / g.sides[0].n + usual[1] / g.sides[1].n;
  return {
    a, b, names: [groups[a].name, b == null ? "the rest" : groups[b].name], basis, offset, gaps, tested, ranks: gaps.length > 0 && (basis === "observed" || figures.knowsWhere),
    typical: pair ? pair.gap : Math.sqrt(Math.max(0, over((g) => g.gap ** 2 - noise(g)) / gaps.length)), shared: pair ? pair.prompts : new Set(gaps.map((g) => g.prompt)).size,
  };
});

// widestGaps gives each prompt its response with the widest gap beyond the offset, of those beyond chance if it has any. A sign keeps one direction.
const widestGaps = remembering((c, sign) => {
  const widest = new Map(), wider = (g, other) => !other || (g.clear === other.clear ? Math.abs(g.beyond) > Math.abs(other.beyond) : g.clear);
  for (const g of c.ranks ? c.gaps : []) {
    if (sign * g.beyond >= 0 && wider(g, widest.get(g.prompt))) widest.set(g.prompt, g);
  }
  return widest;
});

const gapFigure = (g) => ({ value: g.beyond, low: g.margin && g.beyond - g.margin, high: g.margin && g.beyond + g.margin });

function comparisonInWords(c, widest) {
  const [a, b] = c.names.map((name) => () => named(name)), rated = c.basis === "observed";
  if (!c.ranks) {
    return [strong("It cannot be told how ", a(), " and ", b(), " differ. "), `Fewer than ${FEWEST_COMMON} responses show the ratings of both, and the model has not shown that it can predict where they differ.`];
  }
  const size = fixed(Math.abs(c.offset)), clear = [...widest.values()].filter((g) => g.clear).length;
  return [
    !rated && "Too few responses show the ratings of both, so this is the model's prediction alone. ",
    strong(a(), " and ", b(), rated ? " typically differ" : " are predicted to differ", ` by ${fixed(c.typical)} on a response`),
    rated ? `, over the ${count(c.shared, "prompt")} that both rated${c.shared < ROUGH ? ", which are too few to go by" : ""}. ` : ". ",
    +size === 0 ? "These gaps go both ways, and cancel on average. The list ranks them. "
      : ["On average ", a(), ` is ${size} ${c.offset > 0 ? "higher" : "lower"}; the list ranks each gap less that offset. `],
    !c.tested ? rated && "With one value a side, or no spread within them, the gaps' uncertainty cannot be told."
      : clear ? `On ${whole(clear)} of ${count(widest.size, "prompt")} the gap is beyond chance (✱).` : "No prompt stands out from chance, so this order may be luck.",
  ];
}

function gapRecord(c, g) {
  const tidy = (x) => (x == null ? null : +x.toFixed(scale.decimals + 1)), { value, low, high } = gapFigure(g), rated = c.basis === "observed";
  return {
    prompt_id: g.prompt.id, id: g.response.id, basis: c.basis, group: c.names[0], against: c.names[1],
    group_mean: tidy(g.sides[0].mean), against_mean: tidy(g.sides[1].mean), group_ratings: rated ? g.sides[0].n : null, against_ratings: rated ? g.sides[1].n : null,
    gap: tidy(g.gap), offset: tidy(c.offset), beyond: tidy(value), beyond_low: tidy(low), beyond_high: tidy(high), beyond_chance: c.tested ? g.clear : null,
    prompt: g.prompt.text, response: g.response.text,
  };
}
