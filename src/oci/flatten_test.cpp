#include <fcntl.h>
#include <sys/sysmacros.h>

#include "base/digest.h"
#include "base/io/sparse.h"
#include "oci/sample_test.h"

namespace unclone::oci::sample {
namespace {

Listing flattened(const std::vector<std::vector<Item>>& layers) {
  std::vector<std::string> tars;
  tars.reserve(layers.size());
  for (const std::vector<Item>& items : layers) tars.push_back(pack(items));
  const Layout layout;
  return Written(must(layout.flatten(tars))).listing();
}

Item with_attributes(Item item, const std::map<std::string, std::string>& attributes) {
  item.adjust = [attributes](archive_entry* header) {
    for (const auto& [name, value] : attributes) {
      archive_entry_xattr_add_entry(header, name.c_str(), value.data(), value.size());
    }
  };
  return item;
}

Item device(const std::string& path, mode_t type, dev_t number) {
  return {path, "", type | 0600,
          [number](archive_entry* header) { archive_entry_set_rdev(header, number); }};
}

TEST(Flatten, WhiteoutsHideOnlyLowerLayersWhereverTheyStand) {
  EXPECT_EQ(
      flattened({{{"gone/a"}, {"early/old"}, {"late/old"}, {"late/sub/old"}, {"again"}, {"kept"}},
                 {{".wh.gone"},
                  {"early/.wh..wh..opq"},
                  {"early/new"},
                  {"late/sub/new"},
                  {"late/.wh..wh..opq"},
                  {"again", "2"},
                  {".wh.again"},
                  {".wh.never"},
                  {"early/.wh..."}}}),
      (Listing{{"again", "2"},
               {"early", "/"},
               {"early/new", ""},
               {"kept", ""},
               {"late", "/"},
               {"late/sub", "/"},
               {"late/sub/new", ""}}));
}

TEST(Flatten, AFolderAndAFileReplaceEachOther) {
  EXPECT_EQ(flattened({{{"a/old"}, {"b/old"}, {"c"}, {"merged/old"}},
                       {{"a", "file"}, {"b"}, {"c/new"}, folder("merged")},
                       {folder("b")}}),
            (Listing{{"a", "file"},
                     {"b", "/"},
                     {"c", "/"},
                     {"c/new", ""},
                     {"merged", "/"},
                     {"merged/old", ""}}));
}

TEST(Flatten, HardLinksOutliveTheirFirstName) {
  const Layout layout;
  const Written layer(must(layout.flatten(
      {pack({{"first", "old"}, hard("second", "first"), {"from", "moved"}}),
       pack({hard("third", "./first"), {"first", "new"}, hard("to", "from"), {".wh.from"}})})));
  EXPECT_EQ(layer.listing(),
            (Listing{{"first", "new"}, {"second", "old"}, {"third", "old"}, {"to", "moved"}}));
  EXPECT_EQ(layer.number("second"), layer.number("third"));
}

TEST(Flatten, PathsPassThroughLinksAndStayInside) {
  const WorkFolder outside = test_folder();
  const std::string there = outside.path().relative_path();
  const Listing files = flattened(
      {{{"usr/lib/old"}, soft("lib", "usr/lib"), soft("up", "../../.."), soft("out", "/" + there)},
       {{"lib/new", "1"}, {"lib/.wh.old"}, {"../../a", "2"}, {"/b", "3"}, {"up/c", "4"}},
       {{"out/d", "5"}, hard("e", "../up/lib/new")}});
  const Listing expected = {{"usr/lib/new", "1"}, {"a", "2"}, {"b", "3"},           {"c", "4"},
                            {there + "/d", "5"},  {"e", "1"}, {"lib", "-> usr/lib"}};
  EXPECT_THAT(files, testing::IsSupersetOf(expected));
  EXPECT_FALSE(files.contains("usr/lib/old"));
  EXPECT_THAT(must(list_folder(outside.path())), testing::IsEmpty());
}

TEST(Flatten, WhiteoutsSpareWhatAReplacedLinkPointsTo) {
  EXPECT_EQ(flattened({{{"real/a"}, soft("was", "real"), {"now/a"}},
                       {{"was/.wh..wh..opq"}, folder("was"), soft("now", "real"), {"now/.wh.a"}}}),
            (Listing{{"real", "/"}, {"real/a", ""}, {"was", "/"}, {"now", "-> real"}}));
}

TEST(Flatten, KeepsOwnersModesTimesAndDevices) {
  const auto own = [](archive_entry* header) {
    archive_entry_set_uid(header, 70'000);
    archive_entry_set_gid(header, 4'000'000'000);
    archive_entry_set_mtime(header, 0x1'0000'0005, 7);
  };
  const std::string far(200, 'x');
  const Layout layout;
  const Written layer(must(layout.flatten({pack({{"su", "", S_IFREG | 06755, own},
                                                 {"fifo", "", S_IFIFO | 0600},
                                                 device("null", S_IFCHR, makedev(1, 3)),
                                                 device("disk", S_IFBLK, makedev(259, 300)),
                                                 device("whiteout", S_IFCHR, 0),
                                                 soft("far", far),
                                                 {"caf\xc3\xa9 \xff", "bytes"}})})));
  const ext2_inode_large su = layer.inode("su");
  EXPECT_EQ(su.i_mode, S_IFREG | 06755);
  EXPECT_EQ(inode_uid(su), 70'000U);
  EXPECT_EQ(inode_gid(su), 4'000'000'000U);
  EXPECT_EQ(su.i_mtime, 5U);
  EXPECT_EQ(su.i_mtime_extra, (7U << 2) + 1);
  EXPECT_EQ(layer.inode("fifo").i_mode, S_IFIFO | 0600);
  EXPECT_EQ(layer.inode("null").i_block[0], makedev(1, 3));
  EXPECT_EQ(layer.inode("disk").i_block[1], makedev(259, 300));
  EXPECT_EQ(layer.number("whiteout"), 0U);
  EXPECT_EQ(layer.listing().at("far"), "-> " + far);
  EXPECT_EQ(layer.listing().at("caf\xc3\xa9 \xff"), "bytes");
}

TEST(Flatten, KeepsExtendedAttributesButNoOverlayCommands) {
  using std::string_literals::operator""s;
  const std::map<std::string, std::string> kept = {
      {"security.capability", "\1\0\0\2\0\x20\0\0\0\0\0\0\0\0\0\0\0\0\0\0"s},
      {"system.posix_acl_access",
       "\2\0\0\0\1\0\6\0\0\0\0\0\2\0\4\0\7\0\0\0\4\0\4\0\0\0\0\0"
       "\x10\0\4\0\0\0\0\0\x20\0\4\0\0\0\0\0"s},
      {"user.empty", ""},
      {"user.large", std::string(3700, 'v')}};
  const Layout layout;
  const Written layer(must(layout.flatten({pack(
      {with_attributes({"file"}, kept),
       with_attributes(soft("link", "file"), {{"trusted.a", std::string(500, 'v')}}),
       with_attributes(folder("in"), {{"trusted.overlay.opaque", "y"}, {"trusted.a", "b"}})})})));
  for (const auto& [name, value] : kept) EXPECT_EQ(layer.attribute("file", name.c_str()), value);
  EXPECT_EQ(layer.attribute("in", "trusted.a"), "b");
  EXPECT_EQ(layer.attribute("in", "trusted.overlay.opaque"), "(none)");
}

TEST(Flatten, HolesTakeNoRoom) {
  std::string striped;
  for (int stripe = 0; stripe < 700; ++stripe) {
    striped += std::to_string(stripe);
    striped.resize(striped.size() + (2 * kPageSize) - (striped.size() % kPageSize));
  }
  std::string sparse(kMiB, '\0');
  sparse.replace(300'000, 4, "data");
  const auto mark = [](archive_entry* header) {
    archive_entry_sparse_add_entry(header, 300'000, 4);
  };
  const std::string tar = pack({{"sparse", sparse, S_IFREG | 0644, mark}});
  ASSERT_LT(tar.size(), 16 * kKiB);
  const Layout layout;
  const Written layer(must(layout.flatten({tar, pack({{"striped", striped + "end"}})})));
  EXPECT_TRUE(layer.listing() == (Listing{{"sparse", sparse}, {"striped", striped + "end"}}));
  EXPECT_EQ(layer.inode("sparse").i_blocks, kPageSize / 512);
}

TEST(Flatten, LeavesNothingOfDeletedOrPerMachineFiles) {
  const Layout layout;
  const Path layer = must(layout.flatten({pack({{"deleted", "secret-1"},
                                                {"replaced", "long secret-2"},
                                                soft("etc", "config"),
                                                {"etc/ssh/ssh_host_rsa_key", "secret-3"},
                                                {"etc/ssh/sshd_config", "public-4"}}),
                                          pack({{".wh.deleted"}, {"replaced", "new"}})}));
  std::string blocks;
  must(
      for_each_nonzero(must(Fd::open(layer, O_RDONLY)), [&](std::uint64_t, std::string_view bytes) {
        blocks += bytes;
        return Result<void>();
      }));
  EXPECT_NE(blocks.find("public-4"), std::string::npos);
  EXPECT_EQ(blocks.find("secret-"), std::string::npos);
  EXPECT_EQ(blocks.find("deleted"), std::string::npos);
}

TEST(Flatten, BigFoldersAreIndexed) {
  // With names this long, the index needs its second level.
  std::vector<Item> items;
  for (int number = 0; number < 8400; ++number) {
    items.push_back({fmt::format("big/{:\xc3\xa9>125}", number)});
    if (number < 400) items.push_back({fmt::format("small/{}", number)});
  }
  const Layout layout;
  const Written layer(must(layout.flatten({pack(items, 0, ARCHIVE_FORMAT_TAR_GNUTAR)})));
  EXPECT_EQ(layer.listing().size(), items.size() + 2);
  EXPECT_GT(layer.inode("big").i_size, 510 * kPageSize);
  for (const char* const name : {"big", "small"}) {
    EXPECT_NE(layer.inode(name).i_flags & EXT2_INDEX_FL, 0U);
  }
}

TEST(Flatten, TheSameImageGivesTheSameBytesHoweverItIsPacked) {
  const std::vector<std::string> tars = {pack({{"a/b", "text"}, soft("c", "a")}), pack({}), ""};
  const auto bytes = [](const Path& layer) {
    return must(digest_sparse_file(must(Fd::open(layer, O_RDONLY))));
  };
  const Layout plain;
  const std::string expected = bytes(must(plain.flatten(tars)));
  for (const int filter :
       {ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_ZSTD, ARCHIVE_FILTER_XZ, ARCHIVE_FILTER_BZIP2}) {
    const Layout layout;
    const std::vector<std::string> layers = {
        layout.put(compress(tars[0], filter), "",
                   "application/vnd.docker.image.rootfs.diff.tar.gzip"),
        layout.put(compress(tars[1], filter)), layout.put(compress(tars[2], filter))};
    layout.list({layout.put(layout.manifest(configuration(tars), layers))});
    EXPECT_EQ(bytes(must(layout.write())), expected);
    EXPECT_EQ(must(layout.open()).digest(), must(plain.open()).digest());
  }
}

TEST(Flatten, BadEntriesAreRefusedByName) {
  std::string deep;
  for (int level = 0; level < 300; ++level) deep += "d/";
  const std::vector<std::pair<std::vector<Item>, std::string>> mistakes = {
      {{hard("a", "/etc/passwd")}, "layer 1 of 1: 'a': a hard link to '/etc/passwd', which is no"},
      {{folder("a"), hard("b", "a")}, "which is no file"},
      {{soft("a", "a"), {"a/b"}}, "'a/b': too many symbolic links"},
      {{soft("..", "a")}, "the root must be a folder"},
      {{{deep + "a"}}, "nested more than 256 deep"},
      {{{std::string(256, 'n')}}, "a name is longer"},
      {{soft("a", std::string(4096, 'n'))}, "a path is longer"},
      {{with_attributes({"a"}, {{"user.a", std::string(4000, 'v')}})}, "may have 4000 bytes"},
      {{with_attributes({"a"}, {{"system.posix_acl_access", "nonsense"}})}, "is not an ACL"},
  };
  for (const auto& [items, expected] : mistakes) {
    const Layout layout;
    EXPECT_THAT(complaint(layout.flatten({pack(items)})), HasSubstr(expected));
    EXPECT_FALSE(path_exists(layout.work / "layer"));
  }
  const std::string whole = pack({{"a", std::string(5000, 'a')}});
  for (const std::string& tar : {whole.substr(0, 2000), std::string(2000, 'x')}) {
    EXPECT_THAT(complaint(Layout().flatten({tar})), HasSubstr("not a tar, or a damaged one"));
  }
}

TEST(Flatten, AnEndlessMapOfHolesIsRefused) {
  const auto mark = [](archive_entry* header) {
    archive_entry_sparse_add_entry(header, 9000, 5'000'000);
  };
  std::string tar = pack({{"a", std::string(5 * kMiB, '\0'), S_IFREG | 0644, mark}});
  // The map starts with its length, after the extended header, its content and the header.
  tar.resize(std::size_t{3} * 512);
  tar += "99999999\n";
  while (tar.size() < 5 * kMiB) tar += std::string(90, '0') + "1\n";
  EXPECT_THAT(complaint(Layout().flatten({tar})), HasSubstr("header is larger than 4"));
}

TEST(Flatten, StopsAtTheSizeLimit) {
  const std::string zeros(2 * kMiB, '\0');
  const std::string large = pack({{"a", zeros}});
  const Layout layout{.largest = kMiB};
  const auto list = [&](const std::string& tar, const std::string& blob) {
    layout.list({layout.put(layout.manifest(configuration({tar}), {layout.put(blob)}))});
  };
  list(large, large);
  EXPECT_THAT(complaint(layout.open()), HasSubstr("larger than the limit of 1"));
  // Only the header is there, so nothing else can have been read.
  list(large.substr(0, 512), large.substr(0, 512));
  EXPECT_THAT(complaint(layout.write()), HasSubstr("'a': the image is larger than the limit"));
  list(zeros, compress(zeros, ARCHIVE_FILTER_GZIP));
  EXPECT_THAT(complaint(layout.write()), HasSubstr("larger than the limit"));
  must(write_file(layout.work / "bomb", compress(zeros + zeros, ARCHIVE_FILTER_ZSTD)));
  EXPECT_THAT(complaint(layout.open("docker-archive:bomb")), HasSubstr("larger than the limit"));

  const std::string small = pack({{"a"}});
  list(small, compress(compress(small, ARCHIVE_FILTER_GZIP), ARCHIVE_FILTER_GZIP));
  EXPECT_THAT(complaint(layout.write()), HasSubstr("not a tar"));
}

}  // namespace
}  // namespace unclone::oci::sample
