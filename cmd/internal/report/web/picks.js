// The best of n: what people made of the responses that each rule picks.

function picksFigure(picks, own) {
  const worth = picks.votes ? "share of votes won" : "mean rating", spell = picks.votes ? percent : (x) => fixed(x, own.decimals);
  const curves = [
    ...picks.rules.map(({ rule: name, best_of: best }, k) => ({ name: `by ${name}`, ...style(k), figures: best.map(({ rating }) => rating), whiskers: k === 0 })),
    ...[["ceiling", "hindsight", "muted", 3], ["raters", "other raters", "ink", 4], ["random", "chance", "calm", 2]]
      .map(([field, name, tone, shape]) => ({ name, hue: tone, shape, dashed: true, r: 2.5, figures: picks.baselines.map((baseline) => baseline[field]) })),
  ].filter((curve) => curve.figures.every(({ value }) => value != null));
  // Among one candidate, every pick is the random one.
  for (const curve of curves) curve.figures.unshift(picks.baselines[0].random);
  const sizes = [1, ...picks.baselines.map(({ n }) => n)], { gain } = picks.rules[0].best_of.at(-1), among = `Among ${sizes.at(-1)} candidates, the pick by mean`;
  const all = curves.map((curve) => ({
    ...curve, line: true, behind: !curve.whiskers,
    points: curve.figures.map((f, k) => ({ x: Math.log2(sizes[k]), y: f.value, ...(curve.whiskers && { low: f.low, high: f.high }), tip: `${curve.name}, best of ${sizes[k]}: ${spelled(f, spell)}` })),
  }));
  const caption = [
    html("strong", {}, gain.low > 0 ? `${among} beats chance by ${spelled(gain, spell)}. `
      : gain.high < 0 ? `${among} is worse than chance. ` : `${among} is not shown to beat chance. `),
    `The ${worth} of the response that each rule picks among n, over ${count(picks.prompts, "prompt")}, with 95% intervals for the mean's. Hindsight picks by the very ratings that judge it, luck included.`,
  ];
  return {
    caption,
    draw: (width) => plot(width, {
      all, height: 340, x: { label: "candidates, n", ticks: sizes.map(Math.log2), spans: [-0.01], spell: (x) => String(Math.round(2 ** x)) },
      y: { label: `${worth} of the pick${own.lowerIsBetter && !picks.votes ? " (lower is better)" : ""}` },
    }),
    records: () => curves.flatMap((curve) => curve.figures.map((f, k) => ({ picked: curve.name, n: sizes[k], ...bounds("worth", f) }))),
  };
}

views.picks = (view) => {
  const each = figures.attributes?.list.filter(({ picks }) => picks) ?? [{ name: "", picks: figures.picks, scale }];
  const attribute = menu("attribute", "Attribute", () => each.map(({ name }) => [name, name]));
  figure(view, "best-of-n", "The best of n", "half first", () => {
    const { picks, scale: own } = each.find(({ name }) => name === attribute.value());
    view.place.querySelectorAll(".block").forEach((block) => { block.hidden = attribute.value() !== each[0].name; }); // the tables are of the first
    return picksFigure(picks, own);
  }, [attribute]);
};
