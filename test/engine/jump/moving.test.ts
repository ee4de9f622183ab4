import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { flowOf } from "../../../src/arch/x86/flow.ts";
import { isMarked, Mark } from "../../../src/arch/x86/piece.ts";
import { jumpEngine } from "../../../src/engine/jump/index.ts";
import { openBinary } from "../../../src/target/binaries.ts";
import { needs } from "../../support/needs.ts";
import { scratch, shell } from "../../support/run.ts";
import { addressOf, programOf, runUnder, withoutUnplaceable } from "./harness.ts";

const PROGRAM = String.raw`
#include <stdio.h>
#define PROBED __attribute__((noipa)) long
long t_loops(long), t_through_stack(long (*)(long)), t_first(long), t_second(long), t_boxed(long), t_lone(long);
__asm__(".text\n.macro begin n\n.globl \\n\n.type \\n,@function\n\\n:\n.endm\n.macro end n\n.size \\n,.-\\n\n.endm\n"
  "begin t_loops; mov %rdi,%rcx; xor %eax,%eax; jrcxz 2f; 1: add %rcx,%rax; loop 1b; 2: ret; end t_loops\n"
  "begin t_through_stack; push %rdi; mov $3,%edi; call *(%rsp); pop %rcx; ret; end t_through_stack\n"
  "begin t_first; inc %rdi; jmp 3f; end t_first\n"
  "begin t_second; inc %edi; 3: mov %edi,%eax; add $1000,%eax; ret; end t_second\n"
  "begin t_boxed; mov $7,%eax; test %edi,%edi; jz 4f; mov $9,%eax; call t_lone; 4: ret; end t_boxed\n"
  "begin t_lone; ret; end t_lone\n.byte 0x06");
static long total;
static __thread long own;
PROBED t_tiny(long n) { return n; }
PROBED t_global(long n) { total += n; own ^= n; return total > 1000 ? total = 7 : total + own; }
PROBED t_switch(long n) {
  switch (n % 9) {
    case 0: n += 3; case 1: n *= 5; case 2: return t_tiny(n) + 1;
    case 3: return t_global(n); case 4: n--; case 5: return n ^ 9; case 7: return -n; default: return 0;
  }
}
PROBED t_goto(long n) {
  static const void *labels[] = {&&a, &&b, &&c};
  long sum = 0;
  a: sum++; b: sum += 2; if (n-- > 0) goto *labels[n % 2]; goto *labels[2 - (n > 5)];
  c: return sum;
}
PROBED t_recursive(long n) { return n < 2 ? n : t_recursive(n - 1) + t_recursive(n - 2); }
PROBED t_pointer(long (*f)(long), long n) { return n & 1 ? f(n) : f(n) * 2; }
int main(int argc, char **argv) {
  unsigned long sum = 0;
  if (argc > 1) __asm__ volatile("int3");
  for (long n = 0; n < 12; n++) {
    sum = sum * 31 + t_switch(n) + t_goto(n) + t_recursive(n % 5) + t_pointer(t_global, n) + t_loops(n % 3);
    sum = sum * 31 + t_through_stack(t_tiny) + t_first(n) + t_second(n) + t_boxed(n & 1);
  }
  if (argc > 1) __asm__ volatile("int3");
  return sum % 251;
}`;

/** The oracle: prints each instruction between the program's two traps, from its entry point, and then its status. */
const STEPPER = String.raw`
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int argc, char **argv) {
  int status, pid = fork();
  if (pid == 0) ptrace(PTRACE_TRACEME, 0, 0, 0), execl(argv[1], argv[1], "trap", NULL);
  wait(0), ptrace(PTRACE_CONT, pid, 0, 0), wait(0);
  unsigned long pair[2] = {0}; char name[64];
  sprintf(name, "/proc/%d/auxv", pid);
  for (FILE *vector = fopen(name, "r"); pair[0] != 9;) fread(pair, 16, 1, vector);
  for (struct user_regs_struct r; ptrace(PTRACE_GETREGS, pid, 0, &r), (ptrace(PTRACE_PEEKTEXT, pid, r.rip, 0) & 255) != 0xcc; wait(0))
    printf("%lld\n", r.rip - pair[1]), ptrace(PTRACE_SINGLESTEP, pid, 0, 0);
  do ptrace(PTRACE_CONT, pid, 0, 0), wait(&status); while (!WIFEXITED(status));
  printf("%d", WEXITSTATUS(status));
}`;

