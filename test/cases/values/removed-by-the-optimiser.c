// about: what the optimiser took apart: a pointer to a register, a struct in formulas, a clone's dropped parameter and result, constants
// build: gcc -O2 -g -o prog "$SRC"
// sonde: trace 'length limit *limit span label' 'scaled n unused factor' 'scaled%return $retval' 'logged%return $retval' 'used%return $retval' -- ./prog
// compilers: gcc -O2
// values: [{"limit":null,"*limit":3,"span":{"from":2,"to":12},"label":"wide"},{"n":10,"unused":77,"factor":3},{"$retval":30},{"n":2,"unused":78,"factor":3},{"$retval":6},{"$retval":null},{"$retval":24}]
#include <stdio.h>

struct span { int from, to; };

__attribute__((noipa)) void show(int n) { printf("%d\n", n); }

static inline int length(const int *limit, struct span span, const char *label) {
  show(span.from + label[0]);
  show(*limit);
  return span.to - span.from;
}

static __attribute__((noinline)) int scaled(int n, int unused, int factor) {
  show(n);
  return n * factor;
}

static __attribute__((noinline)) int logged(int n) {
  show(n);
  show(n + 1);
  return n * 1000;
}

static __attribute__((noinline)) int used(const struct span *span) { return span->to * 2; }

int main(int argc, char **argv) {
  struct span span = {argc * 2, argc * 2 + 10}, other = {argc, argc + 11};
  int limit = argc * 3;
  show(scaled(length(&limit, span, "wide"), 77, 3));
  show(scaled(argc + 1, 78, 3));
  logged(argc);
  show(used(&other));
}
