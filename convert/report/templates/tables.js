// A header of a table.sortable sorts by its column: by each cell's data-value if it is a number column, else by text.
// An input with data-filters="ID" keeps the rows of that table that hold every word typed.
"use strict";
const collator = new Intl.Collator(undefined, { numeric: true });

function sortBy(table, header) {
  const numeric = header.classList.contains("num");
  const before = header.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : numeric;
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const keyed = Array.from(table.tBodies[0].rows, (row) => {
    const cell = row.cells[header.cellIndex];
    const text = (cell.dataset.value ?? cell.textContent).trim();
    return { row, text, value: parseFloat(text) };
  });
  const order = numeric ? (a, b) => a.value - b.value : (a, b) => collator.compare(a.text, b.text);
  // Empty cells go last in both directions.
  keyed.sort((a, b) => (!a.text || !b.text ? !a.text - !b.text : descending ? order(b, a) : order(a, b)));
  table.tBodies[0].replaceChildren();
  for (const { row } of keyed) table.tBodies[0].append(row);
}

for (const table of document.querySelectorAll("table.sortable")) {
  for (const header of table.tHead.rows[0].cells) {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    header.addEventListener("click", () => sortBy(table, header));
  }
}

for (const input of document.querySelectorAll("input[data-filters]")) {
  const rows = Array.from(document.getElementById(input.dataset.filters).tBodies[0].rows, (row) => ({
    row,
    text: Array.from(row.cells, (cell) => cell.textContent).join(" ").toLowerCase(),
  }));
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const { row, text } of rows) row.hidden = !words.every((word) => text.includes(word));
    input.nextElementSibling.value = `${rows.filter(({ row }) => !row.hidden).length} of ${rows.length}`;
  });
}
