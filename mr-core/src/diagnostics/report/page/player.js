// Decides what is on show: which job of a chain, which stage, which language and which theme.

const report = JSON.parse(byId("data").textContent);
const darkScheme = matchMedia("(prefers-color-scheme: dark)");

/** Indexes into `report.jobs` and that job's columns. A `stage` of `null` is the whole picture. */
const shown = { job: 0, stage: null };
const shownJob = () => report.jobs[shown.job];
const isDark = () => (document.documentElement.dataset.theme ?? (darkScheme.matches ? "dark" : "light")) === "dark";

function describePath() {
  const { step, keys } = report.jobs[flow.chosen.job];
  const key = keys[flow.chosen.key];
  if (flow.chosen.job === shown.job) return words.path(key);
  const isOnPath = listColumnNodes(shownJob()).flat().some((node) => flow.path.has(node));
  return isOnPath ? words.pathOfOtherJob(key, step) : words.pathNotShown(key, step);
}

function showSentence() {
  const { columns, facts, isComplete, step, name } = shownJob();
  const stage = shown.stage === null ? null : words.stages[columns[shown.stage].stage];
  const heading = report.jobs.length > 1 ? [words.job(step, name)] : [];
  if (stage) heading.push(`${shown.stage + 1}/${columns.length} ${stage.name}`);
  byId("sentence").replaceChildren();
  if (heading.length) add(byId("sentence"), "b", "", heading.join(" · "));
  const aboutWhole = flow.chosen === null ? words.invitation(isComplete) : describePath();
  add(byId("sentence"), "span", "", stage ? stage.sentence(facts) : aboutWhole);
}

function drawJobButtons() {
  byId("jobs").replaceChildren();
  if (report.jobs.length === 1) return;
  report.jobs.forEach(({ step, name }, index) => {
    const leftOut = index === 0 ? 0 : step - report.jobs[index - 1].step - 1;
    if (leftOut > 0) add(byId("jobs"), "span", "", words.roundsLeftOut(leftOut));
    add(byId("jobs"), "button", "", words.job(step, name)).addEventListener("click", () => goTo(index, null));
  });
}

function drawJob() {
  const job = shownJob();
  const ofJob = report.jobs.length > 1 ? [words.job(job.step, job.name)] : [];
  byId("facts").textContent = [...ofJob, duration(job.timeline.totalNanos), words.output(job.facts)].join(" · ");
  byId("jobs").querySelectorAll("button").forEach((button, index) => (button.ariaCurrent = index === shown.job));
  drawFlow(job);
  drawPanels(job);
  revealStages(shown.stage);
  chooseKey(flow.chosen);
}

function labelThemeButton() {
  byId("theme").textContent = isDark() ? words.light : words.dark;
}

function drawPage() {
  const started = new Date(report.started * 1000);
  document.documentElement.lang = words.code;
  document.title = words.title(report.title);
  document.querySelector("h1").textContent = report.title;
  byId("date").dateTime = started.toISOString();
  byId("date").textContent = started.toLocaleString(words.code, { dateStyle: "medium", timeStyle: "long" });
  byId("command").textContent = report.command;
  byId("language").textContent = words.otherLanguage;
  for (const id of ["back", "next", "whole"]) byId(id).textContent = words[id];
  labelThemeButton();
  drawJobButtons();
  drawJob();
}

function goTo(job, stage) {
  const isOtherJob = job !== shown.job;
  Object.assign(shown, { job, stage });
  if (isOtherJob) drawJob();
  revealStages(stage);
  showSentence();
  if (stage === null) return;
  // The stage's heading comes to just below the player, unless it is near there already.
  const gap = flow.stages[stage].element.getBoundingClientRect().top - byId("player").getBoundingClientRect().bottom;
  if (gap < 0 || gap > innerHeight / 3) scrollBy(0, gap + byId("player").getBoundingClientRect().top - 8);
}

/** After a job's last stage comes the next job's first, and after the last job the whole picture. */
function next() {
  if (shown.stage === null) goTo(shown.job, 0);
  else if (shown.stage + 1 < shownJob().columns.length) goTo(shown.job, shown.stage + 1);
  else if (shown.job + 1 < report.jobs.length) goTo(shown.job + 1, 0);
  else goTo(shown.job, null);
  if (shown.stage !== null) moveRecordsInto(flow.stages[shown.stage]);
}

function back() {
  const lastStageOf = (job) => report.jobs[job].columns.length - 1;
  if (shown.stage === null) goTo(shown.job, lastStageOf(shown.job));
  else if (shown.stage > 0) goTo(shown.job, shown.stage - 1);
  else if (shown.job > 0) goTo(shown.job - 1, lastStageOf(shown.job - 1));
  else goTo(0, null);
}

/** Clears the chosen key if there is one, and otherwise returns to the whole picture. */
function cancel() {
  if (flow.chosen === null) goTo(shown.job, null);
  else chooseKey(null);
}

byId("next").addEventListener("click", next);
byId("back").addEventListener("click", back);
byId("whole").addEventListener("click", () => goTo(shown.job, null));
byId("language").addEventListener("click", () => {
  words = words === ENGLISH ? CHINESE : ENGLISH;
  drawPage();
});
byId("theme").addEventListener("click", () => {
  document.documentElement.dataset.theme = isDark() ? "light" : "dark";
  labelThemeButton();
});
darkScheme.addEventListener("change", labelThemeButton);
document.addEventListener("keydown", (event) => {
  const action = { ArrowRight: next, ArrowLeft: back, Escape: cancel }[event.key];
  if (!action || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  action();
});
new ResizeObserver(placeLinks).observe(byId("flow"));
drawPage();
