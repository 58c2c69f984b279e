// Charts on the page: their frame, their size, and the keyboard.

// chart returns the place of a drawing, which paint fills. The arrow keys step
// through its marks, and a line below says what the current one is.
function chart(spoken, draw) {
  const readout = html("p", { class: "readout", role: "status" });
  function tell(node) {
    host.querySelector(".current")?.classList.remove("current");
    node?.classList.add("current");
    readout.textContent = node?.firstChild.textContent ?? "";
  }
  function keydown(event) {
    const marks = [...host.querySelectorAll(".told")], at = marks.indexOf(host.querySelector(".current"));
    const next = marks[{ ArrowRight: at + 1, ArrowLeft: at - 1, Home: 0, End: marks.length - 1 }[event.key]];
    if (event.key === "Enter") marks[at]?.dispatchEvent(new Event("click"));
    if (!next || event.altKey || event.metaKey) return;
    event.preventDefault();
    tell(next);
    next.scrollIntoView({ block: "nearest", inline: "center" });
  }
  const host = html("div", {
    class: "chart scroll", tabindex: 0, role: "group", "aria-label": `${spoken} The left and right arrows read its marks.`, keydown,
    pointerover: (event) => tell(event.target.closest(".told")),
    blur: () => tell(null),
    scroll: () => host.querySelector(".stays")?.setAttribute("transform", `translate(${host.scrollLeft})`),
  });
  host.paint = remembering((width) => host.replaceChildren(draw(width)));
  return [host, readout];
}

// paint draws each chart in view at its present width.
function paint() {
  const hosts = [...document.querySelectorAll(".chart")], widths = hosts.map((host) => Math.floor(host.getBoundingClientRect().width));
  hosts.forEach((host, k) => widths[k] > 0 && host.paint(widths[k]));
}

// figure adds a frame to a view. Make returns, for the present address, a caption that gives the
// finding, and any of: method, which is folded away; draw and records; node, shown in place of the drawing.
function figure(view, name, heading, size, make, controls = []) {
  const caption = html("p"), method = html("p"), body = html("div"), fold = html("details", { class: "method" }, html("summary", {}, "How to read it"), method);
  let made;
  const save = saveButtons(name, () => ({ heading, ...made }));
  view.place.append(html("figure", { id: name, class: size },
    html("figcaption", {}, html("h3", {}, html("span", {}, heading), save), caption),
    controls.length > 0 && html("div", { class: "controls" }, controls.map(({ node }) => node)), body, fold));
  view.updates.push(() => {
    controls.forEach((control) => control.update());
    made = make();
    refill(caption, made.caption);
    refill(method, made.method);
    refill(body, made.node ?? (made.draw && chart(`${heading} ${caption.textContent}`, made.draw)));
    save.hidden = !made.draw;
    fold.hidden = !made.method;
  });
}

// bars is the drawing and the records of rows {name, figures}, which have a figure for each of some series {field, name, hue}.
const bars = (key, rows, all, x, spell) => ({
  draw: rows.length > 0 && ((width) => forest(width, { rows, all, x, spell })),
  records: () => rows.map((row) => Object.assign({ [key]: row.key ?? row.name }, ...all.map(({ field }, k) => bounds(field, row.figures[k])), row.more)),
});

// bounds spells a figure as fields of a record.
const bounds = (name, f) => ({ [name]: f.value, [`${name}_low`]: f.low, [`${name}_high`]: f.high });
