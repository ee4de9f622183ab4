/** Names the addresses in perf's recordings. */
import type { Stack } from "../model/records.ts";
import type { Namer, Place, RawStack } from "../recording/read/chains.ts";

export class AddressNamer implements Namer {
  constructor(_path: string, _options: object) {}

  add(): void {}

  place(): Place {
    return {};
  }

  stack({ kernel, user }: RawStack): Stack {
    return [...kernel, ...user].map((address) => ({ address, inlined: false }));
  }
}
