// Both proofs that a file is as a package shipped it. The digests are those of "key\n".
#include "diff/package_records.h"

#include "diff/unpacked_folders.h"
#include "support/testing.h"

namespace unclone::diff {
namespace {

constexpr const char* kMd5 = "146c07ef2479cedcd54c7c2af5cf3a80";
constexpr const char* kSha256 = "a7998f247bd965694ff227fa325c81169a07471a8b6808d3e002a486c4e65975";

/// Each file has a page of its own.
class FilesInPages : public FileSystem {
 public:
  FilesInPages() : FileSystem(pages_) {}

  void add(const std::string& path, std::string_view content, int second = 1000) {
    list[path] = {this, times_.size(), content.size()};
    content.copy(&bytes_[times_.size() * kPageSize], content.size());
    times_.emplace_back(second);
  }

  Result<InodeNumber> top() override { return 0; }
  Result<Inode> inode(InodeNumber /*number*/) override { return Inode(); }
  Result<Entries> entries(InodeNumber /*folder*/) override { return Entries(); }
  Result<Runs> runs(InodeNumber file) override { return Runs{{{0, kPageSize}, file * kPageSize}}; }
  Result<std::chrono::nanoseconds> modified(InodeNumber file) override { return times_.at(file); }

  FileList list;

 private:
  std::string bytes_ = std::string(Medium::kChunkSize, '\0');
  std::vector<std::chrono::seconds> times_;
  Medium pages_{Medium::kChunkSize, [this](std::uint64_t /*offset*/, std::span<char> chunk) {
                  bytes_.copy(chunk.data(), chunk.size());
                  return Result<void>();
                }};
};

using NamedTexts = std::map<std::string, std::string>;

bool is_recorded(const NamedTexts& records, std::string_view content = "key\n",
                 const std::string& path = "/srv/key") {
  FilesInPages files;
  files.add(path, content);
  for (const auto& [name, text] : records) files.add(name, text);
  return must(must(PackageRecords::read({&files.list, 1})).have(path, files.list.at(path)));
}

TEST(PackageRecords, EachManagersDigestProvesThatContentAlone) {
  const std::string documented = "/.\n/usr/share/doc/a\n";
  const std::string sha256 = kSha256;
  const std::vector<NamedTexts> all = {
      {{"/var/lib/dpkg/info/a:amd64.list", documented},
       {"/var/lib/dpkg/info/a:amd64.md5sums", fmt::format("{}  srv/key\n", kMd5)}},
      {{"/var/lib/dpkg/info/a.list", documented},
       {"/var/lib/dpkg/status", fmt::format("Package: a\nConffiles:\n /etc/a {}\n", kMd5)}},
      {{"/venv/a-1.dist-info/RECORD",
        "a/key,sha256=p5mPJHvZZWlP8if6MlyBFpoHRxqLaAjT4AKkhsTmWXU,4\r\n"}},
      {{"/lib/apk/db/installed", "R:key\nZ:Q14e/Jlym+sXVg4C0fXBWkKphf5Cw=\n"}},
      {{"/opt/conda/conda-meta/a-1.json", fmt::format(R"({{"sha256": "{}"}})", kSha256)}},
      {{"/var/lib/rpm/rpmdb.sqlite", sha256.substr(0, 9) + "\1\2" + sha256.substr(9)}},
  };
  for (const NamedTexts& records : all) {
    EXPECT_TRUE(is_recorded(records)) << records.begin()->first;
    EXPECT_FALSE(is_recorded(records, "key\nand more\n")) << records.begin()->first;
  }
  const std::string cached =
      "/root/.npm/_cacache/content-v2/sha512/09/c2/"
      "0244c04b05fe380c7b7fc9a5f964830ad641e5a0ba4ce1443f4cf96ea99c9c"
      "60beee96c693f7546b60e679d03c80b6828305d1f339f41feae5edda7a7840";
  EXPECT_TRUE(is_recorded({}, "key\n", cached));
  EXPECT_FALSE(is_recorded({}, "other\n", cached));
}

TEST(PackageRecords, APackageMadeOnTheSpotProvesNothing) {
  EXPECT_FALSE(is_recorded({{"/srv/SHA256SUMS", kSha256}}));
  EXPECT_FALSE(is_recorded({{"/venv/a-1.dist-info/RECORD",
                             "a/key,sha256=p5mPJHvZZWlP8if6MlyBFpoHRxqLaAjT4AKkhsTmWXU,4\n"},
                            {"/venv/a-1.dist-info/direct_url.json", "{}"}}));
  EXPECT_FALSE(
      is_recorded({{"/var/lib/dpkg/info/a.list", "/.\n/srv/key\n"},
                   {"/var/lib/dpkg/info/a.md5sums", fmt::format("{}  srv/key\n", kMd5)},
                   {"/var/lib/dpkg/status", fmt::format("Package: a\n /etc/a {}\n", kMd5)}}));
}

/// The other files were written in the second 1000.
bool is_unpacked(const std::string& path, int second, const NamedTexts& others) {
  FilesInPages files;
  files.add(path, "key\n", second);
  for (const auto& [name, text] : others) files.add(name, text);
  const std::set doubted = {path};
  return must(UnpackedFolders(files.list, doubted).have(path));
}

TEST(UnpackedFolders, AFileCountsOnlyIfItIsAsOldAsItsPackage) {
  const NamedTexts packages = {
      {"/app/node_modules/a", "/package.json"},
      {"/usr/lib/node_modules/npm/node_modules/@s/a", "/package.json"},
      {"/root/go/pkg/mod/golang.org/x/crypto@v0.1.0", "/go.mod"},
      {"/root/.cargo/registry/src/index-1/a-1.0.0", "/.cargo-ok"},
      {"/usr/local/bundle/gems/a-b-1.0", "/README"},
      {"/usr/local/lib/python3.12", "/os.py"},
      {"/usr/local/go", "/api/go1.txt"},
  };
  for (const auto& [folder, mark] : packages) {
    const NamedTexts others = {{folder + mark, "{}"}};
    EXPECT_TRUE(is_unpacked(folder + "/test/key", 1001, others)) << folder;
    EXPECT_FALSE(is_unpacked(folder + "/test/key", 1010, others)) << folder;
    EXPECT_FALSE(is_unpacked(folder + "/test/key", 10, others)) << folder;
    EXPECT_FALSE(is_unpacked(folder + "/test/key", 1000, {})) << folder;
  }
  EXPECT_FALSE(is_unpacked("/app/key", 1000, {{"/app/package.json", "{}"}}));
  EXPECT_FALSE(
      is_unpacked("/lib/python3.12/site-packages/key", 1000, {{"/lib/python3.12/os.py", ""}}));
}

TEST(UnpackedFolders, NpmsLockFileSaysWhenAndFromWhere) {
  const auto from = [](std::string_view origin, std::string manifest = "{}") {
    return NamedTexts{
        {"/app/node_modules/a/package.json", std::move(manifest)},
        {"/app/node_modules/.package-lock.json",
         fmt::format(R"({{"packages": {{"node_modules/a": {{"resolved": "{}"}}}}}})", origin)}};
  };
  const std::string key = "/app/node_modules/a/key";
  const std::string registry = "https://registry.example/a/-/a-1.0.0.tgz";
  EXPECT_TRUE(is_unpacked(key, 1000, from(registry)));
  EXPECT_TRUE(is_unpacked(key, 1000, from(registry, "not JSON")));
  EXPECT_FALSE(is_unpacked(key, 1001, from(registry)));
  EXPECT_FALSE(is_unpacked(key, 1000, from("file:a.tgz")));
  EXPECT_FALSE(is_unpacked(key, 1000, from("git+ssh://git@git.example/a.git")));
  EXPECT_FALSE(is_unpacked(key, 1000, from(registry, R"({"private": true})")));
}

}  // namespace
}  // namespace unclone::diff
