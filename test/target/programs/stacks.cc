#include <algorithm>
#include <vector>
namespace shop {
volatile int sink;
__attribute__((noinline)) int leaf(int n) { return sink = n; }
struct Cart {
  std::vector<int> items{2, 1};
  __attribute__((always_inline)) int price(int n) const { return leaf(n) + 1; }
  __attribute__((noinline)) void each() { std::for_each(items.begin(), items.end(), [this](int n) { sink = price(n); }); }
};
}
int main() { shop::Cart cart; cart.each(); return 0; }
