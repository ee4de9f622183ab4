// about: an optional shows what it holds, and a value that is not there says which way it is not
// build: g++ -std=c++17 -O2 -g -o gnu "$SRC"
// build: clang++ -std=c++17 -O1 -g -w -fstandalone-debug -stdlib=libc++ -o llvm "$SRC"
// sonde: trace 'visit limit *limit label user->id pages[at]' -- ./gnu
// values: [{"limit":{"value":0},"*limit":0,"label":{"value":"ab"},"user->id":7,"pages[at]":20},{"limit":"nullopt","*limit":null,"label":"nullopt","user->id":null,"pages[at]":null}]
// records: [{"absent":{"*limit":"it is empty","user->id":"it is empty","pages[at]":"its index is out of range"}}]
// sonde: trace --if 'limit == "nullopt" || *label == "ab"' 'visit limit label.value user->id pages[at]' -- ./llvm
// values: [{"limit":{"value":0},"label.value":"ab","user->id":7,"pages[at]":20},{"limit":"nullopt","label.value":null,"user->id":null,"pages[at]":null}]
// records: [{"absent":{"label.value":"it is empty","pages[at]":"its index is out of range"}}]
#include <optional>
#include <string>
#include <vector>

struct User {
  long id;
};

__attribute__((weak)) void visit(std::optional<int> limit, const std::optional<std::string> &label,
                                 const std::optional<User> &user, const std::vector<int> &pages, int at) {
  asm(".nops 8");
}

int main() {
  visit(0, "ab", User{7}, {10, 20}, 1);
  visit({}, {}, {}, {10, 20}, 2);
}
