/**
 * Chooses the instructions to move out of the way of each jump. A window is a run of whole instructions that
 * control enters only at its start, or from jumps that are moved as well.
 */

import { type Address, formatAddress, PAGE_SIZE } from "../../model/address.ts";
import { LONGEST_INSTRUCTION } from "./decoder.ts";
import type { CodeFlow } from "./flow.ts";
import { Flow, JUMP_SIZE, SHORT_JUMP_SIZE } from "./opcodes.ts";
import { holds, type Piece } from "./piece.ts";
import { type Step, stepOf, type Terrain, terrainOf } from "./terrain.ts";

export interface Window {
  readonly start: Address;
  readonly end: Address;
  readonly steps: readonly Step[];
  /** The jumps into its middle. Each is in a window, which must be patched before this one. */
  readonly sources: readonly Address[];
  /** If it is too short for a jump: where, in another window, the jump is that its short jump leads to. */
  readonly island?: Address;
  /** The first byte that neither its own jump nor an island uses. */
  readonly spare: Address;
}

const STEPS_BACK = 5;
const SHORT_REACH = 127;
const NEIGHBOURHOOD = [0, -16, 16, -32, 32, -48, 48, -64, 64, -96, 96, -120, 120];
const Redirect = { depth: 2, sources: 24 } as const;
/** In bytes moved. A moved call is mispredicted, a thread may sleep in a moved system call, and a write may tear at a page's end. */
const Cost = { call: 20, syscall: 40, straddle: 100, source: 10 } as const;

const isCall = ({ flow }: Step): boolean => flow === Flow.call || flow === Flow.indirectCall;

function costOf({ start, end, steps, sources }: Window): number {
  const straddles = (start % PAGE_SIZE) + JUMP_SIZE > PAGE_SIZE;
  const moved = steps.reduce((sum, step) => sum + (isCall(step) ? Cost.call : step.syscall ? Cost.syscall : 0), 0);
  return end - start + moved + sources.length * Cost.source + (straddles ? Cost.straddle : 0);
}

export class WindowPlanner {
  /** By the address of each instruction. */
  private readonly owners = new Map<Address, Window>();
  private readonly history: [Address, Window | undefined][] = [];
  private local = false;

  constructor(private readonly flow: CodeFlow) {}

  get windows(): Window[] {
    return [...new Set(this.owners.values())].sort((a, b) => a.start - b.start);
  }

  /**
   * Gets the instruction at an address moved, or gives the reason why it cannot be.
   * @param trusted it is known to be an instruction, in a function that no other jumps into
   */
  cover(address: Address, trusted = false): string | undefined {
    this.local = trusted;
    this.history.length = 0;
    if (this.owners.has(address)) return undefined;
    const decoder = this.flow.decoderAt(address, LONGEST_INSTRUCTION);
    if (!decoder) return `there is no valid instruction at ${formatAddress(address)}`;
    const step = stepOf(decoder);
    const subject = `the instruction at ${formatAddress(address)}`;
    if (step.immovable) return `${subject} cannot be moved: ${step.immovable}`;
    if (!trusted) {
      const frame = this.flow.binary.frames.entryAt(address);
      if (frame?.signal) return `unwinders recognise ${subject} by its bytes`;
      // Asked by the address itself, the flow may give a piece that someone had it decode from there.
      const piece = this.flow.pieceAt(frame?.start ?? address);
      if (piece?.regular && holds(piece, address) && !terrainOf(this.flow, piece).at(address))
        return `${formatAddress(address)} is inside an instruction`;
    }
    if (this.coverAny(step, Redirect.depth)) return undefined;
    return `${subject} is shorter than a jump, and other code may jump to the bytes next to it`;
  }

  private coverAny(step: Step, depth: number): boolean {
    const { address, end } = step;
    if (this.owners.has(address)) return true;
    if (end - address >= JUMP_SIZE)
      return this.take({ start: address, end, steps: [step], sources: [], spare: address + JUMP_SIZE });
    const piece = this.flow.pieceFrom(address);
    if (!piece) return false;
    const terrain = terrainOf(this.flow, piece);
    const long = this.candidates(terrain, address, JUMP_SIZE);
    const plain = long.find((window) => this.isSelfContained(window));
    if (plain) return this.take(plain);
    const short = this.candidates(terrain, address, SHORT_JUMP_SIZE).filter(
      ({ start, end }) => end - start < JUMP_SIZE,
    );
    const all = [...short.filter((window) => this.isSelfContained(window)), ...(depth > 0 ? [...long, ...short] : [])];
    return all.some((window) => this.attempt(window, depth));
  }

  private isSelfContained({ start, end, sources }: Window): boolean {
    return sources.every((source) => (source >= start && source < end) || this.owners.has(source));
  }

