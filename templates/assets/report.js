"use strict";

function draw(holder) {
  const spec = JSON.parse(holder.querySelector("script").textContent);
  holder.classList.add("drawing");
  vegaEmbed(holder, spec, { actions: false, renderer: "svg" }).then(() => holder.classList.add("drawn"));
}

// A chart takes its width from its container, which has none while it is folded away.
function drawVisible() {
  for (const holder of document.querySelectorAll(".chart:not(.drawing)")) {
    if (!holder.closest("details:not([open])")) draw(holder);
  }
}

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const numeric = header.cellIndex > 0;
  const before = header.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : numeric;
  for (const other of header.parentNode.children) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const names = new Intl.Collator(undefined, { numeric: true });
  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[header.cellIndex];
    return [numeric ? parseFloat(cell.dataset.value) : cell.textContent.trim(), row];
  });
  const sign = descending ? -1 : 1;
  keyed.sort(([a], [b]) => (numeric ? isNaN(a) - isNaN(b) || sign * (a - b) || 0 : sign * names.compare(a, b)));
  body.append(...keyed.map(([, row]) => row));
}

function search(box) {
  const words = box.value.toLowerCase().split(/\s+/);
  let shown = 0;
  for (const row of document.querySelector("#series tbody").rows) {
    const name = row.cells[0].textContent.toLowerCase();
    row.hidden = !words.every((word) => name.includes(word));
    shown += !row.hidden;
  }
  document.querySelector("#found").textContent = box.value ? `${shown} found` : "";
}

drawVisible();
document.addEventListener("toggle", drawVisible, true);
for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => sortBy(button.parentNode));
}
document.querySelector("input[type=search]")?.addEventListener("input", (event) => search(event.target));
