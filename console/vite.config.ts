import { defineConfig } from "vite";

// The daemon embeds the output, so it is one flat folder with fixed names.
export default defineConfig({
  base: "/console/",
  logLevel: "warn",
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
});
