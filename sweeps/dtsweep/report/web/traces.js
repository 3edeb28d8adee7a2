// From a chart's table and description to plotly's traces and layout. figures/draw.py does the same for the files.
const MOST_UNTHINNED = 40, MOST_IN_ONE_TIP = 10, MOST_POINTS = 12000, LEAST_CONTRAST = 2.2;
const PIXELS_A_POINT = 1.75, LINE_WIDTH = PIXELS_A_POINT * STYLE.marks.line.width;
const SYMBOLS = { o: "circle", ">": "triangle-right-open", x: "x-thin-open" };
const WARNINGS = ["cut short", "diverged"], MEAN_LINES = ["line", "curve"];

const screenTheme = () => Object.fromEntries(["ink", "soft", "rule", "paper"].map((name) => [name, getComputedStyle(document.body).getPropertyValue(`--${name}`)]));
const dashArray = (dashes, width) => dashes.map((length) => `${length * width}px`).join();
const escaped = (text) => text.replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const wrapped = (text, width) => text.match(new RegExp(`\\S.{0,${Math.max(5, width) - 1}}(?=\\s|$)|\\S{1,${Math.max(5, width)}}`, "gu")) ?? [];
const isDetail = ({ mark }) => STYLE.marks[mark].is_detail;
const extent = (values) => values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);

// Make a colour lighter or darker until it stands out from the paper.
function readable(colour, paper) {
  const channels = (hex) => hex.match(/\w\w/g).map((digits) => parseInt(digits, 16));
  const light = (rgb) => 0.05 + [0.2126, 0.7152, 0.0722].reduce((sum, share, index) => sum + share * (rgb[index] / 255) ** 2.2, 0);
  const behind = light(channels(paper)), dark = behind < 0.5;
  let rgb = channels(colour);
  while (dark ? light(rgb) < 2 * LEAST_CONTRAST * behind : LEAST_CONTRAST * light(rgb) > behind) rgb = rgb.map((value) => value + 0.05 * (255 * dark - value));
  return `rgb(${rgb.map(Math.round)})`;
}

// One tooltip for all the lines is true only if all were measured at the same x.
function sharesOneTip(strokes, withSeeds) {
  const means = strokes.filter((stroke) => !isDetail(stroke) && !WARNINGS.includes(stroke.mark));
  const alike = ({ x, mark }) => MEAN_LINES.includes(mark) && x.length === means[0].x.length && x.every((value, index) => value === means[0].x[index]);
  return means.length <= MOST_IN_ONE_TIP && !(withSeeds && means.length < 3) && means.every(alike);
}

// Where a plot has very many points, draw its lines from every few. Zooming in brings the others back.
function thinned(strokes, layout, zoom) {
  const [low, high] = zoom.xaxis?.map((end) => (layout.xaxis.type === "log" ? 10 ** end : end)) ?? [-Infinity, Infinity];
  const result = new Map();
  for (const marks of [["curve", "held"], ["seed line"]]) {
    const long = strokes.filter(({ x, mark }) => x.length > MOST_UNTHINNED && marks.includes(mark));
    const spans = long.map(({ x }) => {
      const end = x.findIndex((value) => value >= high);
      return [Math.max(0, x.findLastIndex((value) => value <= low)), end < 0 ? x.length - 1 : end];
    });
    const stride = Math.ceil(spans.reduce((sum, [first, last]) => sum + last - first, 0) / MOST_POINTS) || 1;
    long.forEach((stroke, number) => {
      const [first, last] = spans[number], stays = (_, index) => index === last || (index >= first && index < last && (index - first) % stride === 0);
      if (stride > 1 || zoom.xaxis) result.set(stroke, { ...stroke, x: stroke.x.filter(stays), y: stroke.y.filter(stays) });
    });
  }
  return strokes.map((stroke) => result.get(stroke) ?? stroke);
}

function traceOf(plot, stroke, style, options) {
  const { x, y, text } = stroke, color = readable(style.colour, options.theme.paper);
  const mark = STYLE.marks[options.crowded && MEAN_LINES.includes(stroke.mark) ? "thin" : stroke.mark], width = PIXELS_A_POINT * mark.width;
  const trace = { x, y: stroke.drawn ?? y, customdata: y, opacity: mark.opacity, showlegend: false, ...tooltipOf(plot, stroke, style, options) };
  if (stroke.mark === "bars") return { ...trace, type: "bar", marker: { color }, width: 0.6 };
  if (stroke.mark === "band") return { ...trace, mode: "none", fill: "toself", fillcolor: color };
  const hasText = text.length > 0 && !plot.scales.length;
  return {
    ...trace, text, textposition: "top center", cliponaxis: !hasText && !WARNINGS.includes(stroke.mark),
    mode: [width && "lines", mark.marker && "markers", hasText && width && "text"].filter(Boolean).join("+"),
    line: { color, width, dash: dashArray(mark.dashes ?? style.dashes, width) || "solid", shape: stroke.mark === "stairs" ? "hv" : "linear" },
    marker: { color, size: PIXELS_A_POINT * mark.size, symbol: SYMBOLS[mark.marker], line: { color, width: mark.marker === "o" ? 0 : 1.5 } },
  };
}

