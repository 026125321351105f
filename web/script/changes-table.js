// The functions of two profiles, by the size of their change in one column.
import { changeLines, formsOfRow, rowMatcher } from "#changes.js";
import { columnSwitch } from "#controls.js";
import { classes, find, h, onKeys } from "#dom.js";
import { count, plural } from "#format.js";
import { fit, keepFitted } from "#names.js";
import { paginate } from "#paging.js";
import { link, linkWith, parseRoute } from "#router.js";
import { searchField } from "#search.js";
import { sortByValue } from "#totals.js";
import { badge, choiceLinks, empty, estimatedMark, functionLink, sortLink } from "#widgets.js";

/** @typedef {import("#changes.js").Changes} Changes */
/** @typedef {import("#changes.js").Column} Column */

/**
 * How soon a column gives way as the window narrows, as in the function table.
 * @type {Record<string, number>}
 */
const TIERS = {
  wall_excl_ns: 1,
  wall_incl_ns: 2,
  calls: 2,
  cpu_excl_ns: 3,
  p99_ns: 3,
  instructions: 3,
};

/**
 * @param {Column} column
 * @param {number} index
 */
function changeOf(column, index) {
  const [before, after] = [column.old[index], column.new[index]];
  return before === null || after === null ? null : after - before;
}

/**
 * @param {number[]} indexes
 * @param {Column} column
 * @param {boolean} rising
 */
function bySize(indexes, column, rising) {
  const changes = column.old.map((_, index) => changeOf(column, index));
  return sortByValue(
    indexes,
    changes.map((change) => change && Math.abs(change)),
    rising,
  );
}

/** @param {import("#changes.js").Row} row */
function nameOf(row) {
  const forms = formsOfRow(row);
  const href = row.function !== null && link(`function/${row.function}`);
  const name = h("a", { class: "function", href, title: row.name }, fit(forms, Infinity));
  const first = h("div", { class: "line" }, name, row.estimated && estimatedMark());
  keepFitted(first, name, forms);
  const second = h(
    "div",
    { class: "line" },
    h("span", { class: "module" }, row.module),
    row.type !== "func" && badge(row.type),
    (row.status === "added" || row.status === "removed") && badge(row.status),
  );
  return h("td", { class: "name" }, first, second);
}

/**
 * @param {Changes} changes
 * @param {import("#router.js").Route["query"]} query
 */
export function changesTable({ rows, columns: all, sort, top }, query) {
  const columns = all.filter(
    (column) =>
      column.key === sort || column.old.some((_, index) => changeOf(column, index) !== null),
  );
  const usual = /** @type {Column} */ (columns.find(({ key }) => key === sort));
  const sorted = columns.find(({ key }) => key === query.sort) ?? usual;
  const byName = query.sort === "name";
  const rising = query.order ? query.order === "asc" : byName;
  const sign = query.only === "grew" ? 1 : query.only === "shrank" ? -1 : 0;

  const chosen = [...rows.keys()].filter((index) => rows[index].chosen);
  const asked = top ? bySize(chosen, usual, false).slice(0, top) : chosen;
  const kept = asked.filter((index) => !sign || sign * (changeOf(sorted, index) ?? 0) > 0);
  const indexes = byName
    ? kept.sort((a, b) => rows[a].name.localeCompare(rows[b].name) * (rising ? 1 : -1))
    : bySize(kept, sorted, rising);

  const classOf = (/** @type {Column} */ column) =>
    classes("number", column !== sorted && `tier-${TIERS[column.key] ?? 4}`);
  const order = { key: byName ? "name" : sorted.key, rising };
  const titles = h(
    "tr",
    {},
    h("th", { scope: "col" }, sortLink("name", "Name", order)),
    columns.map((column) =>
      h(
        "th",
        { scope: "col", class: classOf(column), title: column.help },
        sortLink(column.key, column.title, order),
      ),
    ),
  );
  const cellsOf = (/** @type {number} */ index) =>
    columns.map((column) =>
      h("td", { class: classOf(column), "data-key": column.key }, changeLines(column, index)),
    );

  const results = h("section", { class: "card wide paged" });
  const status = h("span", { id: "matched", class: "muted", role: "status" });
  const matcher = rowMatcher(rows);

  /** @param {string} text */
  function show(text) {
    const found = indexes.filter(matcher(text));
    const page = paginate(found, parseRoute().query.page);
    const total = h(
      "tr",
      { class: "total" },
      h("td", { class: "name" }, functionLink(null)),
      cellsOf(rows.length),
    );
    const body = page.rows.map((index) => h("tr", {}, nameOf(rows[index]), cellsOf(index)));
    const grid = h(
      "table",
      { class: classes("rows functions changes", query.columns !== "all" && "tiered") },
      h("thead", {}, titles),
      h("tbody", {}, total, body),
    );
    results.replaceChildren(found.length ? grid : empty("No function matches."), page.pager || "");
    const part = found.length < rows.length ? `${count(found.length)} of ` : "";
    status.textContent = `${part}${plural(rows.length, "function")}`;
  }
  show(query.q ?? "");

  const { field, element } = searchField("Search names and modules", query.q ?? "", show);
  onKeys(field, { Enter: () => find(results, "a.function[href]")?.click() });
  const directions = [
    ["Any change", undefined],
    ["Grew", "grew"],
    ["Shrank", "shrank"],
  ].map(([text = "", only]) => ({
    text,
    href: linkWith({ only, page: null }),
    current: (sign ? query.only : undefined) === only,
  }));
  return {
    controls: [
      status,
      element,
      choiceLinks("switch", "Direction", directions),
      columnSwitch(query),
    ],
    content: [results],
  };
}
