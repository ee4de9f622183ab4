// Who waits for mutexes, and for how long.
//   sonde run lock-wait.ts -p PID
import { maxima, probe, sums } from "sonde";

/** A lock that is free is taken in less. */
const CONTENDED = 20_000;
const waited = sums("microseconds waited");
const longest = maxima("longest wait, by mutex");

probe("pthread_mutex_lock%return mutex=$arg1:x64", ({ vars, duration, stack }) => {
  if (duration < CONTENDED) return;
  const microseconds = Math.round(duration / 1000);
  waited.add(microseconds, stack);
  longest.add(microseconds, vars.mutex);
});
