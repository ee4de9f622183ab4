// about: type units in a .dwp file from clang; and a static glibc program from gold, with zlib sections
// build: clang++ -O2 -g -gsplit-dwarf -fdebug-types-section -c -o lock.o "$SRC" && clang++ -o packaged lock.o
// build: llvm-dwp -e packaged -o packaged.dwp && rm lock.dwo
// build: g++ -O2 -g -gz -static -fuse-ld=gold -o whole "$SRC"
// sonde: trace 'canal::pass *boat gate' -- ./packaged
// values: [{"*boat":{"length":18,"name":"Tern"},"gate":1}]
// sonde: trace 'canal::pass *boat gate' -- ./whole
// values: [{"*boat":{"length":18,"name":"Tern"},"gate":1}]
#include <stdio.h>

namespace canal {
struct Boat { int length; const char *name; };
Boat tern{18, "Tern"};
Boat *volatile next = &tern;

__attribute__((noinline)) int pass(Boat *boat, int gate) { return printf("%s %d\n", boat->name, boat->length + gate); }
}

int main(int count, char **) { return canal::pass(canal::next, count) < 0; }
