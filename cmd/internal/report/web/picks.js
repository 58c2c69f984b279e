// The best of n: what people made of the responses that each rule picks.

// distinctRules joins the rules that make the same picks, whose lines would hide each other.
const distinctRules = (rules) => [...Map.groupBy(rules, (r) => JSON.stringify(r.best_of)).values()].map((same) => ({ ...same[0], rule: same.map((r) => r.rule).join(" = ") }));

function picksFigure(picks) {
  const worth = picks.votes ? "share of votes won" : "mean rating", spell = picks.votes ? percent : fixed;
  const curves = [
    ...distinctRules(picks.rules).map(({ rule: name, best_of: best }, k) => ({ name, ...style(k), figures: best.map(({ rating }) => rating), whiskers: k === 0 })),
    ...[["ceiling", "hindsight", "muted", 3], ["raters", "other raters", "ink", 4], ["random", "a random pick", "calm", 2]]
      .map(([field, name, tone, shape]) => ({ name, hue: tone, shape, dashed: true, r: 2.5, figures: picks.baselines.map((baseline) => baseline[field]) })),
  ].filter((curve) => curve.figures.every(({ value }) => value != null));
  // Among one candidate, every pick is the random one.
  for (const curve of curves) curve.figures.unshift(picks.baselines[0].random);
  const sizes = [1, ...picks.baselines.map(({ n }) => n)];
  const all = curves.map((curve) => ({
    ...curve, line: true, behind: !curve.whiskers,
    points: curve.figures.map((f, k) => ({ x: Math.log2(sizes[k]), y: f.value, ...(curve.whiskers && { low: f.low, high: f.high }), tip: `${curve.name}, best of ${sizes[k]}: ${spelled(f, spell)}` })),
  }));
  return {
    caption: `The ${worth} of the response that each rule picks among n, over ${count(picks.prompts, "prompt")}.${curves.some(({ name }) => name.includes(" = ")) ? " Rules joined by = make the same picks." : ""}`,
    method: "The vertical lines are 95% intervals for the rule mean. “Other raters” pick by all of a response's ratings but one, which then judges the pick. “Hindsight” picks by the very ratings that judge it, so no rule can reach it.",
    draw: (width) => plot(width, {
      all, height: 340, x: { label: "n, the responses to choose from", ticks: sizes.map(Math.log2), spans: [-0.01], spell: (x) => String(Math.round(2 ** x)) },
      y: { label: picks.votes ? worth : ratingAxis(worth) },
    }),
    records: () => curves.flatMap((curve) => curve.figures.map((f, k) => ({ picked: curve.name, n: sizes[k], ...bounds("worth", f) }))),
  };
}

views.picks = (view) => figure(view, "best-of-n", "How good is the best of n?", "wide", () => picksFigure(figures.picks));
