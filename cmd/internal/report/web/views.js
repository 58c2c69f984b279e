// The views under the verdict, of which the address names one.

const tabs = [...document.querySelectorAll("nav a")].map((link) => ({ link, name: link.hash.slice(1), section: byId(link.hash.slice(1)) }));
const currentTab = () => tabs.find(({ name }) => name === address.get("view")) ?? tabs[0];

const attributeMenu = menu("attribute", "Attribute", () => attributes?.list.map(({ attribute }) => [attribute, attribute]) ?? [], { resets: { page: null, theme: null } });
byId("dark").before(attributeMenu.node);

function drawTab(tab) {
  tab.section.hidden = false;
  if (!tab.updates) views[tab.name]?.({ place: tab.section.querySelector(".figures"), updates: (tab.updates = []) });
  tab.updates?.forEach((update) => update());
}

function render() {
  if (addressedPage() !== loadedPage) return location.reload();
  attributeMenu.update();
  // While its charts are empty the page is shorter, and would lose the reader's place.
  document.body.style.minHeight = `${document.body.offsetHeight}px`;
  for (const tab of tabs) {
    tab.section.hidden = tab !== currentTab();
    tab.link.ariaCurrent = tab === currentTab() ? "page" : null;
  }
  drawTab(currentTab());
  paint();
  document.body.style.minHeight = "";
}

// showView brings the top of the view up, unless it is well in sight under the verdict.
function showView() {
  const { top } = byId("views").getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) byId("views").scrollIntoView();
  currentTab().link.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function readAddress() {
  const bare = tabs.some(({ name }) => location.hash === `#${name}`); // as a link opened in a new tab has it
  address = new URLSearchParams(`${bare ? "view=" : ""}${location.hash.slice(1)}`);
  lastRun = null;
  unhideOpen();
  render();
  if (currentTab() === tabs[0] && address.has("open")) showOpen();
}

for (const { link, name } of tabs) {
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go({ view: name === tabs[0].name ? null : name });
    showView();
  });
}
addEventListener("popstate", readAddress);
addEventListener("resize", paint);
narrow.addEventListener("change", render);
addEventListener("beforeprint", () => { tabs.forEach(drawTab); paint(); });
addEventListener("afterprint", render);
readAddress();
if (address.size > 0 && !(currentTab() === tabs[0] && address.has("open"))) showView();