  /** Takes a window with the island and the redirections that it needs, or leaves everything as it was. */
  private attempt(window: Window, depth: number): boolean {
    const mark = this.history.length;
    this.take(window);
    const redirected = (source: Address): boolean => {
      const decoder = this.flow.decoderAt(source, LONGEST_INSTRUCTION);
      return decoder !== undefined && !stepOf(decoder).immovable && this.coverAny(stepOf(decoder), depth - 1);
    };
    const reaches = window.end - window.start >= JUMP_SIZE || window.island !== undefined || this.findIsland(window);
    if (reaches && window.sources.every(redirected)) return true;
    for (const [address, owner] of this.history.splice(mark).reverse()) {
      if (owner) this.owners.set(address, owner);
      else this.owners.delete(address);
    }
    return false;
  }

  /** In the same function if it can be, and else in a neighbour. */
  private findIsland(guest: Window): boolean {
    const tried = new Set<Piece>();
    for (const distance of NEIGHBOURHOOD) {
      const piece = this.flow.pieceAt(guest.start + distance);
      if (!piece || tried.has(piece)) continue;
      tried.add(piece);
      const host = this.findHost(terrainOf(this.flow, piece), guest);
      if (host)
        return this.take({ ...host, spare: host.spare + JUMP_SIZE }) && this.take({ ...guest, island: host.spare });
    }
    return false;
  }

  /** Padding and instructions that are moved anyway cost the program nothing, so they are tried first. */
  private findHost(terrain: Terrain, guest: Window): Window | undefined {
    const from = guest.start + SHORT_JUMP_SIZE;
    const [free, others]: [Step[], Step[]] = [[], []];
    for (let address = Math.max(terrain.piece.start, from - SHORT_REACH - JUMP_SIZE); address < from + SHORT_REACH; ) {
      const step = terrain.at(address);
      if (step)
        (this.owners.get(address)?.start === address || terrain.at(step.end)?.padding ? free : others).push(step);
      address = step?.end ?? address + 1;
    }
    let costly: Window | undefined;
    for (const step of [...free, ...others]) {
      const host = this.grow(terrain, step, step.address, 2 * JUMP_SIZE);
      if (!host || host.spare + JUMP_SIZE > host.end || Math.abs(host.spare - from) > SHORT_REACH) continue;
      if ((host.end > guest.start && host.start < guest.end) || !this.isSelfContained(host)) continue;
      if (costOf(host) - (host.end - host.start) < Cost.call) return host;
      costly ??= host;
    }
    return costly;
  }

  private candidates(terrain: Terrain, address: Address, size: number): Window[] {
    const found: Window[] = [];
    let first = terrain.at(address);
    for (let back = 0; first && back < STEPS_BACK; back++, first = terrain.before(first.address)) {
      const window = this.grow(terrain, first, address, size);
      if (window) found.push(window);
      // The usual case, an entry, has nothing before it. Elsewhere the first that fits is nearly always the best.
      if (window && costOf(window) < Cost.source + JUMP_SIZE && window.sources.length === 0) break;
    }
    return found.sort((a, b) => costOf(a) - costOf(b));
  }

  /** The shortest window from `first` that holds `address`, has `size` bytes, and swallows those that it touches. */
  private grow(terrain: Terrain, first: Step, address: Address, size: number): Window | undefined {
    const start = this.owners.get(first.address)?.start ?? first.address;
    const steps: Step[] = [];
    const sources: Address[] = [];
    let spare = start + JUMP_SIZE;
    let end = start;
    for (let least = Math.max(start + size, address + 1); end < least; ) {
      const step = terrain.at(end);
      const owner = this.owners.get(end);
      const previous = steps.at(-1);
      // A call returns to the instruction after it.
      if (!step || step.immovable || (previous && isCall(previous))) return undefined;
      const proven = owner !== undefined && owner.start !== end;
      const arrivals = previous && !proven ? terrain.arrivals(step, this.local) : [];
      if (arrivals === "pinned") return undefined;
      sources.push(...arrivals);
      if (owner?.start === end) {
        sources.push(...owner.sources);
        least = Math.max(least, owner.end);
        if (owner.spare > owner.start + JUMP_SIZE) spare = owner.spare;
      }
      steps.push(step);
      end = step.end;
    }
    // A short window that grows a little still needs its island, and there may be no second one.
    const island = end - start < JUMP_SIZE ? this.owners.get(start)?.island : undefined;
    return sources.length > Redirect.sources
      ? undefined
      : { start, end, steps, sources, spare, ...(island && { island }) };
  }

  private take(window: Window): true {
    for (const { address } of window.steps) {
      this.history.push([address, this.owners.get(address)]);
      this.owners.set(address, window);
    }
    return true;
  }
}
