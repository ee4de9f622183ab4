/** The C++ standard library's strings, sequences, optionals and smart pointers, in libstdc++ and libc++. */
import type { ValueType } from "../../../model/types.ts";
import { type Found, memberAt, pointersWithin } from "../members.ts";
import type { SourceMember, SourceStruct, SourceType } from "../source-type.ts";
import { counted, HELD, type Idiom } from "./idiom.ts";

type Recogniser = (struct: SourceStruct) => Idiom | undefined;

function targetOf(found: Found | undefined): SourceType | undefined {
  return found?.type.kind === "pointer" ? found.type.target() : undefined;
}

function either(struct: SourceStruct, ...names: string[]): Found | undefined {
  return names.map((name) => memberAt(struct, ...name.split("."))).find(Boolean);
}

function span(data: Found | undefined, length: Found | undefined, isText: boolean): Idiom | undefined {
  const element = targetOf(data);
  if (!data || !element || length?.type.size !== 8) return undefined;
  const holder = { pointer: data.offset, extent: counted(length.offset) };
  return isText && element.size === 1 ? { kind: "text", ...holder } : { kind: "sequence", ...holder, element };
}

function owner(pointer: Found | undefined): Idiom | undefined {
  const target = targetOf(pointer);
  return pointer && target && { kind: "owner", pointer: pointer.offset, target };
}

function wrapper(found: Found | undefined): Idiom | undefined {
  return found && { kind: "wrapper", ...found };
}

/** libc++ keeps short text in place, and says which form it has in the lowest bit. */
const LIBCXX_STRING: ValueType = {
  kind: "variant",
  size: 24,
  tag: { offset: 0, size: 1, mask: 1 },
  cases: [
    { tag: "0", offset: 1, type: { kind: "chars", size: 23 } },
    { tag: "1", offset: 0, type: { kind: "text", size: 24, pointer: 16, extent: counted(8), space: "user" } },
  ],
};

function string(struct: SourceStruct): Idiom | undefined {
  const data = memberAt(struct, "_M_dataplus", "_M_p");
  const length = memberAt(struct, "_M_string_length");
  // Before its C++11 ABI, libstdc++ has only the pointer.
  if (data) return length ? span(data, length, true) : wrapper(data);
  const narrow = struct.size === 24 && struct.qualifiedName?.().startsWith("std::__1::basic_string<char,");
  return narrow ? { kind: "shown", shown: LIBCXX_STRING } : undefined;
}

function vector(struct: SourceStruct): Idiom | undefined {
  const start = either(struct, "_M_impl._M_start", "__begin_");
  const end = either(struct, "_M_impl._M_finish", "__end_");
  const element = targetOf(start);
  if (!start || !end || !element) return undefined;
  return { kind: "sequence", pointer: start.offset, extent: { kind: "end", offset: end.offset }, element };
}

function uniquePointer(struct: SourceStruct): Idiom | undefined {
  // With a deleter that has state, it is not certain which pointer is the owned one.
  const pointers = pointersWithin({ offset: 0, type: struct });
  if (pointers.length !== 1 || struct.size !== 8) return undefined;
  return struct.templateArguments?.()[0]?.kind === "array" ? wrapper(pointers[0]) : owner(pointers[0]);
}

function optional(struct: SourceStruct): Idiom | undefined {
  const flag = either(struct, "_M_payload._M_engaged", "__engaged_");
  const held = either(struct, "_M_payload._M_payload._M_value", "__val_");
  if (!flag || !held) return undefined;
  // As in Rust, a case is a struct, and one with the single field 0 stands for that field.
  const caseOf = (name: string, fields: readonly SourceMember[]): SourceMember => ({
    name,
    offset: 0,
    type: { kind: "struct", name, size: struct.size, members: () => fields },
  });
  const cases = [{ tag: 0n, member: caseOf("nullopt", []) }, { member: caseOf(HELD, [{ name: "0", ...held }]) }];
  return { kind: "optional", variants: { tag: { name: "", ...flag }, cases } };
}

const TEMPLATES: Readonly<Record<string, Recogniser>> = {
  basic_string: string,
  basic_string_view: (struct) =>
    span(either(struct, "_M_str", "__data_", "__data"), either(struct, "_M_len", "__size_", "__size"), true),
  span: (struct) =>
    span(either(struct, "_M_ptr", "__data_"), either(struct, "_M_extent._M_extent_value", "__size_"), false),
  initializer_list: (struct) =>
    span(either(struct, "_M_array", "__begin_"), either(struct, "_M_len", "__size_"), false),
  vector,
  optional,
  unique_ptr: uniquePointer,
  shared_ptr: (struct) => owner(either(struct, "_M_ptr", "__ptr_")),
  reference_wrapper: (struct) => owner(either(struct, "_M_data", "__f_")),
  array: (struct) => wrapper(either(struct, "_M_elems", "__elems_")),
  atomic: (struct) => wrapper(either(struct, "_M_i", "_M_base._M_i", "_M_b._M_p", "__a_.__a_value")),
};

export function cxxIdiom(struct: SourceStruct, name: string): Idiom | undefined {
  const template = /^std::(?:__\w+::)?(\w+)</.exec(name)?.[1];
  return template && Object.hasOwn(TEMPLATES, template) ? TEMPLATES[template]?.(struct) : undefined;
}
