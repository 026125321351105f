// Colours comments, strings, numbers and keywords. It only wraps text, so a wrong guess is harmless.
import { h } from "#dom.js";

const DOUBLE_QUOTED = /"(?:\\.|[^"\\\n])*"/;
const SINGLE_QUOTED = /'(?:\\.|[^'\\\n])*'/;
const CHARACTER = /'(?:\\[^'\n]*|\\'|[^'\\\n])'/;

/**
 * @param {RegExp} comment
 * @param {RegExp[]} strings
 * @param {string} keywords
 */
function grammar(comment, strings, keywords) {
  const kinds = {
    comment: comment.source,
    string: strings.map((pattern) => pattern.source).join("|"),
    keyword: `(?<![.\\w])(?:${keywords.trim().replace(/\s+/g, "|")})\\b`,
    literal: /\b\d[\w.]*/.source,
  };
  const groups = Object.entries(kinds).map(([kind, pattern]) => `(?<${kind}>${pattern})`);
  return new RegExp(groups.join("|"), "g");
}

const SHARED = "break case class else false for if in return true while ";
const BRACES = grammar(
  /\/\/.*|\/\*[^]*?(?:\*\/|$)/,
  [DOUBLE_QUOTED, CHARACTER],
  `${SHARED} auto bool boolean catch char const constexpr continue default delete do double enum
   extends extern final finally float fn goto impl implements import inline instanceof int interface
   let long loop match mut namespace new null nullptr override private protected pub public short
   signed sizeof static struct switch synchronized template this throw throws try typedef typename
   union unsafe unsigned using virtual void volatile`,
);
const PYTHON = grammar(
  /#.*/,
  [/"""[^]*?"""|'''[^]*?'''/, DOUBLE_QUOTED, SINGLE_QUOTED],
  `${SHARED} False None True and as assert async await continue def del elif except finally from
   global import is lambda nonlocal not or pass raise try with yield`,
);
const RUBY = grammar(
  /#(?!\{).*/,
  [DOUBLE_QUOTED, SINGLE_QUOTED],
  `${SHARED} and begin def do elsif end ensure module next nil not or raise rescue retry self super
   then unless until when yield`,
);

/** @param {string} path */
function grammarOf(path) {
  if (/\.(c|cc|cpp|cxx|h|hh|hpp|tcc|inc|rs|java|kt|go)$|\/c\+\+\//.test(path)) return BRACES;
  if (path.endsWith(".py")) return PYTHON;
  return /\.(rb|rake)$/.test(path) ? RUBY : null;
}

/**
 * Consecutive lines are read together, since a comment or a string may span several.
 * @param {string} path
 * @param {string[]} lines
 * @returns {(Node | string)[][]} The pieces of each line.
 */
export function highlight(path, lines) {
  const text = lines.join("\n");
  const pattern = grammarOf(path);
  /** @type {(Node | string)[][]} */
  const result = [[]];

  /**
   * @param {string} piece
   * @param {string} [kind]
   */
  function add(piece, kind) {
    piece.split("\n").forEach((part, index) => {
      if (index) result.push([]);
      result[result.length - 1].push(kind ? h("span", { class: kind }, part) : part);
    });
  }

  let done = 0;
  for (const match of pattern ? text.matchAll(pattern) : []) {
    add(text.slice(done, match.index));
    add(match[0], Object.entries(match.groups ?? {}).find(([, found]) => found)?.[0]);
    done = match.index + match[0].length;
  }
  add(text.slice(done));
  return result;
}
