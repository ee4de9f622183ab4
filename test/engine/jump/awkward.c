// A program that makes life hard for its tracer, in the way that its first argument names.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noipa)) int step(long n, const char *text) { return n + text[0]; }

// A jump at its start moves the instruction at +5 without overwriting it, since that is the loop's only way back.
void padded(void);
__asm__(".globl padded; .type padded, @function; padded: xor %eax, %eax; 1: add $1, %eax; cmp $2, %eax;"
        "jne 1b; ret; .size padded, . - padded");

static unsigned long *shared, words;

static void find_shared(void) {
  FILE *maps = fopen("/proc/self/maps", "r");
  char line[512];
  unsigned long start, end;
  while (fgets(line, sizeof line, maps) && !(strstr(line, "memfd:sonde") && sscanf(line, "%lx-%lx", &start, &end))) {}
  shared = (unsigned long *)start, words = (end - start) / 8;
}

static unsigned long junk(void) {
  unsigned long any = (unsigned long)random() << 33 ^ random();
  return (unsigned long[]){0, -1, any, any % 256, any % 65536 * 8, any << 32}[random() % 6];
}

static int has_text(const char *path, const char *text) {
  char *all = NULL;
  size_t size;
  FILE *file = fopen(path, "r");
  int found = getdelim(&all, &size, 0, file) > 0 && strstr(all, text);
  free(all), fclose(file);
  return found;
}

// It damages the control words, and whatever the probes have just written. Then it goes on until a hit is in the file.
static void scribble(const char *file) {
  find_shared();
  static unsigned char resident[1 << 18];
  for (int round = 0; round < 40; round++) {
    for (int i = 0; i < 300; i++) step(i % 7, "before");
    syscall(27 /* mincore */, shared, words * 8, resident);
    for (unsigned long page = 0; page < words / 512; page++)
      for (int i = 0; resident[page] & 1 && i < (page < 5 ? 40 : 3); i++) shared[page * 512 + random() % 512] = junk();
    usleep(2000);
  }
  memset(shared, 0xee, 5 * 4096);
  do step(0, "afterwards"), usleep(50000);
  while (file && !has_text(file, "afterwards"));
  puts("done");
}

// It posts each kind of request, with its own thread and another's process, and waits for the answers.
static void forge(unsigned long other) {
  find_shared();
  for (int kind = 1; kind <= 4; kind++)
    for (int own = 0; own < 2; own++) {
      volatile unsigned long *slot = shared + 24 + 8 * (2 * kind + own);
      slot[1] = kind, slot[2] = other << 32 | (own ? getpid() : other), slot[0] = 2;
    }
  for (int slot = 2; slot < 10; slot++)
    while (((volatile unsigned long *)shared)[24 + 8 * slot] != 4) usleep(1000);
  step(0, "forged");
}

static sigjmp_buf out;
static void leave(int number) { siglongjmp(out, number); }

static void escape(void) {
  static volatile int escapes;
  static char text[2000];
  memset(text, 'x', sizeof text - 1);
  step(0, text);
  signal(SIGALRM, leave);
  sigsetjmp(out, 1);
  if (++escapes < 3000) {
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 50}}, NULL);
    for (;;) step(0, text);
  }
  for (int i = 0; i < 1000; i++) step(0, "afterwards");
}

// As programs do that want their code on huge pages, it puts an anonymous copy in the place of its code.
static void remap(void) {
  extern char _init[], _fini[];
  char *start = (char *)((long)_init & -4096);
  long size = (_fini + 16 - start + 4095) & -4096;
  char *copy = memcpy(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), start, size);
  mprotect(copy, size, PROT_READ | PROT_EXEC);
  mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start);
  dlopen("libm.so.6", RTLD_NOW);
}

int main(int argc, char **argv) {
#define MODE(name) if (!strcmp(argv[1], name))
  MODE("leaf") step(3, "leaf");
  MODE("scribble") srandom(atoi(argv[2])), scribble(argv[3]);
  MODE("forge") forge(atoi(argv[2]));
  MODE("escape") escape();
  MODE("remap") {
    remap(), write(1, "\n", 1);
    // It goes on for ever, or until sonde has left.
    do step(1, "remapped"), usleep(1000);
    while (argc > 2 || has_text("/proc/self/maps", "memfd:sonde"));
    step(1, "alone");
  }
  MODE("idle") write(1, "\n", 1), pause();
  MODE("again") {
    if (argc == 2) write(1, "\n", 1);
    step(1, "again");
    execl(argv[0], argv[0], "again", "quietly", NULL);
  }
  MODE("debug") {
    int child = fork(), status;
    if (!child) ptrace(PTRACE_TRACEME, 0, 0, 0), execl(argv[0], argv[0], "leaf", NULL);
    while (wait(&status) > 0 && WIFSTOPPED(status)) ptrace(PTRACE_CONT, child, 0, 0);
    return status;
  }
  MODE("family") for (write(1, "\n", 1);; usleep(2000)) {
    step(1, "parent"), padded();
    if (!fork()) step(2, "child"), execl(argv[0], argv[0], "leaf", NULL);
    wait(NULL);
    if (!vfork()) step(4, "child"), execl(argv[0], argv[0], "leaf", NULL);
    wait(NULL);
  }
}
