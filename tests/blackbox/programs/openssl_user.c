/* Prints OpenSSL's draws and a TLS context's ticket keys, for whichever copy it is linked with.
 * With an argument it reads no configuration. */
#include <stdio.h>

#include <openssl/rand.h>
#include <openssl/ssl.h>

int main(int argc, char** argv) {
  if (argc > 1 && argv[1]) OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
  unsigned long values[2], keys[10];
  if (RAND_bytes((unsigned char*)values, sizeof values) != 1) return 1;
  /* Keys of its own that are drawn much as a context's are. */
  unsigned char own[4][32];
  if (RAND_bytes(own[0], 16) != 1) return 1;
  for (int at = 1; at < 4; ++at) {
    if (RAND_bytes(own[at], 32) != 1) return 1;
  }
  SSL_CTX_free(SSL_CTX_new(TLS_method()));
  SSL_CTX* context = SSL_CTX_new(TLS_method());
  do {
    if (RAND_bytes((unsigned char*)&values[0], sizeof *values) != 1 ||
        RAND_priv_bytes((unsigned char*)&values[1], sizeof *values) != 1 ||
        SSL_CTX_get_tlsext_ticket_keys(context, keys, sizeof keys) != 1) {
      return 1;
    }
    printf(
        "{\"crypto\": %lu, \"crypto_private\": %lu, \"crypto_ticket_mac\": %lu, "
        "\"crypto_ticket_cipher\": %lu}\n",
        values[0], values[1], keys[2], keys[6]);
    fflush(stdout);
  } while (getchar() != EOF);
}
