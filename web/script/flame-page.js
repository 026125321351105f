import { ROOT } from "#calltree.js";
import { h, onKeys } from "#dom.js";
import { duration, percent, share } from "#format.js";
import { flameGraph } from "#flamegraph.js";
import { link, linkWith } from "#router.js";
import { CLOCK_NAMES, scopedTree } from "#scope.js";
import { matcher, searchField } from "#search.js";
import { empty, functionLink, heading, moduleLabel } from "#widgets.js";

/** @param {number} node */
function zoomLink(node) {
  return linkWith({ node: node === ROOT ? null : node, function: null });
}

/**
 * @param {import("#router.js").Route} route
 * @returns {Promise<import("#router.js").Page>}
 */
export async function flamePage(route) {
  const { tree, clock, node: top, controls } = await scopedTree(route);
  const graph = flameGraph(tree, { top, zoomLink });
  const time = (/** @type {number} */ ns) => `${duration(ns)} · ${percent(share(ns, tree.total))}`;
  const matched = h("span", { id: "matched", role: "status" });

  /** @param {string} query */
  function highlight(query) {
    const chosen = query.trim() ? matcher(query) : null;
    graph.highlight(chosen);
    matched.textContent = chosen && `Matches: ${time(tree.timeUnder(top, chosen))}`;
  }
  highlight(route.query.q ?? "");

  onKeys(graph.element, {
    Escape: () => (location.hash = zoomLink(ROOT)),
    o(event) {
      const id = tree.functionOf(graph.frameAt(event)?.node ?? ROOT);
      if (id !== null) location.hash = link(`function/${id}`);
    },
  });

  const id = tree.functionOf(top);
  const { thread, clock: clockParameter } = route.query;
  const treeLink = link("tree", { clock: clockParameter, thread, node: top || null });
  const header = h(
    "header",
    {},
    h(
      "div",
      { class: "line" },
      functionLink(id),
      moduleLabel(id),
      h("span", { id: "zoomed", class: "muted" }, time(tree.inclusive[top])),
    ),
    h(
      "div",
      { class: "aside" },
      matched,
      h("a", { href: treeLink }, "Show in the call tree"),
      top !== ROOT && h("a", { href: zoomLink(ROOT) }, "Reset zoom"),
    ),
  );
  return {
    title: "Flame graph",
    content: [
      heading(
        "Flame graph",
        `Width is inclusive ${CLOCK_NAMES[clock]}, colour is the module. Click a frame to zoom.`,
        searchField("Highlight functions", route.query.q ?? "", highlight).element,
        controls,
      ),
      h(
        "section",
        { class: "card" },
        header,
        tree.total ? graph.element : empty(`There is no ${CLOCK_NAMES[clock]} to show.`),
        graph.cut && empty("The stacks go deeper. Zoom in to see the rest."),
      ),
    ],
  };
}
