/* A shop that prices a million orders. It knows nothing of sonde. */
#include <stdio.h>

enum shipping { PICKUP, POST, COURIER };
struct customer { const char *name, *country; int years; };
struct order { const struct customer *customer; enum shipping shipping; int cents; };

static const struct customer customers[] = {
    {"Bakery", "FR", 12}, {"Garage", "DE", 1}, {"Library", "NO", 30}, {"School", "FR", 4}, {"Studio", "JP", 0},
};

/* The compiler inlines this, so it has no symbol and no call. */
static int discount(const struct customer *customer, int cents) {
  int percent = customer->years > 10 ? 10 : customer->years;
  return cents * percent / 100;
}

__attribute__((noinline)) int price(const struct order *order) {
  int total = order->cents - discount(order->customer, order->cents);
  if (order->shipping == COURIER)
    for (volatile int route = 0; route < order->cents / 64; route++) {}
  return total + 490 * order->shipping;
}

int main(void) {
  long takings = 0;
  unsigned seed = 1;
  for (int sold = 0; sold < 1000000; sold++) {
    seed = seed * 1103515245 + 12345;
    struct order order = {&customers[(seed >> 16) % 5], (seed >> 20) % 3, 500 + (seed >> 8) % 20000};
    takings += price(&order);
  }
  return takings < 0;
}
