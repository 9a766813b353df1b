import { execSync } from "node:child_process";
import { copyFileSync, rmSync } from "node:fs";

rmSync("dist", { recursive: true, force: true });
execSync("tsc", { stdio: "inherit" });
copyFileSync("src/approvals.css", "dist/approvals.css");
