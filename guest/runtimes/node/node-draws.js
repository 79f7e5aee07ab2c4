// Finds out who draws. That takes a stack trace, which costs several draws, so each size has an
// allowance. Its first draws are traced, and so are those after a module has begun to load, or
// after a restore. The others are traced as long as that takes under 1% of the time.
/* global hook */
"use strict";

// From unclone.h.
const UNCOVERED = 4;
const FREE_TRACES = 32;
const TIME_FOR_EACH_TRACE = 100;
const FRAMES = 16;
const LARGEST_TOKEN = 64;
const GROUPS = ["$1", "$2", "$3", "$4", "$5", "$6", "$7", "$8", "$9"];
// Tests replace the other clocks.
const { uptime } = process;

class Allowance {
  static spent = 0;
  free = FREE_TRACES;
  epoch = 0;
  wasSpent = false;
  notBefore = 0;

  takeFree() {
    const epoch = hook.modules + hook.restores();
    if (epoch !== this.epoch) {
      this.epoch = epoch;
      this.free = Math.max(this.free, FREE_TRACES);
    }
    return this.free > 0 && this.free-- > 0;
  }

  isDue() {
    return uptime() >= this.notBefore;
  }

  // All sizes that have used up their free traces share the 1%.
  pay(start) {
    if (!this.wasSpent) Allowance.spent++;
    this.wasSpent = true;
    const now = uptime();
    // The thread may have been frozen meanwhile.
    this.notBefore = now + Math.min((now - start) * TIME_FOR_EACH_TRACE * Allowance.spent, 1);
  }
}

// No assignment: the program may have put a setter there.
function withErrorSetting(name, value, action) {
  const before = Object.getOwnPropertyDescriptor(Error, name);
  Object.defineProperty(Error, name, { value, configurable: before?.configurable ?? true });
  try {
    return action();
  } finally {
    if (before) Object.defineProperty(Error, name, before);
    else delete Error[name];
  }
}

// The frames of the code that called `entry`, innermost first.
function trace(entry) {
  const capture = () => {
    const holder = {};
    Error.captureStackTrace(holder, entry);
    return holder.stack;
  };
  const limited = () => withErrorSetting("stackTraceLimit", FRAMES, capture);
  const all = withErrorSetting("prepareStackTrace", (_error, frames) => frames, limited);
  return all.filter((frame) => {
    const file = frame.getFileName();
    // These only pass a call on, as Array's map and util's promisify do.
    if (file === "node:crypto" || file === "node:internal/util") return false;
    return frame.getLineNumber() !== null;
  });
}

// Every match sets RegExp.$1 and its like, which the program may be about to read. Only a match
// can set them back: one of the same stretch of the same text, with groups that find the same.
function keepingLastMatch(action) {
  const { input, lastMatch, leftContext } = RegExp;
  const groups = GROUPS.map((name) => RegExp[name]);
  try {
    action();
  } finally {
    if (RegExp.input !== input || RegExp.lastMatch !== lastMatch) {
      const start = leftContext.length;
      const finders = groups.slice(0, groups.findLastIndex(Boolean) + 1).map((group) => {
        const [at, same] = [input.indexOf(group, start), `([^]{${group.length}})`];
        if (at >= 0) return `(?=[^]{${at - start}}${same})`;
        return `(?<=(?=${same})[^]{${start - input.lastIndexOf(group)}})`;
      });
      const again = new RegExp(`${finders.join("")}[^]{${lastMatch.length}}`, "y");
      again.lastIndex = start;
      again.test(input);
    }
  }
}

// Tells the next captures why the process is not covered, for as long as the result is kept.
exports.noteGap = (why) => hook.addon.register(Buffer.from(why), UNCOVERED);

let unseen;
function reportUnseen() {
  unseen ??= exports.noteGap("a draw of random bytes could not be traced");
}

// A draw has:
//   size        in bytes
//   bytes       unless they are an ID's, or are yet to come
//   isFill      the caller gave them to be filled
//   before      the count of restores before they were drawn
//   mayBeKnown  one of node-libraries.js draws in this way
//   sites       who called, innermost first
// A library's renewal may add `mustSeeNext`, to have every draw of this size traced, and
// `whenDrawn`, to get bytes that are yet to come.
function examine(entry, draw) {
  const look = () => {
    draw.sites = hook.load("sites").sitesOf(trace(entry));
    if (draw.sites.length === 0) return;
    if (!draw.mayBeKnown || !hook.load("libraries").renew(draw)) hook.load("holders").judge(draw);
  };
  hook.attempt(() => keepingLastMatch(look), reportUnseen);
}

function watcher(isFill) {
  const allowances = [];
  return (entry, bytes, size, before) => {
    if (!(size >= 1)) return;
    const index = size <= LARGEST_TOKEN ? size | 0 : LARGEST_TOKEN + 1 + ((size | 0) % 251);
    const allowance = (allowances[index] ??= new Allowance());
    const isFree = allowance.takeFree();
    if (!isFree && !allowance.isDue()) return;
    const start = uptime();
    const mayBeKnown = isFill || size === 5 || size === 4096;
    const draw = { bytes, size, isFill, before, mayBeKnown };
    examine(entry, draw);
    if (draw.mustSeeNext) allowance.free = Infinity;
    if (!isFree) allowance.pay(start);
    return draw;
  };
}

const noticeFill = watcher(true);
exports.noticeFill = (entry, bytes, before) => noticeFill(entry, bytes, bytes.byteLength, before);
exports.noticeBytes = watcher(false);

// An ID from a batch is so cheap that even a look at the clock would show.
const ids = new Allowance();
exports.noticeId = (entry, mayBeKnown = false) => {
  if (ids.takeFree()) examine(entry, { size: 16, mayBeKnown });
};
