import { readFileSync } from "node:fs";
import { defineConfig, type Plugin } from "vite";
import { dependencies } from "./package.json";

/** The bundled libraries ask that their licences go with every copy. */
const licences: Plugin = {
  name: "licences",
  generateBundle() {
    const texts = Object.keys(dependencies).map(
      (name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8")}`,
    );
    this.emitFile({ type: "asset", fileName: "licences.txt", source: texts.join("\n\n") });
  },
};

// The daemon embeds the output, so it is one flat folder with fixed names.
export default defineConfig({
  base: "/console/",
  plugins: [licences],
  build: {
    target: "es2022",
    emptyOutDir: true,
    modulePreload: false,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 800,
    rollupOptions: { output: { entryFileNames: "console.js", assetFileNames: "console[extname]" } },
  },
  // For `npx vite`, which serves the sources and passes the API's calls on.
  server: { proxy: { "/v1": process.env.UNCLONE_URL ?? "http://127.0.0.1:8080" } },
  // Found late, it would make Vite reload the page while that redeems its link.
  optimizeDeps: { include: ["preact/jsx-dev-runtime"] },
});
