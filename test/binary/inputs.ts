/** The files and sources that the readers are tested on. */
import path from "node:path";
import type { Binary } from "../../src/binary/binary.ts";
import { Binaries, type DebugOptions } from "../../src/target/binaries.ts";

export const LIBC = "/usr/lib/x86_64-linux-gnu/libc.so.6";
export const LOADER = "/usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2";
export const LIBSTDCXX = "/usr/lib/x86_64-linux-gnu/libstdc++.so.6";
export const PYTHON = "/usr/bin/python3.11";

export function open(folder: string, file: string, options?: DebugOptions): Binary {
  return new Binaries(options).open(path.resolve(folder, file));
}

export function debugFileOf({ buildId = "" }: Binary): string {
  return `/usr/lib/debug/.build-id/${buildId.slice(0, 2)}/${buildId.slice(2)}.debug`;
}

/** Numbers below `limit`, the same on every run. */
export function seeded(seed: number): (limit: number) => number {
  let state = seed;
  return (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
}

export function sample<Item>(items: readonly Item[], count: number): Item[] {
  const random = seeded(7);
  return Array.from({ length: count }, () => items[random(items.length)]!);
}

/** Two units with a namespace, a class, templates, inlining, a short name, an exception and code to drop. */
export const SHOP = {
  "shop.h": `
    namespace shop {
    struct Item { int count; long price; const char *label; static int made; long total(int discount) const; };
    template <class T> __attribute__((noinline)) T scale(T value, int by) { return value * by + Item::made; }
    extern volatile long sink;
    __attribute__((always_inline)) inline long tax(long amount) { sink = amount; return amount / 5 + sink; }
    long checkout(Item *item, int times);
    }`,
  "item.cc": `#include "shop.h"
    namespace shop {
    int Item::made = 3;
    volatile long sink;
    __attribute__((noinline)) long Item::total(int discount) const {
      if (discount < 0) throw discount;
      return tax(count * price - discount) + scale<long>(price, count);
    }
    long unused(long amount) { return tax(amount) * 3; }
    }`,
  "main.cc": `#include "shop.h"
    __attribute__((noinline)) long shop::checkout(Item *item, int times) {
      long sum = 0;
      for (int turn = 0; turn < times; turn++) {
        try { sum += tax(item->total(turn - (int)sink)); } catch (int) { sum--; }
      }
      return sum + scale<int>(times, sum);
    }
    int main(int argc, char **argv) { shop::Item item{argc, 7, argv[0]}; return shop::checkout(&item, argc) == 1; }`,
};
