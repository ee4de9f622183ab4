/**
 * Decides which shapes of frame each exit has code for: those of the functions that reach it, and those of the
 * functions that leave by an indirect jump, which may lead anywhere. All shapes at every exit would be too much
 * for the kernel's verifier, and a routine for each would repeat the indirect ones. So shapes go in groups.
 */
import type { Plan } from "../../model/plan.ts";
import type { Roles } from "./roles.ts";
import type { FrameShape, SiteKinds } from "./sites.ts";

const SMALLEST_GROUP = 8;

export function shapesClosed(plan: Plan, hooks: readonly Roles[], kinds: SiteKinds): (exit: Roles) => FrameShape[] {
  const bySite = new Map<number, FrameShape>();
  const anywhere = new Set<FrameShape>();
  for (const { entering } of hooks) {
    const shape = entering.length > 0 ? kinds.shapeOf(entering) : undefined;
    for (const site of entering) {
      bySite.set(site, shape!);
      if (plan.sites[site]!.call!.tail === "indirect") anywhere.add(shape!);
    }
  }
  const others = [...kinds.shapes.values()].filter((shape) => !anywhere.has(shape));
  const size = Math.max(SMALLEST_GROUP, anywhere.size);
  const groupOf = new Map(others.map((shape, index) => [shape, Math.floor(index / size)]));
  const known = new Map<string, FrameShape[]>();
  return ({ needed, object }) => {
    const groups = [...new Set([...needed].flatMap((site) => groupOf.get(bySite.get(site)!) ?? []))].sort(
      (a, b) => a - b,
    );
    const inKernel = kinds.inKernel(object);
    const key = `${inKernel} ${groups}`;
    if (!known.has(key)) {
      const shapes = [...groups.flatMap((group) => others.slice(group * size, (group + 1) * size)), ...anywhere];
      known.set(
        key,
        shapes.filter((shape) => shape.inKernel === inKernel),
      );
    }
    return known.get(key)!;
  };
}
