import { fuzzGrammar } from "./fuzz.ts";

fuzzGrammar(300_000);
