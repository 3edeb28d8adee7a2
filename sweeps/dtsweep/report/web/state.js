// What the reader has chosen. It survives the reload of a page that follows a sweep.
const state = history.state ?? { sorts: {}, charts: {}, filters: {}, chosen: null, viewer: {} };

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const bytes = (text) => {
  const binary = atob(text), array = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) array[at] = binary.charCodeAt(at);
  return array;
};

function unpacked(script) {
  const stream = new Blob([bytes(script.textContent)]).stream();
  return new Response(stream.pipeThrough(new DecompressionStream("gzip")));
}

// A link whose file is made when it is clicked.
function offer(link, type, content) {
  link.href = "#";
  link.addEventListener("click", () => {
    link.href = URL.createObjectURL(new Blob([content()], { type }));
  });
}
