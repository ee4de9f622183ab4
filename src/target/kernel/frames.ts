/** Names the kernel's frames: from kallsyms, with the lines and inlined calls of a vmlinux if there is one. */
import type { Binary } from "../../binary/binary.ts";
import { type SourceFrame, sourceFrame, sourceFrames } from "../../binary/symbolize.ts";
import type { Address } from "../../model/address.ts";
import type { Binaries } from "../binaries.ts";
import { ifReadable } from "../files.ts";
import { findVmlinux, type KernelSearch } from "./files.ts";
import type { KernelText } from "./text.ts";

export class KernelFrames {
  private readonly known = new Map<Address, readonly SourceFrame[]>();
  private readonly vmlinux?: Binary;
  private readonly bias: number;

  constructor(
    private readonly text: KernelText,
    binaries: Binaries,
    search: KernelSearch,
  ) {
    this.vmlinux = text.isRunning ? findVmlinux(search, (path) => binaries.open(path)) : undefined;
    const linked = ifReadable(() => this.vmlinux?.symbols.named("_text")[0]?.address);
    this.bias = (text.recordedAt ?? text.start ?? NaN) - (linked ?? NaN);
  }

  /** Innermost first. For a caller, pass an address inside its call instruction. */
  at(address: Address): readonly SourceFrame[] {
    if (!this.known.has(address)) this.known.set(address, this.describe(address));
    return this.known.get(address)!;
  }

  private describe(address: Address): SourceFrame[] {
    const { vmlinux } = this;
    const linked = address - this.bias;
    const name = this.text.functionAt(address)?.name;
    const frames = (name && vmlinux?.elf.isCode(linked) && ifReadable(() => sourceFrames(vmlinux, linked))) || [];
    // A function has one name, with or without a vmlinux.
    const outermost = frames.pop();
    return [...frames, sourceFrame(name, outermost?.file, outermost?.line, false)];
  }
}
