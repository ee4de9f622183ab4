// about: :TYPE, perf's raw forms, computed indexes, unions, variable-length arrays, and an out parameter at a return
// build: gcc -O0 -g -o slow "$SRC"
// build: clang -O0 -g -w -o slow-clang "$SRC"
// build: gcc -O2 -g -o fast "$SRC"
// sonde: trace 'fill a=n:s64 b=n:u8 c=n:b4@4/32 d=r->raw:u8[2] e=r->raw:string f=+0(%si):s16 g=r->grid[1][i] h=r->grid[i] r->half *r k=@counter:s32 l=\7 m=r->grid[0][n] $comm' 'fill%return n *out r->name' -- ./fast
// values: [{"a":-2,"b":254,"c":15,"d":[104,105],"e":"hi","f":300,"g":4,"h":[3,4],"r->half":300,"*r":{"half":300,"low":44,"raw":[104,105,0],"name":"tag","grid":[[1,2],[3,4]]},"k":5,"l":7,"m":null,"$comm":"fast"},{"n":-2,"*out":298,"r->name":"tag"}]
// sonde: trace 'at=sum:3 cells' -- ./slow
// values: [{"cells":[0,10,20]}]
// sonde: trace 'at=sum:3 cells' -- ./slow-clang
// values: [{"cells":[0,10,20]}]
#include <stdio.h>

struct record {
  union { short half; unsigned char low; };
  unsigned char raw[3];
  char name[8];
  int grid[2][2];
};
int counter = 5;

__attribute__((noipa)) void fill(int n, struct record *r, int i, int *out) { *out = n + r->half; }

__attribute__((noipa)) int sum(int count) {
  int cells[count];
  for (int i = 0; i < count; i++) cells[i] = i * 10;
  return cells[1] + cells[2];
}

int main(void) {
  int out = 0;
  fill(-2, &(struct record){{300}, "hi", "tag", {{1, 2}, {3, 4}}}, 1, &out);
  printf("%d %d\n", out, sum(3));
}
