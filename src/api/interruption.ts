/** Lets a signal that comes while probes are looked up end the download that the lookup starts afterwards. */

export async function interruptibly<Result>(
  signals: readonly NodeJS.Signals[],
  work: () => Promise<Result>,
): Promise<Result> {
  if (!process.env.DEBUGINFOD_URLS || process.platform !== "linux" || process.arch !== "x64") return work();
  using _held = new (await import("../linux/signals.ts")).HeldSignals(signals);
  return await work();
}
