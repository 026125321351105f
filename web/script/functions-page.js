import { columnSwitch, idleNote } from "#controls.js";
import { classes, h, onKeys } from "#dom.js";
import { count, duration, percent, plural, share } from "#format.js";
import { paginate } from "#paging.js";
import { functions, moduleOf, modules, summary } from "#profile.js";
import { parseRoute, link, linkWith, parseIndex } from "#router.js";
import { matcher, searchField } from "#search.js";
import { sortByValue, totals, wholeTotals } from "#totals.js";
import { empty, functionBadges, functionLine, functionLink } from "#widgets.js";
import { heading, moduleLabel, sortLink } from "#widgets.js";

/** @typedef {import("#profile.js").Column} Column */
/**
 * What the table shows: the column that it is sorted by, and the totals of the chosen threads.
 * @typedef {{key: string, rising: boolean, shown: import("#totals.js").Totals}} View
 */

/**
 * How soon a column gives way as the window narrows: tables.css hides the highest tier first. The
 * columns that are not listed are of the highest, and the one that is sorted by always stays.
 * @type {Record<string, number>}
 */
const TIERS = {
  calls: 1,
  wall_excl_ns: 1,
  wall_incl_ns: 1,
  cpu_excl_ns: 2,
  p99_ns: 2,
  suspended_ns: 2,
  instructions: 3,
  // A merged profile has columns of its own, which take the place of these.
  ...(summary.runs.length > 1
    ? { run_min_ns: 3, run_mean_ns: 3, run_max_ns: 3, slowest_run: 3 }
    : { cpu_incl_ns: 3, sys_excl_ns: 3, p50_ns: 3, max_ns: 3 }),
};
const HIGHEST_TIER = 4;

/**
 * @param {string} key
 * @param {View} view
 */
function tierOf(key, view) {
  return key !== view.key && `tier-${TIERS[key] ?? HIGHEST_TIER}`;
}

/** @type {Record<string, (id: number) => string>} */
const TEXT_COLUMNS = {
  name: (id) => functions.name[id],
  module: (id) => moduleOf(id).label,
  type: (id) => functions.type[id],
};

const columns = summary.columns.filter(({ key }) =>
  wholeTotals.metrics[key].some((v) => (key === "suspended_ns" ? v : v !== null)),
);

/**
 * Text rises and numbers fall, unless the address says otherwise.
 * @param {import("#router.js").Route["query"]} query
 * @returns {View}
 */
function viewOf({ sort = "", order, clock, thread }) {
  const usual = clock === "cpu" ? "cpu_excl_ns" : "wall_excl_ns";
  const isText = Object.hasOwn(TEXT_COLUMNS, sort);
  const key = isText || Object.hasOwn(totals.metrics, sort) ? sort : usual;
  const shown = thread === "all" ? totals : totals.busy;
  return { key, rising: order ? order === "asc" : isText, shown };
}

/** @param {View} view */
function sorted({ key, rising, shown: { ranIds, metrics } }) {
  if (!Object.hasOwn(TEXT_COLUMNS, key)) return sortByValue(ranIds, metrics[key], rising);
  const texts = functions.name.map((_, id) => TEXT_COLUMNS[key](id).toLowerCase());
  const sign = rising ? 1 : -1;
  return sortByValue(ranIds, metrics.wall_excl_ns).sort((a, b) =>
    texts[a] === texts[b] ? 0 : texts[a] < texts[b] ? -sign : sign,
  );
}

/** @param {View} view */
function headerRow(view) {
  const direction = view.rising ? "ascending" : "descending";
  return h(
    "tr",
    {},
    h(
      "th",
      { scope: "col", "aria-sort": Object.hasOwn(TEXT_COLUMNS, view.key) && direction },
      Object.keys(TEXT_COLUMNS).map((key) => sortLink(key, key, view)),
    ),
    columns.map(({ key, title, help }) =>
      h(
        "th",
        {
          scope: "col",
          class: classes("number", tierOf(key, view)),
          title: help,
          "aria-sort": key === view.key && direction,
        },
        sortLink(key, title.replace(" ", "\n"), view),
      ),
    ),
  );
}

