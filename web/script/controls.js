// The controls that choose what a page shows: the clock, the threads and the scope.
import { inlined, opensInlined } from "#blocks.js";
import { busyThreads, loadCallTree, ROOT } from "#calltree.js";
import { h } from "#dom.js";
import { duration, plural } from "#format.js";
import { functions, summary, threadLabel } from "#profile.js";
import { link, linkWith, parseIndex, parseRoute } from "#router.js";
import { narrowed } from "#totals.js";
import { choiceLinks } from "#widgets.js";

/** @typedef {import("#router.js").Route} Route */
/** @typedef {import("#calltree.js").Clock} Clock */

/**
 * @param {Route} route
 * @returns {Clock}
 */
export function clockOf(route) {
  return route.query.clock === "cpu" ? "cpu" : "wall";
}

export const CLOCK_NAMES = { wall: "wall time", cpu: "CPU time" };

/** @param {Route} route */
export function clockSwitch(route) {
  const clock = clockOf(route);
  return choiceLinks("switch", "Clock", [
    { text: "Wall", href: linkWith({ clock: null }), current: clock === "wall" },
    { text: "CPU", href: linkWith({ clock: "cpu" }), current: clock === "cpu" },
  ]);
}

/** @param {Route["query"]} query */
export function columnSwitch(query) {
  const all = query.columns === "all";
  return choiceLinks("switch", "Columns", [
    { text: "Main columns", href: linkWith({ columns: null }), current: !all },
    { text: "All", href: linkWith({ columns: "all" }), current: all },
  ]);
}

/** False if the report has only one scope. */
export function scopeSwitch() {
  const { narrowing } = summary;
  if (!narrowing) return false;
  /** @type {(narrow: boolean, text: string) => {text: string, href: string, current: boolean}} */
  const choice = (narrow, text) => {
    const scope = narrow === narrowing.first ? null : narrow ? "narrow" : "all";
    // The two scopes number their nodes differently.
    return {
      text,
      href: linkWith({ scope, node: null, page: null }),
      current: narrow === narrowed,
    };
  };
  return choiceLinks("switch", "Scope", [
    choice(false, "All code"),
    choice(true, narrowing.modules ?? "My code"),
  ]);
}

/** False if the report has no inlined functions. */
export function inlineSwitch() {
  const first = summary.first_inlined;
  if (first === null) return false;
  const inline = inlined === opensInlined ? (inlined ? "off" : "on") : null;
  const [page, id] = parseRoute().path;
  // Nodes are numbered differently on the other side, and some functions are missing there.
  const href =
    page === "function" && Number(id) >= first
      ? link("functions", { inline })
      : linkWith({ inline, node: null, page: null, function: null });
  return choiceLinks("switch", "Inlined functions", [{ text: "Inlined", href, current: inlined }]);
}

const idleThreads = summary.threads.filter((thread) => thread.idle);

/**
 * Says how much is set aside. False if no thread is idle.
 * @param {string} href Where the idle threads are shown too.
 */
export function idleNote(href) {
  const threads = idleThreads.reduce((sum, thread) => sum + thread.count, 0);
  const ns = idleThreads.reduce((sum, thread) => sum + thread.wall_ns, 0);
  return (
    threads > 0 &&
    h(
      "p",
      { id: "idle", class: "muted" },
      `Set aside: ${plural(threads, "thread")} that only idled, with ${duration(ns)} of wall time. `,
      h("a", { href }, "Show all threads"),
    )
  );
}

/**
 * @param {string} chosen A thread's index, "all", or "" for those that are not idle.
 * @param {Clock} clock
 */
function threadMenu(chosen, clock) {
  /** @type {(value: string, text: string) => HTMLElement} */
  const option = (value, text) =>
    h("option", { value: value || "busy", selected: value === chosen && "selected" }, text);
  const menu = h(
    "select",
    { id: "thread", "aria-label": "Thread" },
    idleThreads.length
      ? [option("", "Busy threads"), option("all", "All threads")]
      : option("", "All threads"),
    summary.threads.map((thread, index) => {
      const time = duration(thread[`${clock}_ns`]);
      return option(
        String(index),
        `${threadLabel(index)} · ${time}${thread.idle ? " · idle" : ""}`,
      );
    }),
  );
  menu.addEventListener("change", () => {
    location.hash = linkWith({ thread: menu.value === "busy" ? null : menu.value });
  });
  return menu;
}

/**
 * The tree that an address asks for, its controls, and the node that the address names: by its
 * number, as `node`, or as the slowest one of `function`.
 * @param {Route} route
 */
export async function chosenTree(route) {
  const clock = clockOf(route);
  const one = parseIndex(route.query.thread, summary.threads.length);
  const thread = route.query.thread === "all" ? "all" : String(one ?? "");
  const counts = busyThreads.map((busy, i) => (thread ? thread === "all" || i === one : busy));
  const tree = await loadCallTree(clock, counts);
  const id = parseIndex(route.query.function, functions.name.length);
  const node = parseIndex(route.query.node, tree.size) ?? (id === null ? 0 : tree.slowestNode(id));
  if (id !== null && node === ROOT && !thread && idleThreads.length) {
    // The function that was asked for ran only on idle threads.
    history.replaceState(history.state, "", linkWith({ thread: "all" }));
    return chosenTree({ ...route, query: { ...route.query, thread: "all" } });
  }
  return {
    tree,
    clock,
    thread,
    // A node of another thread gives way to its nearest caller on this one.
    node: tree.path(node).findLast((step) => tree.present[step]) ?? 0,
    controls: [summary.threads.length > 1 && threadMenu(thread, clock), clockSwitch(route)],
    note: !thread && idleNote(linkWith({ thread: "all" })),
  };
}
