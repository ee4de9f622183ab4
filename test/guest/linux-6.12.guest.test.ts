import { runSuites } from "./suites.ts";

await runSuites("6.12", "quick");
