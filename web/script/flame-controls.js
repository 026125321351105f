// What the pages with a whole flame graph share: zooming, searching and the keys.
import { ROOT } from "#calltree.js";
import { h } from "#dom.js";
import { plural } from "#format.js";
import { linkWith } from "#router.js";
import { searchField } from "#search.js";
import { empty } from "#widgets.js";

/** @typedef {import("#flamegraph.js").FlameGraph} FlameGraph */

/** @param {number} node */
export function zoomLink(node) {
  return linkWith({ node: node === ROOT ? null : node, function: null });
}

/**
 * The graph, or what to say in its place, and a hint if it is too deep to be drawn whole.
 * @param {import("#calltree.js").CallTree} tree
 * @param {FlameGraph} graph
 * @param {string} what It shows, such as "CPU time".
 */
export function flameBody(tree, graph, what) {
  return [
    tree.total ? graph.element : empty(`There is no ${what} to show.`),
    graph.cut && empty("The stacks go deeper. Zoom in to see the rest."),
  ];
}

/**
 * A field that highlights functions, and a line that says what it found.
 * @param {import("#calltree.js").CallTree} tree
 * @param {FlameGraph} graph
 * @param {object} options
 * @param {string} options.query
 * @param {(query: string) => (id: number) => boolean} options.matcher
 * @param {(nodes: number[]) => string} options.sum Describes the time of the nodes that match.
 */
export function flameSearch(tree, graph, { query, matcher, sum }) {
  const status = h("p", { id: "matched", class: "found", role: "status" });

  /** @param {string} text */
  function highlight(text) {
    const { matches, hidden } = graph.highlight(text.trim() ? matcher(text) : null);
    status.replaceChildren();
    if (!text.trim()) return;
    status.append(matches.length ? `Matches: ${sum(matches)}` : "No function here matches.");
    if (!hidden.length) return;
    const widest = hidden.reduce((a, b) => (tree.inclusive[b] > tree.inclusive[a] ? b : a));
    status.append(
      `. Too narrow to draw: ${plural(hidden.length, "match", "matches")}, below the underlined frames. `,
      h("a", { href: zoomLink(widest) }, "Zoom to the widest"),
    );
  }
  highlight(query);
  return { field: searchField("Highlight functions", query, highlight).element, status };
}

/**
 * Until a frame has the focus, an arrow gives it to the widest.
 * @param {FlameGraph} graph
 */
export function flameKeys(graph) {
  const arrows = ["ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight"];
  return {
    ...Object.fromEntries(arrows.map((key) => [key, graph.focus])),
    Escape: () => (location.hash = zoomLink(ROOT)),
  };
}
