#include "openssl/shared_copy.h"

// RAND_METHOD is deprecated, but in 3 and 4 it takes precedence over the providers' generators.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/crypto.h>
#include <openssl/rand.h>

#include "hook.h"
#include "openssl/tickets.h"

namespace unclone::runtimes {
namespace {

int draw(unsigned char* buffer, int size) {
  if (size < 0 || !draw_from_kernel(buffer, size)) return 0;
  notice_draw(buffer, size);
  return 1;
}

constexpr RAND_METHOD kKernelMethod = {
    .seed = [](const void*, int) { return 1; },
    .bytes = draw,
    .cleanup = nullptr,
    .add = [](const void*, int, double) { return 1; },
    .pseudorand = draw,
    .status = [] { return 1; },
};

/// True for one caller for each copy.
bool is_new_copy(const Module& libcrypto) {
  static const void* known[16];  // NOLINT(*-c-arrays)
  for (const void*& slot : known) {
    const void* const before = __sync_val_compare_and_swap(&slot, nullptr, libcrypto.base());
    if (before == nullptr) return true;
    if (before == libcrypto.base()) return false;
  }
  note_cryptographic_gap("it holds too many copies of OpenSSL");
  return false;
}

/// `within` is an address in the copy, as one callback serves them all.
void on_new_context(void* context, void* /*value*/, CRYPTO_EX_DATA* /*data*/, int /*index*/,
                    long /*number*/, void* within) {
  static const void* replaced = nullptr;
  // The context is about to draw its keys, which may be the copy's first draw.
  if (__atomic_load_n(&replaced, __ATOMIC_ACQUIRE) != within) {
    if (!replace_generator(Module::at(within))) return;
    __atomic_store_n(&replaced, within, __ATOMIC_RELEASE);
  }
  expect_ticket_keys(context);
}

void on_free_context(void* context, void* /*value*/, CRYPTO_EX_DATA* /*data*/, int /*index*/,
                     long /*number*/, void* /*within*/) {
  forget_context(context);
}

void on_new_connection(void* /*connection*/, void* /*value*/, CRYPTO_EX_DATA* /*data*/,
                       int /*index*/, long /*number*/, void* /*within*/) {
  drop_sessions_if_restored();
}

/// False if the copy was watched already.
bool start_watching(const Module& libcrypto) {
  if (!is_new_copy(libcrypto)) return false;
  auto* const subscribe = UNCLONE_FROM(libcrypto, CRYPTO_get_ex_new_index);
  void* const within = reinterpret_cast<void*>(subscribe);
  if (subscribe == nullptr ||
      subscribe(CRYPTO_EX_INDEX_SSL_CTX, 0, within, on_new_context, nullptr, on_free_context) < 0 ||
      subscribe(CRYPTO_EX_INDEX_SSL, 0, within, on_new_connection, nullptr, nullptr) < 0) {
    note_cryptographic_gap("its TLS contexts cannot be watched");
  }
  return true;
}

}  // namespace

bool is_shared_copy(const Module& module) {
  // LibreSSL says 2, and BoringSSL and AWS-LC have RAND_METHOD only for show.
  auto* const version = UNCLONE_FROM(module, OpenSSL_version_num);
  const unsigned long number = version ? version() : 0;
  if (number >> 12 == 0x10101) return module.exported<void()>("RAND_DRBG_get0_master") != nullptr;
  return number >> 28 == 3 || number >> 28 == 4;
}

void watch_shared_copy(const Module& libcrypto) {
  start_watching(libcrypto);
}

bool replace_generator(const Module& libcrypto) {
  auto* const current = UNCLONE_FROM(libcrypto, RAND_get_rand_method);
  auto* const standard = UNCLONE_FROM(libcrypto, RAND_OpenSSL);
  auto* const install = UNCLONE_FROM(libcrypto, RAND_set_rand_method);
  if (current == nullptr || standard == nullptr || install == nullptr) return false;
  // A copy that read no configuration may be in the middle of making a context.
  if (start_watching(libcrypto)) suspect_ticket_keys();
  const RAND_METHOD* const method = current();
  return method == &kKernelMethod || (method == standard() && install(&kKernelMethod) == 1);
}

}  // namespace unclone::runtimes
