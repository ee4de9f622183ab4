/** The `bpf` system call: maps, programs and links. Each is a descriptor that its maker closes. */
import { cString, type Layout, member, pack, words } from "./struct.ts";
import { type Argument, checked, SystemError, trySyscall } from "./syscall.ts";

const SYS_BPF = 321;
const ATTRIBUTES_SIZE = 144;
const Command = {
  mapCreate: 0,
  programLoad: 5,
  objectInfo: 15,
  rawTracepointOpen: 17,
  btfLoad: 18,
  mapUpdateBatch: 26,
  linkCreate: 28,
} as const;

export const MapType = { hash: 1, array: 2, ring: 27 } as const;
export const BPF_F_NO_PREALLOC = 1;
export const BPF_F_MMAPABLE = 1 << 10;
export const ProgramType = { kprobe: 2, tracepoint: 5, rawTracepoint: 17, security: 29 } as const;
export const AttachType = { security: 27, kprobeMulti: 42, uprobeMulti: 48 } as const;
const BPF_F_SLEEPABLE = 1 << 4;
const BPF_F_KPROBE_MULTI_RETURN = 1;

/** The kernel gives its tracing helpers only to programs under a licence that the GPL accepts. */
const LICENSE = "Dual MIT/GPL";
/** What `bpftool` shows as the name of a map or program: "sonde". */
const NAME = 0x65646e6f73;

const MAP_CREATE = {
  type: [0, 4],
  keySize: [4, 4],
  valueSize: [8, 4],
  entries: [12, 4],
  flags: [16, 4],
  name: [28, 8],
} as const;
const MAP_BATCH = { keys: [16, 8], values: [24, 8], count: [32, 4], map: [36, 4] } as const;
const BTF_LOAD = { bytes: [0, 8], size: [16, 4] } as const;
const OBJECT_INFO = { object: [0, 4], size: [4, 4], info: [8, 8] } as const;
const RAW_TRACEPOINT = { name: [0, 8], program: [8, 4] } as const;
const PROGRAM_LOAD = {
  type: [0, 4],
  count: [4, 4],
  code: [8, 8],
  license: [16, 8],
  logLevel: [24, 4],
  logSize: [28, 4],
  log: [32, 8],
  flags: [44, 4],
  name: [48, 8],
  attachType: [68, 4],
  btf: [72, 4],
  functionSize: [76, 4],
  functions: [80, 8],
  functionCount: [88, 4],
  target: [108, 4],
  relocationCount: [116, 4],
  relocations: [128, 8],
  relocationSize: [136, 4],
} as const;
const LINK = { program: [0, 4], attachType: [8, 4] } as const;
const KPROBE_MULTI = { ...LINK, flags: [16, 4], count: [20, 4], addresses: [32, 8], cookies: [40, 8] } as const;
const UPROBE_MULTI = {
  ...LINK,
  path: [16, 8],
  offsets: [24, 8],
  semaphores: [32, 8],
  cookies: [40, 8],
  count: [48, 4],
  pid: [56, 4],
} as const;
const RELOCATION_SIZE = 16;
const INFO_SIZE = 256;
const PROGRAM_INFO = { recursionMisses: [208, 8], verifiedInstructions: [216, 4] } as const;
const KPROBE_MULTI_INFO = { missed: [32, 8] } as const;

function bpf<Name extends string>(
  command: keyof typeof Command,
  layout: Layout<Name>,
  members: { readonly [name in NoInfer<Name>]?: Argument },
): number {
  const attributes = pack(layout, ATTRIBUTES_SIZE, members);
  return checked(`bpf ${command}`, trySyscall(SYS_BPF, Command[command], attributes, ATTRIBUTES_SIZE));
}

export function createMap(shape: { readonly [name in Exclude<keyof typeof MAP_CREATE, "name">]?: number }): number {
  return bpf("mapCreate", MAP_CREATE, { ...shape, name: NAME });
}

/** Fills a map whose keys are 64-bit words. */
export function fillMap(map: number, keys: Uint8Array, values: Uint8Array): void {
  bpf("mapUpdateBatch", MAP_BATCH, { map, keys, values, count: keys.length / 8 });
}

