// The running kernel's description of its own types and functions, in the format BTF.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace unclone::inspect {

class KernelTypes {
 public:
  /// What is not in that format describes nothing.
  explicit KernelTypes(std::string bytes);

  std::optional<std::uint32_t> id_of_function(std::string_view name) const;
  /// In bytes. The member may lie within unions and structs that have no name.
  std::optional<std::uint32_t> offset_of(std::string_view type, std::string_view member) const;

 private:
  bool is_named(std::uint32_t name, std::string_view text) const;
  std::optional<std::uint32_t> find(std::uint32_t kind, std::string_view name) const;
  std::optional<std::uint32_t> bits_before(std::uint32_t id, std::string_view member,
                                           int& members_left) const;

  std::string bytes_;
  std::size_t names_ = 0;
  /// Where each type is described, by its ID less one.
  std::vector<std::size_t> types_;
};

}  // namespace unclone::inspect
