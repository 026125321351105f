// The first screen: the program's own functions that cost most, and the hottest path to them. Threads
// that only idled are left out of everything but the tiles.
import { readBlock } from "#blocks.js";
import { busyThreads, loadCallTree, ROOT } from "#calltree.js";
import { clockOf, clockSwitch, idleNote } from "#controls.js";
import { classes, h } from "#dom.js";
import { lookByModule } from "#flame-look.js";
import { flameGraph } from "#flamegraph.js";
import { bytes, count, date, duration, percent, plural, share } from "#format.js";
import { summary, threadLabel } from "#profile.js";
import { link } from "#router.js";
import { runCard } from "#runs.js";
import { unevenFunctions } from "#spread.js";
import { modulesByTime, narrowed, sortByValue, totals, wholeTotals } from "#totals.js";
import { noteList, refusalsByReason, refusedInScope } from "#unmeasured-page.js";
import { card, empty, functionCell, heading, nameCell, numberCell } from "#widgets.js";
import { table, tiles, timeCell } from "#widgets.js";

/** @typedef {import("#calltree.js").Clock} Clock */
/** @typedef {import("#profile.js").Times} Times */
/** @typedef {{function: number, calls: number | null, exclusive: Times, inclusive: Times}} Ranked */

/**
 * For one clock, as src/views/html/totals.c writes it.
 * @typedef {object} Overview
 * @property {Ranked[]} own Each one's exclusive time includes the libraries that it calls.
 * @property {(Times & {function: number})[]} path With inclusive times.
 * @property {number} own_steps How many steps at the start of the path are the program's own.
 */

const TOP_FUNCTIONS = 11;
const TOP_GROUPS = 5;
/** Rows below this share of the time are not worth the first screen. */
const MIN_SHARE = 0.0005;
const FLAME_ROWS = 12;
const TRUNK_SHARE = 0.95;
/** A longer path loses its middle. */
const PATH_ROWS = 8;

const { runs } = summary;
const { total } = wholeTotals;

/** @param {Clock} clock */
function busyTime(clock) {
  return summary.threads.reduce((sum, each) => sum + (each.idle ? 0 : each[`${clock}_ns`]), 0);
}

/** @param {"elapsed_ns" | "overhead_ns" | "max_rss_bytes"} field */
function known(field) {
  return runs.map((run) => run[field]).filter((value) => value !== null);
}

function headlineTiles() {
  const sum = (/** @type {number[]} */ all) => (all.length ? all.reduce((a, b) => a + b) : null);
  const memory = known("max_rss_bytes");
  const overhead = sum(known("overhead_ns"));
  const functions = plural(wholeTotals.ranIds.length, "function");
  const threads = summary.threads.reduce((all, thread) => all + thread.count, 0);
  const onCpu = percent(share(total.cpu_incl_ns, total.wall_incl_ns));
  return tiles(
    [
      "Wall time",
      duration(total.wall_incl_ns),
      threads > 1 ? `summed over ${plural(threads, "thread")}` : `1 thread · ${onCpu} on CPU`,
    ],
    [
      "CPU time",
      duration(total.cpu_incl_ns),
      `${duration(total.user_incl_ns)} user · ${duration(total.sys_incl_ns)} sys`,
    ],
    total.calls === null
      ? ["Sampled", functions, "calls were not counted"]
      : ["Calls", count(total.calls), `of ${functions}`],
    total.instructions !== null && ["Instructions", count(total.instructions), "counted exactly"],
    memory.length > 0 && ["Peak memory", bytes(Math.max(...memory)), "resident"],
    [
      "Recording took",
      duration(sum(known("elapsed_ns"))),
      overhead === null ? "elapsed" : `${duration(overhead)} overhead, taken out`,
    ],
  );
}

/**
 * @param {{id: number, exclusive: number | null, inclusive: number | null, calls: number | null}[]} ranked
 * @param {Clock} clock
 * @param {string} exclusiveTitle
 */
function rankedTable(ranked, clock, exclusiveTitle) {
  const rows = ranked
    .filter(({ exclusive }, rank) => !rank || share(exclusive, busyTime(clock)) >= MIN_SHARE)
    .map(({ id, exclusive, inclusive, calls }) =>
      h(
        "tr",
        {},
        functionCell(id),
        timeCell(exclusive, busyTime(clock)),
        numberCell(duration(inclusive)),
        numberCell(count(calls)),
      ),
    );
  return rows.length
    ? table(["Function", `>${exclusiveTitle}`, ">Inclusive?", ">Calls?"], rows)
    : empty("No function was called.");
}

/** @param {Clock} clock */
function topFunctions(clock) {
  const { ranIds, metrics } = totals.busy;
  const [exclusive, inclusive] = [metrics[`${clock}_excl_ns`], metrics[`${clock}_incl_ns`]];
  const ranked = sortByValue(ranIds, exclusive)
    .slice(0, TOP_FUNCTIONS)
    .map((id) => ({
      id,
      exclusive: exclusive[id],
      inclusive: inclusive[id],
      calls: metrics.calls[id],
    }));
  return card(
    "Top functions",
    h("a", { href: link("functions") }, `All ${count(ranIds.length)}`),
    rankedTable(ranked, clock, "Exclusive"),
  );
}

/**
 * @param {Overview} overview
 * @param {Clock} clock
 */
function ownFunctions({ own }, clock) {
  const key = /** @type {const} */ (`${clock}_ns`);
  const ranked = own.map(({ function: id, exclusive, inclusive, calls }) => ({
    id,
    exclusive: exclusive[key],
    inclusive: inclusive[key],
    calls,
  }));
  const all = summary.narrowing?.modules === null && link("functions", { scope: "narrow" });
  return card(
    "The program's own functions",
    all && h("a", { href: all }, "All of them"),
    rankedTable(ranked, clock, "With libraries"),
  );
}

