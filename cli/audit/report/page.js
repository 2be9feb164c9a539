"use strict";
const words = document.getElementById("words");
const decision = document.getElementById("decision");

function applyFilter() {
  const wanted = words.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const section of document.querySelectorAll("section[data-filtered]")) {
    const rows = [...section.querySelectorAll("tbody tr")];
    for (const row of rows) {
      const text = row.textContent.toLowerCase();
      const decided = !decision.value || !("decision" in row.dataset) || row.dataset.decision.includes(decision.value);
      row.hidden = !decided || !wanted.every((word) => text.includes(word));
    }
    const shown = rows.filter((row) => !row.hidden).length;
    section.querySelector("output").textContent = shown < rows.length ? `(${shown} of ${rows.length})` : "";
  }
}

words.addEventListener("input", applyFilter);
decision.addEventListener("input", applyFilter);
applyFilter();
