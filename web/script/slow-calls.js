// A function's slowest calls: a chart of when they happened, and a small flame graph for each.
import { CallTree, ROOT, mergeThreads } from "#calltree.js";
import { classes, h } from "#dom.js";
import { lookByModule } from "#flame-look.js";
import { flameGraph } from "#flamegraph.js";
import { duration, plural, share, timeAndShare } from "#format.js";
import { fit, formsOf } from "#names.js";
import { summary } from "#profile.js";
import { link } from "#router.js";
import { addTooltips } from "#tooltip.js";
import { card, empty, facts, functionLink } from "#widgets.js";

/** @typedef {import("#details.js").SlowCall} SlowCall */

const TICKS = [0, 0.25, 0.5, 0.75];
const CALLERS_SHOWN = 4;
const MAX_DEPTH = 16;

/**
 * The address of a function's slowest calls, or of those from one latency up to another.
 * @param {number} id
 * @param {{from?: number, to?: number, call?: number}} choice
 */
export function slowLink(id, choice = {}) {
  return link(`function/${id}/slow`, choice);
}

/** @param {SlowCall} call */
function lengthOf(call) {
  return `${call.estimated ? "≈ " : ""}${duration(call.wall_ns)}`;
}

/** @param {SlowCall} call */
function threadOf(call) {
  const { tid, name } = summary.threads[call.thread];
  return `${name ?? "thread"} ${tid}${summary.runs.length > 1 ? ` in run ${call.run}` : ""}`;
}

/**
 * @param {number} id
 * @param {SlowCall[]} calls
 * @param {SlowCall[]} chosen
 */
function timeline(id, calls, chosen) {
  const ends = calls.map((call) => call.start_ns + call.wall_ns);
  const length = summary.runs.reduce(
    (most, run) => Math.max(most, run.elapsed_ns ?? 0),
    ends.reduce((most, end) => Math.max(most, end), 0),
  );
  const longest = calls[0].wall_ns;
  const chart = h(
    "div",
    { class: "moments" },
    TICKS.map((part) =>
      h("span", { class: "tick", style: `left:${part * 100}%` }, duration(part * length)),
    ),
    calls.map((call, index) =>
      h("a", {
        class: classes("moment", chosen.includes(call) && "chosen"),
        href: slowLink(id, { call: index + 1 }),
        "aria-label": `${lengthOf(call)}, at ${duration(call.start_ns)}`,
        "data-call": index,
        style:
          `left:${share(call.start_ns, length) * 100}%;` +
          `width:${share(call.wall_ns, length) * 100}%;` +
          `height:${share(call.wall_ns, longest) * 100}%`,
      }),
    ),
    h("span", { class: "peak", "aria-hidden": "true" }, duration(longest)),
  );
  addTooltips(chart, ".moment", (part) => {
    const call = calls[Number(part.dataset.call)];
    return [
      h("strong", {}, lengthOf(call)),
      facts([
        ["Began at", duration(call.start_ns)],
        ["Thread", threadOf(call)],
        ["Cause", call.cause !== null && fit(formsOf(call.cause), Infinity)],
        ["Wait", call.waits.length > 0 && call.waits[0].brief],
      ]),
    ];
  });
  return h("figure", { class: "latency" }, chart);
}

/**
 * The call's frames as a tree whose root is the call itself.
 * @param {SlowCall} call
 */
function treeOf({ frames, wall_ns }) {
  const callees = frames.slice(1);
  const exclusive = callees.map((frame) => frame.wall_ns);
  /** @type {number[]} */
  const open = [];
  const up = callees.map(({ depth, wall_ns: inclusive }, row) => {
    open[depth] = row;
    if (depth > 1) exclusive[open[depth - 1]] -= inclusive;
    return depth > 1 ? row - open[depth - 1] : 0;
  });
  const zeros = callees.map(() => 0);
  const contexts = {
    up,
    thread: zeros,
    function: callees.map((frame) => frame.function),
    calls: zeros,
    wall_ns: exclusive,
    off_cpu_ns: zeros,
    suspended_ns: zeros,
  };
  const tree = new CallTree(mergeThreads(contexts, null), "wall", [true]);
  tree.inclusive[ROOT] = wall_ns;
  return tree;
}

/**
 * @param {number} id
 * @param {SlowCall} call
 */
function flameOf(id, call) {
  const tree = treeOf(call);
  const functionOf = (/** @type {number} */ node) => tree.functionOf(node) ?? id;
  const forms = (/** @type {number} */ node) => formsOf(functionOf(node));
  const { element } = flameGraph(tree, {
    look: {
      forms,
      paint: lookByModule(tree).paint,
      describe: (node) => [
        h("strong", { class: "function" }, fit(forms(node), Infinity)),
        facts([["From samples", timeAndShare(tree.inclusive[node], call.wall_ns)]]),
      ],
    },
    top: ROOT,
    zoomLink: (node) => link(`function/${functionOf(node)}`),
    maxDepth: MAX_DEPTH,
  });
  // A frame's id would come again in the page's other graphs.
  for (const frame of element.children) frame.removeAttribute("id");
  return element;
}

/**
 * @param {number} id
 * @param {SlowCall} call
 */
function callCard(id, call) {
  const blocked = call.cpu_ns === null ? null : call.wall_ns - call.cpu_ns;
  const callers = call.callers.slice(0, CALLERS_SHOWN);
  /** @type {[string, import("#dom.js").Child][]} */
  const figures = [
    ["CPU", duration(call.cpu_ns)],
    ["Blocked", duration(blocked)],
    ["Garbage collection", !!call.gc_ns && duration(call.gc_ns)],
    ["Also paused by the collector", !!call.stopped_ns && duration(call.stopped_ns)],
    ["Cause", call.cause !== null && functionLink(call.cause)],
    [
      "Called from",
      callers.length > 0 &&
        callers.flatMap((caller, index) => [index > 0 && " ‹ ", functionLink(caller)]),
    ],
  ];
  return card(
    `${lengthOf(call)}, at ${duration(call.start_ns)}`,
    threadOf(call),
    h(
      "dl",
      { class: "figures of-call" },
      figures.map(
        ([label, value]) => value && h("div", {}, h("dt", {}, label), h("dd", {}, value)),
      ),
    ),
    call.waits.map(({ sentence }) => h("p", { class: "call-wait" }, sentence)),
    call.frames.length ? flameOf(id, call) : empty("Too few samples fell in this call."),
  );
}

/**
 * @param {number} id
 * @param {SlowCall[]} calls Slowest first.
 * @param {import("#router.js").Route} route
 */
export function slowCards(id, calls, { query }) {
  const [from, to] = [Number(query.from ?? 0), Number(query.to ?? Infinity)];
  const chosen = calls.filter(
    (call, index) =>
      call.wall_ns >= from && call.wall_ns < to && Number(query.call ?? index + 1) === index + 1,
  );
  const aside =
    chosen.length < calls.length
      ? h("a", { href: slowLink(id) }, `Show all ${calls.length}`)
      : `The slowest ${plural(calls.length, "call")}`;
  return [
    card("When they happened", aside, timeline(id, calls, chosen)),
    ...chosen.map((call) => callCard(id, call)),
  ];
}
