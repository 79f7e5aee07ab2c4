#include "catalog/lookup.h"

#include "base/deadline.h"
#include "base/names.h"
#include "base/text/units.h"

namespace unclone::catalog {
namespace {

/// The first and the last of the IDs that begin with some digits.
struct IdRange {
  std::string first;
  std::string last;
};

template <class Kind>
std::optional<IdRange> ids_beginning(std::string_view digits) {
  constexpr std::size_t kDigits = Id<Kind>::kDigits;
  if (digits.empty() || digits.size() > kDigits || !is_hex(digits, digits.size()))
    return std::nullopt;
  const std::string start = std::string(Kind::kPrefix).append(digits);
  const std::size_t rest = kDigits - digits.size();
  return IdRange{start + std::string(rest, '0'), start + std::string(rest, 'f')};
}

std::optional<IdRange> sandboxes_meant(std::string_view lower) {
  constexpr std::size_t kFewestBareDigits = 4;
  if (lower.starts_with("sb_") || lower.starts_with("sb-"))
    return ids_beginning<SandboxKind>(lower.substr(3));
  return lower.size() >= kFewestBareDigits ? ids_beginning<SandboxKind>(lower) : std::nullopt;
}

Failure no_sandbox(std::string_view text) {
  return SandboxId{printable(text.substr(0, 80))}.missing();
}

Failure fits_several(std::string_view text, const auto& one, const auto& other) {
  return fail(Fault::invalid, "'{}' is the start of both {} and {}; give more of the ID", text, one,
              other);
}

}  // namespace

Result<void> check_sandbox_name(std::string_view name) {
  TRY(check_name("a sandbox", name));
  if (!sandboxes_meant(to_lower(name))) return {};
  return fail(Fault::invalid,
              "'{}' cannot be the name of a sandbox, as it reads as the start of an ID; add a "
              "letter past f",
              name);
}

Result<SandboxRecord> find_sandbox(Database& database, const Seeker& seeker,
                                   std::string_view text) {
  if (!check_name("a sandbox", text)) return no_sandbox(text);
  const std::string lower = to_lower(text);
  const std::optional<IdRange> range = sandboxes_meant(lower);
  if (range && range->first == range->last) {
    auto found = TRY(if_found(get_sandbox(database, {range->first})));
    if (found && (seeker.sees_all_tenants || found->tenant == seeker.tenant))
      return *std::move(found);
  }

  std::string fits = "LOWER(name) = $1 AND tenant = $2";
  std::vector<Value> values = {lower, seeker.tenant};
  if (range) {
    fits = "id BETWEEN $1 AND $2 AND (tenant = $3 OR CAST($4 AS BIGINT) = 1)";
    values = {range->first, range->last, seeker.tenant, truth(seeker.sees_all_tenants)};
  }
  const std::vector<std::string> ids = TRY(database.texts(
      fmt::format("SELECT id FROM sandboxes WHERE {} ORDER BY id LIMIT 2", fits), values));
  if (ids.size() > 1) return fits_several(text, ids[0], ids[1]);
  if (ids.size() == 1) return get_sandbox(database, {ids[0]});

  std::vector<Row> gone = TRY(database.run(
      fmt::format("SELECT id, expired FROM expiries WHERE {} ORDER BY expired DESC LIMIT 1", fits),
      values));
  if (gone.empty()) return no_sandbox(text);
  const std::string id = gone[0].text();
  return fail(Fault::not_found, "sandbox {}{} expired at {}, and was removed", id,
              range ? "" : fmt::format(" ({})", text), format_time(gone[0].number()));
}

Result<SandboxRecord> confirm_sandbox(Database& database, const SandboxId& id,
                                      std::string_view text) {
  const std::string lower = to_lower(text);
  const std::optional<IdRange> range = sandboxes_meant(lower);
  auto own = TRY(if_found(get_sandbox(database, id)));
  if (own && (range ? range->first <= id.text && id.text <= range->last
                    : own->name && to_lower(*own->name) == lower))
    return *std::move(own);
  return no_sandbox(text);
}

Result<void> note_expiry(Database& database, const SandboxRecord& sandbox) {
  constexpr Milliseconds kRemembered = 7 * 24h;
  return database.transact([&]() -> Result<void> {
    TRY(database.change("DELETE FROM expiries WHERE expired < $1 OR id = $2",
                        {wall_clock_ms() - kRemembered.count(), sandbox.id.text}));
    return database.change(
        "INSERT INTO expiries (id, tenant, name, expired) VALUES ($1, $2, $3, $4)",
        {sandbox.id.text, sandbox.tenant, nullable(sandbox.name), nullable(sandbox.expires)});
  });
}

Result<SnapshotRecord> find_snapshot(Database& database, std::string_view text,
                                     const std::function<bool(const SnapshotRecord&)>& counts) {
  const std::optional<IdRange> range =
      text.starts_with(SnapshotKind::kPrefix)
          ? ids_beginning<SnapshotKind>(text.substr(SnapshotKind::kPrefix.size()))
          : std::nullopt;
  std::optional<SnapshotRecord> found;
  if (range) {
    for (std::string& id :
         TRY(database.texts("SELECT id FROM snapshots WHERE id BETWEEN $1 AND $2 ORDER BY id",
                            {range->first, range->last}))) {
      auto snapshot = TRY(if_found(get_snapshot(database, {std::move(id)})));
      if (!snapshot || !counts(*snapshot)) continue;
      if (found) return fits_several(text, found->id(), snapshot->id());
      found = std::move(snapshot);
    }
  }
  if (found) return *std::move(found);
  return SnapshotId{printable(text.substr(0, 80))}.missing();
}

}  // namespace unclone::catalog
