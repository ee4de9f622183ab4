import { runSuites } from "./suites.ts";

await runSuites("6.1", "quick");
