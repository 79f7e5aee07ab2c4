// The interpreter's own record of a running call.
//
// From 3.11 on, asking for a frame makes an object, and a few of those cost a third of a draw. This
// reads the two fields that tell whether the callers of a draw are known already.
#pragma once

#include <cstddef>
#include <cstdint>

#include "python/object.h"

namespace unclone::runtimes {

class RawFrame {
 public:
  /// None in 3.10.
  static RawFrame running() {
    if (minor_version() == 10) return RawFrame(nullptr);
    const char* const thread = reinterpret_cast<char*>(PyThreadState_Get());
    if (minor_version() >= 13) return RawFrame(field(thread, 72));
    return RawFrame(field(field(thread, 56), minor_version() == 11 ? 8 : 0));
  }

  /// Only for 3.10 and 3.11, which have no function that reads one variable.
  static PyObject* const* variables_of(const Object& frame) {
    const char* const object = reinterpret_cast<char*>(frame.get());
    return reinterpret_cast<PyObject* const*>(minor_version() == 10 ? object + 352
                                                                    : field(object, 24) + 72);
  }

  explicit operator bool() const { return frame_ != nullptr; }
  /// An address in a code object, unless the frame only marks a call from C.
  std::uintptr_t instruction() const { return reinterpret_cast<std::uintptr_t>(field(frame_, 56)); }
  RawFrame caller() const { return RawFrame(field(frame_, minor_version() == 11 ? 48 : 8)); }

 private:
  explicit RawFrame(const char* frame) : frame_(frame) {}

  static const char* field(const char* record, std::size_t offset) {
    return *reinterpret_cast<const char* const*>(record + offset);
  }

  const char* frame_;
};

}  // namespace unclone::runtimes
