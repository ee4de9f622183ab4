// about: one hit reads several pages, next to pages that are unreadable or were readable only at the hit before
// build: gcc -O2 -g -o prog "$SRC"
// sonde: trace 'sum a=a->first b=b->first again=a->second c=c->first last=a->second across=c->second' -- ./prog
// values: [{"a":1,"b":3,"again":2,"c":5,"last":2,"across":null},{"a":1,"b":null,"again":2,"c":5,"last":2,"across":null},{"a":null,"b":null,"again":null,"c":5,"last":null,"across":null}]
#include <stdio.h>
#include <sys/mman.h>

struct pair { long first, second; };

__attribute__((noipa)) int sum(struct pair *a, struct pair *b, struct pair *c) { return (a != b) + (b != c); }

int main(void) {
  char *pages = mmap(NULL, 4 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct pair *a = (void *)pages, *b = (void *)(pages + 4096), *c = (void *)(pages + 3 * 4096 - 8);
  *a = (struct pair){1, 2}, *b = (struct pair){3, 4}, *c = (struct pair){5, 6};
  mprotect(pages + 3 * 4096, 4096, PROT_NONE);
  printf("%d\n", sum(a, b, c));
  mprotect(b, 4096, PROT_NONE);
  printf("%d\n", sum(a, b, c));
  mprotect(a, 4096, PROT_NONE);
  printf("%d\n", sum(a, b, c));
}
