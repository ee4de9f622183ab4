// about: structs that mix floats and integers, long double, __int128, complex numbers and packed structs, passed and returned
// build: gcc -O2 -g -o fast "$SRC"
// build: gcc -O0 -g -o slow "$SRC"
// build: clang -O0 -g -w -o slow-clang "$SRC"
// sonde: trace 'mix $params' 'mix%return $retval' 'precise%return x $retval' 'wide%return n $retval' 'turn%return z $retval' 'tight%return $params $retval' -- ./fast
// values: [{"m":{"weight":1.5,"count":3},"p":{"x":0.25,"y":-2},"big":{"v":[1,2,3,4,5]},"last":9},{"$retval":{"weight":1.75,"count":17}},{"x":2.5,"$retval":5},{"n":-36893488147419103232,"$retval":-36893488147419103231},{"z":{"real":1,"imag":2},"$retval":{"real":2,"imag":4}},{"t":{"tag":7,"n":-5},"after":11,"$retval":{"tag":8,"n":6}}]
// engines: jump
// sonde: trace 'mix $params' 'mix%return $retval' 'precise%return x $retval' 'wide%return n $retval' 'turn%return z $retval' 'tight%return $params $retval' -- ./slow
// values: [{"m":{"weight":1.5,"count":3},"p":{"x":0.25,"y":-2},"big":{"v":[1,2,3,4,5]},"last":9},{"$retval":{"weight":1.75,"count":17}},{"x":2.5,"$retval":5},{"n":-36893488147419103232,"$retval":-36893488147419103231},{"z":{"real":1,"imag":2},"$retval":{"real":2,"imag":4}},{"t":{"tag":7,"n":-5},"after":11,"$retval":{"tag":8,"n":6}}]
// engines: jump
// sonde: trace 'mix m.count big $arg4' 'mix%return big $retval.count' 'tight $params' -- ./slow-clang
// values: [{"m.count":3,"big":{"v":[1,2,3,4,5]},"$arg4":9},{"big":{"v":[1,2,3,4,5]},"$retval.count":17},{"t":{"tag":7,"n":-5},"after":11}]
#include <complex.h>
#include <stdio.h>

struct mixed { double weight; int count; };
struct point { float x, y; };
struct big { long v[5]; };
struct __attribute__((packed)) tight { char tag; int n; };

__attribute__((noipa)) struct mixed mix(struct mixed m, struct point p, struct big big, int last) {
  big.v[0] += big.v[3];
  return (struct mixed){m.weight + p.x, m.count + big.v[0] + last};
}
__attribute__((noipa)) long double precise(long double x) { return x * 2; }
__attribute__((noipa)) __int128 wide(__int128 n) { return n + 1; }
__attribute__((noipa)) double complex turn(double complex z) { return z * 2; }
__attribute__((noipa)) struct tight tight(struct tight t, int after) { return (struct tight){t.tag + 1, t.n + after}; }

int main(void) {
  printf("%d\n", mix((struct mixed){1.5, 3}, (struct point){0.25, -2}, (struct big){{1, 2, 3, 4, 5}}, 9).count);
  printf("%Lg\n", precise(2.5));
  printf("%d\n", (int)wide(-((__int128)1 << 65)));
  printf("%g\n", creal(turn(1 + 2 * I)));
  printf("%d\n", tight((struct tight){7, -5}, 11).n);
}
