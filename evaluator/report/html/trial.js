// The dialog that shows one trial, or a failing one beside a passing one.

const viewer = byId("viewer");
const STATUSES = { claimed: "claimed, never ran" };
let viewing = null;

function openTrial(item, index, paired = true) {
  const trial = item.trials[index];
  const peer = paired ? trial.peer : null;
  const shown = peer ? [trial, item.trials[peer.trial]] : [trial];
  const focused = viewer.open && document.activeElement.id;
  viewing = { item, index, paired };
  viewer.classList.toggle("paired", Boolean(peer));
  viewer.replaceChildren(
    toolbar(item, trial),
    make(
      "div.sheet",
      { id: "sheet", tabIndex: -1 },
      trial.inputs?.length > 0 && fieldList(trial.inputs),
      across(shown.map(summaryOf)),
      trial.absent === undefined ? timelines(shown, peer) : make("p.alert", {}, trial.absent),
      !trial.unreadable &&
        command("The whole trace, from the report's folder", `crewgate show --full ${trial.file}`),
      item.reproduce && command("Run it again", item.reproduce),
    ),
  );
  if (!viewer.open) viewer.showModal();
  const parting = viewer.querySelector(".parting");
  const kept = focused && byId(focused);
  (kept || parting?.querySelector("summary") || byId("sheet")).focus({ preventScroll: true });
  parting?.scrollIntoView({ block: "nearest" });
  history.replaceState(null, "", `#case-${item.number}-trial-${trial.number}`);
}

function stepTrial(by) {
  const { item, index, paired } = viewing;
  if (item.trials[index + by]) openTrial(item, index + by, paired);
}

function toolbar(item, trial) {
  const { index, paired } = viewing;
  const button = (id, text, onclick, more) => make("button", { id, onclick, ...more }, text);
  const stepper = (id, text, by, ariaLabel) =>
    button(id, text, () => stepTrial(by), { ariaLabel, ariaDisabled: !item.trials[index + by] });
  const alone = trial.outcome === "fail" && !item.trials.some((each) => each.outcome === "pass");
  return make(
    "header",
    {},
    make("h2", { id: "viewer-title" }, item.name),
    alone && make("small", {}, "No trial of this case passed."),
    trial.peer &&
      button("beside", "Beside a passing trial", () => openTrial(item, index, !paired), {
        ariaPressed: paired,
      }),
    stepper("previous", "←", -1, "Previous trial"),
    stepper("next", "→", 1, "Next trial"),
    button("close", "Close", () => viewer.close()),
  );
}

function command(purpose, line) {
  return make("p.commands", {}, `${purpose}: `, make("code", {}, line));
}

function across(columns) {
  return make("div.across", {}, columns.map((column) => column || make("div", {})));
}

function summaryOf(trial) {
  const checks = trial.checks.map((number) => pool[number]);
  const held = checks.filter((check) => check.outcome === "pass");
  const troubled = checks.filter((check) => check.outcome !== "pass");
  const title = `Trial ${trial.number} ${OUTCOMES[trial.outcome]}`;
  return make(
    "div.outcome",
    {},
    make("h3", {}, make(`span.${trial.outcome}`, {}, title), make("small", {}, trial.figures)),
    troubled.map(checkLine),
    trial.screenshots?.map((number) => screenshotOf(pool[number])),
    held.length > 0 &&
      make(
        "details",
        { open: !viewer.classList.contains("paired") && !troubled.length },
        make("summary", {}, `${counted(held.length, "check")} passed`),
        held.map(checkLine),
      ),
  );
}

function screenshotOf({ caption, png }) {
  const image = png && make("img", { src: `data:image/png;base64,${png}`, alt: caption });
  return make("figure.screenshot", {}, image, make("figcaption", {}, caption));
}

function checkLine(check) {
  const opinions = check.opinions.map((opinion) =>
    make(
      `blockquote.${opinion.outcome}`,
      {},
      make("b", {}, opinion.subject),
      make("p", {}, opinion.reason),
      make("small", {}, opinion.facts),
    ),
  );
  const said = [make("code", {}, check.check), " ", check.message, " "];
  return make(
    "div.check",
    {},
    mark(check.outcome),
    make("div", {}, said, make("small", {}, check.where), opinions),
  );
}

/** One line of the grid for each step, so that the steps which two trials share stay level. */
function timelines(trials, peer) {
  const length = Math.max(...trials.map((trial) => trial.rows.length));
  const lines = Array.from({ length }, (_, number) => {
    const parts = peer?.parting === number;
    const steps = trials.map(({ rows }) => rows[number] && stepOf(rows[number], parts));
    if (!parts) return across(steps);
    return make("div.parting", {}, make("p", {}, "The trials first differ here"), across(steps));
  });
  const alike = peer?.parting === null && "These trials took the same steps and ended alike.";
  return make("div.timeline", {}, alike && make("p.quiet", {}, alike), lines);
}

function stepOf([number, figures, bar], open) {
  const { kind, name, status, depth, gist, fields } = pool[number];
  const heading = make(
    "summary",
    {},
    make(
      "span.what",
      {},
      make(`span.kind.${kind}`, {}, kind),
      name && make("b", {}, name),
      status !== "ok" && make(`span.status.${status}`, {}, STATUSES[status] ?? status),
      make("span.gist", {}, gist),
    ),
    bar && placed(make(`span.bar.${kind}`, {}), { from: bar[0], to: bar[1] }),
    make("small", {}, figures),
  );
  const step = placed(make("details.step", { open }, heading), { depth: Math.min(depth, 10) });
  // A long trial holds megabytes of prompts, so a step's text is laid out when it is opened.
  const fill = () => step.children.length === 1 && step.append(fieldList(fields));
  step.addEventListener("toggle", fill);
  if (open) fill();
  return step;
}

function fieldList(fields) {
  const pairs = fields.map((number) => pool[number]);
  const items = pairs.flatMap(([label, text]) => [make("dt", {}, label), make("dd", {}, text)]);
  return make("dl.fields", {}, items);
}

viewer.addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by && !event.altKey && !event.metaKey && !event.shiftKey) stepTrial(by);
});
viewer.addEventListener("mousedown", (event) => event.target === viewer && viewer.close());
viewer.addEventListener("close", () => viewer.open || history.replaceState(null, "", "#"));
