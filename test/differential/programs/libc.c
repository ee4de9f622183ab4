// Goes through much of the C library, the same way on every run.
#define _GNU_SOURCE
#include <fnmatch.h>
#include <getopt.h>
#include <locale.h>
#include <regex.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

static int order(const void *a, const void *b) { return strverscmp(*(char *const *)a, *(char *const *)b); }

int main(void) {
  char *words[] = {"prog", "--size=12", "-v", "item10", "item9", NULL}, *text, line[200];
  setlocale(LC_ALL, "C.UTF-8");
  struct option options[] = {{"size", required_argument, NULL, 's'}, {0}};
  while (getopt_long(5, words, "vs:", options, NULL) != -1) puts(optarg ? optarg : "flag");
  qsort(words, 5, sizeof *words, order);
  void *tree = NULL;
  for (int i = 0; i < 5; i++) tsearch(&words[i], &tree, order);
  tdelete(&words[2], &tree, order);

  regex_t pattern;
  regmatch_t groups[4];
  regcomp(&pattern, "^([a-zé]+)[[:space:]]*(=|:)+ ([0-9]{1,3}|x*)\\b.*\\1$", REG_EXTENDED | REG_ICASE);
  printf("%d %d\n", regexec(&pattern, "Café := 123 and café", 4, groups, 0), fnmatch("*.[ch]", "main.c", 0));
  regfree(&pattern);

  size_t size;
  FILE *memory = open_memstream(&text, &size);
  fprintf(memory, "%-8s|%+08ld|%#x|%.10g|%e|%ls\n%2$ld\n", "left", -42L, 255, 3.14159e10, 1e-300, L"wide");
  fclose(memory);
  double real;
  long whole;
  sscanf("0x1f 2.5e-3 rest", "%li %lf %199[a-z]", &whole, &real, line);
  printf("%s %ld %a %g\n", text, whole, real, strtod("12345678901234567890.5e-7", NULL));

  struct tm when = {0};
  setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
  strptime("2001-09-09 03:46:40", "%F %T", &when);
  time_t seconds = mktime(&when);
  strftime(line, sizeof line, "%c %Z week %V", localtime(&seconds));
  wchar_t wide[200];
  printf("%s %zu\n", line, mbstowcs(wide, "naïve 日本", 200));

  void *blocks[40];
  for (int i = 0; i < 40; i++) blocks[i] = i % 3 ? calloc(i, 97) : aligned_alloc(64, i * 5000 + 64);
  for (int i = 0; i < 40; i += 2) free(blocks[i]);
  for (int i = 1; i < 40; i += 2) free(realloc(blocks[i], i * 700));
}
