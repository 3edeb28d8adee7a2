// From one of our plots to plotly's traces and layout.
const MOST_MARKERS = 40, MOST_IN_ONE_TIP = 10, MOST_POINTS = 12000;
const LINE = 2.4, LEAST_CONTRAST = 2.2;
const SCREEN = () => ["--ink", "--soft", "--rule", "--paper"].map((name) => getComputedStyle(document.body).getPropertyValue(name));
const dashArray = (dashes) => dashes.map((each) => `${each * LINE}px`).join();
const escaped = (text) => text.replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);

// The colour, made lighter or darker until it stands out from the paper.
function readable(colour, paper) {
  const channels = (hex) => hex.match(/\w\w/g).map((each) => parseInt(each, 16));
  const light = (rgb) => 0.05 + [0.2126, 0.7152, 0.0722].reduce((sum, share, at) => sum + share * (rgb[at] / 255) ** 2.2, 0);
  const behind = light(channels(paper)), dark = behind < 0.5;
  let rgb = channels(colour);
  while (dark ? light(rgb) < 2 * LEAST_CONTRAST * behind : LEAST_CONTRAST * light(rgb) > behind) rgb = rgb.map((each) => each + 0.05 * (255 * dark - each));
  return `rgb(${rgb.map(Math.round)})`;
}

// One tip for all the lines is true only where all were measured at the same places.
function sharesOneTip(plot, series, withSeeds) {
  const alike = ({ x, mean, style }) => style === "line" && !mean.includes(null) && x.length === series[0].x.length && x.every((at, index) => at === series[0].x[index]);
  return !plot.scales.length && series.length <= MOST_IN_ONE_TIP && !(withSeeds && series.length < 3) && series.every(alike);
}

// Where a plot has very many points, its lines are drawn from every few. Zooming in brings them back.
function thinned(traces, layout, zoom) {
  const [low, high] = zoom.xaxis?.map((end) => (layout.xaxis.type === "log" ? 10 ** end : end)) ?? [-Infinity, Infinity];
  for (const faint of [false, true]) {
    const long = traces.filter((each) => each.x.length > MOST_MARKERS && each.mode === "lines" && Boolean(each.opacity) === faint);
    const spans = long.map(({ x }) => [x.findLastIndex((at) => at <= low), x.findIndex((at) => at >= high)])
      .map(([first, last], index) => [Math.max(0, first), last < 0 ? long[index].x.length - 1 : last]);
    const stride = Math.ceil(spans.reduce((sum, [first, last]) => sum + last - first, 0) / MOST_POINTS) || 1;
    long.forEach((trace, index) => {
      const [first, last] = spans[index], kept = (_, at) => at === last || (at >= first && at < last && (at - first) % stride === 0);
      if (stride > 1 || zoom.xaxis) Object.assign(trace, { x: trace.x.filter(kept), y: trace.y.filter(kept) });
    });
  }
  return traces;
}

