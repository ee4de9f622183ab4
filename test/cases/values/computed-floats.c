// about: floats that are stored nowhere, so that the probe must do their formula's arithmetic; and the rarer formats
// build: gcc -O2 -g -o prog "$SRC"
// sonde: trace 'at=scale;*mark(* half ratio whole narrow mean above' -- ./prog
// values: [{"half":0.05,"ratio":-0.03333333333333333,"whole":100,"narrow":0.800000011920929,"mean":-1.45,"above":1}]
// engines: jump
// compilers: gcc -O2
// sonde: count --if 'half * 2 == x' --by whole 'at=scale;*mark(*' -- ./prog
// records: [{"key":[100],"count":1}]
// engines: jump
// compilers: gcc -O2
// sonde: trace 'rare q h' 'rare%return $retval' -- ./prog
// values: [{"q":0.1,"h":-1.5},{"$retval":0.2}]
// engines: jump
// compilers: gcc -O2
__attribute__((noipa)) void mark(double x, int n, float f) {}

__attribute__((noipa)) void scale(double x, int n, float f) {
  double half = x * 0.5, ratio = x / n, mean = (x + n) * 0.5;
  int whole = x * 1000, above = x > n;
  float narrow = f * f + 0.55f;
  mark(x, n, f);
}

__attribute__((noipa)) __float128 rare(__float128 q, _Float16 h) { return q + q; }

int main(void) {
  scale(0.1, -3, 0.5f);
  return rare(0.1Q, -1.5) < 0;
}
