// Recognises the ticket keys of a TLS context that the hooks are not told of, by how it draws them:
// their name, two keys of 32 bytes one behind the other, and a key for cookies.
#pragma once

#include <sys/uio.h>

#include <array>

#include "hook.h"
#include "witnessed_key.h"

namespace unclone::runtimes {

/// More than any SSL_CTX measures.
inline constexpr size_t kLargestContext = 4096;

class TicketPattern {
 public:
  /// After the buffer has been filled. Anything less than the whole pattern is the program's own.
  void notice(void* buffer, size_t size) {
    const Drawn name = earlier_[0];
    const Drawn first = earlier_[1];
    const Drawn second = earlier_[2];
    const Drawn cookie{static_cast<char*>(buffer), size};
    earlier_ = {first, second, cookie};
    if (name.size != kNameSize || !are_pair(first, second) || cookie.size != kKeySize) return;
    const auto distance =
        reinterpret_cast<uintptr_t>(buffer) - reinterpret_cast<uintptr_t>(name.at);
    // A context holds the name and the key for cookies, and keeps the two keys apart from itself.
    const bool is_laid_out =
        distance < kLargestContext && (first.at < name.at || first.at > cookie.at);
    const bool is_pointed_to = pointer_behind(name) == first.at;
    if (is_laid_out != is_pointed_to) note_unreachable();
    if (!is_laid_out || !is_pointed_to) return;
    renew_while_unchanged(first.at, 2 * kKeySize);
    renew_while_unchanged(cookie.at, kKeySize);
    note_gap("its cache of TLS sessions cannot be reached");
  }

  static void note_unreachable() {
    note_cryptographic_gap("it has a TLS context whose ticket keys cannot be reached");
  }

  /// Whether the last two draws were like those of the two keys.
  bool ends_in_pair() const { return are_pair(earlier_[1], earlier_[2]); }

 private:
  static constexpr size_t kNameSize = 16;
  static constexpr size_t kKeySize = 32;

  struct Drawn {
    char* at;
    size_t size;
  };

  static bool are_pair(const Drawn& first, const Drawn& second) {
    return first.size == kKeySize && second.size == kKeySize && second.at == first.at + kKeySize;
  }

  /// In a context it points to the two keys. If this is none, the memory may be gone.
  static const char* pointer_behind(const Drawn& name) {
    const char* pointer = nullptr;
    const iovec ours{static_cast<void*>(&pointer), sizeof pointer};
    const iovec theirs{name.at + kNameSize, sizeof pointer};
    ask_kernel(SYS_process_vm_readv, ask_kernel(SYS_gettid, 0, 0, 0), reinterpret_cast<long>(&ours),
               1, reinterpret_cast<long>(&theirs), 1, 0);
    return pointer;
  }

  std::array<Drawn, 3> earlier_{};
};

}  // namespace unclone::runtimes
