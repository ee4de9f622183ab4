// about: with only symbols, a global of one word is taken to point to its text, and a larger one to hold it
// build: gcc -O2 -o prog "$SRC"
// sonde: trace 'run query:string title:string' -- ./prog
// values: [{"query":"select 1","title":"a longer title"}]
const char *query;
char title[] = "a longer title";

__attribute__((noipa)) void run(void) { asm(".nops 8"); }

int main(void) {
  query = "select 1";
  run();
}
