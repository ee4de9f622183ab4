/** The parser that the command line needs itself. */
export { splitValues } from "../syntax/value.ts";
