// The scripts are joined into one module, in the order that page.py lists them.

const byId = (id) => document.getElementById(id);
const { cases, pool } = JSON.parse(byId("data").textContent);
for (const trial of cases.flatMap((item) => item.trials)) Object.assign(trial, pool[trial.timeline]);

const OUTCOMES = { pass: "passed", fail: "failed", error: "not evaluated" };

/**
 * An element, from "tag.class.class". Strings among its children become text nodes, and that
 * is the only way in which a report's text reaches the page.
 */
function make(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/** The policy forbids style attributes, so the style sheet reads positions from variables. */
function placed(element, variables) {
  for (const [name, value] of Object.entries(variables)) {
    element.style.setProperty(`--${name}`, value);
  }
  return element;
}

function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

function mark(outcome) {
  return make(`i.cell.${outcome}`, { role: "img", ariaLabel: OUTCOMES[outcome] });
}
