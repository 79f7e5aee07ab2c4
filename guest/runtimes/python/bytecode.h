// Reads a function's instructions, in terms that are the same for each version of CPython.
#pragma once

#include <cstdint>
#include <optional>

#include "python/object.h"

namespace unclone::runtimes {

enum class Scope : std::uint8_t { kLocal, kParameter, kEnclosing, kGlobal };

struct Variable {
  /// Interned, and kept alive by the code. Null if there is no variable.
  PyObject* name = nullptr;
  Scope scope = Scope::kLocal;

  bool operator==(const Variable&) const = default;
};

enum class Action : std::uint8_t {
  /// Its results are made from its operands. So are those of any instruction that is not known.
  kCombine,
  /// Is a part of the instruction after it.
  kPrefix,
  kPush,
  kPushConstant,
  kDrop,
  kCopy,
  kSwap,
  kLoad,
  kStore,
  kDelete,
  kLoadAttribute,
  kStoreAttribute,
  kStoreItem,
  /// By an index, a slice or a key.
  kLoadItem,
  kCompare,
  kCall,
  kMakeDict,
  /// Adds to the result of a comprehension, which lies `argument` places down.
  kCollect,
  kIterate,
  kReturn,
  kYield,
  kBeginHandler,
};

struct Instruction {
  /// Positions count units of two bytes.
  int begin = 0;
  int end = 0;
  Action action = Action::kCombine;
  int argument = 0;
  /// How the stack grows if it goes on, and if it jumps.
  int growth = 0;
  int growth_at_target = 0;
  std::optional<int> target;
  /// Of an attribute, only the name.
  Variable variable;
};

class Bytecode {
 public:
  explicit Bytecode(const Object& code);

  /// False, with an exception set, if the code cannot be read.
  explicit operator bool() const { return units_ != nullptr; }
  int size() const { return size_; }
  bool mentions(const char* name) const;

  std::optional<Instruction> next();
  void rewind() { at_ = 0; }

 private:
  Variable local(int number) const;

  const Object* code_;
  Object bytes_;
  Object names_;
  Object locals_;
  Object enclosing_;
  long parameters_ = 0;
  const unsigned char* units_ = nullptr;
  int size_ = 0;
  int at_ = 0;
  /// Some instructions are two in one.
  std::optional<Instruction> second_;
};

}  // namespace unclone::runtimes
