// about: bad pointers, cycles, huge lengths and text that ends at the edge of memory are absent or cut, and harm nothing
// build: g++ -std=c++17 -O2 -g -o prog "$SRC"
// sonde: trace 'look text view numbers' -- ./prog
// records: [{"values":{"text":null,"view":null,"numbers":null},"absent":{"text":"its memory cannot be read","view":"its memory cannot be read","numbers":"its memory cannot be read"}},{"values":{"text":"edge","view":"edge","numbers":[]}},{"truncated":["text","view","numbers"]}]
// sonde: count --by 'numbers[3]' --if 'view != "edge"' look -- ./prog
// records: [{"key":[2021161080],"count":1}]
// hits: {"look":1}
// sonde: trace 'follow ring ring.next.next.next.next.id' -- ./prog
// values: [{"ring":{"id":1,"next":{"id":2,"next":{"id":1}}},"ring.next.next.next.next.id":1}]
// sonde: trace --if 'letters == "xxx"' 'at=unterminated;*look_at(* letters' -- ./prog
// values: [{"letters":"xxx"}]
// compilers: gcc -O2, gcc -O0, clang -O0
#include <cstring>
#include <memory>
#include <string_view>
#include <sys/mman.h>
#include <vector>

struct Node { int id; std::shared_ptr<Node> next; };
struct Forged { const void *start, *end, *limit; };

__attribute__((noipa)) void look(const char *text, std::string_view view, const std::vector<int> &numbers) { asm(".nops 8"); }
__attribute__((noipa)) void follow(const Node &ring) { asm(".nops 8"); }
__attribute__((noipa)) void look_at(char *) {}
__attribute__((noipa)) void unterminated(int n) {
  char letters[n];
  for (volatile int i = 0; i < 8; i++) letters[i] = 'x';
  look_at(letters);
}

static void forged(const char *text, size_t length, size_t bytes) {
  Forged vector{text, text + bytes, text + bytes};
  look(text, {text, length}, *reinterpret_cast<std::vector<int> *>(&vector));
}

int main() {
  char *pages = (char *)mmap(0, 3 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(pages + 8192, 4096);
  forged(pages + 8192, 4, 20);
  forged(strcpy((char *)memset(pages, 'x', 8192) + 8187, "edge"), 4, 0);
  forged(pages, -1UL / 2, 1UL << 62);
  auto one = std::make_shared<Node>(Node{1, std::make_shared<Node>(Node{2, nullptr})});
  one->next->next = one;
  follow(*one);
  unterminated(3);
}
