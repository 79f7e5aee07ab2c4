// The library or program that an address belongs to.
#pragma once

#include <cstddef>
#include <span>

namespace unclone::runtimes {

class Module {
 public:
  /// One that holds nothing, if the address is in no module.
  static Module at(const void* address);
  /// The part of a module that has the address, such as its code or its variables.
  static std::span<char> segment_at(const void* address);

  const void* base() const { return base_; }
  const char* file_name() const;
  /// Whether its file's name begins so.
  bool has_name(const char* start) const;

  /// A function that this very module exports, or null. A process may hold several copies of a
  /// library, and the objects of one must never reach the functions of another.
  template <class Function>
  Function* exported(const char* name) const {
    return reinterpret_cast<Function*>(find_symbol(name));
  }

  /// Where `text` first stands among its constants, or null.
  const char* find_constant(const char* text) const;
  /// Where these bytes stand among its variables, or null unless that is in just one place.
  char* find_variable(const void* bytes, std::size_t size) const;

  /// A registered range must never come to name what is loaded in this module's place.
  void keep_loaded() const;

 private:
  void* find_symbol(const char* name) const;

  const void* base_ = nullptr;
  const char* path_ = "";
};

/// The definition that preload.so has replaced, or null.
void* next_definition(const char* name);

template <class Function>
void find_next(Function*& function, const char* name) {
  function = reinterpret_cast<Function*>(next_definition(name));
}

}  // namespace unclone::runtimes

/// The function's declaration gives its type, and the module its address.
#define UNCLONE_FROM(module, function) (module).exported<decltype(function)>(#function)
