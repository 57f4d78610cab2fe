// A header of a table.sortable sorts by its column: as numbers if it has the class num, and by data-value where a
// cell has one. An input with data-filters="ID" keeps the rows of that table that hold every word typed.
"use strict";
const collator = new Intl.Collator(undefined, { numeric: true });

function sort(rows, header) {
  const numeric = header.classList.contains("num");
  const before = header.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : numeric;
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const key = (row) => row.values[header.cellIndex];
  const order = numeric ? (a, b) => parseFloat(a) - parseFloat(b) : collator.compare;
  // Empty cells go last in both directions.
  rows.sort((a, b) => (key(a) && key(b) ? (descending ? -1 : 1) * order(key(a), key(b)) : !key(a) - !key(b)));
}

for (const table of document.querySelectorAll("table.sortable")) {
  const body = table.tBodies[0];
  const input = document.querySelector(`input[data-filters="${table.id}"]`);
  const rows = Array.from(body.rows, (element) => ({
    element,
    values: Array.from(element.cells, (cell) => (cell.dataset.value ?? cell.textContent).trim()),
    text: Array.from(element.cells, (cell) => cell.textContent).join(" ").toLowerCase(),
  }));
  const show = () => {
    const words = input ? input.value.toLowerCase().split(/\s+/) : [];
    body.replaceChildren();
    for (const row of rows) if (words.every((word) => row.text.includes(word))) body.append(row.element);
    if (input) input.nextElementSibling.value = `${body.rows.length} of ${rows.length}`;
  };
  input?.addEventListener("input", show);
  for (const header of table.tHead.rows[0].cells) {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    header.addEventListener("click", () => {
      sort(rows, header);
      show();
    });
  }
}
