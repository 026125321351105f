import { loadCallTree, ROOT } from "#calltree.js";
import { h } from "#dom.js";
import { flameGraph } from "#flamegraph.js";
import { bytes, count, date, duration, percent, plural, share } from "#format.js";
import { functions, modulesByTime, ranIds, refusedIds, sortByMetric } from "#profile.js";
import { summary, threadLabel } from "#profile.js";
import { link } from "#router.js";
import { clockOf, clockSwitch } from "#scope.js";
import { noteList, refusalsByReason } from "#unmeasured-page.js";
import { card, empty, facts, functionCell, heading, nameCell, numberCell } from "#widgets.js";
import { table, tiles, timeCell } from "#widgets.js";

/** @typedef {import("#calltree.js").Clock} Clock */
/** @typedef {import("#profile.js").Run} Run */

const TOP_FUNCTIONS = 12;
const TOP_GROUPS = 5;
const FLAME_ROWS = 12;
const TRUNK_SHARE = 0.95;
const OPEN_RUNS = 2;

const { runs, total } = summary;

/** @param {"elapsed_ns" | "overhead_ns" | "max_rss_bytes"} field */
function known(field) {
  return runs.map((run) => run[field]).filter((value) => value !== null);
}

function headlineTiles() {
  const sum = (/** @type {number[]} */ all) => (all.length ? all.reduce((a, b) => a + b) : null);
  const memory = known("max_rss_bytes");
  const threads = summary.threads.reduce((all, thread) => all + thread.count, 0);
  const onCpu = percent(share(total.cpu_incl_ns, total.wall_incl_ns));
  return tiles(
    ["Wall time", duration(total.wall_incl_ns), `${plural(threads, "thread")} · ${onCpu} on CPU`],
    [
      "CPU time",
      duration(total.cpu_incl_ns),
      `${duration(total.user_incl_ns)} user · ${duration(total.sys_incl_ns)} sys`,
    ],
    ["Calls", count(total.calls), `of ${plural(ranIds.length, "function")}`],
    total.instructions !== null && ["Instructions", count(total.instructions), "counted exactly"],
    memory.length > 0 && ["Peak memory", bytes(Math.max(...memory)), "resident"],
    [
      "Recording took",
      duration(sum(known("elapsed_ns"))),
      `${duration(sum(known("overhead_ns")))} overhead, taken out`,
    ],
  );
}

/** @param {Clock} clock */
function topFunctions(clock) {
  const [exclusive, inclusive] = [`${clock}_excl_ns`, `${clock}_incl_ns`];
  const { metrics } = functions;
  const rows = sortByMetric(ranIds, exclusive)
    .slice(0, TOP_FUNCTIONS)
    .map((id) =>
      h(
        "tr",
        {},
        functionCell(id),
        timeCell(metrics[exclusive][id], total[exclusive]),
        numberCell(duration(metrics[inclusive][id])),
        numberCell(count(metrics.calls[id])),
      ),
    );
  return card(
    "Top functions",
    h("a", { href: link("functions", { sort: exclusive }) }, `All ${count(ranIds.length)}`),
    rows.length
      ? table(["Function", ">Exclusive", ">Inclusive", ">Calls"], rows)
      : empty("No function was called."),
  );
}

/**
 * @param {string} noun
 * @param {{text: string, title?: string, href: string, ns: number}[]} groups
 * @param {Clock} clock
 * @param {number} limit
 */
function topGroups(noun, groups, clock, limit) {
  const rows = groups
    .toSorted((a, b) => b.ns - a.ns)
    .slice(0, limit)
    .map(({ text, title, href, ns }) =>
      h(
        "tr",
        {},
        nameCell(h("a", { class: "function", href, title }, text)),
        timeCell(ns, total[`${clock}_excl_ns`]),
      ),
    );
  const more = groups.length > rows.length && `${rows.length} of ${count(groups.length)}`;
  return card(`${noun}s`, more, table([noun, ">Time"], rows));
}

/**
 * The last node through which nearly all the time goes. Rows above it would all look the same.
 * @param {import("#calltree.js").CallTree} tree
 */
function endOfTrunk(tree) {
  for (let node = ROOT; ;) {
    const [slowest] = tree.children(node);
    if (!slowest || share(tree.inclusive[slowest], tree.total) < TRUNK_SHARE) return node;
    node = slowest;
  }
}

/**
 * The graph is filled in afterwards, so that a large call tree does not hold up the page.
 * @param {Clock} clock
 */
function flamePreview(clock) {
  const zoomLink = (/** @type {number} */ node) =>
    link("flame", { clock: clock === "cpu" ? clock : null, node: node || null });
  const slot = h("div", { class: "preview", style: `--rows:${FLAME_ROWS}` });
  requestAnimationFrame(async () => {
    const tree = await loadCallTree(clock, null);
    const options = { top: endOfTrunk(tree), zoomLink, maxDepth: FLAME_ROWS, maxCallers: 2 };
    slot.append(flameGraph(tree, options).element);
  });
  return card("Where the time went", h("a", { href: zoomLink(ROOT) }, "Whole flame graph"), slot);
}

