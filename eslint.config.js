"use strict";

// scripts/test installs the linter under build/, and puts it on NODE_PATH.
const js = require("@eslint/js");
const globals = require("globals");
const typescript = require("typescript-eslint");

module.exports = [
  { ignores: ["build/", "clients/typescript/{dist/,src/schema.ts}", "console/dist/"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ["**/*.js"], languageOptions: { sourceType: "commonjs" } },
  ...typescript.configs.strict.map((rules) => ({ ...rules, files: ["**/*.{ts,mts,tsx}"] })),
];
