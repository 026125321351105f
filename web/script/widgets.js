// The pieces that pages are made of.
import { classes, h } from "#dom.js";
import { duration, percent, share } from "#format.js";
import { fit, formsBesideModule, keepFitted } from "#names.js";
import { functions, moduleOf } from "#profile.js";
import { link, linkWith } from "#router.js";
import { totals } from "#totals.js";

/** @typedef {import("#dom.js").Child} Child */

const ESTIMATED = "Its calls are exact; its time is estimated from samples";

/**
 * @param {string} title
 * @param {Child} aside What stands at the right of the title.
 * @param {...Child} content
 */
export function card(title, aside, ...content) {
  const header = h("header", {}, h("h2", {}, title), h("div", { class: "aside" }, aside));
  return h("section", { class: "card", "aria-label": title }, header, ...content);
}

/**
 * @param {string} title
 * @param {Child} subtitle
 * @param {...Child} controls
 */
export function heading(title, subtitle, ...controls) {
  return h(
    "div",
    { class: "heading" },
    h("div", {}, h("h1", {}, title), h("p", { class: "subtitle" }, subtitle)),
    h("div", { class: "controls" }, ...controls),
  );
}

/** @param {...([label: string, value: string, detail?: string] | false)} figures */
export function tiles(...figures) {
  const shown = figures.filter((figure) => figure !== false);
  return (
    shown.length > 0 &&
    h(
      "dl",
      { class: "tiles" },
      shown.map(([label, value, detail]) =>
        h("div", {}, h("dt", {}, label), h("dd", {}, value), h("dd", { class: "detail" }, detail)),
      ),
    )
  );
}

/** @param {[label: string, value: Child][]} pairs Those with no value are left out. */
export function facts(pairs) {
  return h(
    "dl",
    { class: "facts" },
    pairs.flatMap(([label, value]) => (value ? [h("dt", {}, label), h("dd", {}, value)] : [])),
  );
}

/** @param {...Child} content */
export function notice(...content) {
  return h("p", { class: "notice", role: "note" }, ...content);
}

/** @param {...Child} content */
export function empty(...content) {
  return h("p", { class: "empty" }, ...content);
}

/**
 * Links of which one is the current view.
 * @param {"tabs" | "switch"} look
 * @param {string} label
 * @param {({text: string, href: string, current: boolean} | false)[]} choices
 */
export function choiceLinks(look, label, choices) {
  return h(
    "nav",
    { class: look, "aria-label": label },
    choices.map((choice, index) => {
      const id = `${label}-${index}`.replaceAll(" ", "-").toLowerCase();
      return (
        choice &&
        h("a", { id, href: choice.href, "aria-current": choice.current && "page" }, choice.text)
      );
    }),
  );
}

/**
 * @param {string[]} titles One that starts with ">" is set right, over numbers. A narrow window
 *     leaves out the columns whose title ends with "?".
 * @param {HTMLElement[]} rows
 */
export function table(titles, rows) {
  const headers = titles.map((title) =>
    h(
      "th",
      { scope: "col", class: title.startsWith(">") && "number" },
      title.replace(/^>|\?$/g, ""),
    ),
  );
  const optional = titles.map((title, index) => title.endsWith("?") && `optional-${index + 1}`);
  return h(
    "div",
    { class: "scrolls" },
    h(
      "table",
      { class: classes("rows", ...optional) },
      h("thead", {}, h("tr", {}, headers)),
      h("tbody", {}, rows),
    ),
  );
}

/**
 * A column's title, which sorts by the column, or reverses the order if it is sorted by already.
 * @param {string} key
 * @param {string} title
 * @param {{key: string, rising: boolean}} order
 */
export function sortLink(key, title, order) {
  const current = key === order.key;
  const href = linkWith({
    sort: key,
    order: current ? (order.rising ? "desc" : "asc") : null,
    page: null,
  });
  const look = classes("sort", current && (order.rising ? "ascending" : "descending"));
  return h("a", { id: `sort-${key}`, href, class: look }, title);
}

/** @param {string} text */
export function numberCell(text) {
  return h("td", { class: classes("number", /^[0–]$/.test(text) && "faint") }, text);
}

/** @param {...Child} content A line that is cut short where it does not fit. */
export function nameCell(...content) {
  return h("td", { class: "name" }, h("div", { class: "line" }, ...content));
}

/** @param {number} fraction */
export function meter(fraction) {
  const width = `width:${Math.min(fraction, 1) * 100}%`;
  return h("span", { class: "meter" }, fraction > 0 && h("span", { style: width }));
}

/**
 * A time with its share of the whole, as a number and a bar.
 * @param {number | null} ns
 * @param {number | null} whole
 */
export function timeCell(ns, whole) {
  const fraction = share(ns, whole);
  return h(
    "td",
    { class: "number" },
    h(
      "span",
      { class: "time" },
      h("span", { class: !ns && "faint" }, duration(ns)),
      meter(fraction),
      h("span", { class: "muted" }, fraction > 0 && percent(fraction)),
    ),
  );
}

/**
 * @param {string} text
 * @param {string} [explanation]
 */
export function badge(text, explanation) {
  return h("span", { class: "badge", title: explanation }, text);
}

export function estimatedMark() {
  return h("span", { class: "estimated", title: ESTIMATED }, "≈");
}

/**
 * What sets a function apart from an ordinary, measured one.
 * @param {number} id
 */
export function functionBadges(id) {
  const refusal = functions.refusal[id];
  return [
    functions.type[id] !== "func" && badge(functions.type[id]),
    refusal !== null && badge("not counted", refusal),
    totals.estimated[id] && estimatedMark(),
  ];
}

/** @param {number | null} id Null is <Total>, which has no page. */
export function functionName(id) {
  return id === null ? "<Total>" : functions.name[id];
}

/**
 * @param {number | null} id
 * @param {string} tab
 */
export function functionLink(id, tab = "") {
  const name = functionName(id);
  if (id === null) return h("span", { class: "function" }, name);
  const href = link(`function/${id}${tab && "/"}${tab}`);
  return h("a", { class: "function", href, title: name }, fit(formsBesideModule(id), Infinity));
}

/** @param {number | null} id */
export function moduleLabel(id) {
  if (id === null) return null;
  const { path, label } = moduleOf(id);
  return h("span", { class: "module", title: path }, label);
}

/**
 * A line that starts with a function's link, which is shortened to leave room for the rest.
 * @param {number | null} id
 * @param {string} tab
 * @param {...Child} rest
 */
export function functionLine(id, tab, ...rest) {
  const name = functionLink(id, tab);
  const line = h("div", { class: "line" }, name, ...rest);
  if (id !== null) keepFitted(line, name, formsBesideModule(id));
  return line;
}

/**
 * @param {number | null} id
 * @param {string} [tab]
 */
export function functionCell(id, tab = "") {
  const line = functionLine(id, tab, moduleLabel(id), id !== null && functionBadges(id));
  return h("td", { class: "name" }, line);
}
