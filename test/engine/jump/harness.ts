/** Runs hand-made programs on the jump engine, with no plan or compiler in between. */
import type { Instruction, Register } from "../../../src/compile/ebpf/instructions.ts";
import type { Hook, Program } from "../../../src/compile/program.ts";
import type { Attachment, AttachOptions } from "../../../src/engine/engine.ts";
import { jumpEngine } from "../../../src/engine/jump/index.ts";
import type { Target } from "../../../src/model/request.ts";
import { openBinary } from "../../../src/target/binaries.ts";

export const addressOf = (file: string, name: string): number => openBinary(file).symbols.named(name)[0]!.address;

export const set = (dst: Register, immediate: number): Instruction => ({
  op: "alu",
  operation: "mov",
  dst,
  src: { immediate },
});

/** Adds one to the word whose offset is the hook's first parameter. */
export const COUNT: Instruction[] = [
  { op: "given", dst: 1, name: "parameters" },
  { op: "load", size: 8, dst: 1, base: 1, offset: 0 },
  { op: "given", dst: 0, name: "memory" },
  { op: "alu", operation: "add", dst: 0, src: 1 },
  set(1, 1),
  { op: "atomic", operation: "add", base: 0, offset: 0, src: 1 },
];

/** One routine at every address. The parameter of each hook is eight times its index. */
export function programOf(file: string, addresses: readonly number[], code = COUNT, frameSize = 0): Program {
  const hooks = addresses.map(
    (address, index): Hook => ({ object: 0, address, routine: 0, parameters: [8 * index], sites: [index] }),
  );
  return {
    objects: [{ kind: "file", name: file, path: file }],
    hooks,
    routines: [{ code, frameSize }],
    memorySize: 1 << 22,
  };
}

export function withoutUnplaceable(program: Program): Program {
  const refused = jumpEngine.unplaceable(program);
  return { ...program, hooks: program.hooks.filter((_, index) => !refused.has(index)) };
}

export function attach(program: Program, target: Target, options: Partial<AttachOptions> = {}): Promise<Attachment> {
  const notify = (message: string): never => {
    throw new Error(message);
  };
  return jumpEngine.attach(program, target, { origin: 0, mappings: false, code: false, notify, ...options });
}

/** Gives the status, and a copy of the shared memory. */
export async function runUnder(program: Program, argv: string[], options: Partial<AttachOptions> = {}) {
  const attachment = await attach(program, { kind: "command", argv }, options);
  attachment.start();
  const status = await attachment.ended;
  await attachment.detach();
  const memory = Buffer.from(attachment.memory.slice(0));
  const [pid, records] = [attachment.pid, attachment.sideRecords()];
  await attachment.close();
  return { status, pid, records, memory, word: (index: number) => Number(memory.readBigInt64LE(8 * index)) };
}
