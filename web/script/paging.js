// Long tables show a page of rows at a time.
import { h } from "#dom.js";
import { count } from "#format.js";
import { linkWith, parseIndex } from "#router.js";

const PAGE_ROWS = 100;

/**
 * @template Row
 * @param {Row[]} all
 * @param {string | undefined} wanted The address's `page`, from 1.
 */
export function paginate(all, wanted) {
  const pages = Math.ceil(all.length / PAGE_ROWS);
  const page = parseIndex(wanted, pages + 1) || 1;
  const start = (page - 1) * PAGE_ROWS;
  const rows = all.slice(start, start + PAGE_ROWS);

  /**
   * @param {string} text
   * @param {number} to
   */
  function step(text, to) {
    const leads = to >= 1 && to <= pages && to !== page;
    const href = leads && linkWith({ page: to > 1 ? to : null });
    const id = `page-${text.toLowerCase()}`;
    return h("a", { id, class: "button", href, "aria-disabled": !leads && "true" }, text);
  }

  const pager =
    pages > 1 &&
    h(
      "nav",
      { class: "pager", "aria-label": "Pages" },
      h("span", {}, `${count(start + 1)}–${count(start + rows.length)} of ${count(all.length)}`),
      step("First", 1),
      step("Previous", page - 1),
      step("Next", page + 1),
      step("Last", pages),
    );
  return { rows, pager };
}
