"use strict";

for (const table of document.querySelectorAll("table.sortable")) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const numeric = heading.classList.contains("number");
    const before = heading.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : numeric;
    headings.forEach((each) => each.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const order = ({ cells: { [column]: a } }, { cells: { [column]: b } }) => {
      const emptyLast = !a.textContent - !b.textContent;
      const byContent = numeric
        ? a.dataset.value - b.dataset.value
        : a.textContent.localeCompare(b.textContent, "en", { numeric: true });
      return emptyLast || (descending ? -byContent : byContent) || 0;
    };
    table.tBodies[0].append(...[...table.tBodies[0].rows].sort(order));
  }));
}

for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", () => document.querySelector(`${link.hash} > details.folded`)?.setAttribute("open", ""));
}

const viewer = document.getElementById("viewer");
if (viewer) {
  const runs = JSON.parse(viewer.querySelector("script").textContent);
  const [choice, slider, output] = ["select", "input", "output"].map((tag) => viewer.querySelector(tag));
  const [inputCanvas, answerCanvas, targetCanvas] = viewer.querySelectorAll("canvas");
  const RIGHT = "#0072b2", EXTRA = "#d55e00", MISSING = "#f0e442", BLANK = "#f3f4f6";

  const bytes = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const bits = (text, count) => {
    const packed = bytes(text);
    return Array.from({ length: count }, (_, at) => (packed[at >> 3] >> (7 - (at & 7))) & 1);
  };

  // `mark` gives a position's colour, or nothing to leave it as it is.
  const paint = (canvas, run, showsInput, mark) => {
    const colours = bytes(run.colours), side = Math.ceil(512 / run.width);
    canvas.width = side * run.width;
    canvas.height = side * Math.ceil(run.positions / run.width);
    const pen = canvas.getContext("2d"), gap = run.overlay ? 0 : 1;
    Object.assign(pen, { font: `${side * 0.8}px serif`, textAlign: "center", textBaseline: "middle" });
    for (let at = 0; at < run.positions; at++) {
      const x = side * (at % run.width), y = side * Math.floor(at / run.width);
      pen.fillStyle = mark(at) || (showsInput ? `rgb(${colours.slice(3 * at, 3 * at + 3)})` : BLANK);
      pen.fillRect(x, y, side - gap, side - gap);
      pen.fillStyle = "#000";
      if (run.glyphs[at]) pen.fillText(run.glyphs[at] + "\ufe0e", x + side / 2, y + side * 0.55);
    }
  };

  const showFrame = () => {
    const run = runs[choice.selectedIndex], target = bits(run.target, run.positions);
    const answer = bits(run.answers[slider.value], run.positions);
    paint(answerCanvas, run, run.overlay, (at) => answer[at] ? (target[at] ? RIGHT : EXTRA) : target[at] && MISSING);
    const wrong = answer.filter((bit, at) => bit !== target[at]).length;
    output.textContent = `Iteration ${run.iterations[slider.value]}: ${wrong ? `${wrong} wrong` : "solved"}`;
  };

  const showRun = () => {
    const run = runs[choice.selectedIndex], target = bits(run.target, run.positions);
    slider.max = run.answers.length - 1;
    paint(inputCanvas, run, true, () => null);
    paint(targetCanvas, run, run.overlay, (at) => target[at] && RIGHT);
    showFrame();
  };

  choice.addEventListener("change", showRun);
  slider.addEventListener("input", showFrame);
  slider.value = Math.floor(runs[0].answers.length / 10);
  showRun();
}
