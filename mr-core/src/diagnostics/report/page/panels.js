// Draws the panels below the flow: the legend, the times, and the totals.

// Okabe and Ito's colours, which stay apart for colour-blind viewers.
const WORK_COLOURS = ["#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#009e73", "#cc79a7"];

/** The notation, by its name in `words.symbols`. */
const SYMBOLS = {
  offset: "@12", pair: "<k, v>", fields: "(a, b)", list: "k [v, v]", call: "[1, 2] → 3",
  tab: "⇥", unit: "()", empty: '""', cut: "…", escape: "\\u{1b}",
};

/** Empties a panel and gives it its heading. One that does not apply to the job is hidden and stays empty. */
function startPanel(id, applies = true) {
  const panel = byId(id);
  panel.replaceChildren();
  panel.hidden = !applies;
  if (applies) add(panel, "h2", "", words[id]);
  return applies ? panel : null;
}

function drawLegend({ columns }) {
  const list = add(startPanel("legend"), "dl");
  const has = (stage) => columns.some((column) => column.stage === stage);
  for (const [name, symbol] of Object.entries(SYMBOLS)) {
    if ((name === "call" && !has("combine")) || (name === "list" && !has("shuffle"))) continue;
    const entry = add(list, "div");
    add(entry, "dt", "", symbol);
    add(entry, "dd", "", words.symbols[name]);
  }
}

/** Returns the name, the start and the duration of each phase. */
function listPhases({ totalNanos, phases }) {
  return phases.map(([phase, start], index) => ({ phase, start, nanos: (phases[index + 1]?.[1] ?? totalNanos) - start }));
}

/** A run that is large or slow opens with a summary. Call it after the other panels are drawn. */
function drawOverview({ isComplete, timeline, slowestReducer, largestReducer, facts }) {
  const panel = startPanel("overview", !isComplete || timeline.totalNanos >= 1e9);
  if (!panel) return;
  const list = add(panel, "dl");
  const addEntry = (term, description) => {
    add(list, "dt", "", term);
    add(list, "dd", "", description);
  };
  const phases = listPhases(timeline).sort((a, b) => b.nanos - a.nanos);
  const formatPhase = ({ phase, nanos }) =>
    `${words.phases[phase].name} ${duration(nanos)} (${Math.round((100 * nanos) / timeline.totalNanos)}%)`;
  addEntry(`${words.timeline} ${duration(timeline.totalNanos)}`, phases.map(formatPhase).join(" · "));
  if (facts.reducers > 0) {
    addEntry(words.slowestReducer, words.slowestReducerSummary(slowestReducer, facts));
    addEntry(words.largestReducer, words.largestReducerSummary(largestReducer, facts));
  }
  const links = add(panel, "nav");
  for (const id of ["flow", "timeline", "hottest", "partitions", "reducerTimes", "files", "spills", "counters"]) {
    if (!byId(id).hidden) add(links, "a", "", words[id]).href = `#${id}`;
  }
}

function drawTimeline({ timeline, facts }) {
  const { totalNanos, slotNanos, lanes } = timeline;
  const panel = startPanel("timeline");
  const phaseList = add(panel, "ol", "phases");
  const drawnThreads = lanes.filter((lane) => lane.thread !== null).length;
  add(panel, "p", "summary", words.timelineSummary(facts.threads, drawnThreads));
  const grid = add(panel, "div", "lanes");
  add(grid, "span");
  const bands = add(grid, "div", "bands");
  listPhases(timeline).forEach(({ phase, start, nanos }, index) => {
    const { name, describe } = words.phases[phase];
    const item = add(phaseList, "li");
    add(item, "b", "", `${name} ${duration(nanos)}`);
    add(item, "span", "summary", describe(facts));
    // A band may be too narrow for a name, so it bears the phase's number in the list.
    const band = add(bands, "span", "", nanos > totalNanos / 25 ? index + 1 : "");
    Object.assign(band.style, { left: `${(100 * start) / totalNanos}%`, width: `${(100 * nanos) / totalNanos}%` });
  });
  const worksSeen = new Set();
  for (const { thread, slots } of lanes) {
    add(grid, "span", "", words.thread(thread));
    const lane = addShape(grid, "svg", { viewBox: `0 0 ${totalNanos / slotNanos} 100`, preserveAspectRatio: "none", "aria-hidden": true });
    const outlines = WORK_COLOURS.map(() => "");
    slots.forEach((shares, slot) => {
      let floor = 100;
      shares.forEach((share, work) => {
        if (share === 0) return;
        outlines[work] += `M${slot} ${floor}h1v${-share}h-1z`;
        floor -= share;
        worksSeen.add(work);
      });
    });
    outlines.forEach((d, work) => addShape(lane, "path", { d, fill: WORK_COLOURS[work] }));
  }
  add(grid, "span");
  const axis = add(grid, "div", "axis");
  for (const label of ["0", duration(totalNanos / 2), duration(totalNanos)]) add(axis, "span", "", label);
  const colours = add(panel, "div", "works");
  for (const work of [...worksSeen].sort()) {
    add(colours, "span", "", words.works[work]).style.setProperty("--colour", WORK_COLOURS[work]);
  }
}

