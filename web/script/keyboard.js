// The keys that work on every page, and the dialog that lists all keys.
import { centre, find, h, runKey } from "#dom.js";
import { go, link } from "#router.js";
import { toggleTheme } from "#theme.js";

/** @type {[keys: string[], meaning: string][]} */
const KEYS = [
  [["1", "…", "9"], "Go to a page, by its place in the top bar"],
  [["/"], "Search"],
  [["j", "k"], "Next and previous function, or hot line"],
  [["[", "]"], "Previous and next tab of a function"],
  [["←", "↑", "↓", "→"], "Move in the flame graph and the call tree"],
  [["Enter"], "Follow a link, or zoom to a frame"],
  [["o"], "Open the function of a frame"],
  [["Esc"], "Reset the zoom"],
  [["m"], "All code, or only the program's own"],
  [["t"], "Light or dark"],
  [["?"], "This list"],
];

const help = h(
  "dialog",
  { "aria-label": "Keys" },
  h("h2", {}, "Keys"),
  h(
    "dl",
    { class: "facts" },
    KEYS.flatMap(([keys, meaning]) => [
      h(
        "dt",
        {},
        keys.map((key) => (key === "…" ? key : h("kbd", {}, key))),
      ),
      h("dd", {}, meaning),
    ]),
  ),
  h("form", { method: "dialog" }, h("button", { class: "button" }, "Close")),
);

export function showHelp() {
  help.showModal();
}

/** @param {string} selector */
function all(selector) {
  return /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);
}

/** @param {1 | -1} direction */
function stepRow(direction) {
  const from = document.activeElement ?? document.body;
  const side = direction > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const stops = all('td a.function:not([tabindex]), .row.hot, main [tabindex="0"]');
  const stop = stops
    .filter((each) => from.compareDocumentPosition(each) & side && !each.contains(from))
    .at(direction > 0 ? 0 : -1);
  stop?.focus({ preventScroll: true });
  if (stop?.matches(".hot")) centre(stop);
  else stop?.scrollIntoView({ block: "nearest" });
}

/** @param {1 | -1} direction */
function stepTab(direction) {
  const tabs = all(".tabs a");
  tabs[tabs.findIndex((tab) => tab.ariaCurrent) + direction]?.click();
}

function search() {
  const field = find(document, "#search");
  if (!(field instanceof HTMLInputElement)) return go(link("functions"), "search");
  field.focus();
  field.select();
}

/** @type {import("#router.js").Page["keys"]} */
let pageKeys;

/** @param {import("#router.js").Page["keys"]} keys Those of the page that is shown. */
export function setPageKeys(keys) {
  pageKeys = keys;
}

/** @param {string[]} pages The paths that the digits lead to. */
export function startKeyboard(pages) {
  document.body.append(help);
  const everywhere = {
    ...Object.fromEntries(pages.map((page, i) => [i + 1, () => go(link(page))])),
    "/": search,
    j: () => stepRow(1),
    k: () => stepRow(-1),
    "[": () => stepTab(-1),
    "]": () => stepTab(1),
    m: () => find(document, "#scope a:not([aria-current])")?.click(),
    t: toggleTheme,
    "?": showHelp,
  };
  addEventListener("keydown", (event) => {
    if (!help.open) runKey(event, { ...everywhere, ...pageKeys });
  });
}
