/** Runs call-frame instructions into rows of rules (DWARF 5, section 6.4.2). */

import type { Address } from "../../model/address.ts";
import { Allowance } from "../allowance.ts";
import type { Cursor } from "../cursor.ts";
import { parseOperations } from "../dwarf/operations.ts";
import type { Operation } from "../dwarf/types.ts";
import type { CfaRule, FrameRow, RegisterRule } from "./types.ts";

/** DW_CFA_. The first three keep an operand in their low six bits. */
const Cfa = {
  ...{ advance_loc: 0x40, offset: 0x80, restore: 0xc0, nop: 0, set_loc: 1, advance_loc1: 2, advance_loc2: 3 },
  ...{ advance_loc4: 4, offset_extended: 5, restore_extended: 6, undefined: 7, same_value: 8, register: 9 },
  ...{ remember_state: 10, restore_state: 11, def_cfa: 12, def_cfa_register: 13, def_cfa_offset: 14 },
  ...{ def_cfa_expression: 15, expression: 16, offset_extended_sf: 17, def_cfa_sf: 18, def_cfa_offset_sf: 19 },
  ...{ val_offset: 20, val_offset_sf: 21, val_expression: 22, negate_ra_state: 0x2d, GNU_args_size: 0x2e },
} as const;

const REGISTER_LIMIT = 256;

export interface FrameProgram {
  readonly start: Address;
  readonly end: Address;
  readonly codeFactor: number;
  readonly dataFactor: number;
  /** The instructions of the common entry, then the function's own. */
  readonly common: Cursor;
  readonly own: Cursor;
  readPointer(cursor: Cursor): Address;
}

/** Nothing in it changes once a row has it. */
interface State {
  readonly register: number;
  readonly offset: number;
  readonly operations: readonly Operation[] | undefined;
  readonly registers: ReadonlyMap<number, RegisterRule>;
}

class Machine {
  readonly rows: FrameRow[] = [];
  state: State = { register: 0, offset: 0, operations: undefined, registers: new Map() };
  initial = this.state;
  private readonly remembered: State[] = [];
  private readonly allowance: Allowance;
  private address: Address;

  constructor(private readonly program: FrameProgram) {
    const { own } = program;
    this.address = program.start;
    this.allowance = new Allowance(own.where, "a function has too many rules", 8 * (own.end - own.position));
  }

  moveTo(address: Address): void {
    const end = Math.min(address, this.program.end);
    if (end <= this.address) return;
    const { register, offset, operations, registers } = this.state;
    const cfa: CfaRule = operations ? { kind: "expression", operations } : { kind: "register", register, offset };
    this.rows.push({ start: this.address, end, cfa, registers });
    this.address = end;
  }

  private advance(units: number): void {
    this.moveTo(this.address + units * this.program.codeFactor);
  }

  private change(change: Partial<State>): void {
    this.state = { ...this.state, ...change };
  }

  private set(register: number, rule: RegisterRule | undefined): void {
    if (register >= REGISTER_LIMIT) return;
    this.allowance.spend(this.state.registers.size);
    const registers = new Map(this.state.registers);
    if (rule) registers.set(register, rule);
    else registers.delete(register);
    this.change({ registers });
  }

  private restore(register: number): void {
    this.set(register, this.initial.registers.get(register));
  }

  step(code: Cursor): void {
    const byte = code.u8();
    const low = byte & 0x3f;
    const { dataFactor } = this.program;
    const expression = (): Operation[] => parseOperations(code.part(code.uleb()));
    const actions = byte & 0xc0 || byte;
    if (actions === Cfa.advance_loc) this.advance(low);
    else if (actions === Cfa.offset) this.set(low, { kind: "offset", offset: code.uleb() * dataFactor });
    else if (actions === Cfa.restore) this.restore(low);
    else if (byte === Cfa.def_cfa_offset) this.change({ offset: code.uleb() });
    else if (byte === Cfa.def_cfa_offset_sf) this.change({ offset: code.sleb() * dataFactor });
    else if (byte === Cfa.def_cfa_register) this.change({ register: code.uleb(), operations: undefined });
    else if (byte === Cfa.def_cfa) this.change({ register: code.uleb(), offset: code.uleb(), operations: undefined });
    else if (byte === Cfa.def_cfa_sf)
      this.change({ register: code.uleb(), offset: code.sleb() * dataFactor, operations: undefined });
    else if (byte === Cfa.def_cfa_expression) this.change({ operations: expression() });
    else if (byte === Cfa.set_loc) this.moveTo(this.program.readPointer(code));
    else if (byte === Cfa.advance_loc1) this.advance(code.u8());
    else if (byte === Cfa.advance_loc2) this.advance(code.u16());
    else if (byte === Cfa.advance_loc4) this.advance(code.u32());
    else if (byte === Cfa.remember_state) this.remembered.push(this.state);
    else if (byte === Cfa.restore_state) this.state = this.remembered.pop() ?? this.state;
    else if (byte === Cfa.restore_extended) this.restore(code.uleb());
    else if (byte === Cfa.undefined) this.set(code.uleb(), { kind: "undefined" });
    else if (byte === Cfa.same_value) this.set(code.uleb(), undefined);
    else if (byte === Cfa.register) this.set(code.uleb(), { kind: "register", register: code.uleb() });
    else if (byte === Cfa.offset_extended) this.set(code.uleb(), { kind: "offset", offset: code.uleb() * dataFactor });
    else if (byte === Cfa.offset_extended_sf)
      this.set(code.uleb(), { kind: "offset", offset: code.sleb() * dataFactor });
    else if (byte === Cfa.val_offset) this.set(code.uleb(), { kind: "value-offset", offset: code.uleb() * dataFactor });
    else if (byte === Cfa.val_offset_sf)
      this.set(code.uleb(), { kind: "value-offset", offset: code.sleb() * dataFactor });
    else if (byte === Cfa.expression) this.set(code.uleb(), { kind: "expression", operations: expression() });
    else if (byte === Cfa.val_expression) this.set(code.uleb(), { kind: "value-expression", operations: expression() });
    else if (byte === Cfa.GNU_args_size) code.uleb();
    else if (byte !== Cfa.nop && byte !== Cfa.negate_ra_state) code.fail(`unknown call-frame instruction ${byte}`);
  }
}

export function rowsOf(program: FrameProgram): FrameRow[] {
  const machine = new Machine(program);
  while (!program.common.done) machine.step(program.common);
  machine.initial = machine.state;
  while (!program.own.done) machine.step(program.own);
  machine.moveTo(program.end);
  return machine.rows;
}
