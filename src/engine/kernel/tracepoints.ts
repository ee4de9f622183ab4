/** The engine's own small programs, on the tracepoints of a task's life. */
import { linkRawTracepoint, ProgramType } from "../../linux/bpf.ts";
import { Descriptor } from "../../linux/descriptor.ts";
import { imm, Label } from "./link/assembler.ts";
import type { Writer } from "./link/conventions.ts";
import { startProgram } from "./link/program.ts";
import { load } from "./loader.ts";
import type { Placing } from "./placing.ts";

/** Writes a program's body, whose context holds the tracepoint's arguments as words. `done` is its end. */
export type Body = (writer: Writer, done: Label) => void;

export function programOf({ environment }: Placing, frameSize: number, body: Body): Writer["code"] {
  const writer = startProgram(environment, "tracepoint", frameSize);
  const done = new Label();
  body(writer, done);
  writer.code.place(done);
  writer.code.exit(0);
  return writer.code;
}

export function runAt(placing: Placing, tracepoint: string, frameSize: number, body: Body): void {
  using program = new Descriptor(load(programOf(placing, frameSize, body), { type: ProgramType.rawTracepoint }));
  placing.descriptors.keep(linkRawTracepoint(program.number, tracepoint));
}

/** Sends part of the frame to a `BpfRing`. It leaves 0 in r0 if there was room. */
export function send({ code, frame }: Writer, ring: number, offset: number, size: number): void {
  code.map(1, ring);
  code.address(2, frame, offset);
  code.move(3, imm(size));
  code.move(4, imm(0));
  code.call("ringOutput");
}
