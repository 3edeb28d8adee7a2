// A chart as it is shown, as a file for a paper: on white, with a legend, and with text of 8 points.
const PIXELS_AN_INCH = 120, PLOT_HEIGHT = 270, ROW = 18, PAPER_FONT = "Helvetica, Arial, sans-serif";
const ON_PAPER = { theme: ["#1b2330", "#5b6575", "#dde1e7", "#ffffff"], font: PAPER_FONT };

function offerAsShown(chart) {
  const link = (suffix, type, convert) => element("a", { href: "#", onclick: async (event) => {
    event.preventDefault();
    const href = URL.createObjectURL(new Blob([convert(await pictureOf(chart))], { type }));
    element("a", { href, download: `${chart.figure.id.replace("figure-", "")}-as-shown.${suffix}` }).click();
  } }, suffix.toUpperCase());
  chart.figure.querySelector(".files").prepend(element("span", { className: "as-shown" },
    link("pdf", "application/pdf", pdfOf), link("svg", "image/svg+xml", (svg) => new XMLSerializer().serializeToString(svg))));
}

async function pictureOf(chart) {
  const whole = INCHES * PIXELS_AN_INCH, count = chart.data.plots.length;
  const columns = Math.min(count, count === 4 ? 2 : 3, Math.max(1, Math.floor(INCHES / 2.1))), width = Math.floor(whole / columns);
  let content = "", x = 0, y = PLOT_HEIGHT * Math.ceil(count / columns) + ROW / 2, below = y;
  for (let at = 0; at < count; at++) {
    const address = await Plotly.toImage(chart.figureOf(at, width, ON_PAPER), { format: "svg", width, height: PLOT_HEIGHT });
    const inside = decodeURIComponent(address).replace(/^.*?<svg[^>]*>|<\/svg>$/gs, "");
    content += `<g transform="translate(${width * (at % columns)},${PLOT_HEIGHT * Math.floor(at / columns)})">${inside}</g>`;
  }
  const ruler = Object.assign(element("canvas").getContext("2d"), { font: `13px ${PAPER_FONT}` });
  for (const { short, colour, dashes } of [...chart.looks.values()].filter(({ label }) => label)) {
    const lines = wrapped(short, Math.floor(whole / 9) - 8).split("\n"), room = 62 + Math.max(...lines.map((line) => ruler.measureText(line).width));
    if (x + room > whole) [x, y] = [0, below];
    content += stroke(readable(colour, "#ffffff"), dashes, x + 10, y) + lines.map((line, at) => `<text x="${x + 52}" y="${y + 4 + ROW * at}">${escaped(line)}</text>`).join("");
    [x, below] = [x + room, Math.max(below, y + ROW * lines.length)];
  }
  const size = `width="${INCHES}in" height="${below / PIXELS_AN_INCH}in" viewBox="0 0 ${whole} ${below}"`;
  return new DOMParser().parseFromString(`<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="${PAPER_FONT}" font-size="13">${content}</svg>`, "image/svg+xml").documentElement;
}
