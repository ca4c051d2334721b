"use strict";
// The page's controls. report/evidence.py describes the data. Text is only ever added as text.
const data = JSON.parse(document.getElementById("data").textContent);
const sections = [...document.querySelectorAll(".category")];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const signed = (value) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(2);
const place = (value) => `${50 + 50 * value}%`;

// A track from -1 to 1, with a mark for each [class, cell] and a line for its interval.
function track(marks) {
  const drawn = element("div", { className: "track" });
  for (const [kind, cell] of marks.filter(([, cell]) => cell)) {
    const line = element("u", { className: kind });
    const mark = element("i", { className: `key ${kind}` });
    Object.assign(line.style, { left: place(cell[1]), right: place(-cell[2]) });
    mark.style.left = place(cell[0]);
    drawn.append(line, mark);
  }
  return element("td", { className: "scale" }, drawn);
}

function link(text, dataset) {
  const button = element("button", { className: "link" }, text);
  Object.assign(button.dataset, dataset);
  return button;
}

function compare(section, { features, products, category, top }) {
  const [own, rival] = [...section.querySelectorAll(".compare select")].map((list) => list.value);
  const rows = [], ahead = [], behind = [];
  for (const feature of features) {
    const [mine, theirs, all] = [products[own], products[rival], category].map((each) => each.features[feature]?.cell);
    if (!mine && !theirs) continue;
    if (mine && theirs && mine[1] > theirs[2]) ahead.push(feature);
    if (mine && theirs && mine[2] < theirs[1]) behind.push(feature);
    const figure = (cell, className, dataset) =>
      element("td", { className }, !cell ? "·" : dataset ? link(signed(cell[0]), dataset) : signed(cell[0]));
    rows.push(element("tr", {},
      element("th", {}, feature),
      track([["all", all], ["top", top[feature]], ["rival", theirs], ["own", mine]]),
      figure(mine, "n", { feature, product: own }),
      figure(theirs, "n", { feature, product: rival }),
      figure(all, "n wide", { feature }),
      figure(top[feature], "n wide")));
  }
  section.querySelector(".compare tbody").replaceChildren(...rows);
  const sides = [["ahead of", ahead], ["behind", behind]].filter(([, names]) => names.length);
  section.querySelector(".verdict").textContent =
    sides.map(([side, names]) => `Clearly ${side} the rival on: ${names.join(", ")}.`).join(" ") ||
    (rows.length ? "The two do not clearly differ on any feature." : "They have too few reviews to compare.");
}

function quotes(title, tone, listed = []) {
  return listed.flatMap(([before, words, after, rating, id], at) => [
    ...(at ? [] : [element("h4", {}, title)]),
    element("blockquote", { className: tone }, before, element("mark", {}, words), after,
      element("cite", {}, `${rating ? `${+rating.toFixed(1)} of 5 · ` : ""}review ${id}`)),
  ]);
}

function showEvidence(own, { feature, fault, product }) {
  const subject = product === undefined ? own.category : own.products[product];
  const found = subject.features[feature];
  const periods = [["All time", found?.cell], ...(found?.periods ?? [])].filter(([, cell]) => cell);
  const rows = periods.map(([label, cell]) => element("tr", {},
    element("th", {}, label),
    track([["own", cell]]),
    element("td", { className: "n" }, signed(cell[0])),
    element("td", { className: "n" }, element("small", {}, cell[3] ? `${cell[3].toLocaleString("en")} reviews` : ""))));
  const told = fault
    ? quotes("In their words", "bad", subject.faults[fault])
    : [...quotes("Complaints", "bad", found?.quotes[0]), ...quotes("Praise", "good", found?.quotes[1])];
  document.getElementById("evidence-title").textContent = `${feature ?? fault} · ${subject.name}`;
  document.getElementById("evidence-body").replaceChildren(
    element("table", {}, ...rows),
    ...(told.length ? told : [element("p", {}, "No review says this clearly enough to quote.")]));
  document.getElementById("evidence").showModal();
}

sections.forEach((section, number) => {
  const own = data[number];
  section.hidden = number > 0;
  section.addEventListener("click", (event) => {
    const target = event.target.closest("[data-feature], [data-fault]");
    if (target) showEvidence(own, target.dataset);
  });
  if (!own.products.length) return;
  section.querySelector(".compare").hidden = false;
  section.querySelectorAll(".compare select").forEach((list, at) => {
    list.append(...own.products.map(({ name }, value) => new Option(name.slice(0, 100), value)));
    list.value = Math.min(at, own.products.length - 1);
    list.addEventListener("change", () => compare(section, own));
  });
  compare(section, own);
});

document.getElementById("category")?.addEventListener("change", (event) => {
  sections.forEach((section, number) => { section.hidden = number !== Number(event.target.value); });
});
document.getElementById("evidence").addEventListener("click", (event) => {
  if (event.target === event.currentTarget) event.currentTarget.close();
});
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((each) => { each.open = true; }));
