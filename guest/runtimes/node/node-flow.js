// Reads from a function's code where the result of one of its calls goes. No heap can tell that at
// a capture: garbage looks alive, and a kept string outlives the buffer that it was made from.
// This is a good guess and no proof, so it serves only for naming.
/* global hook */
"use strict";

const { MARK, isWord } = hook.load("sites");

const MOST_HOPS = 3;
const OPENS = new Set("([{");
const CLOSES = new Set(")]}");
const DECLARES = new Set(["const", "let", "var"]);
const BRANCHES = new Set(["if", "?", "&&", "||", "??", "??=", "||="]);
const BEFORE_BLOCK = new Set([")", "=>", ";", "{", "}", "else", "try", "catch", "finally", "do"]);
// Up to a function that a server will call for as long as it runs.
const BEFORE_HANDLER = new RegExp(
  String.raw`(?:\. (?:get|post|put|all) \( ["']/|\. on \( ["'](?:request|connection)["']|` +
    String.raw`(?:\. use|createServer|setInterval) \()[^;{}]*$`,
);
const isAssignment = (token) => /^(\?\?|\|\||&&|[-+*|^&])?=$/.test(token);

class Flow {
  // It is put into something that outlives the call.
  isStored = false;
  isReturned = false;
  // It is put into an object that the caller gave, which is most often a request.
  isHandedBack = false;
  // A variable has it that an inner function uses.
  isCaptured = false;
  // It is drawn into a buffer that outlives the call, or into one that the caller gave.
  fillsOwn = false;
  fillsCallers = false;
  // The call is made when something has run out, of which the function then takes a part.
  isRefill = false;

  #tokens;
  #isTopLevel;
  #parameters = new Set();
  #locals = new Set();
  // For each token of an inner function, where that begins.
  #innerStart = [];
  #followed = new Set();

  constructor(tokens, isTopLevel, isFill) {
    this.#tokens = tokens;
    this.#isTopLevel = isTopLevel;
    const call = tokens.indexOf(MARK);
    if (!isTopLevel) this.#readDeclarations(call);
    const isUsed = this.#follow(call, 0);
    if (isFill && !isUsed) this.#followArgument(call);
    this.#followCallback(call);
    if (!isTopLevel && this.#runsOnce(call)) this.isStored = true;
    const isPassedOn = this.isReturned && !this.isStored;
    this.isRefill ||= !isTopLevel && !isPassedOn && this.#refills(call);
  }

  // Also cuts the tokens off where the function ends.
  #readDeclarations(call) {
    const tokens = this.#tokens;
    // `list` and `inner` are the depths at which a declaration and an inner function began.
    let [depth, list, inner] = [0, Infinity, Infinity];
    let [isBody, isPattern] = [false, false];
    for (const [at, token] of tokens.entries()) {
      if (!isBody) isBody = depth === 0 && (token === "{" || token === "=>");
      else if (token === "=>" || token === "function") inner = Math.min(inner, depth);
      depth += OPENS.has(token) - CLOSES.has(token);
      if (at > call && (depth < 0 || (depth === 0 && (token === "}" || token === ";")))) {
        tokens.length = at;
        return;
      }
      if (depth < list || (depth === list && token === ";")) list = Infinity;
      if (depth < inner || (depth === inner && (token === ";" || token === ","))) inner = Infinity;
      if (DECLARES.has(token)) list = Math.min(list, depth);
      this.#innerStart[at] = inner === Infinity ? 0 : this.#innerStart[at - 1] || at;
      const last = tokens[at - 1];
      isPattern = isPattern ? depth > list : DECLARES.has(last) && OPENS.has(token);
      const isNew = isPattern
        ? last === "," || last === ":" || OPENS.has(last)
        : DECLARES.has(last) || (last === "," && depth === list);
      // `self = this` is no variable of the call's own.
      const isThis = tokens[at + 2] === "this" && tokens[at + 3] !== ".";
      if (isNew && !isThis) this.#locals.add(token);
      else if (!isBody && at < call && tokens[at + 1] !== "=") this.#parameters.add(token);
    }
  }

