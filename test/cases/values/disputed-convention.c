// about: clang 14 returns a struct of one __float128 through memory, against the psABI, which moves every parameter
// build: clang -O2 -g -o prog "$SRC"
// sonde: trace 'make%return n $retval' -- ./prog
// values: [{"n":7,"$retval":null}]
struct quad { __float128 value; };

__attribute__((weak)) struct quad make(int n) { return (struct quad){n}; }

int main(void) { return make(7).value < 0; }
