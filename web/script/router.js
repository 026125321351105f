// The address after "#" holds all of a view's state, so any view can be linked and Back works.
import { centre, closest, find } from "#dom.js";

/** @typedef {Record<string, string | number | null | undefined>} Parameters */

/**
 * @typedef {object} Route
 * @property {string[]} path
 * @property {Record<string, string | undefined>} query
 */

/**
 * @typedef {object} Page
 * @property {string} title
 * @property {import("#dom.js").Child[]} content
 * @property {Record<string, (event: KeyboardEvent) => unknown>} [keys] They act wherever the focus is.
 */

/** @returns {Route} */
export function parseRoute(address = location.hash) {
  const [path, query] = address.slice(1).split(/\?(.*)/s);
  return {
    path: path.split("/").filter(Boolean),
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

/**
 * The clock, the scope and the inlining carry over from the current address unless they are given.
 * Parameters that are empty or missing are left out.
 * @param {string} path
 * @param {Parameters} parameters
 */
export function link(path, parameters = {}) {
  const query = new URLSearchParams();
  const { clock, scope, inline } = parseRoute().query;
  const all = /** @type {Parameters} */ ({ clock, scope, inline, ...parameters });
  for (const [name, value] of Object.entries(all)) {
    if (value || value === 0) query.set(name, String(value));
  }
  return `#/${path}${query.toString() && "?"}${query}`;
}

/**
 * A link to the current view with some parameters changed.
 * @param {Parameters} changes
 */
export function linkWith(changes, address = location.hash) {
  const { path, query } = parseRoute(address);
  return link(path.join("/"), { ...query, ...changes });
}

let wantedFocus = "";

/**
 * @param {string} address
 * @param {string} focus The id of the element that gets the focus there.
 */
export function go(address, focus = "") {
  wantedFocus = focus;
  location.hash = address;
}

/**
 * Notes a change that the view has drawn already, without a step in the history. The view's links
 * to itself carry the change along, except those of class `fixed`. An `amend` event tells the rest.
 * @param {Parameters} changes
 */
export function amend(changes) {
  history.replaceState(history.state, "", linkWith(changes));
  const own = CSS.escape(`#/${parseRoute().path.join("/")}`);
  for (const a of document.querySelectorAll(
    `main a:not(.fixed):is([href="${own}"], [href^="${own}?"])`,
  )) {
    a.setAttribute("href", linkWith(changes, a.getAttribute("href") ?? ""));
  }
  dispatchEvent(new Event("amend"));
}

/**
 * An index from an address, which anyone may have edited.
 * @param {string | undefined} text
 * @param {number} length
 */
export function parseIndex(text, length) {
  return text && /^\d+$/.test(text) && Number(text) < length ? Number(text) : null;
}

/** Where each entry of the history was scrolled to, and what had the focus. */
const places = /** @type {Map<number, {scroll: number, focus: string}>} */ (new Map());

function currentPlace() {
  return { scroll: scrollY, focus: document.activeElement?.id ?? "" };
}

/**
 * Draws the current address now and whenever it changes. An element of class `target` is brought
 * into view, and so is the top of a table of class `paged` whose page was turned. Otherwise a change
 * of parameters alone keeps the user's place.
 * @param {HTMLElement} main Holds the page.
 * @param {(route: Route) => Promise<Page>} build
 * @param {(page: Page, route: Route) => void} show
 */
export function startRouter(main, build, show) {
  let shown = { entry: 0, path: "", page: "" };
  let latest = 0;

  async function draw() {
    const request = ++latest;
    const route = parseRoute();
    const before = currentPlace();
    places.set(shown.entry, before);
    if (!history.state) history.replaceState(Math.random(), "");

    main.ariaBusy = "true";
    const page = await build(route);
    if (request !== latest) return;
    show(page, route);
    main.ariaBusy = "false";

    const path = route.path.join("/");
    const target = find(main, ".target");
    const place = places.get(history.state) ?? (path === shown.path && !target ? before : null);
    const turned = !places.has(history.state) && (route.query.page ?? "") !== shown.page;
    shown = { entry: history.state, path, page: route.query.page ?? "" };
    scrollTo(0, place?.scroll ?? 0);
    if (place && turned) find(main, ".paged")?.scrollIntoView({ block: "start" });
    if (!place) centre(target);
    const focused = document.getElementById(wantedFocus || (place?.focus ?? ""));
    (focused ?? target ?? main).focus({ preventScroll: true });
    wantedFocus = "";
  }

  history.scrollRestoration = "manual";
  addEventListener("hashchange", draw);
  // Following a loop's branch a second time changes no address.
  main.addEventListener("click", (event) => {
    if (closest(event, "a")?.getAttribute("href") !== location.hash) return;
    centre(find(main, ".target"));
  });
  draw();
}
