// Sorting, filtering, folding, the theme and reloading. Every page can be read without it.
"use strict";

const root = document.documentElement;
const all = (selector, scope = document) => [...scope.querySelectorAll(selector)];

// What the reader did on this page. It lives in the history entry, and so survives a reload and Back.
const recalled = (key) => history.state?.[key];
const remember = (key, value) => history.replaceState({ ...history.state, [key]: value }, "");

function storage() {
  try {
    return localStorage;
  } catch (error) {
    if (error.name === "SecurityError") return null; // The reader has turned it off.
    throw error;
  }
}

// At once, before anything is painted.
root.dataset.theme = storage()?.getItem("winnow-theme") ?? "auto";

function setUpTheme(button) {
  const next = { auto: "light", light: "dark", dark: "auto" };
  const show = () => (button.textContent = `Theme: ${root.dataset.theme}`);
  button.addEventListener("click", () => {
    root.dataset.theme = next[root.dataset.theme] ?? "auto";
    storage()?.setItem("winnow-theme", root.dataset.theme);
    show();
  });
  button.hidden = false;
  show();
}

const collator = new Intl.Collator("en", { numeric: true });

// Absent figures go last in both directions.
function sortRows(table, column, descending) {
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[column];
    return { row, absent: cell.classList.contains("absent"), key: Number(cell.dataset.key), text: cell.textContent };
  });
  const order = (a, b) => a.key - b.key || collator.compare(a.text, b.text);
  keyed.sort((a, b) => a.absent - b.absent || (descending ? order(b, a) : order(a, b)));
  const sorted = document.createElement("tbody");
  table.tBodies[0].replaceChildren(); // Far quicker than taking the rows out one by one.
  for (const { row } of keyed) sorted.append(row);
  table.tBodies[0].replaceWith(sorted);
  for (const head of table.tHead.rows[0].cells) head.removeAttribute("aria-sort");
  table.tHead.rows[0].cells[column].setAttribute("aria-sort", descending ? "descending" : "ascending");
}

function setUpSorting(table) {
  const key = `sort ${table.closest(".table").id}`;
  const heads = [...table.tHead.rows[0].cells];
  heads.forEach((head, column) => {
    const button = document.createElement("button");
    button.type = "button";
    button.append(...head.childNodes);
    head.append(button);
    head.addEventListener("click", () => {
      const now = head.getAttribute("aria-sort");
      const descending = now ? now === "ascending" : head.classList.contains("num");
      sortRows(table, column, descending);
      remember(key, { label: head.textContent, descending });
    });
  });
  const column = heads.findIndex((head) => head.textContent === recalled(key)?.label);
  if (column >= 0) sortRows(table, column, recalled(key).descending);
}

// A row stays if it has every word. "-word" asks for rows without it.
function setUpFilter(filter) {
  const table = filter.closest(".table");
  const input = filter.querySelector("input");
  const plain = (text) => text.toLowerCase().replaceAll("_", " ");
  const rows = all("tbody tr", table).map((row) => ({
    row,
    text: plain([...row.cells].map((cell) => cell.textContent).join("\n")),
  }));
  const has = (text, word) => (word === "correct" ? /\bcorrect\b/.test(text) : text.includes(word)); // Not "incorrect".
  const wanted = (text, word) => (/^-./.test(word) ? !has(text, word.slice(1)) : has(text, word));
  const apply = () => {
    const words = input.value.split(/\s+/).filter(Boolean).map(plain);
    for (const { row, text } of rows) row.hidden = !words.every((word) => wanted(text, word));
    const shown = rows.filter(({ row }) => !row.hidden).length;
    filter.querySelector("output").value = `${words.length ? `${shown} of ` : ""}${rows.length} rows`;
  };
  input.addEventListener("input", () => {
    apply();
    remember(`filter ${table.id}`, input.value);
  });
  input.value = recalled(`filter ${table.id}`) ?? "";
  filter.hidden = false;
  apply();
}

function focusFilterOnSlash(event) {
  const input = document.querySelector(".filter input");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || !input || event.target.matches("input")) return;
  event.preventDefault();
  input.focus();
}

function setUpUnfolding(button) {
  const turns = all("#turns > details:not(#prompt)");
  const show = () => (button.textContent = turns.every((turn) => turn.open) ? "Fold all" : "Unfold all");
  button.addEventListener("click", () => {
    const open = !turns.every((turn) => turn.open);
    for (const fold of [...turns, ...all("#turns .changes")]) fold.open = open;
  });
  for (const turn of turns) turn.addEventListener("toggle", show);
  button.hidden = false;
  show();
}

// Opens what hides the target of a link, and the target's own first fold.
function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target) return;
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  if (target.matches(".kernel")) target.querySelector("details").open = true;
  target.scrollIntoView();
}

function setUpFolds() {
  const open = recalled("open");
  if (open) all("details").forEach((fold, place) => (fold.open = open.includes(place)));
  else reveal(location.hash);
  remember("open", null);
  addEventListener("hashchange", () => reveal(location.hash));
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']:not([data-line])");
    if (link) reveal(link.getAttribute("href"));
  });
}

// Each refresh of the site rewrites assets/revision.js. A script is the one thing that a page opened from a
// file may load again, so this works with and without a server.
let firstRevision;
function winnowRevision(revision) {
  firstRevision ??= revision;
  const busy = document.activeElement?.matches("input") || !getSelection().isCollapsed;
  if (revision === firstRevision || busy) return;
  remember("open", all("details").flatMap((fold, place) => (fold.open ? [place] : [])));
  location.reload();
}

function checkRevision() {
  if (document.hidden && firstRevision) return;
  const script = document.createElement("script");
  script.src = `${root.dataset.root}assets/revision.js?${Date.now()}`;
  script.onload = script.onerror = () => script.remove();
  document.head.append(script);
}

addEventListener("DOMContentLoaded", () => {
  all("#theme").forEach(setUpTheme);
  all("#unfold").forEach(setUpUnfolding);
  all("table.sorts").forEach(setUpSorting);
  all(".filter").forEach(setUpFilter);
  addEventListener("keydown", focusFilterOnSlash);
  setUpFolds();
  if ("live" in root.dataset) {
    checkRevision();
    setInterval(checkRevision, 5000);
  }
});
