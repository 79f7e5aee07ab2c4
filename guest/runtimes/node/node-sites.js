// A place in the program that a stack trace has shown, and the code around it.
/* global hook */
"use strict";

const REACH_BACK = 30000;
const REACH_ON = 3000;
const MOST_SITES = 4096;

// The site's own call has this before its opening parenthesis.
const MARK = "\0";
exports.MARK = MARK;

const LINE_END = /\r\n|[\n\r\u2028\u2029]/g;
const CALLEE = /^(?:(?:new|await)\s+[\w$.]+|[\w$#]*)\s*(?:\?\.)?(?=\()/;
const COMMENT = String.raw`//.*|/\*[^]*?\*/`;
const STRING = String.raw`"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'`;
const TEMPLATE = String.raw`\`(?:\\[^]|[^\`\\])*\``;
const EXPRESSION = String.raw`(?<=[(,=:!&|?] ?)/(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\\n[])+/`;
const OPERATOR = String.raw`=>|[=!]==?|[<>]=|(?:\?\?|\|\||&&|[-+*|^&])=?`;
const REST = String.raw`[\w$#]+|\n|\S`;
const TOKEN = new RegExp([COMMENT, STRING, TEMPLATE, EXPRESSION, OPERATOR, REST].join("|"), "g");

const isWord = (token = "") => /^[\w$#]/.test(token);
exports.isWord = isWord;

// Roughly as JavaScript would split it, and with a semicolon wherever one is implied.
function tokenize(code, tokens = []) {
  let isNewLine = false;
  for (const token of code.match(TOKEN) ?? []) {
    if (token === "\n") isNewLine = true;
    if (token === "\n" || token.startsWith("//") || token.startsWith("/*")) continue;
    const last = tokens.at(-1) ?? ";";
    if (isWord(token) && (last === "}" || (isNewLine && /[\w$)\]"'`]$/.test(last)))) {
      tokens.push(";");
    }
    isNewLine = false;
    if (token[0] !== "`") {
      tokens.push(token);
      continue;
    }
    for (const [, part] of token.matchAll(/\$\{([^}]*)/g)) tokenize(`${part}+`, tokens);
    tokens.push('""');
  }
  return tokens;
}

function offsetOf(text, line, column) {
  LINE_END.lastIndex = 0;
  while (--line > 0) if (!LINE_END.test(text)) return text.length;
  return LINE_END.lastIndex + column - 1;
}

// The file that was read last, for as long as the collector leaves it: a bundle may be large.
let last = new WeakRef({});
function read(file) {
  if (file === "[eval]") return process._eval ?? "";
  if (!file.startsWith("/")) return "";
  const known = last.deref();
  if (known?.file === file) return known.text;
  try {
    // The program may have mocked `fs`. But only that sees into the archives of Yarn's Plug'n'Play.
    const isZipped = process.versions.pnp && file.includes(".zip/");
    const text = isZipped ? require("node:fs").readFileSync(file, "utf8") : hook.addon.read(file);
    last = new WeakRef({ file, text });
    return text;
  } catch {
    return "";
  }
}

// Debian's packages are in /usr/share/nodejs.
function packageOf(file) {
  const folders = file.split("/").slice(0, -1);
  const at = folders.findLastIndex(
    (name, i) => name === "node_modules" || (name === "nodejs" && folders[i - 1] === "share"),
  );
  if (at < 0) return undefined;
  return folders.slice(at + 1, at + (folders[at + 1]?.[0] === "@" ? 3 : 2)).join("/") || undefined;
}

class Site {
  #place;
  #start;
  #facts = new Map();

  constructor(frame) {
    this.url = frame.getFileName() ?? "";
    const isUrl = this.url.startsWith("file:///");
    this.file = isUrl ? decodeURIComponent(this.url.slice(7).replace(/[?#].*/, "")) : this.url;
    this.isNodes = this.url.startsWith("node:");
    this.#place = [frame.getLineNumber(), frame.getColumnNumber()];
    this.#start = [frame.getEnclosingLineNumber(), frame.getEnclosingColumnNumber()];
    this.isTopLevel = `${this.#start}` === "1,1" && !frame.getFunctionName();
    this.package = packageOf(this.file);
    this.owner = this.package ?? (this.file.startsWith("/") ? this.file : "code without a file");
  }

  // The tokens from the start of its function to somewhat after it. Null if there is no call at
  // that place in the file, as when a loader has compiled it.
  tokens() {
    const text = read(this.file);
    const at = offsetOf(text, ...this.#place);
    const callee = CALLEE.exec(text.slice(at, at + 200));
    if (!callee || (isWord(text[at - 1]) && isWord(text[at]))) return null;
    const call = at + callee[0].length;
    const before = text.slice(Math.max(offsetOf(text, ...this.#start), at - REACH_BACK), call);
    const tokens = tokenize(before + MARK + text.slice(call, call + REACH_ON));
    return tokens.includes(MARK) ? tokens : null;
  }

  mentions(word) {
    return read(this.file).includes(word);
  }

  // What `find` says of this site, which it is asked only once.
  fact(find) {
    if (!this.#facts.has(find)) this.#facts.set(find, find(this));
    return this.#facts.get(find);
  }
}

const sites = new Map();

exports.sitesOf = (frames) =>
  frames.map((frame) => {
    const key = `${frame.getPosition()} ${frame.getFileName()}`;
    if (!sites.has(key)) {
      if (sites.size === MOST_SITES) sites.clear();
      sites.set(key, new Site(frame));
    }
    return sites.get(key);
  });
