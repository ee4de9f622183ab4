/**
 * Lets a signal handler throw, or take a backtrace, when a moved instruction faulted. Trampolines have no
 * call-frame information, so a watch on libgcc's `_Unwind_Find_FDE(pc, &context->bases)` turns their addresses
 * back into the original ones. It works without sonde, like the jumps themselves.
 */
import { at, imm, indexed, Label, rax, rcx, rdi, rdx, rsi } from "../../../arch/x86/assembler.ts";
import { ARENA, ORIGIN_SIZE, Origin, Process } from "../layout.ts";
import { type Context, framed, header } from "./context.ts";

/** `context->ra`, from `context->bases`. That structure is part of libgcc's binary interface. */
const RETURN_ADDRESS = -16;

export function emitUnwinding({ code, functions }: Context): void {
  const done = new Label();
  const member = (name: keyof typeof ARENA) => at(rcx, ARENA[name][0]);
  code.bind(functions.watchUnwinder);
  code.emit("pushf");
  framed(code, [rax, rcx, rdx], 0, () => {
    // The two are equal only for an interrupted frame; a caller's `pc` is one less.
    code.branch("ne", rdi, at(rsi, RETURN_ADDRESS), done);
    code.load(rcx, header("control"));
    code.lea(rcx, at(rcx, Process.firstArena - ARENA.next[0]));
    const nextArena = code.bind();
    code.load(rcx, member("next"));
    code.branch("e", rcx, imm(0), done);
    code.load(rax, rdi);
    code.op("sub", rax, rcx);
    code.branch("ae", rax, member("size"), nextArena);
    code.load(rdx, member("origins"), 4);
    const nextOrigin = code.bind();
    code.op("add", rdx, imm(ORIGIN_SIZE));
    code.branch("a", rdx, member("journal"), done, 4);
    code.branch("ne", rax, indexed(rcx, rdx, Origin.offset - ORIGIN_SIZE), nextOrigin, 4);
    code.load(rdi, indexed(rcx, rdx, Origin.address - ORIGIN_SIZE));
    code.store(at(rsi, RETURN_ADDRESS), rdi);
    code.bind(done);
  });
  code.emit("popf", "ret");
}
