// Sorting a table by any column: numbers by their value, and words with their numbers in order.
function sortTable(table, column, descending) {
  const headings = [...table.tHead.rows[0].cells], numeric = headings[column].classList.contains("number");
  headings.forEach((heading) => heading.removeAttribute("aria-sort"));
  headings[column].setAttribute("aria-sort", descending ? "descending" : "ascending");
  const pieces = (cell) => cell.textContent.split(/(\d+\.?\d*(?:e-?\d+)?)/);
  const byWords = (a, b) => {
    const [ours, theirs] = [a, b].map(pieces), at = ours.findIndex((piece, index) => piece !== theirs[index]);
    if (at < 0 || at >= theirs.length) return ours.length - theirs.length;
    return at % 2 ? ours[at] - theirs[at] : ours[at].localeCompare(theirs[at], "en");
  };
  const isEmpty = (cell) => (numeric ? cell.dataset.value === undefined : !cell.textContent);
  const order = ({ cells: { [column]: a } }, { cells: { [column]: b } }) => {
    const byContent = numeric ? a.dataset.value - b.dataset.value : byWords(a, b);
    return isEmpty(a) - isEmpty(b) || (descending ? -byContent : byContent) || 0;
  };
  table.tBodies[0].append(...[...table.tBodies[0].rows].sort(order));
  state.sorts[table.id] = [column, descending];
}

function startTables() {
  for (const table of all("table.sortable")) {
    [...table.tHead.rows[0].cells].forEach((heading, column) => {
      const sort = () => {
        const before = heading.getAttribute("aria-sort");
        sortTable(table, column, before ? before === "ascending" : heading.classList.contains("number"));
      };
      heading.addEventListener("click", sort);
      heading.addEventListener("keydown", (event) => event.key === "Enter" && sort());
    });
    watchWidth(table);
    const earlier = state.sorts[table.id];
    if (earlier && earlier[0] < table.tHead.rows[0].cells.length) sortTable(table, ...earlier);
  }
}

// A table that is wider than the screen says so, and starts with its headline column in view.
function watchWidth(table) {
  const box = table.parentElement, headline = table.querySelector("[data-headline]");
  new ResizeObserver(() => {
    box.nextElementSibling.hidden = box.scrollWidth <= box.clientWidth + 1;
    if (headline) box.scrollLeft += Math.max(0, headline.getBoundingClientRect().right - box.getBoundingClientRect().right);
  }).observe(box);
}
