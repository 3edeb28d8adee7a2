// Watching a net think: two examples, and a slider over the iterations.
const RIGHT = [0, 114, 178], EXTRA = [213, 94, 0], MISSING = [240, 228, 66], BLANK = [232, 234, 238];

function bits(text, count) {
  const packed = bytes(text), unpacked = new Uint8Array(count);
  for (let at = 0; at < count; at++) unpacked[at] = (packed[at >> 3] >> (7 - (at & 7))) & 1;
  return unpacked;
}

// One pixel for each position. A large maze has millions, which are too many to draw one by one.
function picture(example, showsInput, mark) {
  const { width, positions } = example, canvas = new OffscreenCanvas(width, Math.ceil(positions / width));
  const image = new ImageData(width, canvas.height), pixels = image.data, input = (example.rgb ??= bytes(example.colours));
  for (let at = 0; at < positions; at++) {
    const colour = mark(at) || (!showsInput && BLANK);
    for (let part = 0; part < 3; part++) pixels[4 * at + part] = colour ? colour[part] : input[3 * at + part];
    pixels[4 * at + 3] = 255;
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

// `mark` gives a position's colour, or nothing to leave it as it is. `glyphs` are written over that.
function paint(canvas, example, showsInput, mark, glyphs = example.glyphs) {
  const { width } = example, longest = Math.max(1, ...new Set(glyphs.map((glyph) => glyph.length)));
  const small = picture(example, showsInput, mark), side = Math.ceil(512 / width), pen = canvas.getContext("2d");
  Object.assign(canvas, { width: side * width, height: side * small.height });
  Object.assign(pen, { font: `${side * Math.min(0.8, 1.5 / longest)}px ${example.symbols ? "sans-serif" : "serif"}`, textAlign: "center", textBaseline: "middle", imageSmoothingEnabled: false });
  pen.drawImage(small, 0, 0, canvas.width, canvas.height);
  if (side > 2 && (example.symbols || !example.overlay)) {
    for (let x = side - 1; x < canvas.width; x += side) pen.clearRect(x, 0, 1, canvas.height);
    for (let y = side - 1; y < canvas.height; y += side) pen.clearRect(0, y, canvas.width, 1);
  }
  glyphs.forEach((glyph, at) => {
    pen.fillStyle = [RIGHT, EXTRA].includes(mark(at)) && example.symbols ? "#fff" : "#000";
    if (glyph) pen.fillText(glyph + "\ufe0e", side * ((at % width) + 0.5), side * (Math.floor(at / width) + 0.55));
  });
}

// Classes are written out. A position that is not scored has the target -1, and stays blank.
function paintClasses(canvas, example, classes) {
  const { target, symbols } = example, scored = (at) => target[at] >= 0;
  paint(canvas, example, example.overlay, (at) => scored(at) && (classes[at] === target[at] ? RIGHT : EXTRA),
    classes.map((value, at) => (scored(at) ? symbols[value] : (example.overlay && example.glyphs[at]) || "")));
  return classes.filter((value, at) => scored(at) && value !== target[at]).length;
}

function paintBits(canvas, example, frame) {
  const [target, answer] = [example.target, frame].map((text) => bits(text, example.positions));
  paint(canvas, example, example.overlay, (at) => (answer[at] ? (target[at] ? RIGHT : EXTRA) : target[at] && MISSING));
  return answer.filter((bit, at) => bit !== target[at]).length;
}

const painterOf = (example) => (example.symbols ? paintClasses : paintBits);

function paintFixed(boards, example) {
  const [input, , goal] = all("canvas", boards);
  const given = example.bits && bits(example.bits, example.positions);
  paint(input, example, !given, (at) => given?.[at] && RIGHT);
  painterOf(example)(goal, example, example.target);
}

// Under halting, the answers end once nothing can change, and the last one holds.
function paintAnswer(boards, example, iteration) {
  const at = Math.max(0, example.iterations.findLastIndex((stored) => stored <= iteration)), frame = example.answers[at];
  const judged = example.right_at.includes(example.iterations[at]) && !example.symbols ? { ...example, target: frame } : example;
  const wrong = painterOf(example)(boards.querySelector(".answer canvas"), judged, frame);
  boards.querySelector(".answer figcaption").textContent = `Example ${example.number}: ${wrong ? `${wrong} wrong` : "solved"}`;
}

async function startViewer() {
  const viewer = document.getElementById("viewer");
  if (!viewer) return;
  const runs = await unpacked(viewer.querySelector("script")).json(), boards = all(".boards", viewer);
  const [choice, slider, output, note] = ["select", "input", "output", ".note"].map((selector) => viewer.querySelector(selector));
  let examples, iterations;

  const showFrame = () => {
    output.textContent = `Iteration ${iterations[slider.value]}`;
    examples.forEach((example, index) => paintAnswer(boards[index], example, iterations[slider.value]));
  };
  const showRun = () => {
    const run = runs[choice.selectedIndex];
    examples = run.examples;
    iterations = examples.map((example) => example.iterations).sort((a, b) => b.at(-1) - a.at(-1))[0];
    state.viewer.run = run.label;
    slider.max = iterations.length - 1;
    slider.value = Math.max(0, iterations.findLastIndex((stored) => stored <= (state.viewer.iteration ?? Infinity)));
    note.textContent = run.note;
    for (const key of all(".key", viewer)) key.hidden = key.classList.contains("of-bits") === Boolean(examples[0].symbols);
    boards.forEach((board, index) => (board.hidden = !examples[index]));
    examples.forEach((example, index) => paintFixed(boards[index], example));
    showFrame();
  };

  choice.addEventListener("change", showRun);
  slider.addEventListener("input", () => {
    state.viewer.iteration = slider.value === slider.max ? null : iterations[slider.value];
    showFrame();
  });
  choice.selectedIndex = Math.max(0, runs.findIndex((run) => run.label === state.viewer.run));
  viewer.classList.add("live");
  showRun();
}
