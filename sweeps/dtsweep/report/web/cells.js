// Which cells the charts show. There is one choice for the whole page.
const cellPoints = new Map(CELLS.points), onChoice = [];
let chosen = new Set(state.chosen ?? CELLS.first);

function choose(labels, filters = {}) {
  chosen = new Set(labels);
  Object.assign(state, { chosen: [...chosen], filters });
  onChoice.forEach((listener) => listener());
}

const toggle = (label) => choose(chosen.has(label) ? [...chosen].filter((other) => other !== label) : [...chosen, label]);

// Among many cells the colours lie close, so a few that are chosen get distinct ones.
function styleAmongFew({ label, colour }) {
  if (cellPoints.size <= STYLE.mostLabels || chosen.size > STYLE.mostLabels || !chosen.has(label)) return null;
  return { ...STYLE.few[[...chosen].indexOf(label)], ...(CELLS.statedColours.includes(label) && { colour }) };
}

function addTableBoxes() {
  for (const label of all("label.cell")) {
    const name = label.textContent, box = element("input", { type: "checkbox", title: "Show it in the charts" });
    box.addEventListener("change", () => toggle(name));
    label.prepend(box);
    const swatch = label.querySelector(".swatch"), own = { label: name, colour: swatch.dataset.colour };
    onChoice.push(() => {
      box.checked = chosen.has(name);
      swatch.style.background = readable((styleAmongFew(own) ?? own).colour, screenTheme().paper);
    });
  }
}

// A menu for each axis on which the cells differ.
function axisMenus() {
  const points = [...cellPoints.values()], axes = [...new Set(points.flatMap(Object.keys))];
  return axes.flatMap((axis) => {
    const values = [...new Set(points.map((point) => point[axis]))].filter((value) => value !== undefined);
    if (values.length < 2 || values.length === cellPoints.size) return [];
    const menu = element("select", { ariaLabel: axis }, new Option(`any ${axis}`, ""),
      ...values.map((value) => new Option(["arm", "sweep"].includes(axis) ? value : `${axis}=${value}`, value)));
    menu.addEventListener("change", () => {
      const filters = { ...state.filters, [axis]: menu.value };
      const fits = (point) => Object.entries(filters).every(([name, value]) => !value || point[name] === value);
      choose([...cellPoints.keys()].filter((label) => fits(cellPoints.get(label))), filters);
    });
    onChoice.push(() => (menu.value = state.filters[axis] ?? ""));
    return [menu];
  });
}
