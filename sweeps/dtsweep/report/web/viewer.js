// Watching a net think: two examples, and a slider over the iterations.
const RIGHT = "#0072b2", EXTRA = "#d55e00", MISSING = "#f0e442", BLANK = "#e8eaee";

function bits(text, count) {
  const packed = bytes(text);
  return Array.from({ length: count }, (_, at) => (packed[at >> 3] >> (7 - (at & 7))) & 1);
}

// `mark` gives a position's colour, or nothing to leave it as it is.
function paint(canvas, example, showsInput, mark) {
  const { width, positions, glyphs } = example, colours = bytes(example.colours), side = Math.ceil(512 / width);
  Object.assign(canvas, { width: side * width, height: side * Math.ceil(positions / width) });
  const pen = canvas.getContext("2d"), gap = example.overlay ? 0 : 1;
  Object.assign(pen, { font: `${side * 0.8}px serif`, textAlign: "center", textBaseline: "middle" });
  for (let at = 0; at < positions; at++) {
    const x = side * (at % width), y = side * Math.floor(at / width);
    pen.fillStyle = mark(at) || (showsInput ? `rgb(${colours.slice(3 * at, 3 * at + 3)})` : BLANK);
    pen.fillRect(x, y, side - gap, side - gap);
    pen.fillStyle = "#000";
    if (glyphs[at]) pen.fillText(glyphs[at] + "\ufe0e", x + side / 2, y + side * 0.55);
  }
}

function paintFixed(boards, example) {
  const [input, , goal] = all("canvas", boards), target = bits(example.target, example.positions);
  const given = example.bits && bits(example.bits, example.positions);
  paint(input, example, !given, (at) => given?.[at] && RIGHT);
  paint(goal, example, example.overlay, (at) => target[at] && RIGHT);
}

// Under halting, the answers end once nothing can change, and the last one holds.
function paintAnswer(boards, example, iteration) {
  const frame = example.answers[Math.max(0, example.iterations.findLastIndex((each) => each <= iteration))];
  const [target, answer] = [example.target, frame].map((text) => bits(text, example.positions));
  paint(boards.querySelector(".answer canvas"), example, example.overlay,
    (at) => (answer[at] ? (target[at] ? RIGHT : EXTRA) : target[at] && MISSING));
  const wrong = answer.filter((bit, at) => bit !== target[at]).length;
  boards.querySelector(".answer figcaption").textContent = `Example ${example.number}: ${wrong ? `${wrong} wrong` : "solved"}`;
}

async function startViewer() {
  const viewer = document.getElementById("viewer");
  if (!viewer) return;
  const runs = await unpacked(viewer.querySelector("script")).json(), boards = all(".boards", viewer);
  const [choice, slider, output, note] = ["select", "input", "output", ".note"].map((each) => viewer.querySelector(each));
  let examples, iterations;

  const showFrame = () => {
    output.textContent = `Iteration ${iterations[slider.value]}`;
    examples.forEach((example, index) => paintAnswer(boards[index], example, iterations[slider.value]));
  };
  const showRun = () => {
    const run = runs[choice.selectedIndex];
    examples = run.examples;
    iterations = examples.map((each) => each.iterations).sort((a, b) => b.at(-1) - a.at(-1))[0];
    state.viewer.run = run.label;
    state.viewer.iteration ??= iterations[Math.floor(iterations.length / 10)];
    slider.max = iterations.length - 1;
    slider.value = Math.max(0, iterations.findLastIndex((each) => each <= state.viewer.iteration));
    note.textContent = run.note;
    boards.forEach((own, index) => (own.hidden = !examples[index]));
    examples.forEach((example, index) => paintFixed(boards[index], example));
    showFrame();
  };

  choice.addEventListener("change", showRun);
  slider.addEventListener("input", () => {
    state.viewer.iteration = iterations[slider.value];
    showFrame();
  });
  choice.selectedIndex = Math.max(0, runs.findIndex((run) => run.label === state.viewer.run));
  viewer.classList.add("live");
  showRun();
}
