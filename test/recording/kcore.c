// Prints the time, and then an address and the bytes from /proc/kcore for each ADDRESS SIZE pair on its input.
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

int main(void) {
  static unsigned char head[65536], bytes[4096];
  int core = open("/proc/kcore", O_RDONLY);
  if (read(core, head, sizeof head) <= 0) return 1;
  Elf64_Ehdr *elf = (Elf64_Ehdr *)head;
  Elf64_Phdr *parts = (Elf64_Phdr *)(head + elf->e_phoff);
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  printf("%ld%09ld\n", now.tv_sec, now.tv_nsec);
  for (unsigned long address, size; scanf("%lx %lu", &address, &size) == 2;)
    for (Elf64_Phdr *part = parts; part < parts + elf->e_phnum; part++) {
      if (part->p_type != PT_LOAD || address - part->p_vaddr >= part->p_memsz) continue;
      if (pread(core, bytes, size, part->p_offset + (address - part->p_vaddr)) != (long)size) return 1;
      printf("0x%lx ", address);
      for (unsigned long at = 0; at < size; at++) printf("%02x", bytes[at]);
      puts("");
      break;
    }
}