function tooltipOf(plot, stroke, style, options) {
  const { mark, seed, text } = stroke, ofSeed = mark.startsWith("seed");
  const isSilent = ["band", "spread", ...WARNINGS].includes(mark);
  // A tooltip stands beside its point, so it may take half of the plot.
  const room = Math.min(40, Math.floor(options.width / 17)), fitted = (words) => wrapped(words, room).map(escaped).join("<br>");
  let name = stroke.name || style.label;
  if (isSilent) name += `, ${mark}`;
  else if (ofSeed) name += seed ? `, seed ${seed}` : ", one seed";
  else if (mark === "held") name += ", with some seeds held";
  else if (mark === "level") name += ", level";
  const words = fitted(name);
  name = escaped(name);
  if (isSilent || (ofSeed && options.oneTip)) return { name, hoverinfo: "skip" };
  if (plot.scales.length) {
    const settings = stroke.x.map((x, index) => fitted(`${plot.ticks[x]} = ${text[index]}`)).join("<br>");
    return { name, hovertemplate: `<b>${words}, ${stroke.label}</b><br>${settings}<extra></extra>` };
  }
  const value = plot.percent ? "%{customdata:.2~%}" : "%{customdata:.4~g}";
  const where = options.oneTip || mark === "level" ? "" : `<br>${fitted(plot.x_label)}: %{x}`;
  return { name, hovertemplate: `${text.length ? "%{text}, " : ""}${words}: <b>${value}</b>${where}<extra></extra>` };
}

// Names of choices are wrapped, or stood upright. A size is left out if it would touch the next.
function ticksOf(plot, log, width) {
  const isChoice = plot.ticks.length > 0, position = (x) => (log ? Math.log(x) : x);
  const ticks = isChoice ? [...plot.ticks.entries()] : Object.entries(plot.sizes).map(([x, text]) => [Number(x), text]);
  if (!ticks.length) return null;
  const room = (width - 70) / 7.5, tickRoom = Math.floor(room / ticks.length);
  const upright = isChoice && tickRoom < 8 && ticks.some(([, text]) => text.length >= tickRoom);
  const [low, high] = extent([...ticks.map(([x]) => x), ...plot.trained_sizes].map(position)), scale = (0.85 * room) / (high - low || 1);
  // Wide letters count for more, so that upright labels leave room for the plot.
  const uprightLines = (text) => wrapped(text, 20 - Math.min(10, Math.ceil((text.match(/[MWmw%]/g)?.length ?? 0) / 2)));
  const needs = (text) => (upright ? 1.8 * uprightLines(text).length : 1 + Math.max(...text.split("\n").map((line) => line.length)));
  const shown = [];
  for (const [x, text] of ticks.sort((a, b) => b[0] - a[0])) {
    if ((isChoice && !upright) || !shown.length || (position(shown.at(-1)[0]) - position(x)) * scale >= needs(text)) shown.push([x, text]);
  }
  const linesOf = (text) => {
    if (upright) return uprightLines(text);
    return isChoice ? wrapped(text, tickRoom - 1) : text.split("\n");
  };
  return { tickvals: shown.map(([x]) => x), ticktext: shown.map(([, text]) => linesOf(text).map(escaped).join("<br>")), tickangle: upright ? -90 : 0 };
}

// Label the finest of these series that has room: 1, 2 and 5, then 1 and 3, and then every few decades.
function logTicks([low, high], width) {
  const decades = Math.log10(high / low), perDecade = (width - 90) / (decades || 1);
  if (!(low > 0 && decades > 0.3)) return { nticks: 3 };
  const text = (value) => (value < 1e-3 || value >= 1e6 ? value.toExponential() : String(value));
  const needs = 10 + 7.5 * Math.max(...[low, high].map((end) => text(Number(end.toPrecision(1))).length));
  const digits = needs < 0.3 * perDecade ? [1, 2, 5] : needs < 0.47 * perDecade ? [1, 3] : [1], stride = Math.ceil(needs / perDecade);
  const tickvals = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high) + 1; power++) {
    if (power % stride === 0) tickvals.push(...digits.map((digit) => Number(`${digit}e${power}`)));
  }
  return { tickvals, ticktext: tickvals.map(text), tickangle: 0 };
}

