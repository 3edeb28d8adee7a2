// A figure's interactive form: its controls, its legend and its data. It is drawn when it is in view.
const MOST_IN_LEGEND = 12, MOST_WITH_SEEDS_AT_FIRST = 8;
const stroke = (colour, dashes, x, y) =>
  `<path d="M${x},${y}h36" fill="none" stroke="${colour}" stroke-width="${LINE}" stroke-dasharray="${dashArray(dashes)}"/>`;
const BAR = { displaylogo: false, responsive: true, showTips: false, modeBarButtons: [["zoom2d", "pan2d"]] };

class Chart {
  constructor(figure, data) {
    Object.assign(this, { figure, data, stale: true, inView: false });
    this.options = state.charts[figure.id] ??= { zooms: [], hidden: [] };
    this.ofCells = places.size > 1 && data.labels.every(({ label }) => places.has(label));
    this.boxes = data.plots.map(() => element("div", { className: "plot" }));
    this.legend = element("div", { className: "legend" });
    const plots = element("div", { className: `plots of-${Math.min(data.plots.length, 5)}` }, ...this.boxes);
    figure.querySelector("figcaption").before(element("div", { className: "chart" }, this.controls(), plots, this.legend));
    figure.classList.add("live");
    this.offerData();
    offerAsShown(this);
    onChoice.push(() => this.update());
    new IntersectionObserver((entries) => {
      this.inView = entries.at(-1).isIntersecting;
      this.draw();
    }).observe(plots);
  }

  isShown(label) {
    return this.ofCells ? chosen.has(label) : !this.options.hidden.includes(label);
  }

  get showsSeeds() {
    return this.options.seeds ?? this.data.labels.length <= MOST_WITH_SEEDS_AT_FIRST;
  }

  controls() {
    const { plots } = this.data, button = (textContent, onclick) => element("button", { type: "button", textContent, onclick });
    const change = (changes) => {
      Object.assign(this.options, changes);
      this.update();
    };
    const box = (text, name, checked, more) => element("label", {},
      element("input", { type: "checkbox", checked, onchange: ({ target }) => change({ [name]: target.checked, ...more }) }), text);
    const scale = (text, name, usual) => box(text, name, this.options[name] ?? plots.every((plot) => plot[usual]), { zooms: [] });
    const parts = this.ofCells ? [...axisMenus(), button("All", () => choose(places.keys())), button("None", () => choose([]))] : [];
    if (plots.some((plot) => plot.series.some((each) => each.seeds.length > 1))) parts.push(box("Seeds", "seeds", this.showsSeeds));
    if (plots.every((plot) => plot.ticks[0]?.[0] !== 0)) parts.push(scale("Log x", "logX", "log_x"));
    if (!plots[0].scales.length) parts.push(scale("Log y", "logY", "log_y"));
    this.reset = button("Zoom out", () => change({ zooms: [] }));
    return element("div", { className: "tools" }, ...parts, this.reset);
  }

  update() {
    const { labels } = this.data, shown = labels.filter(({ label }) => this.isShown(label));
    // Among many cells the colours lie close, so a few that are chosen get their own dashes too.
    const redashed = labels.length > MOST_WITH_SEEDS_AT_FIRST && shown.length <= DASHES.length && labels.every(({ dashes }) => !dashes.length);
    this.looks = new Map(shown.map((each, at) => [each.label, redashed ? { ...each, dashes: DASHES[at] } : each]));
    const best = new Set(CELLS.ranking.filter((label) => this.looks.has(label)).slice(0, MOST_IN_LEGEND));
    const listed = labels.length <= MOST_IN_LEGEND ? labels : shown.filter(({ label }) => !this.ofCells || best.has(label));
    const { seeds, logX, logY, zooms } = this.options, changed = [seeds, logX, logY].some((each) => each !== undefined) || zooms.some(Boolean);
    this.figure.classList.toggle("changed", changed || shown.length < labels.length || this.figure.querySelectorAll(".still").length > 1);
    this.legend.replaceChildren(...listed.filter(({ label }) => label).map((each) => this.entry(each)));
    if (listed.length < labels.length) {
      this.legend.append(element("span", { className: "soft" }, `${shown.length} of ${labels.length} are shown${listed.length < shown.length ? ", and the best are named" : ""}. Tick others in a table.`));
    }
    this.stale = true;
    this.draw();
  }

