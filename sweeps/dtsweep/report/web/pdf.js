// A chart's SVG as a PDF. The browser lays it out, and each shape is written as it finds it.
// Text is in Helvetica, which every reader has. Letters that this lacks are drawn by the browser, as a stencil.
const STENCIL_SCALE = 10;

function pdfOf(svg) {
  const holder = element("div", { style: "position: fixed; left: -99999px" }, svg), { width, height } = svg.viewBox.baseVal;
  document.body.append(holder);
  const scale = 72 / PIXELS_AN_INCH, toPage = svg.getScreenCTM().inverse(), alphas = new Set();
  const numbers = (...values) => values.map((each) => +each.toFixed(4)).join(" ");
  const matrix = ({ a, b, c, d, e, f }) => `${numbers(a, b, c, d, e, f)} cm`, placed = (node) => toPage.multiply(node.getScreenCTM());
  const steps = all("path, rect, text", svg).filter((node) => !node.closest("defs, clipPath")).map((node) => {
    const style = getComputedStyle(node), clipped = node.closest("[clip-path]");
    let opacity = 1, step = "q ";
    for (let each = node; each !== svg; each = each.parentNode) opacity *= getComputedStyle(each).display === "none" ? 0 : getComputedStyle(each).opacity;
    const clip = clipped && svg.getElementById(clipped.getAttribute("clip-path").match(/#([^'")]+)/)[1])?.querySelector("rect");
    if (clip) step += `${matrix(placed(clipped))} ${outline(clip, numbers)} W n ${matrix(placed(clipped).inverse())} `;
    const paint = (kind, operator) => {
      const [r, g, b, own = 1] = style[kind].match(/[\d.]+/g) ?? [], alpha = Math.round(100 * opacity * own * style[`${kind}Opacity`]);
      return r && alpha ? (alphas.add(alpha), `/A${alpha} gs ${numbers(r / 255, g / 255, b / 255)} ${operator} `) : "";
    };
    const fill = paint("fill", "rg"), pen = parseFloat(style.strokeWidth) ? paint("stroke", "RG") : "";
    step += `${matrix(placed(node))} `;
    if (node.tagName === "text") return fill ? `${step}${fill}${lettering(node, numbers)} Q` : "";
    const shape = outline(node, numbers), dashes = `[${(style.strokeDasharray.match(/[\d.]+/g) ?? []).join(" ")}] 0 d`;
    return shape && `${step}${fill && `${fill}${shape} f `}${pen && `${pen}${parseFloat(style.strokeWidth)} w 1 j ${dashes} ${shape} S `}Q`;
  });
  holder.remove();
  const content = [`${scale} 0 0 -${scale} 0 ${height * scale} cm`, ...steps].join("\n");
  const font = "/Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>";
  const states = `/ExtGState<<${[...alphas].map((each) => `/A${each}<</ca ${each / 100}/CA ${each / 100}>>`).join("")}>>`;
  const objects = ["<</Type/Catalog/Pages 2 0 R>>", "<</Type/Pages/Kids[3 0 R]/Count 1>>",
    `<</Type/Page/Parent 2 0 R/MediaBox[0 0 ${numbers(width * scale, height * scale)}]/Resources<<${font}${states}>>/Contents 4 0 R>>`,
    `<</Length ${content.length}>>\nstream\n${content}\nendstream`];
  let file = "%PDF-1.4\n", index = "xref\n0 5\n0000000000 65535 f \n";
  objects.forEach((object, at) => {
    index += `${String(file.length).padStart(10, "0")} 00000 n \n`;
    file += `${at + 1} 0 obj\n${object}\nendobj\n`;
  });
  return `${file}${index}trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n${file.length}\n%%EOF\n`;
}

// Plotly's paths are straight, but for its round markers.
function outline(node, numbers) {
  if (node.tagName === "rect") return `${numbers(...["x", "y", "width", "height"].map((name) => node[name].baseVal.value))} re`;
  const path = node.getAttribute("d") ?? "", along = (_, at) => node.getPointAtLength((at * node.getTotalLength()) / 24);
  if (/[acqs]/i.test(path)) return `${Array.from({ length: 24 }, along).map(({ x, y }, at) => `${numbers(x, y)} ${at ? "l" : "m"}`).join(" ")} h`;
  let x = 0, y = 0;
  return (path.match(/[mlhvz][^mlhvz]*/gi) ?? []).map((piece) => {
    const kind = piece[0].toLowerCase(), moved = kind === piece[0], [first, second] = piece.slice(1).trim().split(/[ ,]+/).map(Number);
    if (kind === "z") return "h";
    if (kind !== "v") x = first + moved * x;
    if (kind !== "h") y = (second ?? first) + moved * y;
    return `${numbers(x, y)} ${kind === "m" ? "m" : "l"}`;
  }).join(" ");
}

function lettering(node, numbers) {
  const size = parseFloat(getComputedStyle(node).fontSize), hex = (bytes) => bytes.map((each) => each.toString(16).padStart(2, "0")).join("");
  const lines = all("tspan.line", node).length ? all("tspan.line", node) : [node];
  return lines.filter((line) => line.textContent).map((line) => {
    const text = line.textContent.replaceAll("\u2212", "-").replaceAll("\u200b", ""), { x, y } = line.getStartPositionOfChar(0);
    if (/^[ -~\xa0-\xff]*$/.test(text)) return `BT /F ${size} Tf 1 0 0 -1 ${numbers(x, y)} Tm <${hex([...text].map((each) => each.charCodeAt(0)))}> Tj ET`;
    const width = 8 * Math.ceil((line.getComputedTextLength() * STENCIL_SCALE) / 8 + 1), height = Math.round(1.5 * size * STENCIL_SCALE);
    const pen = Object.assign(element("canvas", { width, height }).getContext("2d"), { font: `${size * STENCIL_SCALE}px ${PAPER_FONT}` });
    pen.fillText(text, 0, 0.75 * height);
    const { data } = pen.getImageData(0, 0, width, height), bits = new Array((width * height) / 8).fill(0);
    for (let at = 0; at < width * height; at++) bits[at >> 3] |= (data[4 * at + 3] < 128) << (7 - (at & 7));
    return `q ${numbers(width / STENCIL_SCALE, 0, 0, -1.5 * size, x, y + 0.375 * size)} cm BI /W ${width} /H ${height} /IM true /F /AHx ID ${hex(bits)}> EI Q`;
  }).join(" ");
}
