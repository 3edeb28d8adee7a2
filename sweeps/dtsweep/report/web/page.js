// The page as a whole: its theme, its links, and following a sweep without losing the reader's place.
const ASK_EVERY_MS = 1500;

function startTheme() {
  const button = document.getElementById("theme"), system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    const dark = state.dark ?? system.matches;
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    Object.assign(button, { hidden: false, textContent: dark ? "Light" : "Dark" });
    const { paper } = screenTheme();
    for (const swatch of all("[data-colour]")) swatch.style.background = readable(swatch.dataset.colour, paper);
    onChoice.forEach((listener) => listener());
  };
  button.addEventListener("click", () => {
    state.dark = !(state.dark ?? system.matches);
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}

function startLinks() {
  for (const link of all("nav a")) {
    link.addEventListener("click", () => document.querySelector(`${link.hash} > details.folded`)?.setAttribute("open", ""));
  }
  for (const figure of all("figure.drawing")) {
    const pictures = all(".still > svg", figure);
    all("a.svg", figure).forEach((link, index) =>
      offer(link, "image/svg+xml", () => new XMLSerializer().serializeToString(pictures[index])));
  }
}

function reloadInPlace() {
  const top = (node) => node.getBoundingClientRect().top;
  const near = all("figure.drawing, table, #viewer").filter((node) => node.checkVisibility())
    .sort((a, b) => Math.abs(top(a)) - Math.abs(top(b)))[0];
  state.place = scrollY && near ? { id: near.id, top: top(near), scrollY } : { scrollY };
  state.folds = all("details[id]").map((node) => [node.id, node.open]);
  history.scrollRestoration = "manual";
  history.replaceState(state, "");
  location.reload();
}

function returnToPlace() {
  for (const [id, open] of state.folds ?? []) document.getElementById(id)?.toggleAttribute("open", open);
  if (!state.place) return;
  const near = document.getElementById(state.place.id);
  scrollTo(0, near ? scrollY + near.getBoundingClientRect().top - state.place.top : state.place.scrollY);
  history.scrollRestoration = "auto";
  history.replaceState({ ...state, place: null }, "");
}

function follow() {
  const script = element("script", { src: `${encodeURIComponent(FOLDER)}/${FOLLOWS.file}?${Date.now()}` });
  script.onload = script.onerror = () => {
    script.remove();
    document.getElementById("follows").hidden = !(Date.now() < window.watchedUntil);
    if (window.latestEdition > FOLLOWS.edition && !document.querySelector(":active")) reloadInPlace();
    else setTimeout(follow, ASK_EVERY_MS);
  };
  document.head.append(script);
}

startTheme();
startTables();
startLinks();
await Promise.all([startCharts(), startViewer()]);
returnToPlace();
document.body.dataset.ready = "true";
if (FOLLOWS) follow();
