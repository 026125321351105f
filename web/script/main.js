// The frame around every page, and which page an address leads to.
import { inlined, wantsInlined } from "#blocks.js";
import { changesPage } from "#changes-page.js";
import { inlineSwitch, scopeSwitch } from "#controls.js";
import { h } from "#dom.js";
import { flamePage } from "#flame-page.js";
import { functionPage } from "#function-page.js";
import { functionsPage } from "#functions-page.js";
import { setPageKeys, showHelp, startKeyboard } from "#keyboard.js";
import { stopFitting } from "#names.js";
import { overviewPage } from "#overview-page.js";
import { summary } from "#profile.js";
import { link, startRouter } from "#router.js";
import { startupPage } from "#startup-page.js";
import { toggleTheme } from "#theme.js";
import { enterScope } from "#totals.js";
import { treePage } from "#tree-page.js";
import { unmeasuredPage } from "#unmeasured-page.js";
import { waitsPage } from "#waits-page.js";
import { heading } from "#widgets.js";

/** @typedef {import("#router.js").Page} Page */
/** @typedef {import("#router.js").Route} Route */

/** The pages of the top bar. A new page is a module and a line here. */
const SECTIONS = [
  ...(summary.has_changes ? [{ path: "changes", text: "Changes", build: changesPage }] : []),
  { path: "", text: "Overview", build: overviewPage },
  { path: "functions", text: "Functions", build: functionsPage },
  { path: "flame", text: "Flame graph", build: flamePage },
  { path: "tree", text: "Call tree", build: treePage },
  { path: "waits", text: "Waits", build: waitsPage },
  { path: "startup", text: "Start-up", build: startupPage },
  { path: "unmeasured", text: "Not measured", build: unmeasuredPage },
];

const command = summary.runs[0]?.command ?? "";
const sectionLinks = SECTIONS.map(({ text }) => h("a", {}, text));
const scope = h("div", { id: "scope" });
const main = h("main", { tabindex: -1 });

/**
 * @param {string} id
 * @param {string} label
 * @param {() => void} action
 */
function iconButton(id, label, action) {
  const button = h("button", { id, class: "icon", title: label, "aria-label": label });
  button.addEventListener("click", action);
  return button;
}

/**
 * @param {string} title
 * @param {string} explanation
 * @returns {Page}
 */
function failurePage(title, explanation) {
  const home = h("a", { href: link("") }, "Go to the overview");
  return { title, content: [heading(title, [`${explanation} `, home])] };
}

/** @param {Route} route */
async function build(route) {
  const [first = ""] = route.path;
  const builder =
    first === "function" ? functionPage : SECTIONS.find((s) => s.path === first)?.build;
  if (wantsInlined() !== inlined) {
    location.reload();
    await new Promise(() => {});
  }
  try {
    stopFitting();
    await enterScope(route);
    const page = await builder?.(route);
    return page ?? failurePage("No such page", "This address is not part of this report.");
  } catch (error) {
    reportError(error);
    return failurePage("This page cannot be shown", String(error));
  }
}

function showScope() {
  scope.replaceChildren(scopeSwitch() || "", inlineSwitch() || "");
}

/**
 * @param {Page} page
 * @param {Route} route
 */
function show({ title, content, keys }, { path: [first = ""] }) {
  const section = first === "function" ? "functions" : first;
  sectionLinks.forEach((a, i) => {
    a.href = link(SECTIONS[i].path);
    a.ariaCurrent = SECTIONS[i].path === section ? "page" : null;
    if (a.ariaCurrent) a.parentElement?.scrollTo(a.offsetLeft - innerWidth / 3, 0);
  });
  showScope();
  setPageKeys(keys);
  document.title = `${title} · ${command} · calltime`;
  main.replaceChildren(h("div", { class: "stack", "data-page": first || "overview" }, ...content));
}

document.getElementById("fallback")?.remove();
document.body.prepend(
  h(
    "header",
    { class: "top" },
    h("a", { class: "brand", href: `#/${SECTIONS[0].path}` }, "calltime"),
    h("nav", { "aria-label": "Pages" }, sectionLinks),
    h("code", { title: command }, command),
    scope,
    iconButton("theme", "Light or dark", toggleTheme),
    iconButton("keys", "Keys", showHelp),
  ),
  main,
);
addEventListener("amend", showScope);
startKeyboard(SECTIONS.map(({ path }) => path));
if (!location.hash) history.replaceState(null, "", link(SECTIONS[0].path));
startRouter(main, build, show);
