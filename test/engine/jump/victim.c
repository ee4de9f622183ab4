// A program that checks itself while it is traced: busy threads, sleepers, thread churn, forks and a signal storm.
// It prints "ready", and on the end of its input "ok" and how many calls of `work` it made.
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_long *calls;
static atomic_int stop;
// With an argument, it accepts the EINTR that any stop gives, and that only a living sonde can hide.
static int lenient;
static pthread_t busy[2];

static void fail(const char *what) {
  dprintf(1, "wrong: %s (%d)\n", what, errno);
  _exit(1);
}

__attribute__((noipa)) long inner(long n) { return n * 3; }

// Its first instructions and its last are short, so threads are often found between them.
__attribute__((noipa)) long work(long n, const char *text) {
  long first = inner(n), second = inner(first);
  return n + first + second + text[0];
}

static void check(long n) {
  if (work(n, "abc") != n * 13 + 'a') fail("result");
  ++*calls;
}

static void on_signal(int number) {
  for (int i = 0; i < 20; i++) check(number);
}

static void *spin(void *unused) {
  for (long n = 0; !stop; n++) {
    check(n);
    if (n % 2000 == 0) usleep(200);
  }
  return unused;
}

static void *brief(void *unused) {
  check(1);
  return unused;
}

static void *churn(void *unused) {
  for (int round = 0, status; !stop; round++) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, brief, NULL) || pthread_join(thread, NULL)) fail("thread");
    for (int i = 0; i < 2; i++) pthread_kill(busy[i], SIGUSR1);
    if (round % 16 == 0) {
      int child = fork();
      if (child == 0) check(2), _exit(5);
      if (waitpid(child, &status, 0) != child || status != 5 << 8) fail("child");
    }
    if (usleep(300)) fail("sleep");
  }
  return unused;
}

static void *await(void *unused) {
  struct epoll_event event;
  for (int set = epoll_create1(0); !stop;)
    if ((epoll_wait(set, &event, 1, 20) && !(lenient && errno == EINTR)) || poll(NULL, 0, 20)) fail("wait");
  return unused;
}

int main(int argc, char **argv) {
  pthread_t churner, waiter;
  sigset_t children, mask;
  char byte;
  lenient = argc > 1;
  calls = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  signal(SIGUSR1, on_signal);
  sigemptyset(&children);
  sigaddset(&children, SIGCHLD);
  sigprocmask(SIG_SETMASK, &children, NULL);
  for (int i = 0; i < 2; i++) pthread_create(&busy[i], NULL, spin, NULL);
  pthread_create(&churner, NULL, churn, NULL);
  pthread_create(&waiter, NULL, await, NULL);
  dprintf(1, "ready %d\n", getpid());
  if (read(0, &byte, 1) != 0) fail("read");
  sigprocmask(SIG_SETMASK, NULL, &mask);
  if (sigismember(&mask, SIGTERM) || !sigismember(&mask, SIGCHLD)) fail("mask");
  stop = 1;
  pthread_join(churner, NULL);
  pthread_join(waiter, NULL);
  for (int i = 0; i < 2; i++) pthread_join(busy[i], NULL);
  dprintf(1, "ok %ld\n", *calls);
}
