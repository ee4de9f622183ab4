// about: a condition compares text inside the loop that closes calls, where the verifier is strictest
// build: gcc -O2 -g -o prog "$SRC"
// sonde: latency weigh --by 'item->name' --if 'item->name != "int"' -- ./prog
// records: [{"key":["float"],"count":2}]
// hits: {"weigh":2}
#include <stdio.h>

struct item {
  const char *name;
};

__attribute__((noipa)) int weigh(const struct item *item) { return item->name[0]; }

int main(void) {
  const struct item items[] = {{"float"}, {"int"}, {"float"}};
  for (int i = 0; i < 3; i++) printf("%d\n", weigh(&items[i]));
}
