// about: what the optimiser took apart: a pointer to a struct in registers, a clone's dropped parameter and result, constants
// build: gcc -O2 -g -o prog "$SRC"
// sonde: trace 'length span span->to *span label' 'scaled n unused factor' 'scaled%return $retval' 'logged%return $retval' -- ./prog
// values: [{"span":null,"span->to":11,"*span":{"from":1,"to":11},"label":"wide"},{"n":10,"unused":77,"factor":3},{"$retval":30},{"n":2,"unused":78,"factor":3},{"$retval":6},{"$retval":null}]
#include <stdio.h>

struct span { int from, to; };

__attribute__((noipa)) void show(int n) { printf("%d\n", n); }

static inline int length(const struct span *span, const char *label) {
  show(span->from + label[0]);
  show(span->to);
  return span->to - span->from;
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

int main(int argc, char **argv) {
  struct span span = {argc, argc + 10};
  show(scaled(length(&span, "wide"), 77, 3));
  show(scaled(argc + 1, 78, 3));
  logged(argc);
}
