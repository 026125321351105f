import { h } from "#dom.js";
import { count, duration, plural } from "#format.js";
import { paginate } from "#paging.js";
import { functions, refusedIds, summary } from "#profile.js";
import { linkWith, parseRoute } from "#router.js";
import { searchField, searchTextOf, textMatcher } from "#search.js";
import { narrowed, sortByValue, totals } from "#totals.js";
import { card, empty, functionLine, heading, moduleLabel, numberCell, table } from "#widgets.js";

/** The functions in the scope whose calls could not be counted. */
export function refusedInScope() {
  return refusedIds.filter((id) => !narrowed || functions.kept[id]);
}

/**
 * How many functions have each reason, the commonest first.
 * @param {number[]} ids
 */
export function refusalsByReason(ids) {
  const reasons = /** @type {Map<string, number>} */ (new Map());
  for (const id of ids) {
    const reason = functions.refusal[id] ?? "";
    reasons.set(reason, (reasons.get(reason) ?? 0) + 1);
  }
  return [...reasons].sort((a, b) => b[1] - a[1]);
}

/**
 * The notes of the recording, each once, and then `more`. Null if there are none.
 * @param {string[]} more
 */
export function noteList(more = []) {
  const texts = [...new Set(summary.notes), ...more];
  const items = texts.map((text) => h("li", {}, text));
  return items.length ? h("ul", { class: "notes" }, items) : null;
}

/** @param {number} id */
function refusalRow(id) {
  return h(
    "tr",
    {},
    h("td", { class: "name" }, functionLine(id, "", moduleLabel(id))),
    h("td", { class: "reason" }, functions.refusal[id]),
    numberCell(duration(totals.metrics.wall_excl_ns[id])),
  );
}

/**
 * @param {import("#router.js").Route} route
 * @returns {import("#router.js").Page}
 */
export function unmeasuredPage(route) {
  const ids = sortByValue(refusedInScope(), totals.metrics.wall_excl_ns);
  const results = h("div", { class: "paged" });

  /** @param {string} query */
  function show(query) {
    const matches = textMatcher(query);
    const found = ids.filter((id) =>
      matches(`${searchTextOf(id)} ${functions.refusal[id]?.toLowerCase()}`),
    );
    const { rows, pager } = paginate(found, parseRoute().query.page);
    const grid = table(["Function", "Reason", ">Sampled time?"], rows.map(refusalRow));
    results.replaceChildren(rows.length ? grid : empty("No function matches."), pager || "");
  }
  show(route.query.q ?? "");

  const notes = noteList();
  const reasons = refusalsByReason(ids).map(([reason, functionCount]) =>
    h(
      "tr",
      {},
      h(
        "td",
        { class: "reason" },
        h("a", { class: "fixed", href: linkWith({ q: reason, page: null }) }, reason),
      ),
      numberCell(count(functionCount)),
    ),
  );
  return {
    title: "Not measured",
    content: [
      heading(
        "Not measured",
        ids.length
          ? `The calls of ${plural(ids.length, "function")} could not be counted. They ran unchanged.`
          : "No function was refused.",
        ids.length > 0 &&
          searchField("Search names, modules and reasons", route.query.q ?? "", show).element,
      ),
      notes && card("Notes", null, notes),
      ids.length > 0 && [
        card("Reasons", null, table(["Reason", ">Functions"], reasons)),
        card("Functions", null, results),
      ],
    ],
  };
}