const folder = scratch({ "prog.c": PROGRAM, "stepper.c": STEPPER });
beforeAll(() => void shell(folder, "gcc -o stepper stepper.c"));

test.for(["gcc -O2", "gcc -Os -fno-pie -no-pie", "gcc -O0", "clang -O2 -fcf-protection=full"])(
  "hooks on any instructions count what single-stepping counts (%s)",
  async (compiler, context) => {
    needs(context, compiler.split(" ")[0]!);
    const file = `${folder}/${compiler.replace(/\W/g, "")}`;
    const lines = shell(folder, `${compiler} -o ${file} prog.c; ./stepper ${file}`).split("\n").map(Number);
    const status = lines.pop();
    const binary = openBinary(file);
    const stepped = new Map<number, number>();
    for (const line of lines) stepped.set(line + binary.elf.entry, (stepped.get(line + binary.elf.entry) ?? 0) + 1);
    const all = binary.symbols
      .containing("t_")
      .filter(({ name, kind }) => name.startsWith("t_") && kind === "function")
      .flatMap(({ address, size }) => {
        const piece = flowOf(binary).pieceAt(address)!;
        return Array.from({ length: size }, (_, at) => address + at).filter((at) =>
          isMarked(piece, at, Mark.instruction),
        );
      });
    const few = fc.sample(fc.subarray(all, { minLength: 1, maxLength: 25 }), { seed: 2, numRuns: 20 });
    for (const addresses of [all, ...few]) {
      const program = withoutUnplaceable(programOf(file, addresses));
      if (addresses === all) expect(program.hooks.length / all.length).toBeGreaterThan(0.9);
      const result = await runUnder(program, [file]);
      expect(result.status).toBe(status);
      const counts = program.hooks.map(({ address, sites }) => [address, result.word(sites[0]!)]);
      expect(counts).toEqual(program.hooks.map(({ address }) => [address, stepped.get(address) ?? 0]));
    }
  },
);

test("a last function that is shorter than a jump borrows the padding of a symbol without a size", async () => {
  const source = "__attribute__((noipa)) int tiny(int n) { return n + 1; } int main(int n) { return tiny(n) != 2; }";
  shell(folder, `echo '${source}' | gcc -O2 -w -fcf-protection=none -x c -o tiny -`);
  const file = `${folder}/tiny`;
  const entry = addressOf(file, "tiny");
  const { status, word } = await runUnder(programOf(file, [entry, entry + 3]), [file]);
  expect([status, word(0), word(1)]).toEqual([0, 1, 1]);
});

test("a last function of one byte borrows the gap before the next section", async () => {
  const source = "__attribute__((noipa)) void empty(void) {} int main() { empty(); empty(); }";
  shell(folder, `echo '${source}' | gcc -O2 -fcf-protection=none -x c -o empty -`);
  const file = `${folder}/empty`;
  const { status, word } = await runUnder(programOf(file, [addressOf(file, "empty")]), [file]);
  expect([status, word(0)]).toEqual([0, 2]);
});

test("what cannot be proven safe is refused with the reason", () => {
  const file = `${folder}/refused`;
  shell(folder, `gcc -O2 -o ${file} prog.c`);
  const [boxed, lone] = [addressOf(file, "t_boxed"), addressOf(file, "t_lone")];
  const reasons = jumpEngine.unplaceable(programOf(file, [boxed, boxed + 2, lone - 1]));
  expect(reasons.has(0)).toBe(false);
  expect(reasons.get(1)).toMatch(/inside an instruction/);
  expect(reasons.get(2)).toMatch(/shorter than a jump/);
});
