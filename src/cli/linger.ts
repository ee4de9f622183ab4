/** What a script may still have going, such as its own interval, does not keep sonde waiting longer than this. */
const LINGER_MILLISECONDS = 1000;

export function exitSoon(): void {
  setTimeout(() => process.exit(), LINGER_MILLISECONDS).unref();
}
