#include "python/flow.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <span>
#include <string_view>

namespace unclone::runtimes {
namespace {

using Kind = Place::Kind;

enum class Trace : std::uint8_t {
  kNone,
  /// An object or a dict that has the result among its fields, as a request has its ID. What a call
  /// makes of such an object is something else.
  kInside,
  kResult,
};

/// What is known of one entry of the stack.
struct Value {
  Trace trace = Trace::kNone;
  bool is_constant = false;
  bool is_range = false;
  /// It was reached as `root. ... .owner.attribute`.
  Variable root;
  PyObject* owner = nullptr;
  PyObject* attribute = nullptr;

  PyObject* name() const { return attribute ? attribute : root.name; }
};

/// What jumps bring to a position.
struct Label {
  int depth;
  Trace top;
  bool is_target;
  bool begins_counting;
};

constexpr std::array kAddingMethods = {"add",        "append",    "appendleft", "extend",
                                       "extendleft", "insert",    "put",        "put_nowait",
                                       "update",     "frombytes", "set",        "setdefault"};
/// These may draw while they run, by going through a generator.
constexpr std::array kGatheringMethods = {"extend", "extendleft", "update"};
constexpr std::array kTakingMethods = {"pop", "popleft", "get_nowait", "read"};
/// These keep nothing, and return only a count.
constexpr std::array kSendingMethods = {"send", "sendall", "sendto", "write"};
constexpr std::array kSeedingMethods = {"seed", "manual_seed"};

int rank_of(const Place& place) {
  const bool outlasts_call = place.root.scope != Scope::kLocal;
  if (place.kind == Kind::kCollection) return outlasts_call ? 4 : 1;
  if (!outlasts_call) return place.kind == Kind::kMember ? 2 : 0;
  return place.is_in_loop ? 3 : 5;
}

class Follower {
 public:
  /// `generator` is the function's name if it is a generator, and otherwise null.
  Follower(Bytecode& code, std::span<Label> labels, PyObject* generator, int call)
      : code_(&code), labels_(labels), generator_(generator), call_(call) {}

  Flow follow() {
    // A handler goes on in code that stands before it.
    if (read_through()) read_through();
    const std::span found = std::span(places_).first(place_count_);
    if (found.empty()) return {std::nullopt, is_returned_};
    return {*std::ranges::max_element(found, {}, rank_of), is_returned_};
  }

 private:
  static constexpr int kFirstDepth = 32;

  struct Traced {
    Variable variable;
    Trace trace = Trace::kNone;
  };

  /// Whether the call is among the handlers that follow all other code.
  bool read_through() {
    bool is_in_handler = false;
    code_->rewind();
    depth_ = kFirstDepth;
    while (const std::optional<Instruction> instruction = code_->next()) {
      arrive(labels_[instruction->begin]);
      if (instruction->target) jump(*instruction);
      run(*instruction);
      if (!is_the_call(*instruction)) continue;
      peek(1).trace = Trace::kResult;
      is_in_handler = is_among_handlers_;
    }
    return is_in_handler;
  }

  bool is_the_call(const Instruction& instruction) const {
    return instruction.begin <= call_ && call_ < instruction.end;
  }

  /// Handlers begin at a depth that is not known, and literals may be of any length.
  Value& peek(int down) {
    return stack_[std::clamp(depth_ - down, 0, static_cast<int>(stack_.size()) - 1)];
  }

  void grow(int count, const Value& value = {}) {
    depth_ += std::min(count, 0);
    for (; count > 0; --count) {
      ++depth_;
      peek(1) = value;
    }
  }

  Trace trace_of_top(int count) {
    Trace trace = Trace::kNone;
    for (int down = 1; down <= count; ++down) trace = std::max(trace, peek(down).trace);
    return trace;
  }

  /// Puts one value in the place of the operands.
  void replace(const Instruction& instruction, const Value& result) {
    grow(instruction.growth);
    peek(1) = result;
  }

  void arrive(const Label& label) {
    if (!label.is_target) return;
    grow(label.depth - depth_);
    peek(1).trace = std::max(peek(1).trace, label.top);
  }

  void jump(const Instruction& instruction) {
    PyObject* const measured = std::exchange(measured_, nullptr);
    const int target = *instruction.target;
    if (target < 0 || target >= code_->size()) return;
    Label& label = labels_[target];
    if (target > instruction.begin) {
      label.is_target = true;
      label.depth = depth_ + instruction.growth_at_target;
      if (instruction.growth_at_target == 0) label.top = std::max(label.top, peek(1).trace);
      if (instruction.begin < call_ && call_ < target) {
        branch_end_ = target;
        if (measured != nullptr) too_short_ = measured;
      }
    } else if (target <= call_ && !is_among_handlers_) {
      for (Place& place : std::span(places_).first(place_count_)) {
        place.is_filled |=
            !place.is_in_loop && place.kind == Kind::kCollection &&
            (label.begins_counting || place.name == too_short_ || place.is_drained) &&
            !has_records_;
        place.is_in_loop = true;
      }
    }
  }

