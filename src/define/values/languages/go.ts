/** Go's strings and slices. */
import { memberAt } from "../members.ts";
import type { SourceStruct } from "../source-type.ts";
import { counted, type Idiom } from "./idiom.ts";

/** By layout, since `type Path string` keeps the members of a string under its own name. */
export function goIdiom(struct: SourceStruct): Idiom | undefined {
  const shape = struct.members().map((member) => member.name);
  const data = memberAt(struct, shape[0] ?? "");
  const length = memberAt(struct, "len");
  if (data?.type.kind !== "pointer" || !length) return undefined;
  const holder = { pointer: data.offset, extent: counted(length.offset) };
  if (shape.join() === "str,len") return { kind: "text", ...holder };
  if (shape.join() === "array,len,cap") return { kind: "sequence", ...holder, element: data.type.target() };
  return undefined;
}
