// Finds functions by the words of their name and module.
import { h, onKeys } from "#dom.js";
import { functions, moduleOf } from "#profile.js";
import { amend } from "#router.js";

/** @type {string[] | undefined} */
let lowered;

/**
 * A function matches if it has every word, in any case and order.
 * @param {string} query
 * @returns {(id: number) => boolean}
 */
export function matcher(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return () => true;
  const texts = (lowered ??= functions.name.map((name, id) =>
    `${name} ${moduleOf(id).label}`.toLowerCase(),
  ));
  return (id) => words.every((word) => texts[id].includes(word));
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
