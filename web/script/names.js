// Shorter forms of long names. Cutting off the end would lose the part that tells them apart.

const LONG = 56;
/** The innermost arguments of a template. Those that are dealt with are in ‹›. */
const TEMPLATE_ARGUMENTS = /(?<=\w)(?<!\boperator)<[^<>]*>/g;

/** @param {string} name */
function withoutTemplateArguments(name) {
  for (let before; before !== name;) {
    before = name;
    name = name.replace(TEMPLATE_ARGUMENTS, "‹›");
  }
  return name.replaceAll("‹›", "<…>");
}

/**
 * For a row of a table, which shows the module too: a Java name need not repeat its package.
 * @param {string} name
 * @param {string} module
 */
export function compactName(name, module) {
  if (name.startsWith(`${module}.`) && /\.[^(]+\./.test(name.slice(module.length))) {
    return name.slice(module.length + 1);
  }
  return name.length > LONG ? withoutTemplateArguments(name) : name;
}

/**
 * Drops template arguments, then parameters, then namespaces from the left, until the name fits.
 * @param {string} name
 * @param {number} room In characters.
 */
export function fittedName(name, room) {
  if (name.length > room) name = withoutTemplateArguments(name);
  if (name.length > room) name = name.replace(/(?<=[\w>])(?<!\boperator)\(.*/, "");
  // These are part of a name: "libz.so.1+0x40", "parse.isra.0", "parse (main.c:9)".
  const scope = /\+0x|\.\d+$|\.cold$/.test(name) ? null : /^[^ ]+?(::|[.#])(?=[\w~<])/;
  while (name.length > room && scope?.test(name)) name = name.replace(scope, "");
  return name;
}