function tracesOf(plot, series, look, options) {
  const { x, mean, style } = series, name = escaped(series.title || look.short), color = readable(look.colour, options.theme[3]);
  const value = plot.shares ? "%{y:.2~%}" : "%{y:.4~g}";
  if (plot.scales.length) {
    const text = x.map((at, index) => escaped(`${plot.ticks[at][1]} = ${series.texts[index]}`)).join("<br>");
    return [{
      x, y: mean, name, mode: "lines+markers", opacity: series.strong ? 1 : 0.6, marker: { size: 5 },
      line: { color, width: series.strong ? 4.5 : 1.4 }, hovertemplate: `<b>${name}, ${series.label}</b><br>${text}<extra></extra>`,
    }];
  }
  const at = options.oneTip ? "" : `<br>${escaped(plot.x_label)}: %{x}`;
  const tip = (who) => ({ name: who, hovertemplate: `${who}: <b>${value}</b>${at}<extra></extra>` });
  if (style === "bars") return [{ type: "bar", x, y: mean, marker: { color }, width: 0.6, ...tip(name) }];
  if (style === "level") {
    const span = [...new Set(plot.series.flatMap((each) => each.x))].sort((a, b) => a - b);
    return [{ x: span, y: span.map(() => mean[0]), mode: "lines", line: { color, dash: "dash" }, name,
      hovertemplate: `${name}: <b>${value}</b><br>It has no ${escaped(plot.x_label)}.<extra></extra>` }];
  }
  const points = style === "points" || x.length === 1, sparse = x.length <= MOST_MARKERS;
  const seeds = options.seeds && series.seeds.length > 1 ? series.seeds : [];
  const traces = seeds.map((y, index) => ({
    x, y, opacity: 0.45, mode: series.names.length && !points ? "lines" : "markers",
    line: { color, width: 1 }, marker: { color, size: 5 },
    ...tip(`${name}, ${series.names.length ? `seed ${series.names[index]}` : "one seed"}`),
    ...(options.oneTip && { hovertemplate: null, hoverinfo: "skip" }),
  }));
  const { whole, cut, lost, texts } = series;
  traces.push({
    x: x.slice(0, whole), y: mean.slice(0, whole), mode: points ? "markers" : sparse ? "lines+markers" : "lines", ...tip(name),
    ...(texts.length && { text: texts, textposition: "top center", cliponaxis: false, ...tip(`%{text}, ${name}`), name }),
    ...(texts.length && !points && { mode: "lines+markers+text" }),
    line: { color, width: LINE, dash: dashArray(look.dashes) || "solid", shape: style === "stairs" ? "hv" : "linear" },
    marker: { color, size: points ? 9 : 6 },
  });
  if (whole < x.length) {
    const line = { color, width: 2.4, dash: "2px,3px" };
    traces.push({ x: x.slice(whole - 1), y: mean.slice(whole - 1), mode: "lines", line, ...tip(`${name}, with some seeds held`) });
  }
  for (const [places, symbol, words] of [[cut, "triangle-right-open", "cut short"], [lost, "x-thin-open", "diverged"]]) {
    const [own, y] = [x, mean].map((values) => places.map((at) => values[at])), marker = { color, size: 14, symbol };
    if (places.length) traces.push({ x: own, y, name: `${name}, ${words}`, mode: "markers", marker, hoverinfo: "skip", cliponaxis: false });
  }
  if (series.until) {
    const last = mean.at(-1);
    traces.push({ x: [x.at(-1), series.until], y: [last, last], mode: "lines", line: { color, dash: "dash" }, hoverinfo: "skip" });
  }
  return traces;
}

// Names of choices are wrapped, or stood upright. Of sizes, those are left out that would touch the next.
function ticksOf(plot, log, width) {
  const room = (width - 70) / 7.5, isChoice = plot.ticks[0][0] === 0, share = Math.floor(room / plot.ticks.length);
  const upright = isChoice && share < 8 && plot.ticks.some(([, text]) => text.length >= share);
  const places = plot.ticks.map(([at]) => (log ? Math.log(at) : at)), ends = [...places, ...plot.trained.map((at) => (log ? Math.log(at) : at))];
  const scale = (0.85 * room) / (Math.max(...ends) - Math.min(...ends) || 1), needs = (text) => (upright ? 1.8 : 1 + Math.max(...text.split("\n").map((line) => line.length)));
  let last = Infinity;
  const kept = plot.ticks.map((tick, at) => [...tick, places[at]]).sort((a, b) => b[2] - a[2])
    .filter(([, text, place]) => (isChoice && !upright) || ((last - place) * scale >= needs(text) && ((last = place), true)));
  const shown = (text) => (upright ? (text.length > 24 ? `\u2026${text.slice(-23)}` : text) : isChoice ? wrapped(text, share - 1) : text);
  return { tickvals: kept.map(([at]) => at), ticktext: kept.map(([, text]) => escaped(shown(text)).replaceAll("\n", "<br>")), tickangle: upright ? -90 : 0 };
}

const wrapped = (text, width) => (text.match(new RegExp(`\\S.{0,${Math.max(5, width) - 1}}(?=\\s|$)|\\S{1,${Math.max(5, width)}}`, "gu")) ?? []).join("\n");