/**
 * The column that is sorted by also shows shares of the total.
 * @param {Column} column
 * @param {number | null} value
 * @param {View} view
 */
function metricCell({ key, kind }, value, view) {
  const fraction = kind === "id" ? 0 : share(value, view.shown.total[key]);
  const isSorted = key === view.key;
  return h(
    "td",
    {
      class: classes("number", tierOf(key, view), isSorted && "sorted", !value && "faint"),
      style: isSorted && `--share:${fraction}`,
      title: kind === "time" && value !== null && `${count(value)} ns`,
      "data-key": key,
    },
    kind === "time" ? duration(value) : count(value),
    isSorted && fraction > 0 && h("small", {}, percent(fraction)),
  );
}

/** @param {number} id */
function viewLinks(id) {
  /** @type {(shown: boolean, tab: string, text: string) => HTMLElement | false} */
  const tabLink = (shown, tab, text) =>
    shown && h("a", { href: link(`function/${id}/${tab}`) }, text);
  return h(
    "span",
    { class: "views" },
    tabLink(functions.has_source[id], "source", "source"),
    tabLink(functions.has_code[id], "disasm", "asm"),
    tabLink(functions.has_code[id], "full-disasm", "full asm"),
    tabLink(true, "callers", "callers"),
  );
}

/**
 * @param {number} id
 * @param {View} view
 */
function functionRow(id, view) {
  return h(
    "tr",
    {},
    h(
      "td",
      { class: "name" },
      functionLine(id, "", functionBadges(id)),
      h("div", { class: "line" }, moduleLabel(id), viewLinks(id)),
    ),
    columns.map((column) => metricCell(column, view.shown.metrics[column.key][id], view)),
  );
}

/** @param {View} view */
function totalRow(view) {
  return h(
    "tr",
    { class: "total" },
    h("td", { class: "name" }, functionLink(null)),
    columns.map((column) => metricCell(column, view.shown.total[column.key], view)),
  );
}

/**
 * @param {import("#router.js").Route} route
 * @returns {import("#router.js").Page}
 */
export function functionsPage(route) {
  const view = viewOf(route.query);
  const module = parseIndex(route.query.module, modules.length);
  const ids = sorted(view).filter((id) => module === null || moduleOf(id) === modules[module]);
  const results = h("section", { class: "card wide paged" });
  const status = h("span", { id: "matched", role: "status" });

  /** @param {string} query */
  function show(query) {
    const found = ids.filter(matcher(query));
    const { rows, pager } = paginate(found, parseRoute().query.page);
    const body = rows.map((id) => functionRow(id, view));
    const grid = h(
      "table",
      { class: classes("rows functions", route.query.columns !== "all" && "tiered") },
      h("thead", {}, headerRow(view)),
      h("tbody", {}, totalRow(view), body),
    );
    results.replaceChildren(found.length ? grid : empty("No function matches."), pager || "");
    status.replaceChildren(
      found.length < view.shown.ranIds.length ? `${count(found.length)} of ` : "",
      plural(view.shown.ranIds.length, "function"),
    );
    if (module !== null) {
      const everywhere = h("a", { href: linkWith({ module: null, page: null }) }, "All modules");
      status.append(`, in ${modules[module].path} · `, everywhere);
    }
  }
  show(route.query.q ?? "");

  const { field, element } = searchField("Search names and modules", route.query.q ?? "", show);
  const first = () => /** @type {HTMLElement | null} */ (results.querySelector("a.function"));
  onKeys(field, { Enter: () => first()?.click(), ArrowDown: () => first()?.focus() });
  return {
    title: "Functions",
    content: [
      heading("Functions", status, element, columnSwitch(route.query)),
      view.shown !== totals && idleNote(linkWith({ thread: "all", page: null })),
      results,
    ],
  };
}
