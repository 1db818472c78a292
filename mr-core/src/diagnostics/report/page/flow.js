// Draws the records of each stage and the links between them, and lights up the path of a chosen key.

const MOVE_MILLISECONDS = 900;

const flow = {
  /** For each stage: its element, and its nodes with the elements that they came from. */
  stages: [],
  links: [],
  /** Every element that lights up, with the function that decides whether it does. */
  lightable: [],
  /** `{ job, key }`: indexes into `report.jobs` and that job's keys. It persists when another job is shown. */
  chosen: null,
  /** The nodes of all jobs that are on the chosen key's path. */
  path: new Set(),
  /** For each key of the shown job, the index of its colour. */
  colourIndexes: [],
};

const listColumnNodes = (job) => job.columns.map(({ boxes }) => boxes.flatMap((box) => box.nodes));
const findSourceJob = (job) => report.jobs.find((other) => other.step === job.source);
const getChosenKeyOfShownJob = () => (flow.chosen?.job === shown.job ? flow.chosen.key : null);

/** Returns the key's nodes, their descendants in the later jobs of a chain, and their ancestors in the earlier jobs. */
function findPath({ job: jobIndex, key }) {
  const path = new Set(listColumnNodes(report.jobs[jobIndex]).flat().filter((node) => node.keys.includes(key)));
  const filterOnPath = (nodes) => nodes.filter((node) => path.has(node));
  for (const job of report.jobs.slice(jobIndex + 1).filter(findSourceJob)) {
    const lines = new Set(filterOnPath(listColumnNodes(findSourceJob(job)).at(-1)).map((node) => node.line));
    const columns = listColumnNodes(job);
    columns.forEach((nodes, stage) => {
      for (const node of nodes) {
        const readsPath = node.reads.some((line) => lines.has(line));
        if (readsPath || node.from.some((index) => path.has(columns[stage - 1][index]))) path.add(node);
      }
    });
  }
  for (let job = report.jobs[jobIndex]; findSourceJob(job); job = findSourceJob(job)) {
    const lines = new Set(filterOnPath(listColumnNodes(job)[0]).flatMap((node) => node.reads));
    const columns = listColumnNodes(findSourceJob(job));
    for (const node of columns.at(-1)) if (lines.has(node.line)) path.add(node);
    for (let stage = columns.length - 1; stage > 0; stage--) {
      for (const index of filterOnPath(columns[stage]).flatMap((node) => node.from)) path.add(columns[stage - 1][index]);
    }
  }
  return path;
}

/** Keys with the same text have the same colour in every job, and no two keys share a colour index. */
function assignColourIndexes(shownJob) {
  const indexes = new Map();
  for (const job of report.jobs) {
    const occurrences = new Map();
    const jobIndexes = job.keys.map((name) => {
      // Two long keys can have the same excerpt.
      occurrences.set(name, (occurrences.get(name) ?? 0) + 1);
      const id = `${occurrences.get(name)} ${name}`;
      if (!indexes.has(id)) indexes.set(id, indexes.size);
      return indexes.get(id);
    });
    if (job === shownJob) return jobIndexes;
  }
}

/** Each click chooses the element's next key, and the click after its last chooses none. */
function makeChoosable(element, keys) {
  element.addEventListener("click", () => {
    const key = keys[keys.indexOf(getChosenKeyOfShownJob()) + 1];
    chooseKey(key === undefined ? null : { job: shown.job, key });
  });
}

function chooseKey(chosen) {
  Object.assign(flow, { chosen, path: chosen ? findPath(chosen) : new Set() });
  document.body.classList.toggle("chosen", chosen !== null);
  for (const { element, isLit } of flow.lightable) element.classList.toggle("lit", isLit());
  showSentence();
}

function drawNode(box, node, stage) {
  const element = add(box, node.keys.length ? "button" : "div", "node");
  if (node.tag) add(element, "small", "tag", node.tag);
  for (const piece of node.text.split(/(⇥)/)) {
    add(element, "span", piece === "⇥" ? "tab" : "", piece);
    if (piece === "⇥") add(element, "wbr");
  }
  if (node.remark) add(element, "small", "remark", say(node.remark));
  if (node.remark && !node.text) element.classList.add("bare");
  if (node.keys.length) makeChoosable(element, node.keys);
  flow.lightable.push({ element, isLit: () => flow.path.has(node) });
  // An input record may lead to several keys, so it has no one colour.
  if (node.keys.length && stage !== "input") colour(element, node.keys[0]);
  return element;
}

