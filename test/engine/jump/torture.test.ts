import { torture } from "./torture.ts";

torture({ attaches: 40, kills: 12, milliseconds: 300 });
