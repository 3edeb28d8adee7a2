// Downloads that the browser makes: a plot as it is shown, and the data of the cells that are shown.
const PIXELS_AN_INCH = 120, PLOT_HEIGHT = 300, LEGEND_ROW = 20, PNG_SCALE = 4;
const ON_PAPER = { theme: { ink: "#1b2330", soft: "#5b6575", rule: "#dde1e7", paper: "#ffffff" }, font: "Helvetica, Arial, sans-serif" };

const stemOf = (chart) => chart.figure.id.replace("figure-", "");

function offerAsShown(chart) {
  const several = chart.data.plots.length > 1;
  const offers = chart.data.plots.map((_, index) => {
    const filename = `${stemOf(chart)}-${several ? `${index + 1}-` : ""}as-shown`;
    const link = (format) => element("a", { href: "#", onclick: (event) => {
      event.preventDefault();
      saveAsShown(chart, index, format, filename);
    } }, format.toUpperCase());
    return element("span", { className: "as-shown" }, several ? `Plot ${index + 1} as shown:` : "As shown:", link("svg"), link("png"));
  });
  chart.figure.querySelector(".whole").before(...offers.flatMap((offer) => [" ", offer]), " ");
}

// The picture is on white, at the report's width, and has plotly's legend in place of the page's buttons.
function saveAsShown(chart, index, format, filename) {
  const width = INCHES * PIXELS_AN_INCH, { data, layout } = chart.figureOf(index, width, ON_PAPER);
  const present = new Set(chart.strokesOf(index).map(({ label }) => label));
  const entries = [...chart.styles.values()].filter(({ label }) => label && present.has(label)).map(({ label, colour, dashes }) => ({
    x: [null], y: [null], mode: "lines", showlegend: true, name: wrapped(label, Math.floor(width / 9) - 8).map(escaped).join("<br>"),
    line: { color: readable(colour, ON_PAPER.theme.paper), width: LINE_WIDTH, dash: dashArray(dashes, LINE_WIDTH) || "solid" },
  }));
  const lines = entries.flatMap(({ name }) => name.split("<br>"));
  const columns = Math.max(1, Math.floor(width / (70 + 8 * Math.max(0, ...lines.map((line) => line.length)))));
  const height = PLOT_HEIGHT + LEGEND_ROW * Math.ceil(lines.length / columns);
  const legend = { orientation: "h", x: 0.5, xanchor: "center", y: 0, yref: "container", yanchor: "bottom", maxheight: height };
  Plotly.downloadImage({ data: [...data, ...entries], layout: { ...layout, showlegend: true, legend } },
    { format, filename, width, height, scale: format === "png" ? PNG_SCALE : 1 });
}

// A CSV file is offered where every line is a named seed's, and every plot has its own measure.
function offerData(chart) {
  const { plots, strokes } = chart.data, ofSeeds = strokes.filter(({ seed }) => seed);
  if (!ofSeeds.length || new Set(plots.map((plot) => plot.y_label)).size < plots.length) return;
  const quoted = (text) => `"${text.replace(/^ *[=+@-]/, "'$&").replaceAll('"', '""')}"`;
  const rows = ({ subplot, label, seed, x, y }) => {
    const head = [label, seed, plots[subplot].y_label].map(quoted).join();
    return y.map((value, index) => `${head},${x[index]},${value}\n`);
  };
  const link = element("a", { download: `${stemOf(chart)}-data.csv` }, "Data");
  const header = `cell,seed,measure,${plots[0].x_label === "Epoch" ? "epoch" : "iteration"},value\n`;
  offer(link, "text/csv", () => header + ofSeeds.filter(({ label }) => chart.isShown(label)).flatMap(rows).join(""));
  chart.figure.querySelector(".files").prepend(link);
}
