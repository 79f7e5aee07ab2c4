/* Prints draws of whichever SQLite it is linked with, and of a ChaCha20 and an RC4 of its own, in
 * static variables as SQLite's are. */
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

int main(void) {
  memcpy(chacha.input, "expand 32-byte k, and this one is the program's", 48);
  rc4.is_seeded = 1;
  for (int at = 0; at < 256; ++at) rc4.values[at] = (unsigned char)(at * 5);
  do {
    unsigned long value;
    __asm__ volatile("" : : "r"(&chacha), "r"(&rc4) : "memory");
    sqlite3_randomness(sizeof value, &value);
    printf("{\"crypto\": %lu, \"chosen_lookalikes\": \"%x %x\"}\n", value, chacha.input[0],
           rc4.is_seeded);
    fflush(stdout);
  } while (getchar() != EOF);
}
