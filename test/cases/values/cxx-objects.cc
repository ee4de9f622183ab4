// about: this, base classes, smart pointers, nested containers, and classes that are passed and returned by a hidden pointer
// build: g++ -std=c++17 -O2 -g -o fast "$SRC"
// build: g++ -std=c++17 -O0 -g -o slow "$SRC"
// build: clang++ -std=c++17 -O0 -g -w -fstandalone-debug -o slow-clang "$SRC"
// sonde: trace 'a=Shop::sell this->id stock this->rank count' 'b=own one one->id many many->id none' 'c=greet%return name times $retval' 'd=table rows rows[1] rows[1][0] rows[5] fixed shop::opened' -- ./fast
// values: [{"this->id":7,"stock":3,"this->rank":2,"count":4},{"one":{"id":1},"one->id":1,"many":{"id":2},"many->id":2,"none":null},{"name":"a name that is too long for the object","times":2,"$retval":"hello"},{"rows":[["a"],["b","c"]],"rows[1]":["b","c"],"rows[1][0]":"b","rows[5]":null,"fixed":[1,2],"shop::opened":1999}]
// sonde: trace 'a=Shop::sell this->id stock this->rank count' 'b=own one one->id many many->id none' 'c=greet%return name times $retval' 'd=table rows rows[1] rows[1][0] rows[5] fixed shop::opened' -- ./slow
// values: [{"this->id":7,"stock":3,"this->rank":2,"count":4},{"one":{"id":1},"one->id":1,"many":{"id":2},"many->id":2,"none":null},{"name":"a name that is too long for the object","times":2,"$retval":"hello"},{"rows":[["a"],["b","c"]],"rows[1]":["b","c"],"rows[1][0]":"b","rows[5]":null,"fixed":[1,2],"shop::opened":1999}]
// sonde: trace 'a=Shop::sell this->id stock this->rank count' 'b=own one one->id many many->id none' 'c=greet%return name times $retval' -- ./slow-clang
// values: [{"this->id":7,"stock":3,"this->rank":2,"count":4},{"one":{"id":1},"one->id":1,"many":{"id":2},"many->id":2,"none":null},{"name":"a name that is too long for the object","times":2,"$retval":"hello"}]
// sonde: trace --if 'count == 4 && label == "corner"' 'a=Shop::sell label' -- ./fast
// values: [{"label":"corner"}]
#include <array>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

namespace shop { int opened = 1999; }
struct Item { int id; };
struct Ranked { int rank = 2; };
struct Shop : Item, virtual Ranked {
  int stock = 3;
  std::string label = "corner";
  __attribute__((noipa)) int sell(const int &count) { return stock -= count; }
};

__attribute__((noipa)) int own(std::unique_ptr<Item> one, std::shared_ptr<Item> many, const std::unique_ptr<Item> &none) {
  return one->id + many->id + !none;
}

__attribute__((noipa)) std::string greet(std::string name, int times) {
  name.assign(times, 'x');
  return "hello";
}

__attribute__((noipa)) size_t table(const std::vector<std::vector<std::string>> &rows, std::array<short, 2> fixed) {
  return rows.size() + fixed[1];
}

int main() {
  Shop shop;
  shop.id = 7;
  std::printf("%d\n", shop.sell(4));
  std::printf("%d\n", own(std::make_unique<Item>(Item{1}), std::make_shared<Item>(Item{2}), nullptr));
  std::puts(greet("a name that is too long for the object", 2).c_str());
  std::printf("%zu\n", table({{"a"}, std::vector<std::string>{"b", "c"}}, {1, 2}));
}
