import { ROOT } from "#calltree.js";
import { chosenTree, CLOCK_NAMES } from "#controls.js";
import { h } from "#dom.js";
import { flameBody, flameKeys, flameSearch, zoomLink } from "#flame-controls.js";
import { lookByModule } from "#flame-look.js";
import { flameGraph } from "#flamegraph.js";
import { timeAndShare } from "#format.js";
import { link } from "#router.js";
import { matcher } from "#search.js";
import { functionLine, heading, moduleLabel } from "#widgets.js";

/**
 * @param {import("#router.js").Route} route
 * @returns {Promise<import("#router.js").Page>}
 */
export async function flamePage(route) {
  const { tree, clock, thread, node: top, controls, note } = await chosenTree(route);
  const graph = flameGraph(tree, { look: lookByModule(tree), top, zoomLink });
  /** @param {number[]} nodes */
  function sum(nodes) {
    const ns = nodes.reduce((all, node) => all + tree.inclusive[node], 0);
    return timeAndShare(ns, tree.total);
  }
  const search = flameSearch(tree, graph, { query: route.query.q ?? "", matcher, sum });

  /** @param {Event} event */
  function openFunction(event) {
    const id = tree.functionOf(graph.frameAt(event)?.node ?? top);
    if (id !== null) location.hash = link(`function/${id}`);
  }

  const id = tree.functionOf(top);
  const header = h(
    "header",
    {},
    functionLine(id, "", moduleLabel(id), h("span", { id: "zoomed", class: "muted" }, sum([top]))),
    h(
      "div",
      { class: "aside" },
      h("a", { href: link("tree", { thread, node: top || null }) }, "Show in the call tree"),
      top !== ROOT && h("a", { href: zoomLink(ROOT) }, "Reset zoom"),
    ),
  );
  return {
    title: "Flame graph",
    keys: { ...flameKeys(graph), o: openFunction },
    content: [
      heading(
        "Flame graph",
        `Width is inclusive ${CLOCK_NAMES[clock]}, colour is the module. Click a frame to zoom.`,
        search.field,
        controls,
      ),
      note,
      h(
        "section",
        { class: "card" },
        header,
        search.status,
        flameBody(tree, graph, CLOCK_NAMES[clock]),
      ),
    ],
  };
}
