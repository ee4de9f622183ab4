// about: functions that begin with AVX instructions which the kernel's uprobes refuse, or take for jumps and skip
// build: gcc -O2 -g -o prog "$SRC"
// sonde: count spread merge -- ./prog
// hits: {"spread":3,"merge":3}
#include <stdio.h>

int spread(int), merge(int, double, double);

__asm__(".text\n"
        ".globl spread\n.type spread,@function\n"
        "spread: vmovd %edi, %xmm0\n movd %xmm0, %eax\n ret\n.size spread,.-spread\n"
        ".globl merge\n.type merge,@function\n"
        "merge: vpor %xmm1, %xmm0, %xmm0\n movq %xmm0, %rax\n shr $48, %rax\n ret\n.size merge,.-merge\n");

int main(void) {
  for (int i = 0; i < 3; i++) printf("%d %x\n", spread(i), merge(i, 2.0, 1.5));
}
