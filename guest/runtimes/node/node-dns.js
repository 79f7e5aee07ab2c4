// c-ares draws the IDs of its queries ahead, where nothing can reach them. That matters only to a
// program that uses it: `lookup`, and so every connection, asks the C library instead.
/* global hook */
"use strict";

let isHooked = false;

exports.hookDns = () => {
  if (isHooked) return;
  isHooked = true;
  const { Resolver } = require("node:dns");
  const channel = Object.getPrototypeOf(new Resolver()._handle);
  const note = () => hook.load("holders").note("dns.resolve has drawn the IDs of its next queries");
  let isNoted = false;
  for (const name of Object.getOwnPropertyNames(channel)) {
    if (!name.startsWith("query") && name !== "getHostByAddr") continue;
    const original = channel[name];
    channel[name] = function (...parts) {
      if (!isNoted) hook.attempt(note, hook.addon.reportGap);
      isNoted = true;
      return original.apply(this, parts);
    };
  }
};
