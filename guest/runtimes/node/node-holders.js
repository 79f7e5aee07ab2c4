// Names whoever has drawn random bytes and may still hold them. No code runs at a capture, so each
// name is noted at the draw, and taken back once its site has shown that it draws for every use.
/* global hook */
"use strict";

const { noteGap } = hook.load("draws");
const { flowOfFill, flowOfResult } = hook.load("flow");

const MOST_NAMES = 24;
const LARGEST_KEY = 32;
const LARGEST_TOKEN = 64;
// In so many turns of the event loop, as one loop may draw one value in many steps.
const AGAIN_AND_AGAIN = 3;

const notes = new Map();
let overflow;

// Returns what takes the note back.
function note(text) {
  if (!notes.has(text) && notes.size === MOST_NAMES) {
    overflow ??= noteGap("further modules have drawn random bytes, and may still hold them");
    return () => {};
  }
  if (!notes.has(text)) notes.set(text, { handle: noteGap(text), count: 0 });
  const entry = notes.get(text);
  entry.count++;
  return () => {
    if (--entry.count > 0) return;
    hook.addon.withdraw(entry.handle);
    notes.delete(text);
  };
}
exports.note = note;

let turn = 0;
let isTurnEnding = false;
function currentTurn() {
  if (!isTurnEnding) {
    isTurnEnding = true;
    Promise.resolve().then(() => {
      isTurnEnding = false;
      turn++;
    });
  }
  return turn;
}

class Holder {
  #takeBack;
  #turn = -1;
  #turns = 0;
  #isPool = false;

  // A pool is filled again and again too, and holds bytes all the while.
  count(text, isPool) {
    this.#isPool ||= isPool;
    const now = currentTurn();
    if (now !== this.#turn) this.#turns++;
    this.#turn = now;
    if (this.#isPool || this.#turns < AGAIN_AND_AGAIN) {
      this.#takeBack ??= note(text);
    } else {
      this.#takeBack?.();
      this.#takeBack = undefined;
    }
  }
}
const makeHolder = () => new Holder();

// The last site that the bytes reach on their way out, and what it does with them.
function followOutwards({ sites, isFill }) {
  for (let [at, isCaptured] = [0, false]; ; at++) {
    const flow = sites[at].fact(isFill ? flowOfFill : flowOfResult);
    isCaptured ||= flow?.isCaptured;
    const stays = !flow || flow.isStored || flow.isRefill;
    const goesOn = !stays && (flow.isReturned || flow.fillsCallers);
    if (!goesOn || (sites[at + 1]?.isNodes ?? true)) return { at, flow, isCaptured };
    isFill = flow.fillsCallers;
  }
}

const filled = new WeakSet();

exports.judge = (draw) => {
  const { bytes, size, isFill, sites } = draw;
  // Node's own code draws only for one use, but for what node-libraries.js knows.
  if (sites[0].isNodes) return;
  const { at, flow, isCaptured } = followOutwards(draw);
  const site = sites[at];

  const isLarge = (bytes?.length ?? size) > LARGEST_TOKEN;
  const isFilledAgain = isFill && isLarge && filled.has(bytes);
  if (isFill && isLarge) filled.add(bytes);
  const isMoreThanOneUse = flow?.fillsOwn ? size > LARGEST_KEY : isLarge;
  const isKept = flow?.isStored || flow?.isHandedBack;
  // A refill is often a function of its own.
  const caller = isKept && sites[at + 1]?.owner === site.owner ? sites[at + 1] : undefined;
  const isRefill = flow?.isRefill || caller?.fact(flowOfResult)?.isRefill;
  const isPool = isFilledAgain || isRefill || (isMoreThanOneUse && isKept);

  // A package that draws as it loads does so for itself. A program may just be at work.
  const isLoading = sites.some((each) => each.isTopLevel && each.owner === site.owner);
  const isForItself = isLoading && (site.package || isCaptured);
  if (flow && !flow.isStored && !isLarge && !isRefill && !isForItself) return;

  const source = sites.slice(0, at).findLast((each) => each.package && each.owner !== site.owner);
  const text = source
    ? `${site.owner} may still hold random bytes that ${source.owner} has drawn`
    : `${site.owner} has drawn random bytes, and may still hold them`;
  site.fact(makeHolder).count(text, Boolean(isPool));
};