function layoutOf(plot, options, zoom, width) {
  const [ink, soft, rule, paper] = options.theme, lines = (text, room) => escaped(wrapped(text, Math.floor(room))).replaceAll("\n", "<br>");
  const logX = options.logX ?? plot.log_x, logY = options.logY ?? plot.log_y;
  const axis = (title, log) => ({
    title: { text: lines(title, 30), standoff: 6 }, type: log ? "log" : "linear", automargin: true,
    gridcolor: rule, linecolor: soft, zeroline: false, exponentformat: "e",
    ...(log && { minorloglabels: "complete", tickformat: "~g", nticks: 6 }),
  });
  const xaxis = { ...axis(plot.x_label, logX), showgrid: false, showline: true }, yaxis = axis(plot.y_label, logY);
  if (plot.ticks.length) Object.assign(xaxis, ticksOf(plot, logX, width));
  const xs = plot.series.flatMap(({ x, until }) => [x[0], until ?? x.at(-1)]);
  if (!plot.ticks.length && !logX && xs.every((x) => Number.isInteger(x) && x < 10)) xaxis.dtick = 1;
  const span = xs.reduce((most, x) => Math.max(most, x), 0) / xs.reduce((least, x) => Math.min(least, x), Infinity);
  if (!plot.ticks.length && logX && span > 7 && span < 1000) xaxis.dtick = "D2"; // Only 1, 2 and 5 have room.
  const ys = plot.series.flatMap(({ mean }) => mean).filter((y) => y > 0);
  const height = ys.reduce((most, y) => Math.max(most, y), 0) / ys.reduce((least, y) => Math.min(least, y), Infinity);
  if (logY && height > 7 && height < 1000) yaxis.dtick = "D2";
  if (plot.shares) Object.assign(yaxis, { tickformat: ".3~%" }, !logY && { range: [-0.03 * plot.top, 1.03 * plot.top] });
  if (plot.ceiling && logY) yaxis.autorangeoptions = { clipmax: plot.ceiling };
  if (plot.scales.length) {
    yaxis.visible = false;
    xaxis.range = [-0.3, plot.scales.length - 0.55];
  }
  for (const [name, each] of Object.entries({ xaxis, yaxis })) {
    if (zoom[name]) Object.assign(each, { range: [...zoom[name]], autorange: false });
  }
  const upright = (x0, x1, style) => ({ x0, x1, y0: 0, y1: 1, yref: "paper", layer: "below", ...style });
  const line = (x, dash) => upright(x, x, { type: "line", line: { color: soft, width: 1, dash } });
  const shade = { type: "rect", fillcolor: soft, opacity: 0.16 / plot.shaded_to.length, line: { width: 0 } };
  const title = lines(plot.title, width / 8), note = { showarrow: false, font: { size: 12, color: soft } };
  return {
    xaxis, yaxis, showlegend: false, font: { family: options.font ?? getComputedStyle(document.body).fontFamily, size: 13, color: ink },
    paper_bgcolor: paper, plot_bgcolor: paper, margin: { l: 10, r: 14, t: 9 + 17 * title.split("<br>").length, b: 10 },
    title: { text: title, x: 0, y: 1, yanchor: "top", pad: { t: 4 }, font: { size: 13 } },
    hoverdistance: -1, hovermode: options.oneTip ? "x unified" : "closest", hoverlabel: { bgcolor: paper, font: { color: ink }, align: "left" },
    // A finger scrolls the page, until the reader picks zooming from the chart's bar.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    shapes: [
      ...plot.shaded_to.map((end) => upright(1, end, shade)),
      ...[...plot.trained, ...(plot.mark === null ? [] : [plot.mark])].map((x) => line(x, "dot")),
      ...plot.scales.map((_, x) => line(x, "solid")),
    ],
    annotations: [
      ...plot.trained.slice(-1).map((x) => ({ ...note, text: "trained", x: logX ? Math.log10(x) : x, y: 1, yref: "paper", yanchor: "bottom" })),
      ...plot.scales.flatMap((marks, x) => marks.map(([y, text]) =>
        ({ ...note, text: escaped(text), x, y, xanchor: "left", xshift: 4, bgcolor: paper }))),
    ],
  };
}
