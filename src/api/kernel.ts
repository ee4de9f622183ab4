/** Opens the kernel or a module for probes: its best file, or else its symbols and BTF as it runs. */

import fs from "node:fs";
import type { Binary } from "../binary/binary.ts";
import { btfScope } from "../define/kernel/btf-scope.ts";
import { kernelCall } from "../define/kernel/call.ts";
import { callsFtrace, reservedInstructions } from "../define/kernel/patched.ts";
import type { Subject } from "../define/subject.ts";
import type { Address } from "../model/address.ts";
import { SondeError } from "../model/errors.ts";
import { didYouMean, nearest } from "../model/nearest.ts";
import type { PlanObject } from "../model/plan.ts";
import type { Scope } from "../model/request.ts";
import type { Binaries } from "../target/binaries.ts";
import { readKernelBtf } from "../target/kernel/btf.ts";
import {
  findModule,
  findVmlinux,
  installedModule,
  isBuiltIn,
  type KernelSearch,
  kernelDebugAdvice,
} from "../target/kernel/files.ts";
import { KernelGuards } from "../target/kernel/guards.ts";
import { spreadOut, symbolsAsBinary } from "../target/kernel/image.ts";
import { loadedModules, moduleName, moduleSections, runningBuildId } from "../target/kernel/modules.ts";
import { type KernelSymbols, readKernelSymbols, runningText } from "../target/kernel/symbols.ts";

export interface KernelOptions extends KernelSearch {
  /** Nothing will be placed, so the file may be another kernel's, or that of a module that is not loaded. */
  readonly dryRun?: boolean;
  /** Names will do where the kernel hides its addresses. */
  readonly byName?: boolean;
}

export interface KernelSubject extends Subject {
  /** Set where the addresses are made up, and only offsets within a function are true. */
  readonly namesOnly?: true;
}

export type KernelScope = Exclude<Scope, { kind: "file" }>;

export function openKernel(scope: KernelScope, binaries: Binaries, options: KernelOptions): KernelSubject {
  return scope.kind === "kernel" ? openVmlinux(binaries, options) : openModule(scope.name, binaries, options);
}

function openVmlinux(binaries: Binaries, options: KernelOptions): KernelSubject {
  const { vmlinux } = options;
  const open = (path: string): Binary => binaries.open(path);
  const file = vmlinux === undefined ? findVmlinux(options, open) : open(vmlinux);
  const live = !file || file.buildId === runningBuildId();
  if (!live && !options.dryRun) {
    throw new SondeError(`${vmlinux} is not the kernel that is running: the build ids differ`, "Leave -k out.");
  }
  let symbols: KernelSymbols | undefined;
  const running = (): KernelSymbols => (symbols ??= readKernelSymbols());
  if (!file && options.byName && running().hidden) {
    const binary = symbolsAsBinary("kernel", spreadOut(running().of(undefined)), kernelDebugAdvice());
    return { ...runningSubject({ kind: "kernel", name: "kernel", text: 0 }, binary, () => 0), namesOnly: true };
  }
  const binary = file ?? symbolsAsBinary("kernel", running().of(undefined), kernelDebugAdvice());
  const text = file ? file.symbols.named("_text")[0]?.address : running().text;
  if (text === undefined) throw new SondeError(`${vmlinux} is no kernel: it has no _text`, kernelDebugAdvice());
  const object: PlanObject = { kind: "kernel", name: "kernel", text };
  if (!live) return { object, binary, call: kernelCall };
  let bias: number | undefined;
  return runningSubject(object, binary, () => (bias ??= runningText() - text));
}

/** The name that a module's file gives it, which may not be the file's own. */
function declaredName(file: Binary): string {
  const information = file.elf.data(".modinfo")?.toString("latin1") ?? "";
  return /(?:^|\0)name=(\w+)/.exec(information)?.[1] ?? moduleName(file.name);
}

function unknownModule(name: string, options: KernelOptions): SondeError {
  if (isBuiltIn(name, options)) return new SondeError(`${name} is built into this kernel`, "Leave -m out, or give -K.");
  const near = nearest(name, loadedModules());
  const next = didYouMean(near) ?? "Give the path of its .ko file.";
  return new SondeError(`there is no module ${name}`, next);
}

function openModule(wanted: string, binaries: Binaries, options: KernelOptions): KernelSubject {
  const isPath = /\/|\.ko(\.\w+)?$/.test(wanted);
  const given = isPath ? binaries.open(wanted) : undefined;
  const name = given ? declaredName(given) : moduleName(wanted);
  const object: PlanObject = { kind: "module", name };
  const path = given ? fs.realpathSync(wanted) : installedModule(name, options);
  const loaded = loadedModules().includes(name);
  const id = loaded ? runningBuildId(name) : undefined;
  if (given && loaded && given.buildId !== id && !options.dryRun) {
    throw new SondeError(
      `${wanted} is not the module ${name} that is loaded: the build ids differ`,
      `Give -m ${name}.`,
    );
  }
  const sectionAddresses = loaded && (!given || given.buildId === id) ? moduleSections(name) : undefined;
  if (sectionAddresses?.size) {
    const file = findModule(name, path, id, options, (one) => binaries.open(one, { sectionAddresses }));
    const binary = file ?? symbolsAsBinary(name, readKernelSymbols().of(name), kernelDebugAdvice());
    return runningSubject(object, binary, () => 0);
  }
  if (loaded && !options.dryRun) throw new SondeError(`only root is told where ${name} is loaded`, "Run as root.");
  if (path === undefined) throw unknownModule(name, options);
  if (!options.dryRun) throw new SondeError(`the module ${name} is not loaded`, `Load it: modprobe ${name}`);
  const own = given ?? binaries.open(path);
  const binary = own.dwarf ? own : findModule(name, path, own.buildId, options, (one) => binaries.open(one));
  return { object, binary: binary ?? own, call: kernelCall };
}

function runningSubject(object: PlanObject, binary: Binary, bias: () => number): Subject {
  const module = object.kind === "module" ? object.name : undefined;
  let guards: KernelGuards | undefined;
  let startUp: Address[] | undefined;
  let reserved: ReturnType<typeof reservedInstructions> | undefined;
  const refusal = (address: Address, _name: string, viaGlob: boolean): string | undefined => {
    const section = binary.elf.sectionAt(address)?.name ?? "";
    if (section.startsWith(".init.")) return `it is in ${section}, which is freed after start-up`;
    startUp ??= ["_sinittext", "_einittext"].map((name) => binary.symbols.named(name)[0]?.address ?? NaN);
    if (address >= startUp[0]! && address < startUp[1]!) return "it is freed after start-up";
    const entry = binary.symbols.covering(address)?.address;
    const symbols = entry === undefined ? [] : binary.symbols.at(entry).map(({ name }) => name);
    const site = { address: () => address + bias(), symbols, module };
    guards ??= new KernelGuards();
    const reason = guards.refusal({ ...site, callsFtrace: !viaGlob && callsFtrace(binary, entry ?? address) }, viaGlob);
    if (reason || address === entry) return reason;
    reserved ??= reservedInstructions(binary);
    return reserved(address);
  };
  const subject = { object, binary, call: kernelCall, refusal };
  if (binary.dwarf) return subject;
  return { ...subject, scopeAt: (address, isReturn) => btfScope(readKernelBtf(module), binary, address, isReturn) };
}