  entry({ label, short, colour, dashes }) {
    const { hidden } = this.options, swatch = element("span", { className: "swatch" });
    swatch.innerHTML = `<svg width="100%" height="100%">${stroke(readable(colour, SCREEN()[3]), this.looks.get(label)?.dashes ?? dashes, 0, 1.5)}</svg>`;
    const onclick = () => {
      if (this.ofCells) return toggle(label);
      this.options.hidden = hidden.includes(label) ? hidden.filter((each) => each !== label) : [...hidden, label];
      this.update();
    };
    return element("button", { type: "button", title: label, ariaPressed: this.isShown(label), onclick }, swatch, short);
  }

  draw() {
    if (!this.stale || !this.inView) return;
    this.stale = false;
    this.reset.disabled = !this.options.zooms.some(Boolean);
    this.data.plots.forEach((_, index) => {
      const box = this.boxes[index], isNew = !box.data, { data, layout } = this.figureOf(index, box.clientWidth, { theme: SCREEN() });
      Plotly.react(box, data, layout, BAR);
      if (isNew) box.on("plotly_relayout", (change) => this.keepZoom(index, change));
    });
  }

  figureOf(index, width, look) {
    const plot = this.data.plots[index], series = plot.series.filter(({ label }) => this.looks.has(label));
    const options = { ...this.options, ...look, seeds: this.showsSeeds, oneTip: sharesOneTip(plot, series, this.showsSeeds) };
    const traces = series.flatMap((each) => tracesOf(plot, each, this.looks.get(each.label), options));
    const zoom = this.options.zooms[index] ?? {}, layout = layoutOf(plot, options, zoom, width);
    return { data: thinned(traces, layout, zoom), layout };
  }

  keepZoom(index, change) {
    if (!Object.keys(change).some((key) => key.includes("range"))) return;
    const { xaxis, yaxis } = this.boxes[index].layout, zoomed = Object.keys(change).some((key) => key.includes("range["));
    this.options.zooms[index] = zoomed ? { xaxis: [...xaxis.range], yaxis: [...yaxis.range] } : null;
    this.update();
  }

  offerData() {
    const { plots } = this.data;
    if (!plots.every((plot) => plot.series.every((each) => each.names.length))) return;
    const quoted = (text) => `"${text.replace(/^ *[=+@-]/, "'$&").replaceAll('"', '""')}"`;
    const rows = (plot) => plot.series.filter(({ label }) => this.isShown(label)).flatMap(({ label, x, seeds, names }) => seeds.flatMap((values, seed) => {
      const head = [label, names[seed], plot.y_label].map(quoted).join();
      return values.flatMap((value, at) => (value === null ? [] : [`${head},${x[at]},${value}\n`]));
    }));
    const link = element("a", { download: `${this.figure.id.replace("figure-", "")}-data.csv` }, "Data");
    const unit = plots[0].x_label === "Epoch" ? "epoch" : "iteration";
    offer(link, "text/csv", () => `cell,seed,measure,${unit},value\n${plots.flatMap(rows).join("")}`);
    this.figure.querySelector(".files").prepend(link);
  }
}

async function startCharts() {
  const figures = all("figure.drawing:has(script)");
  if (!figures.length) return;
  const [library, ...data] = await Promise.all([
    unpacked(document.getElementById("plotly")).text(),
    ...figures.map((figure) => unpacked(figure.querySelector("script")).json()),
  ]);
  document.head.append(element("script", { text: library }));
  figures.forEach((figure, index) => new Chart(figure, data[index]));
  if (places.size > 1) addTableBoxes();
  onChoice.forEach((listener) => listener());
}
