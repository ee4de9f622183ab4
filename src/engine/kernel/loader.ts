/** Loads linked programs, and says in plain words why the kernel turns one down. */
import fs from "node:fs";
import { loadBtf, loadProgram, type ProgramImage } from "../../linux/bpf.ts";
import { Descriptor } from "../../linux/descriptor.ts";
import { SystemError } from "../../linux/syscall.ts";
import { EngineRefusal } from "../../model/errors.ts";
import type { Assembler } from "./link/assembler.ts";

const LOG_SIZE = 64 << 20;
const LOG_LINES = 200;

/**
 * The kernel takes callbacks only with BTF for each function of the program. One type serves for all:
 * `static void sonde(void)`. It is the header, a FUNC_PROTO, a FUNC, and the names.
 */
const NAMES = "\0sonde\0";
const BTF_HEADER = [0x0001eb9f, 24, 0, 24, 24, NAMES.length];
const BTF_TYPES = [...[0, 13 << 24, 0], ...[1, 12 << 24, 1]];
const FUNCTION_TYPE = 2;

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

export function load(main: Assembler, kind: Omit<ProgramImage, "code" | "functions">): number {
  const { code, starts } = main.finish();
  const types = Buffer.concat([
    Buffer.from(Uint32Array.from([...BTF_HEADER, ...BTF_TYPES]).buffer),
    Buffer.from(NAMES),
  ]);
  using btf = starts.length > 1 ? new Descriptor(loadBtf(types)) : undefined;
  const image = { ...kind, code, functions: btf && { starts, btf: btf.number, type: FUNCTION_TYPE } };
  try {
    return loadProgram(image);
  } catch (error) {
    if (!(error instanceof SystemError) || ["EMFILE", "EPERM", "ENOMEM"].includes(error.code)) throw error;
    if (process.env.SONDE_DEBUG) showLog(image);
    if (TOO_COMPLEX.includes(error.code)) throw new TooComplex();
    throw new EngineRefusal(
      "the kernel turned down sonde's code for these probes",
      "Linux 6.1 or later is needed; if this is one, please report what SONDE_DEBUG=1 prints",
    );
  }
}
