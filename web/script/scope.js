// Which clock and which thread the flame graph and the call tree show.
import { loadCallTree } from "#calltree.js";
import { h } from "#dom.js";
import { duration } from "#format.js";
import { functions, summary, threadLabel } from "#profile.js";
import { linkWith, parseIndex } from "#router.js";
import { choiceLinks } from "#widgets.js";

/** @typedef {import("#router.js").Route} Route */

/**
 * @param {Route} route
 * @returns {import("#calltree.js").Clock}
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

/**
 * @param {number | null} chosen
 * @param {import("#calltree.js").Clock} clock
 */
function threadMenu(chosen, clock) {
  const options = summary.threads.map((thread, index) =>
    h(
      "option",
      { value: index, selected: index === chosen && "selected" },
      `${threadLabel(index)} · ${duration(thread[`${clock}_ns`])}`,
    ),
  );
  const menu = h(
    "select",
    { id: "thread", "aria-label": "Thread" },
    h("option", { value: "all" }, "All threads"),
    options,
  );
  menu.addEventListener("change", () => {
    location.hash = linkWith({ thread: menu.value === "all" ? null : menu.value });
  });
  return menu;
}

/**
 * The tree that an address asks for, its controls, and the node that the address names: by its
 * number, as `node`, or as the slowest one of `function`.
 * @param {Route} route
 */
export async function scopedTree(route) {
  const clock = clockOf(route);
  const thread = parseIndex(route.query.thread, summary.threads.length);
  const tree = await loadCallTree(clock, thread);
  const id = parseIndex(route.query.function, functions.name.length);
  const node = parseIndex(route.query.node, tree.size) ?? (id === null ? 0 : tree.slowestNode(id));
  return {
    tree,
    clock,
    // A node of another thread gives way to its nearest caller on this one.
    node: tree.path(node).findLast((step) => tree.present[step]) ?? 0,
    controls: [summary.threads.length > 1 && threadMenu(thread, clock), clockSwitch(route)],
  };
}
