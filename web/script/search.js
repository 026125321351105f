// Finds functions by the words of their name, module and type.
import { h, onKeys } from "#dom.js";
import { formsOf } from "#names.js";
import { functionIds, functions, moduleOf } from "#profile.js";
import { amend } from "#router.js";

/**
 * A text matches if it has every word, in any case and order. The dots that stand for part of a
 * shortened name part words too, so a name that is copied from any view finds its function.
 * @param {string} query
 * @returns {(lowerCaseText: string) => boolean}
 */
export function textMatcher(query) {
  const words = query
    .toLowerCase()
    .split(/\s+|\.\.\.|…/)
    .filter(Boolean);
  return (text) => words.every((word) => text.includes(word));
}

/**
 * All that a function can be found by, in lower case.
 * @param {string[]} forms
 * @param {string} module
 * @param {string} type
 */
export function searchText(forms, module, type) {
  return [...forms, module, type === "func" ? "" : type].join(" ").toLowerCase();
}

/** @type {string[] | undefined} */
let texts;

/** @param {number} id */
export function searchTextOf(id) {
  texts ??= functionIds.map((each) =>
    searchText(formsOf(each), moduleOf(each).label, functions.type[each]),
  );
  return texts[id];
}

/**
 * @param {string} query
 * @returns {(id: number) => boolean}
 */
export function matcher(query) {
  if (!query.trim()) return () => true;
  const matches = textMatcher(query);
  return (id) => matches(searchTextOf(id));
}

/**
 * A field that keeps its text in the address, as `q`.
 * @param {string} label
 * @param {string} query
 * @param {(query: string) => void} changed
 */
export function searchField(label, query, changed) {
  const field = h("input", {
    id: "search",
    type: "search",
    value: query,
    placeholder: label,
    "aria-label": label,
    autocomplete: "off",
    spellcheck: "false",
  });
  field.addEventListener("input", () => {
    amend({ q: field.value, page: null });
    changed(field.value);
  });
  onKeys(field, { Escape: () => field.blur() });
  return { field, element: h("label", { class: "search" }, field, h("kbd", {}, "/")) };
}
