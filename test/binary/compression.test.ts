import fs from "node:fs";
import { expect, test } from "vitest";
import { compressionOf, decompress } from "../../src/binary/compression/index.ts";
import { SondeError } from "../../src/model/errors.ts";
import { ifReadable } from "../../src/target/files.ts";
import { needs } from "../support/needs.ts";
import { scratch, shell } from "../support/run.ts";
import { LOADER, seeded } from "./inputs.ts";

test.for(["gzip -1", "zstd", "xz -0 --block-size=50000", "xz -0 -C crc32"])(
  "%s data expands, but not without limit, and damage to it is an error",
  (command, context) => {
    needs(context, command.split(" ")[0]!, LOADER);
    const folder = scratch();
    const packed = (source: string): Buffer => {
      shell(folder, `${source} | ${command} > packed`);
      return fs.readFileSync(`${folder}/packed`);
    };
    const expand = (bytes: Buffer): Buffer => decompress(compressionOf(bytes)!, bytes, "file");
    // What is compressed already is stored as it is.
    shell(folder, `(cat ${LOADER}; gzip < ${LOADER}) > plain`);
    const good = packed("cat plain");
    expect(expand(good).equals(fs.readFileSync(`${folder}/plain`))).toBe(true);
    expect(() => expand(packed("head -c 70M /dev/zero"))).toThrow(SondeError);
    const random = seeded(1);
    const damaged = Array.from({ length: 30 }, () => {
      const at = 6 + random(random(2) ? 40 : good.length - 8);
      return ifReadable(() => expand(Buffer.from(good).fill(random(256), at, at + 2)));
    });
    expect(damaged).toContain(undefined);
  },
);
