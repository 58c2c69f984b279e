// Why prompts are contested: the terms and the topics, each a filter on the list.

function findingInWords({ kind, effect, highest, lowest }) {
  const side = (name) => (kind.startsWith("axis_") ? name.replace(/axis_(\d+) (\w+)/, "those $2 on axis $1") : named(name));
  if (kind !== "disagreement") return html("p", {}, side(highest), ` ${figures.rated ? "rated" : "is"} ${fixed(effect)} above `, side(lowest));
  return html("p", {}, `${fixed(Math.abs(effect))} ${effect < 0 ? "less" : "more"} disagreement`);
}

const themeCell = ({ name, value, also }) => [
  button("plain quoted", () => listOnly({ theme: value }), named(name)),
  also && html("small", { class: "clamp" }, "always with ", named(also.join(", "))),
];

function themeFigure(kind, { tests, found, list }) {
  const { basis, twoLevels } = figures.glossary;
  if (tests === 0) return { caption: `It cannot tell: no ${kind} stands in enough prompts to be tested.` };
  const caption = [
    html("strong", {}, found ? `${count(found, kind)} ${found === 1 ? "stands" : "stand"} out from chance` : `No ${kind} stands out from chance`),
    `, in ${count(tests, "test")} at 5% false discoveries. `, sum(list.map(({ also }) => 1 + (also?.length ?? 0))) < found && "These are the surest. ",
    kind === "topic" && "A topic is a cluster of embeddings, named by its words. ",
    !found && kind === "term" && "With a few ratings a response, a word needs a large effect to show. ",
    found > 0 && ["Disagreement is beyond what the responses' means imply, and a gap is beyond constant offsets. ",
      twoLevels && "On a scale of two levels, read more disagreement as “splits people more than the model expects”. "],
    basis === "predicted" ? "Too few responses were judged twice, so this describes the model's predictions." : hasVotes && found > 0 && "Effects are in shares of a vote.",
  ];
  if (list.length === 0) return { caption };
  const columns = [
    { label: kind === "term" ? "Term" : "Topic", cell: themeCell },
    { label: "Prompts", number: true, cell: (theme) => whole(theme.prompts) },
    { label: "Goes with", cell: ({ findings }) => (findings.length ? findings.map(findingInWords) : html("span", { class: "muted" }, "no finding")) },
  ];
  const rows = list.flatMap((theme) => theme.findings.map((f) => ({
    name: `${theme.name} (${f.kind === "disagreement" ? f.kind : `${f.highest} over ${f.lowest}`})`, figures: [{ value: f.effect }],
  }))).slice(0, 25);
  return {
    caption, node: table(`The ${kind}s`, columns, list),
    draw: found > 0 && ((width) => forest(width, { rows, spell: fixed, names: 0.6, x: { label: figures.rated ? "effect, in the ratings' units" : "effect" } })),
    records: () => list.flatMap((theme) => present([theme.name, theme.also]).flatMap((term) => theme.findings.map((f) =>
      ({ term, prompts: theme.prompts, kind: f.kind, effect: f.effect, highest: f.highest, lowest: f.lowest, q: f.q, basis })))),
  };
}

views.why = (view) => {
  figure(view, "terms", "Words and phrases", "half", () => themeFigure("term", figures.glossary.terms));
  figure(view, "topics", "Topics", "half", () => themeFigure("topic", figures.glossary.topics));
};
