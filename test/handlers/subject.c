/* Without arguments, five calls of `visit`. "numbers FILE" calls `numbers` for each line; "threads" and "slow" call `step`. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct node { int id; const char *name; struct node *next; long items[4]; unsigned length; char tag[8]; };
enum mode { READ, WRITE };

#define KEPT __attribute__((noipa))
KEPT long visit(struct node *node, int k, const char *text, enum mode mode, double ratio) { return node ? node->id + k : -1; }
KEPT void numbers(int a, unsigned b, long c, unsigned long d, int *maybe, const char *text) {}
KEPT long step(long i) { return i; }

static void *work(void *unused) {
  for (long i = 0; i < 20000; i++) step(i);
  return 0;
}

int main(int argc, char **argv) {
  const char *mode = argc > 1 ? argv[1] : "";
  if (!strcmp(mode, "numbers")) {
    FILE *file = fopen(argv[2], "r");
    int a, has, maybe;
    unsigned b;
    long c;
    unsigned long d;
    char text[64];
    while (fscanf(file, "%d %u %ld %lu %d %d %63s", &a, &b, &c, &d, &has, &maybe, text) == 7)
      numbers(a, b, c, d, has ? &maybe : 0, text[0] == '=' ? text + 1 : 0);
  } else if (!strcmp(mode, "threads")) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], 0, work, 0);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
  } else if (!strcmp(mode, "slow")) {
    for (long i = 0; access("done", F_OK); i++) step(i), usleep(1000);
  } else {
    struct node last = {20, "café.log", 0, {5, 6, 7, 8}, 9, "last"}, first = {1, "app.conf", &last, {1, 2, 3, 4}, 3, "first"};
    const char *texts[] = {"hello", 0, "", "help", (char *)8192};
    for (int i = 0; i < 5; i++) visit(i == 3 ? 0 : i == 4 ? &last : &first, i - 2, texts[i], i & 1, i / 2.0);
  }
}
