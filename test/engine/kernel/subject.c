// What the kernel engine's tests trace. The first argument says what it does.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

struct item {
  const char *name;
  long size;
};

__thread long visits;

__attribute__((noipa)) long tick(long n, const struct item *item) {
  visits++;
  return n * 2 + item->size;
}

__attribute__((noipa)) long descend(long depth) {
  volatile long below = depth ? descend(depth - 1) : tick(0, &(struct item){"bottom", 1});
  return below + 1;
}

static const struct item ITEM = {"thing", 3};

static void *once(void *unused) { return (void *)tick(1, &ITEM); }

// 148 ticks, in 21 processes and 64 threads that come and go.
static void tree(int depth) {
  for (int i = 0; i < 4; i++) {
    pthread_t thread;
    tick(2, &ITEM);
    if (depth == 0) {
      pthread_create(&thread, NULL, once, NULL);
      pthread_join(thread, NULL);
    } else if (fork() == 0) {
      tree(depth - 1);
      _exit(0);
    } else wait(NULL);
  }
}

// Ticks once for each line of input, and answers whether its code holds a breakpoint.
static void *serve(void *unused) {
  for (long n = 0; getchar() == '\n'; n++) {
    tick(n, &ITEM);
    dprintf(1, "%s\n", memchr((void *)tick, 0xcc, 5) ? "probed" : "clean");
  }
  exit(0);
}

static void *become_server(void *path) { return (void *)(long)execl(path, path, "serve", NULL); }

int main(int argc, char **argv) {
  static char buffer[12345];
  pthread_t thread;
  if (strcmp(argv[1], "tree") == 0) tree(2);
  if (strcmp(argv[1], "descend") == 0) descend(100);
  if (strcmp(argv[1], "serve") == 0) serve(NULL);
  if (strcmp(argv[1], "serve-in-thread") == 0) {
    pthread_create(&thread, NULL, serve, NULL);
    pthread_exit(NULL);
  }
  // These two serve after one line of input: in a child, or after an exec from a second thread.
  if (strcmp(argv[1], "serve-in-child") == 0 && read(0, buffer, 1) == 1) {
    if (fork() == 0) serve(NULL);
    wait(NULL);
  }
  if (strcmp(argv[1], "serve-after-exec") == 0 && read(0, buffer, 1) == 1) {
    pthread_create(&thread, NULL, become_server, argv[0]);
    pause();
  }
  if (strcmp(argv[1], "calls") == 0) {
    for (int i = 0; i < 25; i++) syscall(SYS_getppid);
    for (int i = 0; i < 7; i++) syscall(SYS_read, 0, buffer, sizeof buffer);
  }
  return 0;
}
