import { defineConfig } from "vite";

export default defineConfig({
  build: {
    outDir: "../server/static",
    emptyOutDir: false, // a running gateway may be serving the last build; a wheel gets a fresh folder
    assetsInlineLimit: 0, // the server's Content-Security-Policy blocks data: URLs
  },
});