  Trace trace_of(const Variable& variable) const {
    const auto* const found = std::ranges::find(traced_, variable, &Traced::variable);
    return found == traced_.end() ? Trace::kNone : found->trace;
  }

  void mark(const Variable& variable, Trace trace) {
    auto* found = std::ranges::find(traced_, variable, &Traced::variable);
    if (found == traced_.end()) found = std::ranges::find(traced_, Variable{}, &Traced::variable);
    if (found != traced_.end()) *found = {variable, std::max(found->trace, trace)};
  }

  /// A generator keeps its variables between draws without any branch.
  void take_from(PyObject* name, const Instruction& instruction) {
    if (instruction.begin < branch_end_ && generator_ == nullptr) return;
    for (Place& place : std::span(places_).first(place_count_)) {
      place.is_drained |= place.name == name && !has_records_ && !has_keys_;
    }
  }

  void add_place(Kind kind, const Variable& root, PyObject* name) {
    const Place place{kind, root, name ? name : root.name};
    const auto is_as_good = [&](const Place& known) { return rank_of(known) >= rank_of(place); };
    // Only a variable can be deleted, and so make room for another.
    const bool is_needless =
        root.scope == Scope::kLocal &&
        std::ranges::any_of(std::span(places_).first(place_count_), is_as_good);
    if (root.name != nullptr && !is_needless && place_count_ < places_.size()) {
      places_[place_count_++] = place;
    }
  }

  void store(Variable variable, Trace trace) {
    if (trace == Trace::kNone) return;
    mark(variable, trace);
    if (variable.scope == Scope::kParameter) variable.scope = Scope::kLocal;
    add_place(Kind::kVariable, variable, nullptr);
  }

  void forget(const Variable& variable) {
    const auto gone =
        std::ranges::remove(std::span(places_).first(place_count_), variable, &Place::root);
    place_count_ -= gone.size();
  }

  /// `path` is the last attribute on the way from `root` to the object that takes the result.
  void store_into(Kind kind, const Variable& root, PyObject* path, PyObject* name, Trace trace) {
    if (trace == Trace::kNone || root.name == nullptr) return;
    has_records_ |= kind == Kind::kCollection && trace == Trace::kInside;
    if (path == nullptr && root.scope != Scope::kGlobal) {
      mark(root, kind == Kind::kMember ? Trace::kInside : trace);
    }
    add_place(kind, root, name);
  }

  void call(const Instruction& instruction) {
    const int count = 1 - instruction.growth;
    // A null lies before or after the function.
    const bool is_first =
        count == 1 || peek(count).root.name != nullptr || peek(count).attribute != nullptr;
    const Value function = peek(is_first ? count : count - 1);
    const auto is_named = [&](const char* name) { return is_text(function.attribute, name); };
    const Trace given = is_the_call(instruction) && std::ranges::any_of(kGatheringMethods, is_named)
                            ? Trace::kResult
                            : trace_of_top(count - (is_first ? 1 : 2));
    const bool is_sent = std::ranges::any_of(kSendingMethods, is_named);
    const bool is_measured = is_text(function.root.name, "len");
    if (is_measured) measured_ = peek(1).name();
    if (std::ranges::any_of(kTakingMethods, is_named)) {
      take_from(function.owner ? function.owner : function.root.name, instruction);
    }
    // What was written to a file is gone, unless the writer goes back to it.
    if (std::ranges::any_of(kAddingMethods, is_named) ||
        (is_named("write") && code_->mentions("seek"))) {
      store_into(Kind::kCollection, function.root, function.owner, function.owner, given);
    } else if (std::ranges::any_of(kSeedingMethods, is_named)) {
      store_into(Kind::kMember, function.root, function.owner, function.owner, given);
    } else if (is_text(function.root.name, "setattr") || is_named("__setattr__")) {
      store_into(Kind::kMember, peek(3).root, peek(3).attribute, peek(3).attribute, peek(1).trace);
    } else if (function.attribute && !function.owner && is_text(function.root.name, "self")) {
      // Its own method may well keep a buffer.
      if (given == Trace::kResult && !is_sent) add_place(Kind::kCollection, function.root, nullptr);
    } else if (is_named("readinto")) {
      store_into(Kind::kMember, peek(1).root, peek(1).attribute, peek(1).attribute, function.trace);
    }
    Value result;
    if (std::max(given, function.trace) == Trace::kResult && !is_sent && !is_measured) {
      result.trace = Trace::kResult;
    }
    result.is_range = is_text(function.root.name, "range");
    replace(instruction, result);
  }

  void combine(const Instruction& instruction) {
    if (instruction.growth >= 0) return grow(instruction.growth, Value(peek(1)));
    const int count = 1 - instruction.growth;
    Value result = peek(count);
    result.trace = trace_of_top(count);
    result.is_constant &= peek(1).is_constant;
    replace(instruction, result);
  }

