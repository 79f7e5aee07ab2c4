#include "agent/account_tables.h"

#include <algorithm>
#include <array>

#include "base/text/text.h"

namespace unclone::agent {
namespace {

using Fields = std::array<std::string_view, 7>;

/// Those that the line lacks are empty.
Fields fields_of(std::string_view line) {
  Fields fields;
  for (std::string_view& field : fields) {
    field = line.substr(0, line.find(':'));
    line.remove_prefix(std::min(line.size(), field.size() + 1));
  }
  return fields;
}

/// An image may have no /etc at all. To the kernel, the highest ID means "no change".
std::optional<std::uint32_t> as_id(std::string_view name) {
  if (name == "root") return 0;
  const std::optional<std::uint32_t> id = parse_number<std::uint32_t>(name);
  return id == UINT32_MAX ? std::nullopt : id;
}

}  // namespace

Result<Account> find_user(std::string_view table, std::string_view wanted) {
  const std::optional<uid_t> number = as_id(wanted);
  for (const std::string_view line : split(table, '\n')) {
    const auto [name, password, uid_text, gid_text, comment, home, shell] = fields_of(line);
    const std::optional<uid_t> uid = as_id(uid_text);
    const std::optional<gid_t> gid = as_id(gid_text);
    if (!uid || !gid || name.starts_with('#') || (number ? number != uid : name != wanted))
      continue;
    return Account{std::string(name),
                   *uid,
                   *gid,
                   {*gid},
                   std::string(home.empty() ? "/" : home),
                   std::string(shell.empty() ? "/bin/sh" : shell)};
  }
  if (!number) return fail(Fault::invalid, "the sandbox has no user '{}'", wanted);
  // Group 0, as in container engines: images for an arbitrary user ID count on it.
  return Account{*number == 0 ? "root" : std::to_string(*number), *number, 0, {0}, "/", "/bin/sh"};
}

Result<gid_t> find_group(std::string_view table, std::string_view wanted) {
  if (const std::optional<gid_t> number = as_id(wanted)) return *number;
  for (const std::string_view line : split(table, '\n')) {
    const Fields fields = fields_of(line);
    if (const std::optional<gid_t> gid = as_id(fields[2]); gid && fields[0] == wanted) return *gid;
  }
  return fail(Fault::invalid, "the sandbox has no group '{}'", wanted);
}

void add_memberships(std::string_view table, Account& account) {
  for (const std::string_view line : split(table, '\n')) {
    const Fields fields = fields_of(line);
    const std::optional<gid_t> gid = as_id(fields[2]);
    if (gid && std::ranges::count(split(fields[3], ','), account.name) > 0) {
      account.groups.push_back(*gid);
    }
  }
}

std::string name_of_group(std::string_view table, gid_t gid) {
  for (const std::string_view line : split(table, '\n')) {
    const Fields fields = fields_of(line);
    if (as_id(fields[2]) == gid && !line.starts_with('#')) return std::string(fields[0]);
  }
  return std::to_string(gid);
}

}  // namespace unclone::agent
