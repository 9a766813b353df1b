import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

const target = "http://127.0.0.1:8000";

export default defineConfig({
  plugins: [react()],
  // tsconfig.json points at the source of @agui-hitl/react, so that an edit there shows at once.
  resolve: { tsconfigPaths: true },
  // For `npm run dev`. The built app is served by server.py itself.
  server: {
    proxy: {
      "^/(info|agent|approvals|threads|inbox|me$)": { target },
      // The single endpoint shares its address with the first page.
      "^/$": { target, bypass: ({ method, url }) => (method === "POST" ? undefined : url) },
    },
  },
  build: {
    chunkSizeWarningLimit: 3000,
    reportCompressedSize: false,
    rolldownOptions: { input: ["index.html", "document.html"] },
  },
});
