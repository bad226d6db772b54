// Labelling: a person answers the judge's questions, and is never shown the judge's answers.

function setUpLabelling({ sampleOf, items }) {
  const dialog = byId("labelling");
  // An item cannot be skipped, so the answers are always a random sample of the run.
  const answers = [];
  let unsaved = false;

  const actions = {
    y: () => answer(true),
    n: () => answer(false),
    u: () => {
      answers.pop();
      unsaved = answers.length > 0;
      draw();
    },
    s: save,
  };

  function answer(met) {
    if (answers.length === items.length) return;
    answers.push(met);
    unsaved = true;
    draw();
  }

  function save() {
    if (!answers.length) return;
    const labels = answers.map((met, index) => ({ met, ...items[index].label }));
    const text = `${JSON.stringify({ format: 2, sample_of: sampleOf, labels }, null, 1)}\n`;
    const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
    make("a", { href, download: "crewgate-labels.json" }).click();
    unsaved = false;
  }

  function fields(title, value) {
    const asText = (item) => (typeof item === "string" ? item : JSON.stringify(item, null, 1));
    const isRecord = value && typeof value === "object";
    const rows = (isRecord ? Object.entries(value) : [["", value]]).flatMap(([name, item]) => [
      make("dt", {}, name.replaceAll("_", " ")),
      make("dd", {}, asText(item)),
    ]);
    return [make("h3", {}, title), make("dl", {}, rows)];
  }

  function evidenceOf({ label: { evidence }, claim }) {
    return [
      claim && make("p.quiet", {}, `The check expects ${claim}.`),
      evidence.cut && make("p.quiet", {}, "This trial is long, so parts of it are left out."),
      ...fields("Request", evidence.request),
      ...evidence.steps.flatMap((step, index) => fields(`Step ${index + 1}`, step)),
      ...fields("Answer", evidence.answer),
    ];
  }

  function draw() {
    const item = items[answers.length];
    const button = (key, text, enabled) =>
      make("button", { onclick: actions[key], disabled: !enabled }, `${text} (${key})`);
    const title = item ? `${item.question} ${item.label.criterion}` : "All done. Save the labels.";
    const evidence = make("section", { tabIndex: 0 }, item ? evidenceOf(item) : []);
    dialog.replaceChildren(
      make("h2", {}, title),
      make(
        "p",
        {},
        button("y", "Yes", item),
        button("n", "No", item),
        button("u", "Undo", answers.length),
        button("s", "Save", answers.length),
        make("button", { onclick: () => dialog.close() }, "Close (Esc)"),
        make("span", { role: "status" }, `${answers.length} of ${items.length} labelled`),
      ),
      evidence,
    );
    evidence.focus();
  }

  function open() {
    dialog.showModal();
    draw();
  }

  addEventListener("keydown", (event) => {
    if (!dialog.open || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    actions[event.key.toLowerCase()]?.();
  });
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
  byId("open-labelling").onclick = open;
  if (location.hash === "#label") open();
}

if (byId("labelling-data")) setUpLabelling(JSON.parse(byId("labelling-data").textContent));