/** A bar's `key` is its index among the sampled keys, if it is one of them. */
function drawBars(panel, summary, bars) {
  add(panel, "p", "summary", summary);
  const grid = add(panel, "div", "bars");
  const longest = Math.max(...bars.map((bar) => bar.length)) || 1;
  for (const { name, length, label, key = null } of bars) {
    const title = add(grid, key === null ? "span" : "button", "name", name);
    const bar = add(grid, "div", "bar");
    bar.style.width = `${(100 * length) / longest}%`;
    add(grid, "span", "amount", label);
    if (key === null) continue;
    colour(bar, key);
    makeChoosable(title, [key]);
    flow.lightable.push({ element: title, isLit: () => getChosenKeyOfShownJob() === key });
    title.addEventListener("click", () => document.querySelector(".node.lit")?.scrollIntoView({ block: "center" }));
  }
}

function drawHottest({ hottest, facts }) {
  const panel = startPanel("hottest", hottest !== null);
  if (!panel) return;
  const bars = hottest.map(({ name, records, key }) => ({ name, length: records, label: number(records), key }));
  drawBars(panel, words.hottestSummary(facts), bars);
}

/** `getAmounts` returns a row's total and its maximum for one reducer, and `format` displays them. */
function listReducerBars(partitions, getAmounts, format) {
  return partitions.map((row) => {
    const { first, reducers } = row;
    const [total, max] = getAmounts(row);
    return {
      name: reducers === 1 ? words.reducer(first) : words.reducers(first, first + reducers - 1),
      length: total / reducers,
      label: reducers === 1 ? format(total) : words.meanAndMost(format(total / reducers), format(max)),
    };
  });
}

function drawPartitions({ partitions, facts }) {
  const panel = startPanel("partitions", facts.reducers > 0);
  if (!panel) return;
  const bars = listReducerBars(partitions, (row) => [row.records, row.maxRecords], number);
  drawBars(panel, words.partitionsSummary(facts, partitions.length < facts.reducers), bars);
}

function drawReducerTimes({ partitions, slowestReducer, facts }) {
  const panel = startPanel("reducerTimes", facts.reducers > 0);
  if (!panel) return;
  const bars = listReducerBars(partitions, (row) => [row.nanos, row.maxNanos], duration);
  drawBars(panel, words.reducerTimesSummary(slowestReducer, facts), bars);
}

function drawFiles({ files, facts }) {
  const panel = startPanel("files");
  add(panel, "p", "summary", words.filesSummary(facts));
  const table = add(panel, "table");
  for (const file of files) {
    const row = add(table, "tr");
    add(row, "td", "name", file.files > 1 ? `${file.name} (${words.amount(file.files, "file")})` : file.name);
    add(row, "td", "amount", words.amount(file.records, file.noun));
    add(row, "td", "amount", size(file.bytes));
  }
}

function drawSpills({ facts }) {
  const panel = startPanel("spills", facts.reducers > 0);
  if (panel) add(panel, "p", "", words.spillsSummary(facts));
}

function drawCounters({ counters: rows }) {
  const table = add(startPanel("counters"), "table");
  rows.forEach(([group, name, value], index) => {
    if (group !== rows[index - 1]?.[0]) add(add(table, "tr"), "th", "", group).colSpan = 2;
    const row = add(table, "tr");
    add(row, "td", "", name);
    add(row, "td", "amount", value);
  });
}

function drawPanels(job) {
  const panels = [drawLegend, drawTimeline, drawHottest, drawPartitions, drawReducerTimes, drawFiles, drawSpills, drawCounters];
  for (const draw of [...panels, drawOverview]) draw(job);
}
