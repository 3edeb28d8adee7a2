// A figure's interactive form: its controls and its legend. It is drawn when it comes into view.
const NARROW = 440;  // In a narrower plot, one tooltip for all the lines would not fit.
const BAR = { displaylogo: false, responsive: true, showTips: false, modeBarButtons: [["zoom2d", "pan2d"]] };

class Chart {
  constructor(figure, data) {
    Object.assign(this, { figure, data, stale: true, inView: false });
    this.options = state.charts[figure.id] ??= { zooms: [], hidden: [] };
    this.ofCells = cellPoints.size > 1 && data.labels.every(({ label }) => cellPoints.has(label));
    this.boxes = data.plots.map(() => element("div", { className: "plot" }));
    this.legend = element("div", { className: "legend" });
    const plots = element("div", { className: `plots of-${Math.min(data.plots.length, 5)}` }, ...this.boxes);
    figure.querySelector("figcaption").before(element("div", { className: "chart" }, this.controls(), plots, this.legend));
    figure.classList.add("live");
    offerData(this);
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
    return this.options.seeds ?? this.data.labels.length <= STYLE.mostLabels;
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
    const parts = this.ofCells ? [...axisMenus(), button("All", () => choose(cellPoints.keys())), button("None", () => choose([]))] : [];
    if (this.data.strokes.some(isDetail)) parts.push(box("Seeds", "seeds", this.showsSeeds));
    if (plots.every((plot) => !plot.ticks.length)) parts.push(scale("Log x", "logX", "log_x"));
    if (!plots[0].scales.length) parts.push(scale("Log y", "logY", "log_y"));
    this.reset = button("Zoom out", () => change({ zooms: [] }));
    return element("div", { className: "tools" }, ...parts, this.reset);
  }

  update() {
    const { labels } = this.data, shown = labels.filter(({ label }) => this.isShown(label));
    this.styles = new Map(shown.map((style) => [style.label, { ...style, ...(this.ofCells && styleAmongFew(style)) }]));
    const best = new Set(CELLS.ranking.filter((label) => this.styles.has(label)).slice(0, STYLE.mostLabels));
    const listed = labels.length <= STYLE.mostLabels ? labels : shown.filter(({ label }) => !this.ofCells || best.has(label));
    const { seeds, logX, logY, zooms } = this.options, changed = [seeds, logX, logY].some((option) => option !== undefined) || zooms.some(Boolean);
    this.figure.classList.toggle("changed", changed || shown.length < labels.length || this.figure.querySelectorAll(".still").length > 1);
    this.legend.replaceChildren(...listed.filter(({ label }) => label).map((style) => this.entry(style)));
    if (listed.length < labels.length) {
      this.legend.append(element("span", { className: "soft" }, `${shown.length} of ${labels.length} are shown${listed.length < shown.length ? ", and the best are named" : ""}. Tick others in a table.`));
    }
    this.stale = true;
    this.draw();
  }

  entry(style) {
    const { label, colour, dashes } = this.styles.get(style.label) ?? style, { hidden } = this.options, swatch = element("span", { className: "swatch" });
    const pen = `stroke="${readable(colour, screenTheme().paper)}" stroke-width="${LINE_WIDTH}"`;
    const pattern = dashArray(dashes, LINE_WIDTH);
    swatch.innerHTML = `<svg width="100%" height="100%"><path d="M0,1.5h36" ${pen} stroke-dasharray="${pattern}"/></svg>`;
    const onclick = () => {
      if (this.ofCells) return toggle(label);
      this.options.hidden = hidden.includes(label) ? hidden.filter((other) => other !== label) : [...hidden, label];
      this.update();
    };
    return element("button", { type: "button", title: label, ariaPressed: this.isShown(label), onclick }, swatch, label);
  }

  draw() {
    if (!this.stale || !this.inView) return;
    this.stale = false;
    this.reset.disabled = !this.options.zooms.some(Boolean);
    this.data.plots.forEach((_, index) => {
      const box = this.boxes[index], isNew = !box.data, { data, layout } = this.figureOf(index, box.clientWidth, { theme: screenTheme() });
      Plotly.react(box, data, layout, BAR);
      if (isNew) box.on("plotly_relayout", (change) => this.keepZoom(index, change));
    });
  }

  strokesOf(index) {
    return this.data.strokes.filter(({ subplot }) => subplot === index);
  }

  figureOf(index, width, medium) {
    const plot = this.data.plots[index], strokes = this.strokesOf(index), zoom = this.options.zooms[index] ?? {};
    const depth = STYLE.backToFront, shown = strokes
      .filter((stroke) => this.styles.has(stroke.label) && (this.showsSeeds || !isDetail(stroke)))
      .sort((a, b) => depth.indexOf(a.mark) - depth.indexOf(b.mark));
    const options = { ...this.options, ...medium, crowded: this.styles.size > STYLE.mostLabels, oneTip: width > NARROW && sharesOneTip(shown, this.showsSeeds), width };
    const layout = layoutOf(plot, strokes, options, zoom, width);
    const logY = layout.yaxis.type === "log", range = layout.yaxis.range, visible = thinned(shown, layout, zoom);
    const apart = plot.scales.length ? visible : sideBySide(visible, logY, range && range[1] - range[0]);
    if (range && !zoom.yaxis) {  // Equal lines at either end take a little more room.
      const [low, high] = extent(apart.flatMap(({ drawn }) => drawn ?? []).filter(isFinite));
      layout.yaxis.range = [range[0] + Math.min(0, low), range[1] + Math.max(0, high - plot.y_max)];
    }
    return { data: apart.map((stroke) => traceOf(plot, stroke, this.styles.get(stroke.label), options)), layout };
  }

  keepZoom(index, change) {
    if (!Object.keys(change).some((key) => key.includes("range"))) return;
    const { xaxis, yaxis } = this.boxes[index].layout, zoomed = Object.keys(change).some((key) => key.includes("range["));
    this.options.zooms[index] = zoomed ? { xaxis: [...xaxis.range], yaxis: [...yaxis.range] } : null;
    this.update();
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
  if (cellPoints.size > 1) addTableBoxes();
  onChoice.forEach((listener) => listener());
}
