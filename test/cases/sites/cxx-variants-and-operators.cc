// about: constructors and destructors have variants and thunks, and operators have signs; one call is one hit
// build: g++ -O0 -g -o plain "$SRC" && g++ -O2 -g -o fast "$SRC" && g++ -Os -fPIC -g -o small "$SRC"
// build: clang++ -O2 -g -o other "$SRC"
// sonde: count made=Square::Square gone=app::Square::~Square area=app::Square::area link=Link::~Link -- ./plain
// hits: {"made":6,"gone":6,"area":3,"link":3}
// sonde: count made=Square::Square gone=app::Square::~Square area=app::Square::area link=Link::~Link -- ./fast
// hits: {"made":6,"gone":6,"area":3,"link":3}
// sonde: count made=Square::Square gone=app::Square::~Square area=app::Square::area link=Link::~Link -- ./small
// hits: {"made":6,"gone":6,"area":3,"link":3}
// sonde: count made=Square::Square gone=app::Square::~Square area=app::Square::area link=Link::~Link -- ./other
// hits: {"made":6,"gone":6,"area":3,"link":3}
// sonde: count 'times=app::M::operator*' 'less=app::M::operator<' 'call=M::operator()' 'test="M::operator bool"' 'all=app::M::*' 'one="app::hidden(long, int)"' 'wide=Box<long>::get' any=app::Box::get -- ./fast
// hits: {"times":3,"less":3,"call":3,"test":3,"all":15,"one":3,"wide":3,"any":6}
#include <cstdio>
#include <memory>

volatile int sink;

namespace app {
namespace {
int hidden(int v) { return sink = v; }
int hidden(long v, int) { return sink = v; }
}  // namespace

struct Base {
  virtual ~Base() {}
  virtual int area() const = 0;
};
struct Other {
  virtual ~Other() {}
  int other = 1;
};
struct Square : virtual Base, Other {
  explicit Square(int side) : side(side) { sink = side; }
  ~Square() override { std::printf("bye %d\n", side); }
  int area() const override { return sink = side * side; }
  int side;
};
struct Cube : Square {
  Cube() : Square(9) {}
};
struct Link {
  std::unique_ptr<Link> next;
  virtual ~Link() { std::puts("link"); }
};

struct M {
  int v;
  M operator*(const M &o) const { return {sink = v * o.v}; }
  M &operator*=(int k) { sink = v *= k; return *this; }
  bool operator<(const M &o) const { return sink = v < o.v; }
  int operator()(int k) const { return sink = k; }
  operator bool() const { return sink = v; }
};

template <class T> struct Box {
  T item;
  T get() const { sink = 4; return item; }
};
}  // namespace app

__attribute__((noinline)) void drop(app::Base *shape) {
  sink = shape->area();
  delete shape;
}

int main(int argc, char **) {
  using namespace app;
  for (volatile int i = 0; i < 3; i = i + 1) {
    drop(new Square(i));
    Cube cube;
    M a{i}, b{argc};
    a = a * b;
    a *= 2;
    sink = (a < b) + a(1) + bool(a) + Box<int>{i}.get() + Box<long>{i}.get() + hidden(i) + hidden(2L, i);
  }
  Link *chain = new Link;
  chain->next.reset(new Link);
  chain->next->next.reset(new Link);
  delete chain;
}
