// From one of our plots to plotly's traces and layout.
const MOST_MARKERS = 40, MOST_IN_ONE_TIP = 10, MOST_POINTS = 12000;
const DASHES = ["solid", "dot", "dashdot", "longdash", "longdashdot", "2px,6px"];
const escaped = (text) => text.replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);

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
  const { x, mean, style } = series, name = escaped(series.title || look.short), color = look.colour;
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
    return [{ x: span, y: span.map(() => mean[0]), mode: "lines", line: { color, dash: "dash" }, ...tip(name) }];
  }
  const points = style === "points" || x.length === 1, sparse = x.length <= MOST_MARKERS;
  const seeds = options.seeds && series.seeds.length > 1 ? series.seeds : [];
  const traces = seeds.map((y, index) => ({
    x, y, opacity: 0.45, mode: series.names.length && !points ? "lines" : "markers",
    line: { color, width: 1 }, marker: { color, size: 5 },
    ...tip(`${name}, ${series.names.length ? `seed ${series.names[index]}` : "one seed"}`),
    ...(options.oneTip && { hovertemplate: null, hoverinfo: "skip" }),
  }));
  const { whole, cut } = series;
  traces.push({
    x: x.slice(0, whole), y: mean.slice(0, whole), mode: points ? "markers" : sparse ? "lines+markers" : "lines", ...tip(name),
    line: { color, width: 2.4, dash: look.dash, shape: style === "stairs" ? "hv" : "linear" },
    marker: { color, size: points ? 9 : 6 },
  });
  if (whole < x.length) {
    const line = { color, width: 2.4, dash: "2px,3px" };
    traces.push({ x: x.slice(whole - 1), y: mean.slice(whole - 1), mode: "lines", line, ...tip(`${name}, with some seeds held`) });
  }
  if (cut.length) {
    const marker = { color, size: 14, symbol: "triangle-right-open" };
    traces.push({ x: cut.map((at) => x[at]), y: cut.map((at) => mean[at]), name: `${name}, cut short`, mode: "markers", marker, hoverinfo: "skip" });
  }
  if (series.until) {
    const last = mean.at(-1);
    traces.push({ x: [x.at(-1), series.until], y: [last, last], mode: "lines", line: { color, dash: "dash" }, hoverinfo: "skip" });
  }
  return traces;
}

function layoutOf(plot, options, zoom) {
  const css = getComputedStyle(document.body), [ink, soft, rule, paper] =
    ["--ink", "--soft", "--rule", "--paper"].map((name) => css.getPropertyValue(name));
  const logX = options.logX ?? plot.log_x, logY = options.logY ?? plot.log_y;
  const axis = (title, log) => ({
    title: { text: escaped(title), standoff: 6 }, type: log ? "log" : "linear", automargin: true,
    gridcolor: rule, linecolor: soft, zeroline: false, exponentformat: "e",
    ...(log && { minorloglabels: "complete", tickformat: "~g", nticks: 8 }),
  });
  const xaxis = { ...axis(plot.x_label, logX), showgrid: false, showline: true }, yaxis = axis(plot.y_label, logY);
  if (plot.ticks.length) {
    xaxis.tickvals = plot.ticks.map(([at]) => at);
    xaxis.ticktext = plot.ticks.map(([, text]) => escaped(text).replace("\n", "<br>"));
  }
  const xs = plot.series.flatMap(({ x, until }) => [x[0], until ?? x.at(-1)]);
  if (!plot.ticks.length && !logX && xs.every((x) => Number.isInteger(x) && x < 10)) xaxis.dtick = 1;
  const span = xs.reduce((most, x) => Math.max(most, x), 0) / xs.reduce((least, x) => Math.min(least, x), Infinity);
  if (!plot.ticks.length && logX && span > 10 && span < 1000) xaxis.dtick = "D2"; // Only 1, 2 and 5 have room.
  const ys = plot.series.flatMap(({ mean }) => mean).filter((y) => y > 0);
  const height = ys.reduce((most, y) => Math.max(most, y), 0) / ys.reduce((least, y) => Math.min(least, y), Infinity);
  if (logY && height > 10 && height < 1000) yaxis.dtick = "D2";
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
  const note = { showarrow: false, font: { size: 12, color: soft } };
  return {
    xaxis, yaxis, showlegend: false, font: { family: css.fontFamily, size: 13, color: ink },
    paper_bgcolor: paper, plot_bgcolor: paper, margin: { l: 10, r: 14, t: 26, b: 10 },
    title: { text: escaped(plot.title), x: 0, font: { size: 13 } },
    hoverdistance: -1, hovermode: options.oneTip ? "x unified" : "closest", hoverlabel: { bgcolor: paper, font: { color: ink }, align: "left" },
    // A finger scrolls the page, until the reader picks zooming from the chart's bar.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    shapes: [
      ...plot.shaded_to.map((end) => upright(1, end, shade)),
      ...[...plot.trained, ...(plot.mark === null ? [] : [plot.mark])].map((x) => line(x, "dot")),
      ...plot.scales.map((_, x) => line(x, "solid")),
    ],
    annotations: [
      ...plot.trained.map((x) => ({ ...note, text: "trained", x: logX ? Math.log10(x) : x, y: 1, yref: "paper", yanchor: "bottom" })),
      ...plot.scales.flatMap((marks, x) => marks.map(([y, text]) =>
        ({ ...note, text: escaped(text), x, y, xanchor: "left", xshift: 4, bgcolor: paper }))),
    ],
  };
}
