// The grid of cases by trials, and its filters.

const PAGE = 50;
const LAYERS = ["output", "score", "spans", "delegation", "state"];
const grid = byId("grid");
const verdicts = new Set();

const checksOf = (trial) => trial.checks.map((number) => pool[number]);
const hasLayer = (item, layer) =>
  item.trials.some((trial) => checksOf(trial).some((check) => check.layer === layer));

/** With a layer chosen, a trial is coloured by that layer's checks alone. */
function outcomeIn(trial, layer) {
  if (!layer) return trial.outcome;
  const checks = checksOf(trial).filter((check) => check.layer === layer);
  const found = (outcome) => checks.some((check) => check.outcome === outcome);
  return ["fail", "error", "pass"].find(found) ?? "error";
}

function drawCases(most = PAGE) {
  const [layer, tag] = [byId("layer").value, byId("tag").value];
  const words = byId("search").value.trim().toLowerCase();
  const matching = cases.filter(
    (item) =>
      (!verdicts.size || verdicts.has(item.verdict)) &&
      (!layer || hasLayer(item, layer)) &&
      (!tag || item.tags.includes(tag)) &&
      item.name.toLowerCase().includes(words),
  );
  const rows = matching.slice(0, most).map((item) => caseRow(item, layer));
  grid.replaceChildren(...(rows.length ? rows : [make("li.quiet", {}, "No case matches.")]));
  const of = matching.length < cases.length ? `${matching.length.toLocaleString("en")} of ` : "";
  byId("matching").textContent = of + cases.length.toLocaleString("en");
  const rest = matching.length - rows.length;
  byId("more").hidden = !rest;
  byId("more").textContent = `Show ${Math.min(rest, 5 * PAGE)} more, of ${rest}`;
}

function caseRow(item, layer) {
  const findings = item.findings.filter((finding) => !layer || finding.layer === layer);
  const standing = make(`span.standing.${item.blocking ? "fail" : item.verdict}`, {}, item.standing);
  return make(
    "li.case",
    {},
    make("div.ruling", {}, standing, item.triage && make("small", {}, item.triage)),
    make("h3", {}, item.name, item.tags.map((tag) => make("span.tag", {}, tag))),
    trialCells(item, layer),
    rateOf(layer ? item.layers[layer] : item.rate, item.minimum),
    (findings.length > 0 || item.remarks) &&
      make(
        "div.findings",
        {},
        findings.map(({ message, often }) => make("p", {}, message, " ", make("small", {}, often))),
        make("p.quiet", {}, item.remarks),
      ),
  );
}

/** A row is one stop for Tab: its first trial that did not pass. */
function trialCells(item, layer) {
  // Made once and then only recoloured, since a page can show thousands.
  item.cells ??= make(
    "div.trials",
    { role: "toolbar", ariaLabel: `Trials of ${item.name}` },
    item.trials.map((_, index) => make("button", { onclick: () => openTrial(item, index) })),
  );
  const outcomes = item.trials.map((trial) => outcomeIn(trial, layer));
  const stop = Math.max(0, outcomes.findIndex((outcome) => outcome !== "pass"));
  for (const [index, cell] of [...item.cells.children].entries()) {
    cell.tabIndex = index === stop ? 0 : -1;
    if (cell.classList.contains(outcomes[index])) continue;
    cell.className = `cell ${outcomes[index]}`;
    cell.title = `Trial ${item.trials[index].number} ${OUTCOMES[outcomes[index]]}`;
  }
  return item.cells;
}

function rateOf(rate, minimum) {
  if (!rate) return make("div.rate", {});
  const range = make("span.range", {}, make("i", {}));
  return make(
    "div.rate",
    {},
    make("b", {}, rate.count),
    placed(range, { rate: rate.rate, from: rate.low, to: rate.high, minimum }),
    make("small", {}, rate.text),
  );
}

function neighbour(cell, key) {
  const row = cell.parentElement;
  const rows = [...grid.querySelectorAll(".trials:not(:empty)")];
  const level = (other) =>
    other && (other.children[[...row.children].indexOf(cell)] ?? other.lastChild);
  return {
    ArrowLeft: cell.previousSibling,
    ArrowRight: cell.nextSibling,
    ArrowUp: level(rows[rows.indexOf(row) - 1]),
    ArrowDown: level(rows[rows.indexOf(row) + 1]),
    Home: row.firstChild,
    End: row.lastChild,
  }[key];
}

grid.addEventListener("keydown", (event) => {
  const next = event.target.matches(".cell") && neighbour(event.target, event.key);
  if (!next || event.altKey || event.metaKey) return;
  event.preventDefault();
  next.parentElement.querySelector("[tabindex='0']").tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
});

function verdictButton(verdict) {
  const number = cases.filter((item) => item.verdict === verdict).length;
  const button = make("button", { ariaPressed: false }, verdict, make("small", {}, ` ${number}`));
  button.onclick = () => {
    if (!verdicts.delete(verdict)) verdicts.add(verdict);
    button.ariaPressed = verdicts.has(verdict);
    drawCases();
  };
  return button;
}

function offer(id, choices) {
  for (const choice of choices) byId(id).add(new Option(choice, choice));
  byId(id).hidden = !choices.length;
}

function setUpCases() {
  byId("verdicts").append(...[...new Set(cases.map((item) => item.verdict))].map(verdictButton));
  offer("layer", LAYERS.filter((layer) => cases.some((item) => hasLayer(item, layer))));
  offer("tag", [...new Set(cases.flatMap((item) => item.tags))].sort());
  byId("filters").addEventListener("input", () => drawCases());
  byId("more").onclick = () => drawCases(grid.children.length + 5 * PAGE);
  drawCases();
}
