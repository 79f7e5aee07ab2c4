#include "inspect/kernel_types.h"

#include <linux/btf.h>

#include "inspect/memory_reader.h"

namespace unclone::inspect {
namespace {

/// The bytes that follow a type's record. Nothing for a kind that is newer than this.
std::optional<std::size_t> size_of_details(const btf_type& type) {
  const std::size_t count = BTF_INFO_VLEN(type.info);
  switch (BTF_INFO_KIND(type.info)) {
    case BTF_KIND_INT:
    case BTF_KIND_VAR:
    case BTF_KIND_DECL_TAG:
      return sizeof(std::uint32_t);
    case BTF_KIND_ARRAY:
      return sizeof(btf_array);
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION:
    case BTF_KIND_DATASEC:
    case BTF_KIND_ENUM64:
      return count * sizeof(btf_member);
    case BTF_KIND_ENUM:
    case BTF_KIND_FUNC_PROTO:
      return count * sizeof(btf_param);
    default:
      if (BTF_INFO_KIND(type.info) > BTF_KIND_ENUM64) return std::nullopt;
      return 0;
  }
}

}  // namespace

KernelTypes::KernelTypes(std::string bytes) : bytes_(std::move(bytes)) {
  const auto header = value_in<btf_header>(bytes_, 0);
  if (header.magic != BTF_MAGIC) return;
  names_ = std::size_t{header.hdr_len} + header.str_off;
  const std::size_t start = std::size_t{header.hdr_len} + header.type_off;
  for (std::size_t at = start; at < std::min(start + header.type_len, bytes_.size());) {
    const std::optional<std::size_t> details = size_of_details(value_in<btf_type>(bytes_, at));
    if (!details) return;
    types_.push_back(at);
    at += sizeof(btf_type) + *details;
  }
}

bool KernelTypes::is_named(std::uint32_t name, std::string_view text) const {
  const std::size_t at = names_ + name;
  return at + text.size() < bytes_.size() && bytes_[at + text.size()] == '\0' &&
         bytes_.compare(at, text.size(), text) == 0;
}

std::optional<std::uint32_t> KernelTypes::find(std::uint32_t kind, std::string_view name) const {
  for (std::uint32_t id = 1; id <= types_.size(); ++id) {
    const auto type = value_in<btf_type>(bytes_, types_[id - 1]);
    if (BTF_INFO_KIND(type.info) == kind && is_named(type.name_off, name)) return id;
  }
  return std::nullopt;
}

std::optional<std::uint32_t> KernelTypes::bits_before(std::uint32_t id, std::string_view member,
                                                      int& members_left) const {
  if (id == 0 || id > types_.size()) return std::nullopt;
  const auto type = value_in<btf_type>(bytes_, types_[id - 1]);
  const std::uint32_t kind = BTF_INFO_KIND(type.info);
  if (kind != BTF_KIND_STRUCT && kind != BTF_KIND_UNION) return std::nullopt;
  for (std::size_t number = 0; number < BTF_INFO_VLEN(type.info) && --members_left > 0; ++number) {
    const auto field =
        value_in<btf_member>(bytes_, types_[id - 1] + sizeof type + (number * sizeof(btf_member)));
    const std::uint32_t bits = BTF_MEMBER_BIT_OFFSET(field.offset);
    if (is_named(field.name_off, member)) return bits;
    if (field.name_off != 0) continue;
    if (const auto inner = bits_before(field.type, member, members_left)) return bits + *inner;
  }
  return std::nullopt;
}

std::optional<std::uint32_t> KernelTypes::id_of_function(std::string_view name) const {
  return find(BTF_KIND_FUNC, name);
}

std::optional<std::uint32_t> KernelTypes::offset_of(std::string_view type,
                                                    std::string_view member) const {
  int members_left = 1000;
  const auto bits = bits_before(find(BTF_KIND_STRUCT, type).value_or(0), member, members_left);
  return bits ? std::optional(*bits / 8) : std::nullopt;
}

}  // namespace unclone::inspect
