// Calls `leaf` through one.so and two.so in turn. Each is loaded where the other was.
#include <dlfcn.h>
#include <unistd.h>

volatile int hits;
__attribute__((noipa)) void leaf(void) { hits++; }

int main(void) {
  for (volatile int turn = 0; turn < 4; turn++) {
    void *library = dlopen(turn % 2 ? "./two.so" : "./one.so", RTLD_NOW);
    void (*through)(void (*)(void)) = dlsym(library, turn % 2 ? "two" : "one");
    for (int call = 0; call < 600; call++) {
      through(leaf);
      if (call == 300) usleep(50000);
    }
    dlclose(library);
  }
}
