// Chooses among the forms of a name that src/views/names.c made. The terminal shows the same forms,
// so a name that is copied from here finds its function there too.
import { functions, moduleOf } from "#profile.js";

/** The width of a character of a function's name, with a little to spare. */
export const CHARACTER_PIXELS = 7.6;
/** However much room there is, a longer name is harder to read than its shorter form. */
const MAX_CHARACTERS = 90;

/**
 * The whole name, and then ever shorter forms of it.
 * @param {number} id
 */
export function formsOf(id) {
  return [functions.name[id], ...functions.short_names[id]];
}

/**
 * The longest form that fits, or else the shortest.
 * @param {string[]} forms
 * @param {number} room In characters.
 */
export function fit(forms, room) {
  const limit = Math.min(room, MAX_CHARACTERS);
  return forms.find((form) => form.length <= limit) ?? forms[forms.length - 1];
}

/**
 * For a row that shows the module too, where a Java name need not repeat its package.
 * @param {number} id
 */
export function formsBesideModule(id) {
  const prefix = `${moduleOf(id).path}.`;
  return formsOf(id).map((form) => {
    const rest = form.slice(prefix.length);
    return form.startsWith(prefix) && /^[^(]+\./.test(rest) ? rest : form;
  });
}

/** What each observed line holds. */
const fitted = /** @type {WeakMap<Element, {name: Element, forms: string[], beside: number}>} */ (
  new WeakMap()
);

const observer = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    const line = fitted.get(target);
    if (!line || !contentRect.width) continue;
    const room = contentRect.width / CHARACTER_PIXELS;
    line.name.textContent = fit(line.forms, room - Math.min(line.beside, room / 4));
  }
});

/**
 * Keeps a name in the longest form that fits its line, whatever the window's width.
 * @param {HTMLElement} line Its width must not depend on what it holds.
 * @param {HTMLElement} name
 * @param {string[]} forms
 */
export function keepFitted(line, name, forms) {
  if (forms.length === 1) return;
  const beside = (line.textContent ?? "").length - (name.textContent ?? "").length;
  fitted.set(line, { name, forms, beside: beside + 2 });
  observer.observe(line);
}

/** Forgets the lines of the page that is being replaced. */
export function stopFitting() {
  observer.disconnect();
}
