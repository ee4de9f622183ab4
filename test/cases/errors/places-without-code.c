// about: a line, an offset or an address that cannot be probed is refused, with the nearest that can
// build: gcc -O2 -g -o prog "$SRC"
// sonde: trace scale:2 -- ./prog
// error: line 2 of scale has no code.*scale:3
// sonde: trace scale+1 -- ./prog
// compilers: gcc -O2, clang -O2
// error: not at the start of an instruction.*scale\+0
// sonde: trace scale+4000 -- ./prog
// error: past the end of scale
// sonde: trace 0x10 -- ./prog
// error: no code at 0x10
// sonde: trace 'scale;*nothing*' -- ./prog
// error: no line of scale
// sonde: trace scale@other.c -- ./prog
// error: other\.c.*places-without-code\.c
// sonde: trace bump%return -- ./prog
// error: inlined into main
// sonde: trace total -- ./prog
// error: total is a variable
// sonde: trace 'scale n->' -- ./prog
// error: expected a member.*\^
#include <stdio.h>

volatile long total;

static inline __attribute__((always_inline)) void bump(void) { total++; }

__attribute__((noipa)) long scale(long n) {
  n *= 1000;
  // Only a comment.
  return n + total;
}

int main(void) {
  dprintf(1, "started\n");
  bump();
  printf("%ld\n", scale(2));
}