/** @param {Run} run */
function runFacts(run) {
  /** @type {(a: number | null, aName: string, b: number | null, bName: string) => string | false} */
  const pair = (a, aName, b, bName) => a !== null && `${count(a)} ${aName}, ${count(b)} ${bName}`;
  const cores = run.cpu_count && plural(run.cpu_count, "core");
  return facts([
    ["Command", run.command && h("code", {}, run.command)],
    ["Directory", run.directory && h("code", {}, run.directory)],
    ["Started", run.started_unix_ns ? date(run.started_unix_ns) : null],
    ["Exit status", run.exit_status !== null && String(run.exit_status)],
    ["Host", run.host],
    ["Processor", [run.cpu_model, cores].filter(Boolean).join(", ")],
    ["Kernel", run.kernel],
    [
      "With overhead",
      run.user_ns !== null &&
        `${duration(run.elapsed_ns)} elapsed, ${duration(run.user_ns)} user, ` +
          `${duration(run.sys_ns)} system`,
    ],
    ["Peak memory", run.max_rss_bytes !== null && bytes(run.max_rss_bytes)],
    ["Page faults", pair(run.minor_faults, "minor", run.major_faults, "major")],
    ["Switches", pair(run.voluntary_switches, "voluntary", run.involuntary_switches, "forced")],
    ["Recorded by", `calltime ${run.calltime_version ?? ""} ${run.options ?? ""}`],
    ["This report holds", summary.contents],
  ]);
}

function runCard() {
  if (runs.length === 1) return card("The run", null, runFacts(runs[0]));
  const each = runs.map((run, index) =>
    h(
      "details",
      { open: runs.length <= OPEN_RUNS && "open" },
      h("summary", {}, `Run ${index} on ${run.host}: ${duration(run.elapsed_ns)}`),
      runFacts(run),
    ),
  );
  return card("The runs", plural(runs.length, "run"), each);
}

function unmeasuredCard() {
  const estimated = ranIds.filter((id) => functions.estimated[id]).length;
  const reasons = refusalsByReason(refusedIds).slice(0, TOP_GROUPS);
  const others = reasons.reduce((left, [, n]) => left - n, refusedIds.length);
  const items = [
    ...reasons.map(([reason, n]) => `${plural(n, "function")} not counted: ${reason}`),
    others > 0 && `${plural(others, "function")} not counted for other reasons`,
    estimated > 0 &&
      `${plural(estimated, "function")} with exact calls and a time that is estimated from samples`,
  ].filter((item) => item !== false);
  return card(
    "What was not measured",
    refusedIds.length > 0 && h("a", { href: link("unmeasured") }, "Details"),
    noteList(items) ?? empty("Nothing was left out."),
  );
}

/**
 * @param {import("#router.js").Route} route
 * @returns {import("#router.js").Page}
 */
export function overviewPage(route) {
  const clock = clockOf(route);
  const key = /** @type {const} */ (`${clock}_ns`);
  const runtimes = new Set(summary.processes.map((process) => process.runtime));
  const about = [
    [...runtimes].join(", "),
    summary.processes.length > 1 && plural(summary.processes.length, "process", "processes"),
    runs.length > 1 ? plural(runs.length, "run") : runs[0]?.cpu_model,
    runs[0]?.started_unix_ns && date(runs[0].started_unix_ns),
  ];
  const modules = modulesByTime
    .filter((module) => module.wall_ns > 0)
    .map((module) => ({
      text: module.label,
      title: module.path,
      href: link("functions", { module: module.index, sort: `${clock}_excl_ns` }),
      ns: module[key],
    }));
  const threads = summary.threads.map((thread, index) => ({
    text: threadLabel(index),
    href: link("flame", { thread: index, clock: route.query.clock }),
    ns: thread[key],
  }));
  return {
    title: "Overview",
    content: [
      heading(runs[0]?.command ?? "Profile", about.filter(Boolean).join(" · "), clockSwitch(route)),
      headlineTiles(),
      h(
        "div",
        { class: "columns uneven" },
        topFunctions(clock),
        h(
          "div",
          { class: "stack fills" },
          topGroups(
            "Module",
            modules,
            clock,
            2 * TOP_GROUPS - Math.min(threads.length, TOP_GROUPS),
          ),
          topGroups("Thread", threads, clock, TOP_GROUPS),
        ),
      ),
      ranIds.length > 0 && flamePreview(clock),
      h("div", { class: "columns" }, runCard(), unmeasuredCard()),
    ],
  };
}
