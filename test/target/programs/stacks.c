// Reaches `leaf` in the way that the first argument names, as often as the second says; with a third, slowly.
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <pthread.h>
#define OWN __attribute__((noipa))
#define COPY static inline __attribute__((always_inline))
volatile int sink;
OWN int leaf(int n) { return sink = n; }
COPY int deepest(int n) { return sink + n; }
COPY int middle(int n) { int m = deepest(n); return leaf(m) + 1; }
OWN int host(int n) { return middle(n) * 3; }
OWN void handler(int n) { leaf(n); sink++; }
OWN int compare(const void *a, const void *b) { raise(SIGUSR1); return sink; }
OWN void sorter(void) { int items[2] = {1, 2}; qsort(items, 2, sizeof(int), compare); sink++; }
OWN int wide(int depth) { volatile char room[40000]; room[0] = 1; return (depth ? wide(depth - 1) : leaf(0)) + room[0]; }
OWN int deep(int depth) { int n = depth ? deep(depth - 1) : leaf(0); sink++; return n; }
OWN int jumper(int n) { sink++; return leaf(n); }
int (*volatile chosen)(int) = leaf;
OWN int indirect(int n) { sink++; return chosen(n); }
OWN void *worker(void *none) { host(1); return 0; }
int main(int argc, char **argv) {
  static char other[1 << 16];
  sigaltstack(&(stack_t){other, 0, sizeof other}, 0);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = argv[1][0] == 'a' ? SA_ONSTACK : 0}, 0);
  for (int turn = 0; turn < atoi(argv[2]); turn++) {
    pthread_t thread;
    switch (argv[1][0]) {
      case 'i': host(turn); break;
      case 's': case 'a': sorter(); break;
      case 'w': wide(4); break;
      case 'd': deep(600); break;
      case 'j': jumper(1); indirect(2); break;
      case 't': pthread_create(&thread, 0, worker, 0); pthread_join(thread, 0); break;
    }
    if (argc > 3) usleep(20000);
  }
}
