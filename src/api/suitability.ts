/** Tells when the kernel engine suits a COMMAND better: it follows many pointers, or would get in the way of jumps. */
import { Decoder, LONGEST_INSTRUCTION } from "../arch/x86/decoder.ts";
import { isEmulated } from "../arch/x86/uprobes.ts";
import type { Binary } from "../binary/binary.ts";
import { readsPerHit } from "../compile/cost.ts";
import type { Plan, Site } from "../model/plan.ts";
import { openBinary } from "../target/binaries.ts";
import { ifReadable } from "../target/files.ts";
import { executableOf, findProgram, mayStartPrograms } from "../target/program.ts";

/**
 * In traps on an instruction that the kernel emulates. The jump engine asks whether a page is readable and
 * then loads from it, but once a process has threads, the kernel has to do the copying.
 */
const Cost = { steppedTrap: 10, kernelRead: 0.1, checkedRead: 0.3, copiedRead: 1.3 } as const;
const SAMPLED_SITES = 64;
const SAMPLED_WORDS = 32;
const THREAD_STARTERS = ["pthread_create", "thrd_create", "clone"];
const THREADLESS_LIBRARY = /^(libc|libm|libdl|librt|libgcc_s|libstdc\+\+)\.|^ld-/;
/** `std::thread::_M_start_thread`. */
const CXX_THREAD = "_ZNSt6thread15_M_start_thread";

function mayStartThreads({ dynamic, elf, symbols }: Binary): boolean {
  if (!elf.interpreter) return symbols.named("pthread_create").length > 0;
  return (
    dynamic.needed.some((name) => !THREADLESS_LIBRARY.test(name)) ||
    [...dynamic.imports()].some((name) => THREAD_STARTERS.includes(name) || name.startsWith(CXX_THREAD))
  );
}

function trapCost({ objects }: Plan, { kind, object, address }: Site): number {
  const file = objects[object]!;
  // A return is a trap at the entry, and another on a `ret`.
  if (kind === "return" || file.kind !== "file") return Cost.steppedTrap;
  const bytes = openBinary(file.path, file.name).bytesAt(address, 2 * LONGEST_INSTRUCTION) ?? Buffer.alloc(0);
  const decoder = new Decoder(bytes, address);
  const decoded = decoder.decode(address) && (!decoder.isEndBranch || decoder.decode(decoder.next));
  return decoded && isEmulated(decoder) ? 1 : Cost.steppedTrap;
}

function trapIsCheaper(plan: Plan, program: Binary | undefined): boolean {
  const reads = readsPerHit(plan);
  if (reads * (Cost.copiedRead - Cost.kernelRead) <= 1) return false;
  const step = Math.ceil(plan.sites.length / SAMPLED_SITES);
  const sample = plan.sites.filter((_, index) => index % step === 0);
  const trap = sample.reduce((sum, site) => sum + trapCost(plan, site), 0) / sample.length;
  // The program may only be the way to another, which holds the probes.
  const probed = plan.objects.flatMap((each) => (each.kind === "file" ? openBinary(each.path, each.name) : []));
  const threads = !program || [program, ...probed.filter(({ dynamic }) => dynamic.executable)].some(mayStartThreads);
  return trap + reads * Cost.kernelRead < reads * (threads ? Cost.copiedRead : Cost.checkedRead);
}

/** The jump engine cannot follow an exec under a debugger, nor read memory under a strict seccomp filter. */
function hindersJumps({ dynamic }: Binary): boolean {
  const debugs = dynamic.imports().has("ptrace") && [...dynamic.imports()].some((name) => name.startsWith("exec"));
  return debugs || dynamic.needed.some((name) => name.startsWith("libseccomp."));
}

/** The jump engine does not follow Go, which a shell or the like may be told to start, as in `sh -c ./server`. */
function startsGo(program: Binary, plan: Plan, args: readonly string[]): boolean {
  if (args.length === 0 || !mayStartPrograms(program)) return false;
  if (plan.objects.some((each) => each.kind === "file" && openBinary(each.path, each.name) === program)) return false;
  const words = new Set(args.flatMap((arg) => arg.match(/[^\s;&|()<>"'`]+/g) ?? []).slice(0, SAMPLED_WORDS));
  return [...words].some((word) => ifReadable(() => openBinary(findProgram(word)).go));
}

export function suitsTraps(plan: Plan, argv: readonly string[]): boolean {
  const program = ifReadable(() => openBinary(executableOf(findProgram(argv[0] ?? ""))));
  const hindered = program !== undefined && (hindersJumps(program) || startsGo(program, plan, argv.slice(1)));
  return hindered || trapIsCheaper(plan, program);
}