  void run(const Instruction& instruction) {
    const int growth = instruction.growth;
    const Variable& variable = instruction.variable;
    const Value top = peek(1);
    switch (instruction.action) {
      case Action::kPush:
        return growth > 0 ? grow(growth) : combine(instruction);
      case Action::kPushConstant:
        return grow(growth, {Trace::kNone, true, false, {}});
      case Action::kCopy:
        return grow(growth, Value(peek(instruction.argument)));
      case Action::kSwap:
        return std::swap(peek(1), peek(instruction.argument));
      case Action::kLoad:
        return grow(growth, {trace_of(variable), false, false, variable});
      case Action::kLoadAttribute: {
        const Trace trace = top.trace == Trace::kResult ? top.trace : Trace::kNone;
        peek(1) = {trace, false, false, top.root, top.attribute, variable.name};
        break;
      }
      case Action::kStore:
        store(variable, top.trace);
        break;
      case Action::kDelete:
        forget(variable);
        break;
      case Action::kStoreAttribute:
        store_into(Kind::kMember, top.root, top.attribute, variable.name, peek(2).trace);
        break;
      case Action::kStoreItem: {
        const Value& whole = peek(-growth - 1);
        const Trace trace = std::max(top.trace, peek(-growth).trace);
        has_keys_ |= trace != Trace::kNone;
        store_into(top.is_constant ? Kind::kMember : Kind::kCollection, whole.root, whole.attribute,
                   whole.attribute, trace);
        break;
      }
      case Action::kLoadItem:
        take_from(peek(1 - growth).name(), instruction);
        return combine(instruction);
      case Action::kCompare:
        return replace(instruction, {});
      case Action::kCall:
        return call(instruction);
      case Action::kMakeDict:
        return replace(instruction,
                       {std::min(trace_of_top(1 - growth), Trace::kInside), false, false, {}});
      case Action::kCollect: {
        Trace& whole = peek(instruction.argument - growth).trace;
        whole = std::max(whole, trace_of_top(-growth));
        break;
      }
      case Action::kIterate:
        labels_[instruction.begin].begins_counting = top.is_range;
        return grow(growth, {top.trace, false, false, {}});
      case Action::kYield:
        // A coroutine's yields are its waiting. A generator's may hand out a buffer bit by bit.
        if (generator_ == nullptr) break;
        // What `yield from` goes through lies just below.
        if (trace_of_top(3) == Trace::kResult) add_place(Kind::kVariable, {generator_}, nullptr);
        [[fallthrough]];
      case Action::kReturn:
        is_returned_ |= std::exchange(peek(1).trace, Trace::kNone) != Trace::kNone;
        break;
      case Action::kBeginHandler:
        // From 3.12 on, handlers follow all other code, and their jumps back to it make no loop.
        is_among_handlers_ = minor_version() >= 12;
        if (is_among_handlers_) depth_ = kFirstDepth;
        peek(1) = {};
        break;
      case Action::kDrop:
        break;
      case Action::kPrefix:
      case Action::kCombine:
        return combine(instruction);
    }
    grow(growth);
  }

  Bytecode* code_;
  std::span<Label> labels_;
  PyObject* generator_;
  int call_;
  /// Where the innermost branch that has the call ends.
  int branch_end_ = INT_MAX;
  /// What `len` was last asked of, and what it was asked of to decide on that branch.
  PyObject* measured_ = nullptr;
  PyObject* too_short_ = nullptr;
  /// The result went into a collection as a record's field, or into a table. Neither is a pool.
  bool has_records_ = false;
  bool has_keys_ = false;
  bool is_among_handlers_ = false;
  bool is_returned_ = false;
  std::array<Value, 128> stack_;
  int depth_ = kFirstDepth;
  std::array<Traced, 32> traced_;
  std::array<Place, 8> places_;
  std::size_t place_count_ = 0;
};

}  // namespace

std::optional<Flow> follow_result(const Object& code, int call) {
  Bytecode bytecode(code);
  if (!bytecode) return std::nullopt;
  const auto size = static_cast<std::size_t>(bytecode.size());
  auto* const labels = static_cast<Label*>(::calloc(size, sizeof(Label)));
  if (labels == nullptr) return PyErr_NoMemory(), std::nullopt;
  const bool is_generator = (code["co_flags"].number() & CO_GENERATOR) != 0;
  const Object name = code["co_name"];
  Flow flow =
      Follower(bytecode, {labels, size}, is_generator ? name.get() : nullptr, call).follow();
  ::free(labels);
  if (const char* const text = name ? PyUnicode_AsUTF8AndSize(name.get(), nullptr) : nullptr;
      text && flow.place) {
    const std::string_view words(text + ::strspn(text, "_"));
    flow.place->is_drained |= words == "fill" || words.starts_with("refill");
  }
  return flow;
}

}  // namespace unclone::runtimes
