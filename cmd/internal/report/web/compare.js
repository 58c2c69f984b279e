// One group against another, or against the rest. There are too many pairs to
// prepare, so this works on the groups' ratings that the page was given.

const FEWEST_COMMON = 5; // responses that an offset may rest on
const ROUGH = 20; // responses or prompts, below which an offset or a distance is too rough to go by

// studentTail is the two-sided tail of Student's t, for whole degrees of freedom (Abramowitz and Stegun 26.7.3-4).
function studentTail(t, freedom) {
  const angle = Math.atan(Math.abs(t) / Math.sqrt(freedom)), cos = Math.cos(angle), odd = freedom % 2;
  let terms = 0;
  for (let k = odd, term = odd ? cos : 1; k < freedom; term *= (cos * cos * (k + 1)) / (k + 2), k += 2) terms += term;
  return Math.max(0, 1 - (odd ? (2 / Math.PI) * (angle + Math.sin(angle) * terms) : Math.sin(angle) * terms));
}

const criticals = new Map();

// critical is t for 95% intervals that hold for several responses at once, and so for the one chosen as the widest.
function critical(freedom, responses) {
  const key = freedom + 1000 * responses;
  if (!criticals.has(key)) {
    let low = 1, high = 1e6;
    while (high > 1.00001 * low) {
      const middle = Math.sqrt(low * high);
      if (studentTail(middle, freedom) > 0.05 / responses) low = middle;
      else high = middle;
    }
    criticals.set(key, high);
  }
  return criticals.get(key);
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

function gapsBy(sidesOf, a, b) {
  const gaps = [];
  for (const prompt of prompts) {
    for (const response of prompt.responses) {
      const sides = sidesOf(response, a, b);
      if (sides) gaps.push({ prompt, response, sides, gap: sides[0].mean - sides[1].mean, beyond: 0, error: 0, freedom: 0, stands: false });
    }
  }
  return gaps;
}

// test gives each gap a standard error, and marks those beyond the offset at 5% false discoveries.
// A few people often agree by luck, so a side's variance is never taken to be below its usual one.
function test(gaps) {
  const usual = [0, 1].map((k) => gaps.reduce((s, g) => s + g.sides[k].squares, 0) / gaps.reduce((s, g) => s + g.sides[k].n - 1, 0));
  if (!(usual[0] + usual[1] > 0)) return false;
  const variance = ({ n, squares }, k) => Math.max(usual[k], n > 1 ? squares / (n - 1) : 0) / n, small = [];
  for (const g of gaps) {
    g.error = Math.sqrt(variance(g.sides[0], 0) + variance(g.sides[1], 1));
    g.freedom = Math.min(200, Math.max(1, g.sides[0].n + g.sides[1].n - 2));
    if (Math.abs(g.beyond) > 1.96 * g.error) small.push([studentTail(g.beyond / g.error, g.freedom), g]);
  }
  small.sort((x, y) => x[0] - y[0]);
  for (const [, g] of small.slice(0, small.findLastIndex(([p], k) => p <= (0.05 * (k + 1)) / gaps.length) + 1)) g.stands = true;
  return true;
}

const compare = remembering((a, b) => {
  let basis = "observed", gaps = gapsBy(ratedSides, a, b);
  if (gaps.length < FEWEST_COMMON) [basis, gaps] = ["predicted", gapsBy(predictedSides, a, b)];
  let weights = 0, weighted = 0;
  for (const { gap, sides } of gaps) {
    const weight = 1 / (1 / sides[0].n + 1 / sides[1].n);
    [weights, weighted] = [weights + weight, weighted + weight * gap];
  }
  const offset = weighted / weights;
  for (const g of gaps) g.beyond = g.gap - offset;
  const names = [groups[a].name, b == null ? "the rest" : groups[b].name];
  return { a, b, names, basis, offset, gaps, ranks: gaps.length > 0 && (basis === "observed" || figures.knowsWhere), tested: basis === "observed" && test(gaps) };
});

// widestGaps gives each prompt its response with the widest gap beyond the offset. A sign keeps one direction.
const widestGaps = remembering((c, sign) => {
  const widest = new Map(), all = c.ranks ? c.gaps : [];
  for (let first = 0, end = 0; first < all.length; first = end) {
    let best = null;
    for (; all[end]?.prompt === all[first].prompt; end++) {
      if (sign * all[end].beyond >= 0 && (!best || Math.abs(all[end].beyond) > Math.abs(best.beyond))) best = all[end];
    }
    if (!best) continue;
    best.margin = c.tested ? critical(best.freedom, end - first) * best.error : null;
    best.clear = best.stands && Math.abs(best.beyond) > best.margin;
    widest.set(best.prompt, best);
  }
  return widest;
});

const gapFigure = (g) => ({ value: g.beyond, low: g.margin && g.beyond - g.margin, high: g.margin && g.beyond + g.margin });

function comparisonInWords(c, widest) {
  const [a, b] = c.names.map((name) => () => html("strong", {}, named(name)));
  if (c.gaps.length === 0) {
    return ["It cannot be told how ", a(), " and ", b(), ` differ: fewer than ${FEWEST_COMMON} responses show the ratings of both, and the model does not predict both.`];
  }
  const size = fixed(Math.abs(c.offset)), by = +size === 0 ? " the same as " : ` ${size} ${c.offset > 0 ? "higher" : "lower"} than `;
  const offset = [c.basis === "observed" ? "In these ratings, on average, " : "On average, ", a(), c.basis === "observed" ? " rated" : " is predicted to rate", by, b(), `, over ${count(c.gaps.length, figures.listing.sample ? "listed response" : "response")}`,
    c.gaps.length < ROUGH ? ", which are too few to go by. " : ". "];
  if (c.basis === "predicted") {
    return [offset, "Too few responses show the ratings of both. ", c.ranks ? "The list ranks the predicted gaps beyond that offset, which have no interval."
      : "The model has not shown that it knows where groups differ, so it cannot tell which prompts part them."];
  }
  const clear = [...widest.values()].filter((g) => g.clear).length;
  return [offset, "The list ranks what is left beyond that constant offset. ",
    !c.tested ? "With one value a side, or no spread within them, the gaps' uncertainty cannot be told."
      : clear ? `On ${whole(clear)} of ${count(widest.size, "prompt")} it is beyond chance (✱, at 5% false discoveries).`
        : "No prompt stands out from chance, so this order may be luck."];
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