  // if (!isSeeded) { generator.seed(randomBytes(16)); isSeeded = true; }
  // if (!cache.has(name)) cache.set(name, randomBytes(16));
  #runsOnce(call) {
    const code = this.#tokens.join(" ");
    const before = this.#tokens.slice(0, call).join(" ");
    const guards = /\bif \( (?:! ([\w$#. ]+) \)(?: \{[^}]*|[^;]*)$|([\w$#. ]+) \) return\b)/g;
    if (/\bif \( ! [\w$#. ]+ has \( [^;{}]*(?:\{[^}]*)?$/.test(before)) return true;
    return [...before.matchAll(guards)].some(([, unless, when]) => {
      const flag = unless ?? when;
      const [root] = flag.split(" ");
      return !this.#locals.has(root) && !this.#parameters.has(root) && code.includes(`${flag} = `);
    });
  }

  // if (at === pool.length) { ... }  return pool[at++];
  // if (!ready.length) ...;  return ready.pop();
  #refills(call) {
    const tokens = this.#tokens;
    const guard = tokens.findLastIndex((each, at) => at < call && /^(if|while)$/.test(each));
    if (guard < 0) return false;
    const body = this.#endOf(guard + 1, ")");
    const end = this.#endOf(body, tokens[body] === "{" ? "}" : ";");
    if (call < body || call >= end) return false;
    const rest = ` ${tokens.slice(end).join(" ")}`;
    const names = tokens.slice(guard + 1, body).join(" ").match(/[\w$#]+(?: \. [\w$#]+)*/g) ?? [];
    return names.some((whole) => {
      const name = whole.replace(/ \. length$/, "");
      if (this.#locals.has(name.split(" ")[0]) || this.#parameters.has(name)) return false;
      const takings = ["+=", "-=", "+ +", "- -", `= ${name}`, ". pop", ". shift", ". splice"];
      const forms = [...takings.map((taking) => `${name} ${taking}`), `+ + ${name}`, `- - ${name}`];
      return forms.some((form) => rest.includes(` ${form} `));
    });
  }

  // Just after the first `last` that is outside all brackets which open from `from` on.
  #endOf(from, last) {
    const tokens = this.#tokens;
    for (let at = from, depth = 0; at < tokens.length; at++) {
      depth += OPENS.has(tokens[at]) - CLOSES.has(tokens[at]);
      if (depth < 0 || (depth === 0 && tokens[at] === last)) return at + 1;
    }
    return tokens.length;
  }

  // Goes outwards from an expression to the start of its statement. True if it is taken.
  #follow(from, hops) {
    const tokens = this.#tokens;
    let [depth, isAfterComma, isTaken, isArgument] = [0, false, false, false];
    let at = from - 1;
    for (; at >= 0; at--) {
      const token = tokens[at];
      if (CLOSES.has(token)) depth++;
      else if (depth > 0) depth -= OPENS.has(token);
      else if (token === ";" || (token === "{" && BEFORE_BLOCK.has(tokens[at - 1]))) break;
      else if (OPENS.has(token)) [isAfterComma, isArgument] = [false, true];
      else if (token === ",") isAfterComma = true;
      else if (token === "return" || token === "yield" || (token === "=>" && !isAfterComma)) {
        // A generator that yields one draw in parts.
        this.isRefill ||= token === "yield" && tokens.lastIndexOf("for", at) > tokens.indexOf(MARK);
        return (this.isReturned = true);
      } else if (!isAfterComma && isAssignment(token)) {
        isTaken = true;
        this.#assign(this.#rootOf(at - 1), at, hops);
      }
    }
    // What a module gives to another's function as it loads is mostly a setting, such as a secret.
    const isGiven = isArgument && !["console", "process", "if"].includes(tokens[at + 1]);
    if (this.#isTopLevel && (isGiven || tokens[at + 1] === "export")) this.isStored = true;
    return isTaken;
  }

  // The `a` of `a.b[c]`, given where that ends.
  #rootOf(end) {
    const tokens = this.#tokens;
    for (let at = end, depth = 0; at >= 0; at--) {
      depth += CLOSES.has(tokens[at]) - OPENS.has(tokens[at]);
      if (depth > 0) continue;
      if (tokens[at] === "{" || DECLARES.has(tokens[at])) break;
      if (isWord(tokens[at]) && tokens[at - 1] !== ".") return tokens[at];
    }
    return null;
  }

  #assign(name, at, hops) {
    if (this.#locals.has(name)) this.#followUses(name, at, hops + 1);
    else if (this.#parameters.has(name)) this.isHandedBack ||= this.#tokens[at - 1] !== name;
    else if (name || this.#isTopLevel) this.isStored = true;
  }

  // True if there are any.
  #followUses(name, from, hops) {
    if (hops > MOST_HOPS || this.#followed.has(name)) return true;
    this.#followed.add(name);
    const tokens = this.#tokens;
    let isUsed = false;
    for (let at = from; (at = tokens.indexOf(name, at + 1)) > 0; ) {
      if (tokens[at - 1] === "." || tokens[at + 1] === "=") continue;
      isUsed = true;
      const start = this.#innerStart[at];
      if (start && !this.#innerStart[from]) {
        this.isCaptured = true;
        const before = tokens.slice(Math.max(start - 32, 0), start).join(" ");
        this.isStored ||= BEFORE_HANDLER.test(before);
      }
      this.#follow(at, hops);
    }
    return isUsed;
  }

  #followArgument(call) {
    const name = this.#tokens[call + 2];
    if (!isWord(name) || name === "new" || name === "Buffer") return;
    const isUsed = this.#followUses(name, call + 2, 1);
    if (this.#parameters.has(name)) this.fillsCallers = true;
    if (this.#parameters.has(name) || this.#locals.has(name)) return;
    this.fillsOwn = true;
    // A buffer that each call fills and then reads holds nothing for later.
    const isAlways = !this.#tokens.slice(0, call).some((token) => BRANCHES.has(token));
    const rest = this.#tokens.slice(call + 2).join(" ");
    const [path] = /^\S+(?: \. \S+)?/.exec(rest);
    const isRead = isUsed && (name !== "this" || rest.includes(` ${path} `));
    if (this.#isTopLevel || !isAlways || !isRead) this.isStored = true;
  }

  // randomBytes(size, (error, bytes) => ...)
  #followCallback(call) {
    const rest = this.#tokens.slice(call, call + 32).join(" ");
    const name = /^\0 \( [^;{]*?, (?:function (?:\w+ )?)?\( \w+ , ([\w$]+) \)/.exec(rest)?.[1];
    if (name) this.#followUses(name, this.#tokens.indexOf(name, call), 1);
  }
}

// Each gives a site's Flow, or null if its code cannot be read.
const reader = (isFill) => (site) => {
  const tokens = site.tokens();
  return tokens && new Flow(tokens, site.isTopLevel, isFill);
};
exports.flowOfResult = reader(false);
exports.flowOfFill = reader(true);
