// openssl.so: a provider whose generator asks the kernel for every draw, and so has no state.
// It calls nothing of the OpenSSL that loads it, whose functions are hidden.
#include <array>
#include <climits>

#include <openssl/core_dispatch.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>

#include "hook.h"
#include "openssl/ticket_pattern.h"

namespace unclone::runtimes {
namespace {

int succeed() {
  return 1;
}

void do_nothing() {}

void* make_generator() {
  static char stateless;
  return &stateless;
}

int generate(void* /*generator*/, unsigned char* buffer, size_t size) {
  thread_local TicketPattern pattern;
  if (!draw_from_kernel(buffer, size)) return 0;
  pattern.notice(buffer, size);
  return 1;
}

int describe(void* /*generator*/, OSSL_PARAM* wanted) {
  for (; wanted != nullptr && wanted->key != nullptr; ++wanted) {
    uint64_t value = 0;
    if (::strcmp(wanted->key, OSSL_RAND_PARAM_STATE) == 0) value = EVP_RAND_STATE_READY;
    if (::strcmp(wanted->key, OSSL_RAND_PARAM_STRENGTH) == 0) value = 256;
    if (::strcmp(wanted->key, OSSL_RAND_PARAM_MAX_REQUEST) == 0) value = INT_MAX;
    if (value == 0 || wanted->data == nullptr) continue;
    if (wanted->data_size != 4 && wanted->data_size != 8) return 0;
    ::memcpy(wanted->data, &value, wanted->data_size);  // Little-endian.
    wanted->return_size = wanted->data_size;
  }
  return 1;
}

/// OpenSSL passes more arguments than these functions take, which the ABI allows.
template <class Function>
OSSL_DISPATCH entry(int number, Function* function) {
  return {number, reinterpret_cast<void (*)()>(function)};
}

const std::array kGenerator = {
    entry(OSSL_FUNC_RAND_NEWCTX, make_generator),   entry(OSSL_FUNC_RAND_FREECTX, do_nothing),
    entry(OSSL_FUNC_RAND_INSTANTIATE, succeed),     entry(OSSL_FUNC_RAND_UNINSTANTIATE, succeed),
    entry(OSSL_FUNC_RAND_GENERATE, generate),       entry(OSSL_FUNC_RAND_ENABLE_LOCKING, succeed),
    entry(OSSL_FUNC_RAND_GET_CTX_PARAMS, describe), OSSL_DISPATCH{}};

const std::array kAlgorithms = {
    OSSL_ALGORITHM{"CTR-DRBG", "provider=unclone", kGenerator.data(), "The kernel's generator"},
    OSSL_ALGORITHM{}};

const OSSL_ALGORITHM* offer(void* /*provider*/, int operation, int* no_cache) {
  *no_cache = 0;
  return operation == OSSL_OP_RAND ? kAlgorithms.data() : nullptr;
}

const std::array kProviderFunctions = {entry(OSSL_FUNC_PROVIDER_QUERY_OPERATION, offer),
                                       OSSL_DISPATCH{}};

}  // namespace
}  // namespace unclone::runtimes

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
UNCLONE_EXPORT int OSSL_provider_init(const OSSL_CORE_HANDLE* /*core*/, const OSSL_DISPATCH* /*in*/,
                                      const OSSL_DISPATCH** out, void** provider) {
  *out = unclone::runtimes::kProviderFunctions.data();
  *provider = nullptr;
  return 1;
}
