/** Describes the calls of a user-space function: where one is seen to start, and where it may end. */
import { commonEntry } from "../../arch/entry.ts";
import { reentryAt, settledEntry } from "../../arch/x86/entry.ts";
import { flowOf } from "../../arch/x86/flow.ts";
import {
  type FrameStyle,
  frameKey,
  RETURN_ADDRESS_SIZE,
  SLOT_AT_EDGE,
  slotAfterCall,
} from "../../arch/x86/frame-key.ts";
import type { Binary } from "../../binary/binary.ts";
import { At, Tag } from "../../binary/dwarf/constants.ts";
import type { Die } from "../../binary/dwarf/types.ts";
import type { Address } from "../../model/address.ts";
import { type Expr, binary as operation } from "../../model/expression.ts";
import type { Call, Exit, FrameKey, Reentry } from "../../model/plan.ts";
import { entryOf } from "../functions/instance.ts";
import { frameAddress } from "../values/frame.ts";
import type { CodeAddress } from "./callees.ts";
import { Callers } from "./callers.ts";
import { ExitFinder } from "./exits.ts";

export interface Entry {
  readonly address: Address;
  readonly reentries?: readonly Reentry[];
}

export class Calls {
  private readonly exits: ExitFinder;
  private readonly callers: Callers;
  private readonly keys = new Map<FrameStyle, { edge: FrameKey; after: FrameKey }>();
  private readonly goText = new Map<Binary, readonly [Address, Address]>();

  constructor(
    loaded: () => Iterable<Binary>,
    private readonly indexOf: (binary: Binary) => number,
  ) {
    this.exits = new ExitFinder(loaded);
    this.callers = new Callers(loaded);
  }

  /**
   * @param namesakes the other ways into the same function: a jump from one of them to this one is still one call
   * @param move whether the probe may be put a little later than the first instruction
   */
  entryOf(binary: Binary, entry: Address, namesakes: readonly Address[] = [], move = true): Entry {
    if (binary.machine !== "x86-64") return { address: commonEntry(binary, entry) };
    const flow = flowOf(binary);
    const address = move ? settledEntry(flow, entry) : entry;
    // Go's jump to start over comes before the place that was moved to.
    if (binary.go && address !== entry && this.styleOf(binary, entry) !== "native") return { address };
    const others = namesakes.filter((other) => other !== entry).flatMap((other) => flow.jumpsTo(other, entry));
    const loops = flow.jumpsTo(entry, entry).filter((jump) => !isTailCall(binary, jump));
    const reentries = [...new Set([...loops, ...others])].flatMap((jump) => reentryAt(flow, jump, entry) ?? []);
    return reentries.length > 0 ? { address, reentries } : { address };
  }

  /** For a return. */
  callOf(binary: Binary, entry: Address, start: Entry): Call {
    const { edge, after } = this.keysOf(this.styleOf(binary, entry));
    const callsItself = flowOf(binary)
      .jumpsTo(entry, entry)
      .some((jump) => isTailCall(binary, jump));
    const { returns, tail } = this.exits.endsOf(binary, entry, callsItself);
    const exitsAt = (places: readonly CodeAddress[], { frame, caller }: FrameKey): Exit[] =>
      places.map((place) => ({ frame, caller, object: this.indexOf(place.binary), address: place.address }));
    const resumed = tail === "indirect" ? this.callers.returnPointsOf(binary, entry) : [];
    const exits = exitsAt(returns, edge).concat(exitsAt(resumed, after));
    const { frame, caller } = edge;
    const { address, reentries } = start;
    return { entry: { frame, caller, address, reentries }, exits, tail };
  }

  /** For a site in the middle of a function. Nothing if its frame cannot be found from there. */
  callAround(binary: Binary, address: Address): Call | undefined {
    const host = binary.machine === "x86-64" ? binary.dwarf?.functionAt(address) : undefined;
    const entry = host && entryOf(binary, host);
    const cfa: Expr | undefined = entry === undefined ? undefined : frameAddress(binary, address);
    if (entry === undefined || !cfa) return undefined;
    const style = this.styleOf(binary, entry);
    const settled = this.entryOf(binary, entry);
    const start = address >= entry && address < settled.address ? this.entryOf(binary, entry, [], false) : settled;
    const { frame } = frameKey(style, operation("sub", cfa, RETURN_ADDRESS_SIZE));
    return { entry: { ...this.keysOf(style).edge, ...start }, frame };
  }

  private keysOf(style: FrameStyle): { edge: FrameKey; after: FrameKey } {
    const keys = this.keys.get(style) ?? {
      edge: frameKey(style, SLOT_AT_EDGE),
      after: frameKey(style, slotAfterCall()),
    };
    this.keys.set(style, keys);
    return keys;
  }

  private styleOf(binary: Binary, entry: Address): FrameStyle {
    if (!binary.go) return "native";
    const bound = (name: string, fallback: number) => binary.symbols.named(name)[0]?.address ?? fallback;
    const text = this.goText.get(binary) ?? [bound("runtime.text", -Infinity), bound("runtime.etext", Infinity)];
    this.goText.set(binary, text);
    if (entry < text[0] || entry >= text[1]) return "native";
    return binary.symbols.at(entry).some(({ name }) => name.endsWith(".abi0")) ? "go-assembly" : "go";
  }
}

/** Whether debug information calls the jump at an address a call. */
function isTailCall(binary: Binary, jump: Address): boolean {
  const next = flowOf(binary).decoderAt(jump, 15)?.next;
  const isIt = (die: Die): boolean => {
    if (die.tag !== Tag.call_site && die.tag !== Tag.GNU_call_site) return false;
    const after = die.address(At.call_return_pc) ?? die.address(At.low_pc);
    const tail = die.flag(At.call_tail_call) || die.flag(At.GNU_tail_call);
    return tail && (after === next || die.address(At.call_pc) === jump);
  };
  return binary.dwarf?.scopesAt(jump).some((scope) => scope.children.some(isIt)) ?? false;
}
