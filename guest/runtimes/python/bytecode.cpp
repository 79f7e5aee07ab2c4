#include "python/bytecode.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

namespace unclone::runtimes {
namespace {

using enum Action;

enum class Operand : std::uint8_t { kNumber, kLocal, kTwoLocals, kCell, kName, kNameAndFlag };
using enum Operand;

struct Meaning {
  /// How the names of its instructions start.
  std::string_view name;
  Action action = kCombine;
  Operand operand = kNumber;
  Action second_action = kCombine;
};

/// The first that fits counts. Numbers change with each version, and names seldom do.
constexpr auto kMeanings = std::to_array<Meaning>({
    {"EXTENDED_ARG", kPrefix},
    {"PRECALL", kPrefix},
    {"LOAD_FAST_LOAD_FAST", kLoad, kTwoLocals, kLoad},
    {"LOAD_FAST_BORROW_LOAD_FAST", kLoad, kTwoLocals, kLoad},
    {"LOAD_FAST", kLoad, kLocal},
    {"LOAD_DEREF", kLoad, kCell},
    {"LOAD_CLOSURE", kLoad, kCell},
    {"LOAD_NAME", kLoad, kName},
    {"LOAD_GLOBAL", kLoad, kNameAndFlag},
    {"LOAD_ATTR", kLoadAttribute, kNameAndFlag},
    {"LOAD_METHOD", kLoadAttribute, kName},
    {"LOAD_SPECIAL", kCombine},
    {"LOAD_CONST", kPushConstant},
    {"LOAD_COMMON_CONSTANT", kPushConstant},
    {"LOAD_SMALL_INT", kPushConstant},
    {"STORE_FAST_LOAD_FAST", kStore, kTwoLocals, kLoad},
    {"STORE_FAST_STORE_FAST", kStore, kTwoLocals, kStore},
    {"STORE_FAST", kStore, kLocal},
    {"STORE_DEREF", kStore, kCell},
    {"STORE_NAME", kStore, kName},
    {"STORE_GLOBAL", kStore, kName},
    {"STORE_ATTR", kStoreAttribute, kName},
    {"STORE_S", kStoreItem},
    {"BINARY_SUBSCR", kLoadItem},
    {"BINARY_SLICE", kLoadItem},
    {"BINARY_OP", kCombine},
    {"DELETE_FAST", kDelete, kLocal},
    {"DELETE_NAME", kDelete, kName},
    {"DELETE_GLOBAL", kDelete, kName},
    {"COPY_FREE_VARS", kCombine},
    {"COPY_DICT", kCombine},
    {"COPY", kCopy},
    {"SWAP", kSwap},
    {"ROT_TWO", kSwap},
    {"COMPARE_OP", kCompare},
    {"CONTAINS_OP", kCompare},
    {"IS_OP", kCompare},
    {"CALL_INTRINSIC", kCombine},
    {"CALL", kCall},
    {"BUILD_MAP", kMakeDict},
    {"BUILD_CONST_KEY_MAP", kMakeDict},
    {"LIST_APPEND", kCollect},
    {"SET_ADD", kCollect},
    {"MAP_ADD", kCollect},
    {"FOR_ITER", kIterate},
    {"RETURN_VALUE", kReturn},
    {"YIELD_", kYield},
    {"PUSH_EXC_INFO", kBeginHandler},
    {"CLEANUP_THROW", kBeginHandler},
    {"END_ASYNC_FOR", kBeginHandler},
    {"LOAD_", kPush},
    {"PUSH_", kPush},
    {"BUILD_", kPush},
    {"POP_", kDrop},
    {"JUMP", kDrop},
    {"DELETE_", kDrop},
    {"END_FOR", kDrop},
    {"RAISE", kDrop},
    {"PRINT_EXPR", kDrop},
});

/// Among the operators of BINARY_OP, from 3.14 on.
constexpr int kSubscript = 26;

enum class Jump : std::uint8_t { kNone, kAbsolute, kForward, kBackward };

struct Opcode {
  Meaning meaning;
  Jump jump = Jump::kNone;
};

// NOLINTBEGIN(*-non-const-global-variables)
std::array<Opcode, 256> opcodes;
bool has_opcodes = false;
// NOLINTEND(*-non-const-global-variables)

Meaning meaning_of(std::string_view name) {
  const auto* const found = std::ranges::find_if(
      kMeanings, [&](const Meaning& known) { return name.starts_with(known.name); });
  Meaning meaning = found == kMeanings.end() ? Meaning{} : *found;
  if (meaning.operand == kCell && minor_version() > 10) meaning.operand = kLocal;
  if (meaning.operand == kNameAndFlag && minor_version() < (meaning.action == kLoad ? 11 : 12)) {
    meaning.operand = kName;
  }
  return meaning;
}

bool learn_opcodes() {
  const Object module(PyImport_ImportModuleLevel("opcode", nullptr, nullptr, nullptr, 0));
  const Object names = module["opname"];
  const Object relative = names ? module["hasjrel"] : Object();
  const Object absolute = relative ? module["hasjabs"] : Object();
  if (!absolute) return false;
  for (int number = 0; std::cmp_less(number, opcodes.size()); ++number) {
    const Object name(PySequence_GetItem(names.get(), number));
    const char* const text = name ? PyUnicode_AsUTF8AndSize(name.get(), nullptr) : nullptr;
    const Object key(PyLong_FromLong(number));
    if (text == nullptr || !key) return false;
    Opcode& opcode = opcodes[number];
    opcode.meaning = meaning_of(text);
    // These go back into an `await`, or out of a handler, and so make no loop.
    if (::strstr(text, "NO_INTERRUPT") || opcode.meaning.action == kBeginHandler) continue;
    if (PySequence_Contains(absolute.get(), key.get()) == 1) opcode.jump = Jump::kAbsolute;
    if (PySequence_Contains(relative.get(), key.get()) == 1) {
      opcode.jump = ::strstr(text, "BACKWARD") ? Jump::kBackward : Jump::kForward;
    }
  }
  has_opcodes = true;
  return true;
}

/// Null if there is none.
PyObject* name_at(const Object& names, Py_ssize_t number) {
  return names && number < PyTuple_Size(names.get()) ? PyTuple_GetItem(names.get(), number)
                                                     : nullptr;
}

int stack_growth(int opcode, int argument, bool jumps) {
  const int growth = PyCompile_OpcodeStackEffectWithJump(opcode, argument, jumps ? 1 : 0);
  return growth == PY_INVALID_STACK_EFFECT ? 0 : growth;
}

}  // namespace

Bytecode::Bytecode(const Object& code)
    : code_(&code),
      bytes_(code["co_code"]),
      names_(code["co_names"]),
      locals_(code["co_varnames"]),
      enclosing_(code["co_freevars"]),
      parameters_(code["co_argcount"].number() + code["co_kwonlyargcount"].number()) {
  if (!bytes_ || !names_ || !locals_ || !enclosing_ || !(has_opcodes || learn_opcodes())) return;
  units_ = reinterpret_cast<unsigned char*>(PyBytes_AsString(bytes_.get()));
  size_ = static_cast<int>(PyBytes_Size(bytes_.get()) / 2);
}

bool Bytecode::mentions(const char* name) const {
  for (int number = 0; PyObject* const own = name_at(names_, number); ++number) {
    if (is_text(own, name)) return true;
  }
  return false;
}

/// Locals are numbered first, then the cells that are not among them, then those of the enclosing
/// functions. In 3.10 all cells have numbers of their own, which are given here below zero.
Variable Bytecode::local(int number) const {
  PyObject* name = number < 0 ? nullptr : name_at(locals_, number);
  if (name != nullptr) return {name, number < parameters_ ? Scope::kParameter : Scope::kLocal};
  if (number < 0) {
    const Object cells = (*code_)["co_cellvars"];
    name = name_at(cells, ~number);
    if (cells && !name) name = name_at(enclosing_, ~number - PyTuple_Size(cells.get()));
  } else {
    name = (*code_)["_varname_from_oparg"](Object(PyLong_FromLong(number)).get()).get();
  }
  if (name == nullptr) return {};
  if (PySequence_Contains(enclosing_.get(), name) == 1) return {name, Scope::kEnclosing};
  for (int parameter = 0; parameter < parameters_; ++parameter) {
    if (name_at(locals_, parameter) == name) return {name, Scope::kParameter};
  }
  return {name, Scope::kLocal};
}

std::optional<Instruction> Bytecode::next() {
  if (second_) return std::exchange(second_, std::nullopt);
  const auto opcode_here = [&] { return units_[std::ptrdiff_t{2} * at_]; };
  Instruction found;
  found.begin = at_;
  int number = 0;
  unsigned argument = 0;
  do {
    if (at_ >= size_) return std::nullopt;
    const bool is_extended = opcodes[number].meaning.name == "EXTENDED_ARG";
    number = opcode_here();
    argument = (is_extended ? argument << 8 : 0) | units_[(std::ptrdiff_t{2} * at_) + 1];
    found.argument = static_cast<int>(argument & 0xFF'FFFF);
    found.growth += stack_growth(number, found.argument, false);
    // Zeros are the room of an inline cache.
    for (++at_; at_ < size_ && opcode_here() == 0;) ++at_;
  } while (opcodes[number].meaning.action == kPrefix);

  const auto& [meaning, jump] = opcodes[number];
  found.end = at_;
  found.action = meaning.action;
  if (jump != Jump::kNone) found.growth_at_target = stack_growth(number, found.argument, true);
  if (jump == Jump::kAbsolute) found.target = found.argument;
  if (jump == Jump::kForward) found.target = at_ + found.argument;
  if (jump == Jump::kBackward) found.target = at_ - found.argument;
  if (meaning.name == "ROT_TWO") found.argument = 2;
  if (meaning.name == "BINARY_OP" && found.argument == kSubscript) found.action = kLoadItem;
  if (meaning.operand == kLocal) found.variable = local(found.argument);
  if (meaning.operand == kCell) found.variable = local(~found.argument);
  if (meaning.operand == kName || meaning.operand == kNameAndFlag) {
    const int place = meaning.operand == kName ? found.argument : found.argument >> 1;
    found.variable = {name_at(names_, place), Scope::kGlobal};
  }
  if (meaning.operand == kTwoLocals) {
    second_ = found;
    second_->action = meaning.second_action;
    second_->variable = local(found.argument & 15);
    second_->growth = meaning.second_action == kLoad ? 1 : -1;
    found.variable = local(found.argument >> 4);
    found.growth -= second_->growth;
  }
  return found;
}

}  // namespace unclone::runtimes
