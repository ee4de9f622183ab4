/** Loads the library. It makes no pack of its own, since that takes setting V8's flags in another's program. */
import { fromPackIn, loadPart } from "./parts.ts";

export const library = loadPart("library", fromPackIn(__dirname));
