"use strict";

const table = document.getElementById("findings");
const search = document.getElementById("search");
const findings = [...table.tBodies];

function setOpen(finding, open) {
  finding.classList.toggle("open", open);
  finding.querySelector("button").setAttribute("aria-expanded", open);
}

// A finding matches by its own values and reasons, not by those of its neighbours.
function wordsOf(finding) {
  const parts = [...finding.querySelectorAll(".brief, .own")];
  return parts.map((part) => part.textContent).join(" ").toLowerCase();
}

function filter() {
  const wanted = search.value.toLowerCase().split(/\s+/);
  for (const finding of findings) {
    const words = wordsOf(finding);
    finding.hidden = !wanted.every((word) => words.includes(word));
  }
  const left = findings.filter((finding) => !finding.hidden).length;
  document.getElementById("tally").textContent =
    left < findings.length ? `${left} of ${findings.length} match` : "Click one for its details.";
}

function sortBy(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  table.querySelector("[aria-sort]").removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const collator = new Intl.Collator(undefined, { numeric: true });
  const compare = (first, second) => {
    const [a, b] = [first, second].map((finding) => finding.rows[0].cells[heading.cellIndex]);
    return "key" in a.dataset
      ? a.dataset.key - b.dataset.key
      : collator.compare(a.textContent.trim(), b.textContent.trim());
  };
  table.append(...[...findings].sort((first, second) => sign * compare(first, second)));
}

function reveal(event) {
  const finding = document.getElementById(`finding-${event.points[0].customdata}`);
  if (!finding) return;
  search.value = "";
  filter();
  setOpen(finding, true);
  finding.scrollIntoView({ behavior: "smooth", block: "center" });
}

for (const heading of table.tHead.rows[0].cells) {
  heading.addEventListener("click", () => sortBy(heading));
}
for (const finding of findings) {
  finding.rows[0].addEventListener("click", () => {
    setOpen(finding, !finding.classList.contains("open"));
  });
}
search.addEventListener("input", filter);
filter();

// Plotly's own choice of buttons includes one that uploads the chart.
const config = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]] };
const figures = JSON.parse(document.getElementById("figures").textContent);
for (const [name, { data, layout }] of Object.entries(figures)) {
  Plotly.newPlot(name, data, layout, config).then((chart) => chart.on("plotly_click", reveal));
}
