// A seccomp filter in the making.
#pragma once

#include <seccomp.h>

#include <initializer_list>
#include <memory>
#include <string>

#include "base/result.h"

namespace unclone::jail {

/// The condition that the bits of `mask` in an argument are `value`.
inline scmp_arg_cmp bits_are(unsigned argument, std::uint64_t mask, std::uint64_t value) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, value};
}

/// The mask for an argument of type int, whose upper half the kernel ignores.
inline constexpr std::uint64_t kWholeInt = 0xffff'ffff;
/// The call does nothing, and reports success.
inline constexpr std::uint32_t kFakeSuccess = SCMP_ACT_ERRNO(0);

class Rules {
 public:
  explicit Rules(std::uint32_t otherwise) : rules_(seccomp_init(otherwise), seccomp_release) {}

  /// A rule that cannot be added fails `compile`.
  void add(std::uint32_t action, int call, std::initializer_list<scmp_arg_cmp> conditions = {});
  /// As Command::seccomp_filter takes it.
  Result<std::string> compile() const;

 private:
  std::unique_ptr<void, decltype(&seccomp_release)> rules_;
  bool is_sound_ = rules_ != nullptr;
};

}  // namespace unclone::jail
