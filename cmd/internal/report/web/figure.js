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

// figure adds a frame to a view. Make returns, for the present address, its caption
// and either nothing more or draw and records; node, if given, is shown in place of the drawing.
function figure(view, name, heading, size, make, controls = []) {
  const caption = html("p"), body = html("div");
  let made;
  const save = saveButtons(name, () => ({ heading, description: caption.textContent, ...made }));
  view.place.append(html("figure", { id: name, class: size },
    html("figcaption", {}, html("h3", {}, html("span", {}, heading), save), caption),
    controls.length > 0 && html("div", { class: "controls" }, controls.map(({ node }) => node)), body));
  view.updates.push(() => {
    controls.forEach((control) => control.update());
    made = make();
    refill(caption, made.caption);
    refill(body, made.node ?? (made.draw && chart(`${heading} ${caption.textContent}`, made.draw)));
    save.hidden = !made.draw;
  });
}

// bounds spells a figure as fields of a record.
const bounds = (name, f) => ({ [name]: f.value, [`${name}_low`]: f.low, [`${name}_high`]: f.high });