function scopeOf({ sample, traced, facts }) {
  const notes = [];
  if (traced) notes.push(traced.records ? words.followed(traced, sample.records) : words.notFound(traced));
  if (sample.selection === "previousOutput") notes.push(words.followedOutput(sample.inputs, facts));
  if (sample.selection === "firstRecords" && !sample.coversInput) notes.push(words.sampleOfInput(sample.inputs, facts));
  if (facts.hasAsynchronousOutput) notes.push(words.scriptOutput(facts));
  return notes.join(" ");
}

function drawFlow(job) {
  Object.assign(flow, { stages: [], links: [], lightable: [], colourIndexes: assignColourIndexes(job) });
  byId("flow").replaceChildren();
  add(byId("flow"), "p", "scope", scopeOf(job));
  const columns = add(byId("flow"), "div", "columns");
  const linkLayer = addShape(columns, "svg", { class: "links", "aria-hidden": true });
  for (const { stage, boxes, omitted } of job.columns) {
    const element = add(columns, "div", "stage");
    const heading = add(element, "div", "heading");
    add(heading, "h2", "", words.stages[stage].name);
    add(heading, "p", "summary", words.stages[stage].summary(job.facts));
    const column = add(element, "div", "column");
    const linkGroup = addShape(linkLayer, "g");
    const nodes = [];
    for (const { title, nodes: members } of boxes) {
      const box = add(column, "div", "box");
      box.style.flexGrow = members.length;
      add(box, "h3", "", say(title));
      const list = add(box, "div", "nodes");
      for (const node of members) {
        const to = drawNode(list, node, stage);
        const sources = node.from.map((index) => flow.stages.at(-1).nodes[index].element);
        nodes.push({ node, element: to, sources });
        for (const { node: source, element: from } of node.from.map((index) => flow.stages.at(-1).nodes[index])) {
          const path = addShape(linkGroup, "path");
          if (node.keys.length) colour(path, node.keys[0]);
          flow.lightable.push({ element: path, isLit: () => flow.path.has(source) && flow.path.has(node) });
          flow.links.push({ path, from, to });
        }
      }
    }
    if (omitted.length) add(column, "p", "summary", words.omitted(omitted));
    flow.stages.push({ element, linkGroup, nodes });
  }
  placeLinks();
}

/** An element's place in the layout of the columns, which an animation does not change. */
function placeOf(element) {
  return { left: element.offsetLeft, right: element.offsetLeft + element.offsetWidth, y: element.offsetTop + element.offsetHeight / 2 };
}

function placeLinks() {
  const places = flow.links.map(({ from, to }) => [placeOf(from), placeOf(to)]);
  flow.links.forEach(({ path }, index) => {
    const [start, end] = places[index];
    const middle = (start.right + end.left) / 2;
    path.setAttribute("d", `M${start.right} ${start.y}C${middle} ${start.y} ${middle} ${end.y} ${end.left} ${end.y}`);
  });
}

/** Shows the stages up to the one with the index `current`, or all of them for `null`. */
function revealStages(current) {
  for (const animation of document.getAnimations()) animation.finish();
  document.body.classList.toggle("playing", current !== null);
  flow.stages.forEach(({ element, linkGroup }, index) => {
    for (const part of [element, linkGroup]) part.classList.toggle("ahead", current !== null && index > current);
    element.classList.toggle("current", index === current);
  });
  placeLinks();
}

/** Moves each of a stage's records in from where it came. A record with several sources gathers a copy of each. */
function moveRecordsInto({ nodes, linkGroup }) {
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  nodes.forEach(({ element, sources }, index) => {
    const timing = { duration: MOVE_MILLISECONDS, delay: (600 * index) / nodes.length, easing: "ease-in-out", fill: "backwards" };
    const shiftFrom = (source, target) =>
      `translate(${source.offsetLeft - target.offsetLeft}px, ${source.offsetTop - target.offsetTop}px)`;
    const start = sources.length ? shiftFrom(sources[0], element) : "translateX(-1rem)";
    element.animate([{ transform: start, opacity: 0 }, { opacity: 1, offset: 0.2 }, { transform: "none", opacity: 1 }], timing);
    for (const source of sources.slice(1)) {
      const copy = source.cloneNode(true);
      copy.classList.add("copy");
      copy.inert = true;
      Object.assign(copy.style, { left: `${source.offsetLeft}px`, top: `${source.offsetTop}px`, width: `${source.offsetWidth}px` });
      source.closest(".columns").append(copy);
      const frames = [{ transform: "none", opacity: 1 }, { opacity: 1, offset: 0.7 }, { transform: shiftFrom(element, source), opacity: 0 }];
      copy.animate(frames, timing).onfinish = () => copy.remove();
    }
  });
  linkGroup.animate([{ opacity: 0 }, { opacity: 1 }], MOVE_MILLISECONDS);
}
