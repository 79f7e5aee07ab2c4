// Where each thread has a module's thread-local variables, under glibc and under musl.
#pragma once

#include "inspect/frozen_process.h"

namespace unclone::inspect {

class ThreadVariables {
 public:
  /// Nothing if the module has none, or reaches them in a way that is not known.
  static std::optional<ThreadVariables> of(const FrozenProcess& process, const Module& module);

  /// As they are laid out, or 0 if the module has none.
  static std::uint64_t size_in(const Module& module);

  /// Their bytes in the thread that has this thread pointer. There are none before a thread first
  /// uses those of a library that was loaded later.
  std::string read(std::uint64_t thread_pointer) const;

 private:
  ThreadVariables() = default;

  MemoryReader read_;
  std::uint64_t size_ = 0;
  /// The loader's number for a library, or 0 for the program.
  std::uint64_t number_ = 0;
  bool is_musl_ = false;
};

}  // namespace unclone::inspect
