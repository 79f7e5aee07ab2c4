// Recognises the ticket keys of a TLS context that the hooks are not told of, by how it draws them:
// their name, two keys of 32 bytes one behind the other, and a key for cookies.
#pragma once

#include <sys/uio.h>

#include "hook.h"
#include "witnessed_key.h"

namespace unclone::runtimes {

/// More than any SSL_CTX measures.
inline constexpr size_t kLargestContext = 4096;

class TicketPattern {
 public:
  /// After the buffer has been filled.
  void notice(void* buffer, size_t size) {
    char* const key = size == kKeySize ? static_cast<char*>(buffer) : nullptr;
    if (key != nullptr && has_keys_ && key > name_ && key < name_ + kLargestContext)
      renew_while_unchanged(key, kKeySize);
    const bool is_pair = key != nullptr && last_key_ != nullptr && key == last_key_ + kKeySize;
    has_keys_ = is_pair && pointer_behind_name() == last_key_;
    if (has_keys_) {
      renew_while_unchanged(last_key_, 2 * kKeySize);
      note_gap("its cache of TLS sessions cannot be reached");
    } else if (is_pair) {
      note_cryptographic_gap("it has a TLS context whose ticket keys cannot be reached");
    }
    last_key_ = key;
    if (size == kNameSize) name_ = static_cast<char*>(buffer);
  }

 private:
  static constexpr size_t kNameSize = 16;
  static constexpr size_t kKeySize = 32;

  /// In a context it points to the two keys. If this is none, the memory may be gone.
  const char* pointer_behind_name() const {
    const char* pointer = nullptr;
    if (name_ == nullptr) return nullptr;
    const iovec ours{static_cast<void*>(&pointer), sizeof pointer};
    const iovec theirs{name_ + kNameSize, sizeof pointer};
    ask_kernel(SYS_process_vm_readv, ask_kernel(SYS_gettid, 0, 0, 0), reinterpret_cast<long>(&ours),
               1, reinterpret_cast<long>(&theirs), 1, 0);
    return pointer;
  }

  char* name_ = nullptr;
  char* last_key_ = nullptr;
  bool has_keys_ = false;
};

}  // namespace unclone::runtimes
