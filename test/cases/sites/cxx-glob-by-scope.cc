// about: a glob matches inlined functions by a scope or a template argument that no mangled name spells
// build: g++ -O2 -g -o prog "$SRC"
// sonde: count 'all=Widget::*' -- ./prog
// hits: {"all":2}
// sonde: count 'all=Box<unsigned*' -- ./prog
// hits: {"all":1}
// sonde: count 'all=*unsigned*' -x prog -- ./prog
// hits: {"all":1}
#include <cstdio>

namespace {
struct Widget {
  int show(int n) { return std::printf("%d\n", n); }
  static int make() { return std::puts("made"); }
};
}  // namespace

template <class T> struct Box {
  int size() { return std::printf("%zu\n", sizeof(T)); }
};

int main(int count, char **) {
  Widget().show(count);
  Widget::make();
  Box<unsigned>().size();
  Box<double>().size();
}
