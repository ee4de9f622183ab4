// about: a library's thread-locals under each TLS model, and its global that the program holds a copy of
// build: gcc -O2 -g -DLIBRARY -shared -fPIC -o libgeneral.so "$SRC"
// build: gcc -O2 -g -DLIBRARY -shared -fPIC -ftls-model=initial-exec -o libinitial.so "$SRC"
// build: clang -O2 -g -w -DLIBRARY -shared -fPIC -o libclang.so "$SRC"
// build: gcc -O2 -g -DLIBRARY -shared -fPIC -mtls-dialect=gnu2 -o libdescriptor.so "$SRC"
// build: for name in general initial descriptor clang; do gcc -O2 -g -pthread -o $name "$SRC" -L. -l$name -Wl,-rpath,'$ORIGIN'; done
// sonde: trace 'work shared private level' 'report level shared own' -- ./general
// values: [{"shared":5,"private":70,"level":2},{"shared":6,"private":70,"level":3},{"shared":5,"private":71,"level":3},{"level":3,"shared":5,"own":12}]
// sonde: trace 'work shared private level' -- ./initial
// values: [{"shared":5,"private":70,"level":2},{"shared":6,"private":70,"level":3},{"shared":5,"private":71,"level":3}]
// sonde: trace 'work shared private level' -- ./descriptor
// values: [{"shared":5,"private":70,"level":2},{"shared":6,"private":70,"level":3},{"shared":5,"private":71,"level":3}]
// sonde: trace 'work%return shared private' -- ./clang
// values: [{"shared":5,"private":71},{"shared":6,"private":71},{"shared":5,"private":72}]
// sonde: trace 'work own visits' 'report private secret' -- ./general
// values: [{"own":12,"visits":0},{"own":12,"visits":1},{"own":12,"visits":2},{"private":72,"secret":43}]
#include <pthread.h>
#include <stdio.h>

#ifdef LIBRARY
__thread int shared = 1;
static __thread long private = 70;
static int secret = 40;
int level = 1;

void work(void) { printf("%d %ld %d %d\n", shared, private++, level, secret++); }
#else
extern __thread int shared;
extern int level;
void work(void);
__thread char own = 12;
volatile int visits;

__attribute__((noipa)) void report(void) { printf("%d %d\n", own, level); }

static void *worker(void *unused) {
  shared = 6;
  level = 3;
  work();
  visits++;
  return unused;
}

int main(void) {
  pthread_t thread;
  shared = 5;
  level = 2;
  work();
  visits++;
  pthread_create(&thread, NULL, worker, NULL);
  pthread_join(thread, NULL);
  work();
  report();
}
#endif