/**
 * @param {Overview} overview
 * @param {Clock} clock
 */
function hottestPath({ path, own_steps }, clock) {
  const hottest = own_steps ? own_steps - 1 : path.length - 1;
  const rows = path.map((step, index) =>
    h(
      "tr",
      {
        class: classes(
          index === own_steps - 1 && "hottest-step",
          index > hottest && "library-step",
        ),
      },
      functionCell(step.function),
      timeCell(step[`${clock}_ns`], busyTime(clock)),
    ),
  );
  /** @type {(from: number, cut: number) => void} */
  const elide = (from, cut) => {
    const text = h("span", { class: "muted" }, plural(cut, "more call"));
    if (cut > 1) rows.splice(from, cut, h("tr", {}, nameCell(text), h("td")));
  };
  // The libraries below the hottest function give way first, and then its outer callers.
  elide(hottest + 2, Math.min(rows.length - PATH_ROWS + 1, rows.length - hottest - 3));
  elide(1, Math.min(rows.length - PATH_ROWS + 1, hottest - 1));
  const href = link("tree", { function: path[hottest].function });
  const grid = table(["Outermost first", ">Inclusive"], rows);
  return card(
    "Hottest path",
    h("a", { href }, "In the call tree"),
    h("div", { class: "path" }, grid),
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
        timeCell(ns, busyTime(clock)),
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
  const zoomLink = (/** @type {number} */ node) => link("flame", { node: node || null });
  const slot = h("div", { class: "preview", "aria-busy": "true", style: `--rows:${FLAME_ROWS}` });
  requestAnimationFrame(async () => {
    const tree = await loadCallTree(clock, busyThreads);
    const options = { top: endOfTrunk(tree), zoomLink, maxDepth: FLAME_ROWS, maxCallers: 2 };
    slot.append(flameGraph(tree, { look: lookByModule(tree), ...options }).element);
    slot.ariaBusy = "false";
  });
  return card("Where the time went", h("a", { href: zoomLink(ROOT) }, "Whole flame graph"), slot);
}

function unmeasuredCard() {
  const refusedIds = refusedInScope();
  const estimated = totals.ranIds.filter((id) => totals.estimated[id]).length;
  const reasons = refusalsByReason(refusedIds).slice(0, TOP_GROUPS);
  const others = reasons.reduce((left, [, n]) => left - n, refusedIds.length);
  const items = [
    ...reasons.map(([reason, n]) => `${plural(n, "function")} not counted: ${reason}`),
    others > 0 && `${plural(others, "function")} not counted for other reasons`,
    estimated > 0 &&
      `${plural(estimated, "function")} with exact calls and a time that is estimated from samples, marked ≈`,
  ].filter((item) => item !== false);
  return card(
    "What was not measured",
    refusedIds.length > 0 && h("a", { href: link("unmeasured") }, "Details"),
    noteList(items) ?? empty("Nothing was left out."),
  );
}

/**
 * @param {import("#router.js").Route} route
 * @returns {Promise<import("#router.js").Page>}
 */
export async function overviewPage(route) {
  const clock = clockOf(route);
  const key = /** @type {const} */ (`${clock}_ns`);
  const runtimes = new Set(summary.processes.map((process) => process.runtime));
  const about = [
    [...runtimes].join(", "),
    summary.processes.length > 1 && plural(summary.processes.length, "process", "processes"),
    runs.length > 1 ? plural(runs.length, "run") : runs[0]?.cpu_model,
    runs[0]?.started_unix_ns && date(runs[0].started_unix_ns),
  ];
  const modules = modulesByTime(totals.busy, clock).map(([module, ns]) => ({
    text: module.label,
    title: module.path,
    href: link("functions", { module: module.index }),
    ns,
  }));
  const threads = summary.threads
    .map((thread, index) => ({
      text: threadLabel(index),
      href: link("flame", { thread: index }),
      ns: thread[key],
    }))
    .filter((_, index) => busyThreads[index]);
  const groups = [
    topGroups("Module", modules, clock, 2 * TOP_GROUPS - Math.min(threads.length, TOP_GROUPS) - 2),
    topGroups("Thread", threads, clock, TOP_GROUPS),
  ];

  const overview = /** @type {Overview} */ ((await readBlock("overview"))[clock]);
  // Where the scope is narrow, or all the code is the program's, the top functions say the same.
  const showsOwn = !narrowed && summary.narrowing !== null && overview.own.length > 0;
  const showsPath = overview.path.length > 0 && !(narrowed && summary.narrowing?.modules);
  const first = showsOwn ? ownFunctions(overview, clock) : topFunctions(clock);
  return {
    title: "Overview",
    content: [
      heading(runs[0]?.command ?? "Profile", about.filter(Boolean).join(" · "), clockSwitch(route)),
      headlineTiles(),
      idleNote(link("flame", { thread: "all" })),
      showsPath
        ? h("div", { class: "columns uneven" }, first, hottestPath(overview, clock))
        : first,
      unevenFunctions(),
      totals.ranIds.length > 0 && flamePreview(clock),
      showsOwn
        ? h(
            "div",
            { class: "columns uneven" },
            topFunctions(clock),
            h("div", { class: "stack fills" }, groups),
          )
        : h("div", { class: "columns" }, groups),
      h("div", { class: "columns" }, runCard(), unmeasuredCard()),
    ],
  };
}
