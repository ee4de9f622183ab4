/** Stamps the addresses that the kernel chooses for a library, as `compile/actions/loads.ts` describes. */
import { X86 } from "../../arch/registers.ts";
import { savedRegisterOffset } from "../../arch/x86/uprobes.ts";
import { Stamps } from "../../compile/actions/loads.ts";
import { Control } from "../../compile/memory/layout.ts";
import { MapFlag, Protection } from "../../linux/memory.ts";
import { imm, type Label } from "./link/assembler.ts";
import { CONTEXT, ROW, SCRATCH, type Writer } from "./link/conventions.ts";
import { currentThread, filterTask, readKernel } from "./link/task.ts";
import type { Placing } from "./placing.ts";
import { runAt } from "./tracepoints.ts";

/** The tracepoint's arguments. */
const Chosen = { address: 0, request: 8 } as const;
/** glibc's loader passes it when it reserves a library's addresses, which are not executable yet. */
const MAP_DENYWRITE = 0x800;
/** The verifier walks every turn of the loop. These are a library's first 128 MB, where its code is. */
const STRETCH_LIMIT = 1024;

/** By the arguments of the `mmap` that the thread is in. */
function skipUnlessLibrary({ code }: Writer, done: Label): void {
  code.call("typedTask");
  code.move(1, 0);
  code.call("savedRegisters");
  code.load(8, 1, 0, savedRegisterOffset(X86.r10)!);
  code.load(8, 2, 0, savedRegisterOffset(X86.dx)!);
  code.move(3, 1);
  code.alu("and", 3, imm(MapFlag.anonymous));
  code.branch("ne", 3, imm(0), done);
  code.alu("and", 1, imm(MAP_DENYWRITE));
  code.alu("and", 2, imm(Protection.execute));
  code.alu("or", 1, 2);
  code.branch("eq", 1, imm(0), done);
}

/** Leaves the index of the first stretch in `ROW`, unmasked, and how many more there are in `SCRATCH`. */
function findStretches(writer: Writer, lengthAt: number): void {
  const { code } = writer;
  code.load(8, 0, CONTEXT, Chosen.request);
  readKernel(writer, 0, lengthAt, 8);
  code.load(8, ROW, CONTEXT, Chosen.address);
  code.move(SCRATCH, ROW);
  code.alu("add", SCRATCH, 0);
  code.alu("sub", SCRATCH, imm(1));
  for (const register of [ROW, SCRATCH] as const) code.alu("shr", register, imm(Stamps.stretchBits));
  code.alu("sub", SCRATCH, ROW);
  currentThread(writer);
  code.alu("shr", 0, imm(32));
  code.alu("mul", 0, imm(Stamps.pidFactor));
  code.alu("add", ROW, 0);
}

/** It needs BTF. @param stamps where they are in the program's memory */
export function stampLoads(placing: Placing, stamps: number): void {
  const { memory, offsetOf } = placing.environment;
  const lengthAt = offsetOf("vm_unmapped_area_info", "length");
  if (lengthAt === undefined) return;
  const filter = placing.everyTask();
  runAt(placing, "vm_unmapped_area", 0, (writer, done) => {
    const { code } = writer;
    filterTask(writer, filter, done);
    skipUnlessLibrary(writer, done);
    findStretches(writer, lengthAt);
    code.mapValue(1, memory, 0);
    code.move(2, imm(1));
    code.atomic("add", 1, Control.stacks, 2);
    code.load(8, 2, 1, Control.stacks);
    code.move(3, imm(0));
    code.repeatWhile("ltu", 3, imm(STRETCH_LIMIT), () => {
      code.move(4, ROW);
      code.alu("add", 4, 3);
      code.alu("and", 4, imm(Stamps.words - 1));
      code.alu("shl", 4, imm(3));
      code.mapValue(1, memory, stamps);
      code.alu("add", 1, 4);
      code.store(8, 1, 0, 2);
      code.alu("add", 3, imm(1));
      code.branch("gtu", 3, SCRATCH, done);
    });
  });
}
