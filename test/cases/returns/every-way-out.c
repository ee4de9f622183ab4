// about: a call may end through a pointer, a switch, a cold part, an IFUNC, a loop at its entry or another's tail call
// build: gcc -O2 -g -o prog "$SRC" && gcc -O2 -g -fno-plt -fcf-protection=full -o marked "$SRC"
// build: clang -O2 -g -fno-pie -no-pie -o other "$SRC"
// sonde: trace 'apply%return n $retval' -- ./prog
// values: [{"n":1,"$retval":2},{"n":2,"$retval":-2},{"n":13,"$retval":26}]
// sonde: trace 'pick%return $retval' 'measure%return $retval' 'careful%return $retval' -- ./prog
// values: [{"$retval":0},{"$retval":-1},{"$retval":7},{"$retval":6},{"$retval":-4},{"$retval":9},{"$retval":5},{"$retval":11},{"$retval":-77}]
// sonde: latency apply pick measure careful is_even last -- ./prog
// hits: {"apply":3,"pick":6,"measure":1,"careful":2,"is_even":4,"last":1}
// sonde: latency apply pick measure careful is_even last -- ./marked
// hits: {"apply":3,"pick":6,"measure":1,"careful":2,"is_even":4,"last":1}
// sonde: latency apply pick measure careful is_even last -- ./other
// hits: {"apply":3,"pick":6,"measure":1,"careful":2,"is_even":4,"last":1}
#include <stdio.h>
#include <string.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

struct node { struct node *next; };
volatile int sink;

KEPT int twice(int n) { return sink = n * 2; }
KEPT int negate(int n) { return sink = -n; }
KEPT int apply(int (*f)(int), int n) { return f(n); }
KEPT int relay(int n) { return apply(twice, n + 10); }
KEPT size_t measure(const char *text) { return sink = 1, strlen(text); }
KEPT __attribute__((cold)) int complain(int n) { return sink = n; }

KEPT int pick(int n) {
  switch (n) {
  case 0: return twice(n);
  case 1: return negate(n);
  case 2: return sink = 7;
  case 3: return twice(n);
  case 4: return negate(n);
  default: return sink = 9;
  }
}

KEPT int careful(int n) {
  if (n < 0) return complain(n) + complain(n * 10);
  return printf("careful %d\n", n);
}

KEPT int is_odd(int n);
KEPT int is_even(int n) { return sink = n, n == 0 ? 1 : is_odd(n - 1); }
KEPT int is_odd(int n) { return sink = n, n == 0 ? 0 : is_even(n - 1); }

KEPT struct node *last(struct node *node) {
  while (node->next) node = node->next;
  return node;
}

int main(int argc, char **argv) {
  struct node c = {0}, b = {&c}, a = {&b};
  printf("%d\n", apply(twice, argc));
  printf("%d\n", apply(negate, argc + 1));
  printf("%d\n", relay(argc + 2));
  for (int n = 0; n < 5 + argc; n++) printf("%d\n", pick(n));
  printf("%zu\n", measure("hello" + argc - 1));
  printf("%d\n", careful(10 * argc));
  printf("%d\n", careful(-7 * argc));
  printf("%d %d\n", is_even(6 * argc), last(&a) == &c);
}