// `strokes` are all of the plot's, so that its ticks do not change with the cells that are shown.
function layoutOf(plot, strokes, options, zoom, width) {
  const { ink, soft, rule, paper } = options.theme, lines = (text, room) => wrapped(text, Math.floor(room)).map(escaped).join("<br>");
  const logX = options.logX ?? plot.log_x, logY = options.logY ?? plot.log_y, means = strokes.filter((stroke) => !isDetail(stroke));
  const axis = (title, log) => ({
    title: { text: lines(title, 30), standoff: 6 }, type: log ? "log" : "linear", automargin: true,
    gridcolor: rule, linecolor: soft, zeroline: false, exponentformat: "e",
    ...(log && { minorloglabels: "complete", tickformat: "~g", nticks: 6 }),
  });
  const xaxis = { ...axis(plot.x_label, logX), showgrid: false, showline: true }, yaxis = axis(plot.y_label, logY);
  // Over a range of one to three decades, only the ticks at 1, 2 and 5 have room.
  const isMidRange = (values) => {
    const [low, high] = extent(values);
    return high > 7 * low && high < 1000 * low;
  };
  const ticks = ticksOf(plot, logX, width), ends = means.flatMap(({ x }) => [x[0], x.at(-1)]);
  if (ticks) Object.assign(xaxis, ticks);
  else if (!logX && ends.every((x) => Number.isInteger(x) && x < 10)) xaxis.dtick = 1;
  else if (logX && !zoom.xaxis) Object.assign(xaxis, logTicks(extent(means.flatMap(({ x }) => x)), width));
  if (logY && isMidRange(means.flatMap(({ y }) => y).filter((y) => y > 0))) yaxis.dtick = "D2";
  if (plot.percent) Object.assign(yaxis, { tickformat: ".3~%" }, !logY && { range: [-0.03 * plot.y_max, 1.03 * plot.y_max] });
  else if (plot.y_max && logY) yaxis.autorangeoptions = { clipmax: plot.y_max };
  if (plot.ticks.length) xaxis.range = [-0.5, plot.ticks.length - 0.5];
  if (plot.x_max) xaxis.range = logX ? [0.9, plot.x_max].map(Math.log10) : [0, plot.x_max];
  if (plot.scales.length) yaxis.visible = false;
  for (const [name, zoomed] of Object.entries({ xaxis, yaxis })) {
    if (zoom[name]) Object.assign(zoomed, { range: [...zoom[name]], autorange: false });
  }
  const upright = (x0, x1, style) => ({ x0, x1, y0: 0, y1: 1, yref: "paper", layer: "below", ...style });
  const line = (x, dash) => upright(x, x, { type: "line", line: { color: soft, width: 1, dash } });
  const trained = [...new Set(Object.values(plot.trained_iterations))];
  const shade = { type: "rect", fillcolor: soft, opacity: 0.16 / trained.length, line: { width: 0 } };
  // Where parallel axes stand close, their values go above and below their heights in turn.
  const anchorOn = (axis) => (width / plot.scales.length > 90 ? "middle" : ["bottom", "top"][axis % 2]);
  const title = lines(plot.title, width / 8), note = { showarrow: false, font: { size: 12, color: soft } };
  return {
    xaxis, yaxis, showlegend: false, font: { family: options.font ?? getComputedStyle(document.body).fontFamily, size: 13, color: ink },
    paper_bgcolor: paper, plot_bgcolor: paper, margin: { l: 10, r: 14, t: 9 + 17 * title.split("<br>").length, b: 10 },
    title: { text: title, x: 0, y: 1, yanchor: "top", pad: { t: 4 }, font: { size: 13 } },
    hoverdistance: -1, hovermode: options.oneTip ? "x unified" : "closest", hoverlabel: { bgcolor: paper, font: { color: ink }, align: "left" },
    // A finger scrolls the page, until the reader picks zooming from the chart's bar.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    shapes: [
      ...trained.map((end) => upright(logX ? 0.9 : 0, end, shade)),
      ...[...plot.trained_sizes, plot.event_x].filter((x) => x !== null).map((x) => line(x, "dot")),
      ...plot.scales.map((_, x) => line(x, "solid")),
    ],
    annotations: [
      ...plot.trained_sizes.slice(-1).map((x) => ({ ...note, text: "trained", x: logX ? Math.log10(x) : x, y: 1, yref: "paper", yanchor: "bottom" })),
      ...plot.scales.flatMap((ticks, x) => Object.entries(ticks).map(([y, text]) =>
        ({ ...note, text: escaped(text), x, y: Number(y), xanchor: "left", xshift: 4, yanchor: anchorOn(x), bgcolor: paper }))),
    ],
  };
}
