/* Prints draws of whichever SQLite it is linked with, and of a ChaCha20 and an RC4 of its own, in
 * static variables as SQLite's are. With an argument SQLite never draws. */
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>

static struct {
  unsigned input[16], output[16];
  unsigned char left;
} chacha;
static struct {
  unsigned char is_seeded, i, j, values[256];
} rc4;

/* A Galois field's powers, as Reed-Solomon codes keep them. */
static unsigned char powers[512];

int main(int argc, char** argv) {
  const int is_idle = argc > 1 && argv[1];
  for (unsigned at = 0, power = 1; at < sizeof powers; ++at) {
    powers[at] = (unsigned char)power;
    power = power << 1 ^ (power & 0x80 ? 0x11d : 0);
  }
  if (!is_idle) memcpy(chacha.input, "expand 32-byte k, and this one is the program's", 48);
  rc4.is_seeded = 1;
  for (int at = 0; at < 256; ++at) rc4.values[at] = (unsigned char)(at * 5);
  do {
    unsigned long value = 0;
    __asm__ volatile("" : : "r"(&chacha), "r"(&rc4), "r"(powers) : "memory");
    if (!is_idle) sqlite3_randomness(sizeof value, &value);
    printf("{\"crypto\": %lu, \"chosen_lookalikes\": \"%x %x %x\"}\n", value, chacha.input[0],
           rc4.is_seeded, powers[0]);
    fflush(stdout);
  } while (getchar() != EOF);
}
