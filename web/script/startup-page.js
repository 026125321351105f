import { h } from "#dom.js";
import { count, duration, plural } from "#format.js";
import { moduleOf, summary } from "#profile.js";
import { link, linkWith, parseIndex } from "#router.js";
import { card, empty, functionLine, heading, nameCell, numberCell } from "#widgets.js";
import { table, tiles, timeCell } from "#widgets.js";

const TOP_CONSTRUCTORS = 3;

const { libraries, total, before_main_ns, process_count } = summary.startup;

/**
 * @param {import("#profile.js").Initializer} initializer
 * @param {HTMLElement} name
 * @param {string} kind
 */
function row(initializer, name, kind) {
  return h(
    "tr",
    { class: kind },
    name,
    timeCell(initializer.wall_ns, total.wall_ns),
    numberCell(duration(initializer.cpu_ns)),
    numberCell(count(initializer.calls)),
  );
}

/**
 * @param {number} index
 * @param {boolean} whole Whether to show all its constructors.
 */
function libraryRows(index, whole) {
  const library = libraries[index];
  const { path, label } = moduleOf(library.function);
  const shown = library.constructors.slice(0, whole ? undefined : TOP_CONSTRUCTORS);
  const hidden = library.constructors.length - shown.length;
  const name = nameCell(
    h("a", { class: "function", href: link(`function/${library.function}`) }, label),
    h("span", { class: "module" }, path),
  );
  const more = h("a", { href: linkWith({ library: index }) }, `${count(hidden)} more…`);
  return [
    row(library, name, "library"),
    ...shown.map((each) =>
      row(each, h("td", { class: "name" }, functionLine(each.function, "")), "nested"),
    ),
    ...(hidden ? [h("tr", { class: "nested" }, nameCell(more), h("td"), h("td"), h("td"))] : []),
  ];
}

function whyNone() {
  return summary.processes.some((process) => process.runtime === "native")
    ? "No library's initializer ran while this was recorded, as is usual after attaching."
    : "This page is for native programs. In Ruby, Java and Python, the time to load code is in " +
        "the call tree, under the functions that loaded it.";
}

/**
 * @param {import("#router.js").Route} route
 * @returns {import("#router.js").Page}
 */
export function startupPage(route) {
  const opened = parseIndex(route.query.library, libraries.length);
  const rows = libraries.flatMap((_, index) => libraryRows(index, index === opened));
  const processes = plural(process_count, "process", "processes");
  return {
    title: "Start-up",
    content: [
      heading("Start-up", "What the initializers of libraries cost, before main and in dlopen."),
      tiles(
        !!before_main_ns && ["Before main", duration(before_main_ns), `in ${processes}`],
        rows.length > 0 && [
          "Initializers",
          duration(total.wall_ns),
          `${duration(total.cpu_ns)} on CPU`,
        ],
        rows.length > 0 && ["Libraries", count(libraries.length), "with initializers that ran"],
      ),
      card(
        "Library initializers",
        null,
        rows.length
          ? table(["Library and constructors", ">Wall", ">CPU?", ">Calls?"], rows)
          : empty(whyNone()),
      ),
    ],
  };
}
