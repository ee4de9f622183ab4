import { torture } from "./torture.ts";

torture({ attaches: 1000, kills: 400, milliseconds: 20_000 });
