"use strict";
const STEP = 100;
const [words, decision, unusual] = ["words", "decision", "unusual"].map((id) => document.getElementById(id));

// Rows are kept as markup, and only those that are shown become elements.
const lists = [...document.querySelectorAll("section")].map((section) => {
  const holder = section.querySelector(".rows");
  const waiting = [...(section.querySelector(".waiting")?.childNodes ?? [])].map((comment) => comment.data);
  const rows = [...[...holder.children].map((row) => row.outerHTML), ...waiting].map((html) => ({ html }));
  const list = { section, holder, rows, matching: rows };

  section.querySelector("button").addEventListener("click", () => showMore(list, 5 * STEP));
  return list;
});

function showMore({ section, holder, rows, matching }, count) {
  const next = matching.slice(holder.children.length, holder.children.length + count);

  holder.insertAdjacentHTML("beforeend", next.map((row) => row.html).join(""));
  if (matching.length === 1) holder.querySelector("details")?.setAttribute("open", "");
  section.querySelector("button").hidden = holder.children.length === matching.length;
  section.querySelector("output").textContent =
    matching.length < rows.length ? `(${matching.length} of ${rows.length})` : `(${rows.length || "none"})`;
}

function matches(row, marks, wanted) {
  row.marks ??= /data-is=.([a-z ]*)/.exec(row.html)[1];
  if (!marks.every((mark) => row.marks.includes(mark))) return false;
  if (wanted.length) row.text ??= row.html.replace(/<th[ >][^<]*|<h3>[^<]*|<[^>]*>/g, " ").toLowerCase();
  return wanted.every((word) => row.text.includes(word));
}

function applyFilter() {
  const typed = words.value.toLowerCase().replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const wanted = typed.split(/\s+/).filter(Boolean);
  const marks = [decision.value, unusual.checked ? "unusual" : ""];

  for (const list of lists) {
    list.matching = list.rows.filter((row) => matches(row, marks, wanted));
    list.holder.replaceChildren();
    showMore(list, STEP);
  }
}

for (const control of [words, decision, unusual]) control.addEventListener("input", applyFilter);
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((row) => (row.open = true)));
applyFilter();
