import { defineConfig } from "vitest/config";

// `*.guest.test.ts` boots kernels, and `*.long.test.ts` runs only under `npm run test:long`.
const long = process.env.SONDE_SUITE === "long";

export default defineConfig({
  oxc: { target: "node20" },
  test: {
    include: [long ? "test/**/*.long.test.ts" : "test/**/*.test.ts"],
    exclude: long ? [] : ["**/*.long.test.ts"],
    testTimeout: long ? 3_600_000 : 120_000,
    hookTimeout: long ? 3_600_000 : 600_000,
    expect: { poll: { timeout: 60_000, interval: 20 } },
    maxWorkers: 2,
  },
});
