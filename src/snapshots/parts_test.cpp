#include "snapshots/parts.h"

#include "base/text/units.h"
#include "support/stacks.h"
#include "wire/codec.h"

namespace unclone::snapshots {
namespace {

/// The parts of a small snapshot, as the author of an export file chooses them.
struct ForeignParts {
  std::vector<Extent> layout = {{kPageSize, kPageSize}};
  std::string patch = std::string(kPageSize, 'p');
  std::optional<std::uint64_t> devices_size;
  std::size_t secrets = 1;
  std::uint64_t disk_size = kMiB;

  Result<Snapshot> read() const {
    const WorkFolder work = test_folder();
    PartsReader reader(work / "parts");
    const auto add = [&](const char* name, std::string_view bytes,
                         std::optional<std::uint64_t> size = {}) -> Result<void> {
      TRY(reader.begin_part(name, size.value_or(bytes.size())));
      return reader.add(0, bytes);
    };
    TRY(add("layout", wire::encode(layout)));
    TRY(add("patch", patch, kMiB));
    TRY(add("devices", "state", devices_size));
    TRY(add("secrets", wire::encode(std::vector<IssuedValue>(secrets))));
    TRY(reader.begin_part("disk", disk_size));
    return std::move(reader).finish();
  }
};

TEST(PartsReader, TakesPartsThatAgree) {
  const ForeignParts parts{.secrets = 65'536};
  const Snapshot snapshot = must(parts.read());
  EXPECT_EQ(snapshot.patch.held(), parts.layout);
  EXPECT_EQ(content_of(snapshot.patch).substr(kPageSize, kPageSize), parts.patch);
  EXPECT_EQ(snapshot.devices, "state");
  EXPECT_EQ(snapshot.held_secrets.size(), parts.secrets);
  EXPECT_EQ(snapshot.disk.size(), kMiB);
}

TEST(PartsReader, RefusesSizesPastItsLimits) {
  EXPECT_THAT(complaint(ForeignParts{.devices_size = kGiB}.read()),
              HasSubstr("'devices' is too large"));
  EXPECT_THAT(complaint(ForeignParts{.secrets = 65'537}.read()), HasSubstr("malformed"));
  EXPECT_THAT(complaint(ForeignParts{.disk_size = 1025 * kGiB}.read()),
              HasSubstr("its disk is larger"));
}

TEST(PartsReader, RefusesPagesThatDoNotMatchTheirList) {
  for (const std::vector<Extent>& layout :
       {std::vector<Extent>{{kMiB, kPageSize}}, std::vector<Extent>{{kPageSize, UINT64_MAX}},
        std::vector<Extent>{{kPageSize, 1}, {0, 1}}}) {
    EXPECT_THAT(complaint(ForeignParts{.layout = layout}.read()), HasSubstr("outside its memory"));
  }
  EXPECT_THAT(complaint(ForeignParts{.layout = {{0, 1}}}.read()),
              HasSubstr("more pages than it lists"));
  EXPECT_THAT(complaint(ForeignParts{.patch = "p"}.read()), HasSubstr("a part of it is missing"));
}

}  // namespace
}  // namespace unclone::snapshots
