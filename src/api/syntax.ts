/** The parsers that callers of the library need themselves. */
export { parseCondition } from "../syntax/condition.ts";
export { splitValues } from "../syntax/value.ts";
