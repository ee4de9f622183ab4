// The traced program: `work KIND CALLS THREADS` makes CALLS calls in each thread, and says how long a call took.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define PROBED __attribute__((noipa))
#define KEYS 16
#define MAX_THREADS 64
#ifdef THREADLESS
#define pthread_create(...) (abort(), 0)
#endif

struct kind { const char *name; };
struct request { long id; struct kind *kind; };

static long calls;
static __thread volatile long sink;

// These start with a push, as most functions do. It is the kernel's best case: most instructions cost it ten times more.
#define PUSH __asm__ volatile("" ::: "rbx")
PROBED long work(long key, long serial) { PUSH; return sink = key + serial; }
PROBED long serve(struct request *request) { PUSH; return sink = request->id; }
PROBED long branch(long serial) { return work(0, serial) + work(1, serial) + work(2, serial) + work(3, serial); }

static void *flat(void *unused) {
  for (long serial = 0; serial < calls; serial++) work(serial % KEYS, serial);
  return unused;
}

// Thirty more frames, of two functions.
PROBED void *odd(long depth);
PROBED void *even(long depth) { void *result = depth ? odd(depth - 1) : flat(NULL); sink = depth; return result; }
PROBED void *odd(long depth) { void *result = even(depth - 1); sink = -depth; return result; }
static void *deep(void *unused) { return even(30); }

static void *nested(void *unused) {
  for (long serial = 0; serial < calls / 5; serial++) branch(serial);
  return unused;
}

static void *named(void *unused) {
  struct kind *kinds = calloc(4, sizeof *kinds);
  const char *names[] = {"select", "insert", "update", "delete"};
  for (int at = 0; at < 4; at++) kinds[at].name = strdup(names[at]);
  struct request *request = malloc(sizeof *request);
  for (long serial = 0; serial < calls; serial++) {
    *request = (struct request){serial, &kinds[serial % 4]};
    serve(request);
  }
  return unused;
}

static void *brief(void *unused) {
  for (long serial = 0; serial < KEYS; serial++) work(serial, serial);
  return unused;
}

static void *churn(void *unused) {
  for (long done = 0; done < calls; done += KEYS) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, brief, NULL) || pthread_join(thread, NULL)) abort();
  }
  return unused;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int count, char **words) {
  if (count != 4 || atoi(words[3]) > MAX_THREADS) return 2;
  const char *kind = words[1];
  void *(*loop)(void *) = !strcmp(kind, "nested") ? nested
                        : !strcmp(kind, "named")  ? named
                        : !strcmp(kind, "churn")  ? churn
                        : !strcmp(kind, "deep")   ? deep
                                                  : flat;
  calls = atol(words[2]);
  int others = atoi(words[3]) - 1;
  pthread_t threads[MAX_THREADS];
  double start = now();
  for (int at = 0; at < others; at++) pthread_create(&threads[at], NULL, loop, NULL);
  loop(NULL);
  for (int at = 0; at < others; at++) pthread_join(threads[at], NULL);
  fprintf(stderr, "ns per call: %f\n", (now() - start) / calls);
}
