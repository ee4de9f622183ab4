// about: a lambda's captures before its first instruction, and an array of which the optimiser kept only some items
// build: g++ -O2 -g -o prog "$SRC"
// sonde: trace 'at=main::*operator()* shared copied z' -- ./prog
// values: [{"shared":5,"copied":1,"z":13}]
// compilers: gcc -O2, gcc -O0
// sonde: trace 'at=scatter;*use(cells* cells' -- ./prog
// records: [{"values":{"cells":[1,null,8]},"absent":{"cells[1]":"it is optimised out here"}}]
// compilers: gcc -O2
__attribute__((noipa)) void use(int) {}

__attribute__((noipa)) void scatter(int n, int m) {
  int cells[3];
  cells[0] = n, cells[2] = m;
  use(cells[0] + cells[2]);
}

int main(int copied, char **) {
  int shared = 5;
  auto add = [&shared, copied](int z) __attribute__((noipa)) { return shared + copied + z; };
  scatter(1, 8);
  return add(13) < 0;
}
