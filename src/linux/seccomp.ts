/** What a seccomp filter does with a system call, whatever its arguments are. */

export const SeccompMode = { none: 0, strict: 1, filter: 2 } as const;
export const FILTER_INSTRUCTION_SIZE = 8;

const Class = { load: 0, loadIndex: 1, store: 2, storeIndex: 3, alu: 4, jump: 5, return: 6, move: 7 } as const;
const Code = { loadData: 0x20, loadConstant: 0, and: 0x54, always: 5, returnConstant: 6 } as const;
const Data = { number: 0, architecture: 4 } as const;
const X86_64 = 0xc000003e;
const Action = { mask: 0xffff0000, allow: 0x7fff0000, log: 0x7ffc0000 } as const;

const TESTS: Readonly<Record<number, (value: number, constant: number) => boolean>> = {
  21: (value, constant) => value === constant,
  37: (value, constant) => value > constant,
  53: (value, constant) => value >= constant,
  69: (value, constant) => (value & constant) !== 0,
};

/** Follows every path that the classic BPF can take for this call. Whatever depends on more is unknown. */
export function alwaysAllows(filter: Buffer, syscall: number): boolean {
  const seen = new Set<string>();
  const pending: [index: number, value: number | undefined][] = [[0, 0]];
  for (let state = pending.pop(); state; state = pending.pop()) {
    const [index, value] = state;
    if (seen.has(`${state}`)) continue;
    seen.add(`${state}`);
    const at = index * FILTER_INSTRUCTION_SIZE;
    if (at + FILTER_INSTRUCTION_SIZE > filter.length) return false;
    const [code, constant, next] = [filter.readUInt16LE(at), filter.readUInt32LE(at + 4), index + 1];
    const kind = code & 7;
    if (kind === Class.return) {
      const action = ((code === Code.returnConstant ? constant : (value ?? 0)) & Action.mask) >>> 0;
      if (action !== Action.allow && action !== Action.log) return false;
    } else if (code === Code.always) pending.push([next + constant, value]);
    else if (kind === Class.jump) {
      const taken = value === undefined ? undefined : TESTS[code]?.(value, constant);
      if (taken !== false) pending.push([next + filter[at + 2]!, value]);
      if (taken !== true) pending.push([next + filter[at + 3]!, value]);
    } else if (code === Code.loadData) {
      pending.push([next, constant === Data.number ? syscall : constant === Data.architecture ? X86_64 : undefined]);
    } else if (code === Code.loadConstant) pending.push([next, constant]);
    else if (code === Code.and && value !== undefined) pending.push([next, (value & constant) >>> 0]);
    else pending.push([next, kind === Class.load || kind === Class.alu || kind === Class.move ? undefined : value]);
  }
  return true;
}
