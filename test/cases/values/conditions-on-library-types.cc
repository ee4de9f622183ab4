// about: strings, smart pointers and enumerators in conditions and keys, in libstdc++ and libc++
// build: g++ -std=c++17 -O2 -g -o gnu "$SRC"
// build: clang++ -std=c++17 -O1 -g -w -fstandalone-debug -stdlib=libc++ -o llvm "$SRC"
// sonde: trace --if 'name == "ab" && owner != NULL && *owner == 5 || state == State::busy && !owner' 'visit name owner pages' -- ./gnu
// values: [{"name":"ab","owner":5,"pages":[1]},{"name":"a name too long to be stored in place","owner":null,"pages":[]}]
// sonde: trace --if 'name == "ab" && owner != NULL && *owner == 5 || state == busy && !owner' 'visit name owner pages' -- ./llvm
// values: [{"name":"ab","owner":5,"pages":[1]},{"name":"a name too long to be stored in place","owner":null,"pages":[]}]
// sonde: count --if 'name != tag' --by name visit -- ./llvm
// records: [{"key":["ab"],"count":2}]
// hits: {"visit":2}
#include <memory>
#include <string>
#include <string_view>
#include <vector>

enum class State { idle, busy };

__attribute__((weak)) void visit(const std::string &name, std::string_view tag, const std::unique_ptr<int> &owner,
                                 State state, const std::vector<int> &pages) {
  asm(".nops 8");
}

int main() {
  const char *lengthy = "a name too long to be stored in place";
  visit("ab", "a", std::make_unique<int>(5), State::idle, {1});
  std::string shortened = "abcdef";
  shortened.resize(2);
  visit(shortened, "abc", nullptr, State::idle, {2});
  visit(lengthy, lengthy, nullptr, State::busy, {});
}
