const table = document.getElementById("fleet");
const rows = [...table.tBodies[0].rows];
const panelOf = row => document.getElementById(row.dataset.host);
const natural = new Intl.Collator("en", { numeric: true });

for (const heading of table.tHead.rows[0].cells) {
  heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const key = row => row.cells[heading.cellIndex].dataset.order ?? row.cells[heading.cellIndex].textContent;
    table.tBodies[0].append(...[...rows].sort((a, b) => sign * natural.compare(key(a), key(b))));
  });
}

document.getElementById("filter").addEventListener("input", event => {
  const words = event.target.value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    const text = [...row.cells].map(cell => cell.textContent).concat(row.dataset.codes).join(" ").toLowerCase();
    const isHidden = !words.every(word => text.includes(word));
    for (const part of [panelOf(row), ...document.querySelectorAll(`[data-host="${row.dataset.host}"]`)]) part.hidden = isHidden;
  }
  document.getElementById("nothing").hidden = rows.some(row => !row.hidden);
});

for (const link of document.querySelectorAll('a[href^="#host-"]')) {
  link.addEventListener("click", () => (document.querySelector(link.hash).open = true));
}
