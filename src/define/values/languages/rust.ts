/** Rust's text, sequences, counted pointers and cells. Its enums are DWARF's own variant parts. */
import { memberAt, pointersWithin } from "../members.ts";
import type { SourcePointer, SourceStruct } from "../source-type.ts";
import { counted, type Idiom } from "./idiom.ts";

const UNSIZED_TEXT =
  /^(&(mut )?|\*(const|mut) |alloc::boxed::Box<)(str|std::path::Path|std::ffi::os_str::OsStr)(,|>|$)/;
const OWNED_TEXT = /^(alloc::string::String|std::path::PathBuf|std::ffi::os_str::OsString)$/;
const SLICE = /^(&(mut )?|\*(const|mut) |alloc::boxed::Box<)\[/;
const WRAPPER =
  /^core::(cell::(Unsafe)?Cell<|sync::atomic::Atomic|num::(nonzero::NonZero|niche_types::|wrapping::Wrapping<)|mem::manually_drop::ManuallyDrop<|pin::Pin<|ptr::non_null::NonNull<)/;

/** A reference or a `Box`, which always has a target, as against a raw pointer. */
export function isRustReference(pointer: SourcePointer): boolean {
  return pointer.language === "rust" && /^(&|alloc::boxed::Box<)/.test(pointer.name);
}

/** The `Vec` at the bottom of a chain of wrappers. */
function buffer(struct: SourceStruct, offset = 0): { pointer: number; extent: ReturnType<typeof counted> } | undefined {
  const length = memberAt(struct, "len");
  const [data] = pointersWithin(memberAt(struct, "buf"));
  if (length && data) return { pointer: offset + data.offset, extent: counted(offset + length.offset) };
  const [inner] = struct.members();
  return inner?.type.kind === "struct" ? buffer(inner.type, offset + inner.offset) : undefined;
}

export function rustIdiom(struct: SourceStruct, name: string): Idiom | undefined {
  const data = memberAt(struct, "data_ptr");
  const length = memberAt(struct, "length");
  if (data?.type.kind === "pointer" && length) {
    const holder = { pointer: data.offset, extent: counted(length.offset) };
    if (UNSIZED_TEXT.test(name)) return { kind: "text", ...holder };
    if (SLICE.test(name)) return { kind: "sequence", ...holder, element: data.type.target() };
  }
  if (OWNED_TEXT.test(name)) {
    const holder = buffer(struct);
    return holder && { kind: "text", ...holder };
  }
  if (name.startsWith("alloc::vec::Vec<")) {
    const holder = buffer(struct);
    const element = struct.templateArguments?.()[0];
    return holder && element && { kind: "sequence", ...holder, element };
  }
  if (/^alloc::(rc::Rc|sync::Arc)</.test(name) && struct.size === 8) {
    const [pointer] = pointersWithin({ offset: 0, type: struct });
    const inner = pointer?.type.kind === "pointer" ? pointer.type.target() : undefined;
    const value = inner && (memberAt(inner, "value") ?? memberAt(inner, "data"));
    return value && { kind: "owner", pointer: 0, target: value.type, skip: value.offset };
  }
  const only = WRAPPER.test(name) ? struct.members()[0] : undefined;
  return only && { kind: "wrapper", offset: only.offset, type: only.type };
}
