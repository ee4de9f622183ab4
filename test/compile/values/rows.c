// Calls `row` with values at the edges of each type, once for each condition. It prints where C finds one true.
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum colour { NONE = -1, RED, GREEN = 7 };
struct row {
  int8_t s8; uint8_t u8; int16_t s16; uint16_t u16; int32_t s32; uint32_t u32; int64_t s64; uint64_t u64;
  int small : 5; uint64_t part : 40; bool flag; enum colour colour;
  float f; double d; long double x87; __float128 quad;
  __int128 s128; unsigned __int128 u128;
  const char *name, *other; char tag[4]; const int *pointer;
};

#define COUNT(array) (sizeof array / sizeof *array)
static const int64_t INTEGERS[] = {0, 1, -1, 2, 7, -8, 63, 64, 127, 128, 255, -32768, 65535, INT32_MAX, INT32_MIN,
                                   UINT32_MAX, (1LL << 53) + 1, (1LL << 53) + 3, INT64_MAX, INT64_MIN};
static const long double FLOATS[] = {0, -0.0, 1, -1, 0.1L, 2.5, 7, 0x1p53, 0x1p63, 1e-45, 5e-324, 1e300, 1e400L,
                                     1 - 0x1p-60L, INFINITY, -INFINITY, NAN};
static const char *const TEXTS[] = {"", "a", "ab", "abcd", "é", NULL, (char *)8192,
                                    "a text that is longer than the forty-eight bytes which are compared at a time"};
static const enum colour COLOURS[] = {NONE, RED, GREEN, 3};
static const int FIVE = 5, *const POINTERS[] = {&FIVE, NULL, (int *)8192};

static uint64_t state = 1;
static unsigned below(unsigned limit) { return ((state = state * 6364136223846793005 + 1442695040888963407) >> 33) % limit; }
#define PICK(array) array[below(COUNT(array))]

__attribute__((weak)) void row(int which, int index, struct row *r) { asm(".nops 8"); }

int main(int argc, char **argv) {
  for (int index = 0; index < 150; index++) {
    struct row each = {
        PICK(INTEGERS), PICK(INTEGERS), PICK(INTEGERS), PICK(INTEGERS), PICK(INTEGERS), PICK(INTEGERS), PICK(INTEGERS),
        PICK(INTEGERS), PICK(INTEGERS), PICK(INTEGERS), below(2), PICK(COLOURS),
        PICK(FLOATS), PICK(FLOATS), PICK(FLOATS), PICK(FLOATS),
        (__int128)PICK(INTEGERS) * (below(2) ? 1 : 1LL << 40), (unsigned __int128)PICK(INTEGERS) << below(2) * 64,
        PICK(TEXTS), PICK(TEXTS), "abcd", PICK(POINTERS),
    }, *r = &each;
    if (below(2)) each.tag[below(4)] = 0;
    for (int which = 0; which < atoi(argv[1]); which++) {
      row(which, index, r);
      if (IN_C) printf("%d %d\n", which, index);
    }
  }
}
