// Builds elements. A string is always inserted as text, so nothing from a profile becomes markup.

/** @typedef {Node | string | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */
/** @typedef {Record<string, string | number | false | null | undefined>} Attributes */

/**
 * Attributes and children that are false or missing are left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value || value === 0) element.setAttribute(name, String(value));
  }
  for (const child of children.flat()) {
    if (child) element.append(child);
  }
  return element;
}

/**
 * Joins the class names that are not false.
 * @param {...(string | false | null | undefined)} names
 */
export function classes(...names) {
  return names.filter(Boolean).join(" ");
}

/**
 * The nearest element around an event's target that matches.
 * @param {Event} event
 * @param {string} selector
 * @returns {HTMLElement | null}
 */
export function closest(event, selector) {
  return event.target instanceof Element ? event.target.closest(selector) : null;
}

/**
 * @param {ParentNode} parent
 * @param {string} selector
 * @returns {HTMLElement | null}
 */
export function find(parent, selector) {
  return parent.querySelector(selector);
}

/** @typedef {Record<string, (event: KeyboardEvent) => unknown>} KeyActions */

/**
 * Calls the action of the key that was pressed. Keys with a modifier are the browser's, and those
 * typed into a field are the field's.
 * @param {KeyboardEvent} event
 * @param {KeyActions} actions
 */
export function runKey(event, actions) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  const field = closest(event, "input, select");
  if (!Object.hasOwn(actions, event.key) || (field && field !== event.currentTarget)) return;
  event.preventDefault();
  actions[event.key](event);
}

/**
 * @param {HTMLElement} element
 * @param {KeyActions} actions
 */
export function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => runKey(event, actions));
}

/**
 * Scrolls an element to the middle of the window. Firefox's `scrollIntoView` does nothing for a row
 * in a part of a listing that it has not drawn yet, though it knows where the row is.
 * @param {Element | null} element
 */
export function centre(element) {
  if (element) scrollBy(0, element.getBoundingClientRect().top - innerHeight / 2);
}
