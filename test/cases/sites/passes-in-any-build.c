// about: unrolled, merged and moved code: a call or a pass over a line is one hit, whichever compiler made it
// build: gcc -O1 -g -o gcc1 "$SRC" && gcc -O2 -g -o gcc2 "$SRC" && gcc -O3 -flto -g -o lto "$SRC"
// build: clang -O0 -g -o clang0 "$SRC" && clang -O2 -g -o clang2 "$SRC"
// sonde: count note tail poll swap=sort:4 -- ./gcc1
// hits: {"note":12,"tail":4,"poll":10,"swap":11}
// sonde: count note tail poll swap=sort:4 body=poll:1 -- ./gcc2
// hits: {"note":12,"tail":4,"poll":10,"swap":11,"body":10}
// sonde: count note tail poll swap=sort:4 -- ./lto
// hits: {"note":12,"tail":4,"poll":10,"swap":11}
// sonde: count note tail poll swap=sort:4 -- ./clang0
// hits: {"note":12,"tail":4,"poll":10,"swap":11}
// sonde: count note tail poll swap=sort:4 only_a_call=walk:5 -- ./clang2
// hits: {"note":12,"tail":4,"poll":10,"swap":11,"only_a_call":4}
#include <stdio.h>

#define SWAP(a, b) do { int t = a; a = b; b = t; sink = t; } while (0)

struct node { struct node *next; int id; };
volatile int sink;

__attribute__((noinline)) void out(int v) { sink = v; }

static inline void note(int v) {
  out(v);
  out(v + 1);
}

static inline struct node *tail(struct node *n) {
  while (n->next)
    n = n->next;
  return n;
}

static inline int poll(volatile int *left) {
  return --*left > 0;
}

static inline void reset(void) {
  sink = 0;
}

__attribute__((noinline)) void unrolled(int base) {
  for (int i = 0; i < 3; i++) {
    note(base + i);
  }
}

__attribute__((noinline)) void sort(int *v, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j + 1 < n - i; j++)
      if (v[j] > v[j + 1])
        SWAP(v[j], v[j + 1]);
}

__attribute__((noinline)) void walk(struct node *n, int rounds) {
  volatile int left = rounds;
  out(tail(n)->id);
  while (poll(&left))
    ;
  reset();
}

int main(int argc, char **argv) {
  struct node nodes[10];
  int v[6] = {5, 3, 6, 1, 2, argc};
  for (int i = 0; i < 10; i++) nodes[i] = (struct node){i < 9 ? &nodes[i + 1] : NULL, i};
  for (int i = 0; i < 3 + argc; i++) unrolled(i), walk(nodes + i, i + 1);
  sort(v, 5 + argc);
  printf("%d\n", v[5]);
}