export function loadBtf(bytes: Uint8Array): number {
  return bpf("btfLoad", BTF_LOAD, { bytes, size: bytes.length });
}

export interface ProgramImage {
  readonly type: number;
  readonly attachType?: number;
  readonly sleepable?: boolean;
  /** The BTF id of the kernel function that it is for. */
  readonly target?: number;
  readonly code: Uint8Array;
  /** Needed for callbacks: the instruction at which each function starts, and one BTF type for them all. */
  readonly functions?: { readonly starts: readonly number[]; readonly btf: number; readonly type: number };
  /** Records of `bpf_core_relo`, which refer to the BTF of `functions`. */
  readonly relocations?: Uint8Array;
}

/** @param log receives the verifier's account, which makes loading many times slower */
export function loadProgram({ sleepable, code, functions, relocations, ...kind }: ProgramImage, log?: Buffer): number {
  const members = {
    ...kind,
    code,
    count: code.length / 8,
    license: cString(LICENSE),
    name: NAME,
    flags: sleepable ? BPF_F_SLEEPABLE : 0,
    ...(log && { log, logSize: log.length, logLevel: 1 }),
    ...(relocations && {
      relocations,
      relocationSize: RELOCATION_SIZE,
      relocationCount: relocations.length / RELOCATION_SIZE,
    }),
    ...(functions && {
      btf: functions.btf,
      functions: new Uint8Array(Uint32Array.from(functions.starts.flatMap((start) => [start, functions.type])).buffer),
      functionSize: 8,
      functionCount: functions.starts.length,
    }),
  };
  for (;;) {
    try {
      return bpf("programLoad", PROGRAM_LOAD, members);
    } catch (error) {
      // The verifier gives up whenever a signal is pending.
      if (!(error instanceof SystemError && error.code === "EAGAIN")) throw error;
    }
  }
}

export interface UprobeSite {
  readonly offset: number;
  /** The file offset of a USDT semaphore. */
  readonly semaphore?: number;
}

/** A site's cookie is its index. Without a pid, every process that maps the file gets the breakpoints. */
export function linkUprobes(program: number, path: string, sites: readonly UprobeSite[], pid?: number): number {
  return bpf("linkCreate", UPROBE_MULTI, {
    program,
    attachType: AttachType.uprobeMulti,
    path: cString(path),
    offsets: words(sites.map((site) => site.offset)),
    semaphores: words(sites.map((site) => site.semaphore ?? 0)),
    cookies: words([...sites.keys()]),
    count: sites.length,
    pid,
  });
}

/** Each address is a function's first byte, and its cookie is its index. */
export function linkKprobes(program: number, addresses: readonly number[], onReturn: boolean): number {
  return bpf("linkCreate", KPROBE_MULTI, {
    program,
    attachType: AttachType.kprobeMulti,
    flags: onReturn ? BPF_F_KPROBE_MULTI_RETURN : 0,
    addresses: words(addresses),
    cookies: words([...addresses.keys()]),
    count: addresses.length,
  });
}

/** A program with a `target` takes no name. */
export function linkRawTracepoint(program: number, name?: string): number {
  return bpf("rawTracepointOpen", RAW_TRACEPOINT, { program, name: name === undefined ? 0 : cString(name) });
}

function objectInfo(object: number): Buffer {
  const info = Buffer.alloc(INFO_SIZE);
  bpf("objectInfo", OBJECT_INFO, { object, info, size: INFO_SIZE });
  return info;
}

/** How often a program was skipped because another ran on the CPU, and how much the verifier had to walk. */
export function programStatistics(program: number): Record<keyof typeof PROGRAM_INFO, number> {
  const info = objectInfo(program);
  return {
    recursionMisses: member(info, PROGRAM_INFO.recursionMisses),
    verifiedInstructions: member(info, PROGRAM_INFO.verifiedInstructions),
  };
}

export function kprobeLinkMisses(link: number): number {
  return member(objectInfo(link), KPROBE_MULTI_INFO.missed);
}
