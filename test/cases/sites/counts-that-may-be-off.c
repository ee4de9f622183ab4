// about: where an optimiser hides how often code runs, the count says so; elsewhere it is exact and says nothing
// build: clang -O2 -g -o clang2 "$SRC" && clang -O0 -g -o clang0 "$SRC" && gcc -O3 -g -o gcc3 "$SRC"
// sonde: count sunk unrolled scaled report -- ./clang2
// hits: {"report":6}
// inexact: {"sunk":"no branch, call or store","unrolled":"repeated or split","scaled":"vectorised"}
// sonde: count sunk unrolled scaled report -- ./clang0
// hits: {"sunk":6,"unrolled":150,"scaled":150,"report":6}
// inexact: {}
// sonde: count sunk unrolled scaled report check_size -- ./gcc3
// hits: {"sunk":6,"unrolled":150,"report":6,"check_size":6}
// inexact: {"scaled":"vectorised"}
#include <stdio.h>

volatile int sink;
int items[64];

__attribute__((noinline)) void out(int v) { sink = v; }

// Every statement of such a function is at the place of its declaration.
#define CHECKER(name)                                                                                                  \
  static inline int name(int v) {                                                                                      \
    if (v < 0)                                                                                                         \
      return 0;                                                                                                        \
    sink = v;                                                                                                          \
    out(v + 1);                                                                                                        \
    return sink;                                                                                                       \
  }
CHECKER(check_size)

static inline int sunk(int a, int b) {
  return a * b * b + 3;
}

static inline unsigned unrolled(unsigned a) {
  return a * a + (a >> 3);
}

static inline int scaled(int a) {
  return a * 5 + 2;
}

static inline void report(int v) {
  out(v);
  out(v + 1);
}

__attribute__((noinline)) void sometimes(int a, int b) {
  int result = sunk(a, b);
  if (a % 3 == 0)
    out(result);
}

__attribute__((noinline)) unsigned chain(int n) {
  unsigned state = 1;
  for (int i = 0; i < n; i++)
    state = unrolled(state + i);
  return state;
}

__attribute__((noinline)) int sum(const int *values, int n) {
  int total = 0;
  for (int i = 0; i < n; i++)
    total += scaled(values[i]);
  return total;
}

__attribute__((noinline)) void finish(int n) {
  report(n);
  out(check_size(n));
}

int main(int argc, char **argv) {
  for (int round = 0; round < 5 + argc; round++) {
    int n = round * 10 * argc;
    sometimes(round, n);
    out(chain(n) + sum(items, n));
    finish(n);
  }
  printf("%d\n", sink);
}
