// Starting the page.

function sayWhatIsAbsent() {
  const absent = cases.flatMap((item) => item.trials).filter((trial) => "absent" in trial);
  const unreadable = absent.filter((trial) => trial.unreadable).length;
  const leftOut = absent.length - unreadable;
  byId("absences").textContent = [
    unreadable ? `${counted(unreadable, "trace")} could not be read.` : "",
    leftOut ? `To keep the page small, it leaves out ${counted(leftOut, "trace")}.` : "",
  ].join(" ");
}

function openLinkedTrial() {
  const [, number, trial] = (/^#case-(\d+)-trial-(\d+)$/.exec(location.hash) ?? []).map(Number);
  const item = cases.find((each) => each.number === number);
  const index = item?.trials.findIndex((each) => each.number === trial);
  if (index >= 0) openTrial(item, index);
}

byId("theme").onclick = () => {
  const { style } = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || preferred) === "dark" ? "light" : "dark";
};

addEventListener("keydown", (event) => {
  if (event.key !== "/" || viewer.open || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
});
addEventListener("hashchange", openLinkedTrial);

setUpCases();
sayWhatIsAbsent();
openLinkedTrial();
