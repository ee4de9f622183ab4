/** Loads linked programs, and says in plain words why the kernel turns one down. */
import fs from "node:fs";
import { loadBtf, loadProgram, type ProgramImage } from "../../linux/bpf.ts";
import { Descriptor } from "../../linux/descriptor.ts";
import { SystemError } from "../../linux/syscall.ts";
import { EngineRefusal } from "../../model/errors.ts";
import type { Assembler } from "./link/assembler.ts";
import { FUNCTION_TYPE, ownTypes } from "./link/own-types.ts";

const LOG_SIZE = 64 << 20;
const LOG_LINES = 200;

/** The verifier's own limits: too many steps, branches or functions, or a jump that patching made too long. */
const TOO_COMPLEX = ["E2BIG", "ERANGE", "EFAULT"];

/** A program is more than the kernel will verify. Fewer routines in one may pass. */
export class TooComplex extends EngineRefusal {
  constructor() {
    super("a probe is too complex for the kernel to verify", "give it fewer or smaller values, or use --engine jump");
  }
}

function showLog(image: ProgramImage): void {
  const log = Buffer.alloc(LOG_SIZE);
  try {
    fs.closeSync(loadProgram(image, log));
  } catch {
    const lines = log.toString("latin1", 0, log.indexOf(0)).split("\n");
    fs.writeSync(2, lines.slice(-LOG_LINES).join("\n"));
  }
}

export function load(main: Assembler, kind: Omit<ProgramImage, "code" | "functions" | "relocations">): number {
  const { code, starts } = main.finish();
  const own = starts.length > 1 || main.relocation ? ownTypes(main.relocation) : undefined;
  using btf = own && new Descriptor(loadBtf(own.bytes));
  const functions = btf && { starts, btf: btf.number, type: FUNCTION_TYPE };
  const image = { ...kind, code, functions, relocations: own?.relocations };
  try {
    return loadProgram(image);
  } catch (error) {
    if (!(error instanceof SystemError) || ["EMFILE", "EPERM", "ENOMEM"].includes(error.code)) throw error;
    if (process.env.SONDE_DEBUG) showLog(image);
    if (TOO_COMPLEX.includes(error.code)) throw new TooComplex();
    throw new EngineRefusal(
      "the kernel turned down sonde's code for these probes",
      "Linux 6.1 or later is needed; if this is one, please report what SONDE_DEBUG=1 prints.",
    );
  }
}
