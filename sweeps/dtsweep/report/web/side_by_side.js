// Drawing equal lines side by side, so that none hides another. figures/side_by_side.py does the same for the files.
// Each stroke gets `drawn`, the heights to draw it at. Its tooltip still gives `y`.
function sideBySide(strokes, logY, span) {
  const { marks, gap, widest } = STYLE.sideBySide, height = (y) => (logY ? Math.log10(y) : y);
  const means = strokes.filter(({ mark, text }) => marks.includes(mark) && !text.length);
  const lines = [...Map.groupBy(means, ({ label }) => label)].map(([label, own]) => ({
    label, next: 0, drawn: new Map(),
    points: own.flatMap(({ x, y }) => x.map((at, index) => [at, height(y[index])])).filter(([, y]) => isFinite(y)).sort((a, b) => a[0] - b[0]),
  }));
  const isScatter = ({ points }) => points.some(([x, y], index) => x === points[index - 1]?.[0] && y !== points[index - 1][1]);
  if (lines.length < 2 || lines.some(isScatter)) return strokes;
  const points = lines.flatMap((line) => line.points), [low, high] = extent(points.map(([, y]) => y));
  const step = Math.min(gap, widest / lines.length) * (span || high - low || 1);
  for (const x of new Float64Array(new Set(points.map(([at]) => at))).sort()) {
    const here = lines.flatMap((line) => {
      while (line.points[line.next]?.[0] < x) line.next++;
      const before = line.points[line.next - 1], after = line.points[line.next];
      if (after?.[0] === x) return { line, y: after[1] };
      return before && after ? { line, y: before[1] + ((after[1] - before[1]) * (x - before[0])) / (after[0] - before[0]) } : [];
    }).sort((a, b) => a.y - b.y);
    let upwards = -Infinity, downwards = Infinity;
    const pushedUp = here.map(({ y }) => (upwards = Math.max(y, upwards + step)));
    for (let rank = here.length - 1; rank >= 0; rank--) {
      downwards = Math.min(here[rank].y, downwards - step);
      here[rank].line.drawn.set(x, (pushedUp[rank] + downwards) / 2);
    }
  }
  const byLabel = new Map(lines.map(({ label, drawn }) => [label, drawn]));
  const drawn = ({ label, x }) => x.map((at) => byLabel.get(label).get(at)).map((y) => (logY ? 10 ** y : y));
  return strokes.map((stroke) => (means.includes(stroke) ? { ...stroke, drawn: drawn(stroke) } : stroke));
}
