/* What a server does with GnuTLS: it makes a key for tickets. This one also has its own clock. */
#include <stdio.h>
#include <time.h>

struct Datum {
  unsigned long* words;
  unsigned size;
};
int gnutls_rnd(int level, void* bytes, size_t size);
int gnutls_session_ticket_key_generate(struct Datum* key);
void gnutls_global_set_time_function(time_t (*clock)(time_t*));

static int readings;

static time_t own_clock(time_t* now) {
  ++readings;
  return time(now);
}

int main(void) {
  struct Datum drawn, replaced;
  if (gnutls_session_ticket_key_generate(&drawn) || gnutls_session_ticket_key_generate(&replaced))
    return 1;
  replaced.words[0] = 42;
  gnutls_global_set_time_function(own_clock);
  do {
    unsigned long value;
    readings = 0;
    if (gnutls_rnd(0, &value, sizeof value) != 0 || readings == 0) return 1;
    printf("{\"crypto\": %lu, \"crypto_ticket_key\": %lu, \"chosen_ticket_key\": %lu}\n", value,
           drawn.words[7], replaced.words[7]);
    fflush(stdout);
  } while (getchar() != EOF);
}
