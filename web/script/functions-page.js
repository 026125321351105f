import { classes, h, onKeys } from "#dom.js";
import { count, duration, percent, plural, share } from "#format.js";
import { paginate } from "#paging.js";
import { functions, moduleOf, modules, ranIds, sortByMetric, summary } from "#profile.js";
import { parseRoute, link, linkWith, parseIndex } from "#router.js";
import { matcher, searchField } from "#search.js";
import { empty, functionBadges, functionLink, heading, moduleLabel } from "#widgets.js";

/** @typedef {import("#profile.js").Column} Column */
/** @typedef {{key: string, rising: boolean}} Order */

const DEFAULT_SORT = "wall_excl_ns";

/** @type {Record<string, (id: number) => string>} */
const TEXT_COLUMNS = {
  name: (id) => functions.name[id],
  module: (id) => moduleOf(id).label,
  type: (id) => functions.type[id],
};

const columns = summary.columns.filter(({ key }) => functions.metrics[key].some((v) => v !== null));

/**
 * Text rises and numbers fall, unless the address says otherwise.
 * @param {import("#router.js").Route["query"]} query
 * @returns {Order}
 */
function orderOf({ sort = "", order }) {
  const isText = Object.hasOwn(TEXT_COLUMNS, sort);
  const key = isText || Object.hasOwn(functions.metrics, sort) ? sort : DEFAULT_SORT;
  return { key, rising: order ? order === "asc" : isText };
}

/** @param {Order} order */
function sorted({ key, rising }) {
  if (!Object.hasOwn(TEXT_COLUMNS, key)) return sortByMetric(ranIds, key, rising);
  const texts = functions.name.map((_, id) => TEXT_COLUMNS[key](id).toLowerCase());
  const sign = rising ? 1 : -1;
  return sortByMetric(ranIds, DEFAULT_SORT).sort((a, b) =>
    texts[a] === texts[b] ? 0 : texts[a] < texts[b] ? -sign : sign,
  );
}

/** @param {Order} order */
function headerRow(order) {
  const direction = order.rising ? "ascending" : "descending";

  /**
   * @param {string} key
   * @param {string} title
   */
  function sortLink(key, title) {
    const current = key === order.key;
    const reversed = current && (order.rising ? "desc" : "asc");
    const href = linkWith({ sort: key, order: reversed || null, page: null });
    return h("a", { id: `sort-${key}`, href, class: classes("sort", current && direction) }, title);
  }

  return h(
    "tr",
    {},
    h(
      "th",
      { scope: "col", "aria-sort": Object.hasOwn(TEXT_COLUMNS, order.key) && direction },
      Object.keys(TEXT_COLUMNS).map((key) => sortLink(key, key)),
    ),
    columns.map(({ key, title, help }) =>
      h(
        "th",
        { scope: "col", class: "number", title: help, "aria-sort": key === order.key && direction },
        sortLink(key, title.replace(" ", "\n")),
      ),
    ),
  );
}

/**
 * The column that is sorted by also shows shares of the total.
 * @param {Column} column
 * @param {number | null} value
 * @param {Order} order
 */
function metricCell({ key, kind }, value, order) {
  const fraction = share(value, summary.total[key]);
  const isSorted = key === order.key;
  return h(
    "td",
    {
      class: classes("number", isSorted && "sorted", !value && "faint"),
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
  const view = (shown, tab, text) => shown && h("a", { href: link(`function/${id}/${tab}`) }, text);
  return h(
    "span",
    { class: "views" },
    view(functions.has_source[id], "source", "source"),
    view(functions.has_code[id], "disasm", "asm"),
    view(functions.has_code[id], "full-disasm", "full asm"),
    view(true, "callers", "callers"),
  );
}

/**
 * @param {number} id
 * @param {Order} order
 */
function functionRow(id, order) {
  return h(
    "tr",
    {},
    h(
      "td",
      { class: "name" },
      h("div", { class: "line" }, functionLink(id), functionBadges(id)),
      h("div", { class: "line" }, moduleLabel(id), viewLinks(id)),
    ),
    columns.map((column) => metricCell(column, functions.metrics[column.key][id], order)),
  );
}

/** @param {Order} order */
function totalRow(order) {
  return h(
    "tr",
    { class: "total" },
    h("td", { class: "name" }, functionLink(null)),
    columns.map((column) => metricCell(column, summary.total[column.key], order)),
  );
}

/**
 * @param {import("#router.js").Route} route
 * @returns {import("#router.js").Page}
 */
export function functionsPage(route) {
  const order = orderOf(route.query);
  const module = parseIndex(route.query.module, modules.length);
  const ids = sorted(order).filter((id) => module === null || moduleOf(id) === modules[module]);
  const results = h("section", { class: "card wide" });
  const status = h("span", { id: "matched", role: "status" });

  /** @param {string} query */
  function show(query) {
    const found = ids.filter(matcher(query));
    const { rows, pager } = paginate(found, parseRoute().query.page);
    const body = rows.map((id) => functionRow(id, order));
    const grid = h(
      "table",
      { class: "rows functions" },
      h("thead", {}, headerRow(order)),
      h("tbody", {}, totalRow(order), body),
    );
    results.replaceChildren(found.length ? grid : empty("No function matches."), pager || "");
    status.replaceChildren(
      found.length < ranIds.length ? `${count(found.length)} of ` : "",
      plural(ranIds.length, "function"),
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
  return { title: "Functions", content: [heading("Functions", status, element), results] };
}
