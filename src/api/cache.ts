/** The user's cache, for the command line's own compiled code. */
export { cacheFolder, store } from "../target/cache.ts";
