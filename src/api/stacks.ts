import { SondeError } from "../model/errors.ts";
export async function stackReaderFor(..._: unknown[]): Promise<(() => never) | undefined> {
  throw new SondeError("--stack is not available");
}
