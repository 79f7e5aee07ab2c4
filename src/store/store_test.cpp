#include "store/store.h"

#include <fcntl.h>
#include <sys/inotify.h>

#include <thread>

#include "base/io/wait.h"
#include "base/text/base64.h"
#include "base/text/text.h"
#include "store/back_ends/cache.h"
#include "store/back_ends/s3_xml.h"
#include "store/export/reader.h"
#include "store/export/writer.h"
#include "store/format.h"
#include "store/sample_test.h"

namespace unclone::store {
namespace {

TEST_F(Stored, AnySparsePartReadsBackAndCopiesWithItsExtents) {
  std::mt19937_64 random(1);  // NOLINT(cert-msc*,*-generator-seed)
  for (int round = 0; round < 25; ++round) {
    std::string expected(1 + (random() % (8 * kWindowSize)), '\0');
    std::vector<Extent> extents;
    must(store_.put("a", "acme", "", [&](ObjectWriter& writer) -> Result<void> {
      TRY(writer.begin_part("data", expected.size()));
      for (std::uint64_t at = 0; at < expected.size();) {
        const std::size_t size = std::min(1 + (random() % 30000), expected.size() - at);
        if (random() % 3 != 0) expected.replace(at, size, noise(random(), size));
        TRY(writer.add(at, std::string_view(expected).substr(at, size)));
        if (extents.empty() || extents.back().end() != at) extents.push_back({at, 0});
        extents.back().length += size;
        at += size;
        if (random() % 2 == 0) at = ((at / kPageSize) + 1 + (random() % 20)) * kPageSize;
      }
      return {};
    }));
    must(store_.put("b", "other", "",
                    [&](ObjectWriter& writer) { return must(store_.get("a")).copy_to(writer); }));
    for (const char* const name : {"a", "b"}) {
      EXPECT_TRUE(must(content_of(store_, name)) == expected);
      EXPECT_EQ(must(store_.get(name)).parts().at(0).extents, extents);
    }
  }
}

TEST_F(Stored, APartMaySpanPacks) {
  const std::string content = noise(1, kPackSize + kMiB);
  put("a", content);
  EXPECT_EQ(files("packs").size(), 2);
  EXPECT_TRUE(must(content_of(another(), "a")) == content);
}

TEST_F(Stored, ZerosAndKnownChunksCostAlmostNothingWithinATenant) {
  EXPECT_LT(put("zeros", std::string(8 * kMiB, '\0')), 500);
  EXPECT_GT(put("a", noise(1, kMiB)), kMiB);
  EXPECT_LT(must(another().put("b", "acme", "", one_part(noise(1, kMiB)))), 2000);
  EXPECT_GT(put("c", noise(1, kMiB), "rival"), kMiB);
  EXPECT_THAT(must(store_.names()), testing::ElementsAre("a", "b", "c", "zeros"));
}

TEST_F(Stored, ARangeNeedsOnlyItsChunks) {
  const std::string content = noise(1, kMiB);
  put("a", content);
  const ObjectReader reader = must(store_.get("a"));
  // The pack has sixteen chunks of one size. Only the fourth is left.
  const std::string pack = must(read_file(files("packs").at(0)));
  const std::size_t chunk = pack.size() / 16;
  must(write_file(files("packs").at(0),
                  std::string(3 * chunk, '\0') + pack.substr(3 * chunk, chunk)));
  std::string got;
  must(reader.read_range(reader.parts()[0], {(3 * kWindowSize) + 5, 100},
                         [&](std::uint64_t, std::string_view bytes) {
                           got += bytes;
                           return Result<void>();
                         }));
  EXPECT_EQ(got, content.substr((3 * kWindowSize) + 5, 100));
  EXPECT_EQ(fault_in(content_of(reader)), Fault::damaged);
}

TEST_F(Stored, FilesArePrivateAndHoldNoPlaintext) {
  const std::string canary = noise(7, 32);
  must(store_.put("a", "acme", canary, one_part(canary + noise(1, 9000))));
  using std::filesystem::perms;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(home_.path())) {
    EXPECT_EQ(entry.status().permissions() & ~perms::owner_all, perms::none) << entry.path();
    EXPECT_FALSE(entry.is_regular_file() &&
                 must(read_file(entry.path())).find(canary) != std::string::npos);
  }
}

TEST_F(Stored, AFailedPutLeavesNothing) {
  const auto failed = store_.put("a", "acme", "", [](ObjectWriter& writer) -> Result<void> {
    TRY(one_part(noise(1, kPackSize + (9 * kMiB)))(writer));
    return writer.add(0, "out of order");
  });
  EXPECT_EQ(fault_in(failed), Fault::invalid);
  must(write_file(settings_.folder / "keys", "in the way"));
  EXPECT_FALSE(store_.put("a", "acme", "", one_part("x")));
  EXPECT_FALSE(must(store_.has("a")));
  must(remove_tree(settings_.folder / "keys"));
  must(store_.collect_garbage());
  EXPECT_THAT(files("packs"), testing::IsEmpty());
  EXPECT_EQ(fault_in(store_.get("../a")), Fault::invalid);
}

TEST_F(Stored, EveryDamageToEveryKindOfFileIsCaught) {
  const std::string content = noise(1, 2 * kWindowSize);
  put("a", content);
  const std::vector<Path> own = {settings_.folder / "keyring", files("manifests")[0],
                                 files("keys")[0], files("packs")[0]};
  put("b", noise(2, 2 * kWindowSize));
  const std::vector<Path> all = files("");
  const auto load = [&]() -> Result<std::string> {
    return content_of(TRY(Store::open(settings_)), "a");
  };
  std::mt19937_64 random(20261225);  // NOLINT(cert-msc*,*-generator-seed)
  for (const Path& file : own) {
    const std::string good = must(read_file(file));
    std::vector<std::string> spoilt = {"", std::string(good.size(), '\0')};
    for (std::size_t round = 0; round < 40; ++round) {
      const std::size_t at = random() % (good.size() - 8);
      spoilt.emplace_back(good).at(round) ^= 1;
      spoilt.emplace_back(good).at(good.size() - 1 - round) ^= 64;
      spoilt.push_back(std::string(good).replace(at, 8, noise(random(), 8)));
      spoilt.push_back(std::string(good).erase(at, 1));
      spoilt.push_back(std::string(good).insert(at, "more"));
      spoilt.push_back(good.substr(0, at));
      if (file == own.front() || file == own.back()) continue;
      // With the checksum made to fit, only the cipher is left to notice.
      std::string body(must(unframe("", good)));
      body.at(random() % body.size()) ^= 2;
      spoilt.push_back(frame(body));
    }
    for (const Path& other : all) {
      if (other != file && file != own.front()) spoilt.push_back(must(read_file(other)));
    }
    for (const std::string& bytes : spoilt) {
      must(write_file(file, bytes));
      EXPECT_EQ(fault_in(load()), Fault::damaged) << file << complaint(load());
    }
    must(remove_tree(file));
    EXPECT_FALSE(load());
    must(write_file(file, good));
    EXPECT_TRUE(must(load()) == content);
  }
}

TEST_F(Stored, EachDamageHasItsOwnError) {
  put("a", noise(1, 2 * kWindowSize));
  const auto after = [&](const Path& file,
                         const std::function<std::string(const std::string&)>& change) {
    const std::string good = must(read_file(file));
    const std::string bad = change(good);
    must(bad.empty() ? remove_tree(file) : write_file(file, bad));
    std::string message = complaint(store_.get("a").and_then(&ObjectReader::verify));
    must(write_file(file, good));
    return message;
  };
  using Bytes = const std::string&;
  const auto gone = [](Bytes) { return ""; };
  const auto cut = [](Bytes b) { return b.substr(0, b.size() - 1); };
  const Path pack = files("packs")[0];
  const Path manifest = files("manifests")[0];
  EXPECT_THAT(after(pack, gone), HasSubstr("is missing"));
  EXPECT_THAT(after(pack, cut), HasSubstr("is truncated"));
  EXPECT_THAT(
      after(pack, [](Bytes b) { return b.substr(b.size() / 2) + b.substr(0, b.size() / 2); }),
      HasSubstr("swapped"));
  EXPECT_THAT(after(pack, [](Bytes b) { return std::string(b).replace(99, 4, "oops"); }),
              HasSubstr("fails its check"));
  EXPECT_THAT(after(manifest, cut), HasSubstr("is truncated"));
  EXPECT_THAT(after(manifest, [](Bytes b) { return frame(must(unframe("", b)), 9); }),
              HasSubstr("newer format"));
  EXPECT_THAT(after(files("keys")[0], gone), HasSubstr("destroyed"));
  must(write_file(settings_.key.file, noise(5, 32)));
  EXPECT_THAT(complaint(Store::open(settings_)), HasSubstr("wrong key"));
  must(remove_tree(settings_.key.file));
  EXPECT_THAT(complaint(Store::open(settings_)), HasSubstr("is missing"));
  must(make_folders(settings_.folder / "objects" / "x"));
  EXPECT_THAT(complaint(Store::open(settings_)), HasSubstr("older format"));
}

TEST_F(Stored, NothingIsSharedWithDamageThatAnyProcessSawOrWithALostPack) {
  const std::string content = noise(1, kMiB);
  put("a", content);
  flip(files("packs")[0], 500);
  EXPECT_FALSE(must(another().get("a")).verify());
  EXPECT_GT(put("a", content), kMiB);
  must(store_.collect_garbage());
  EXPECT_THAT(files("damaged"), testing::IsEmpty());
  must(remove_tree(files("packs").at(0)));
  EXPECT_GT(put("b", content), kMiB);
  must(must(store_.get("b")).verify());
}

TEST_F(Stored, AnotherProcessesCollectionLeavesNoStaleIndex) {
  put("a", noise(1, kMiB));
  put("b", noise(1, kMiB));
  for (const char* const name : {"a", "b"}) must(another().remove(name));
  EXPECT_THAT(files("keys"), testing::IsEmpty());
  EXPECT_EQ(must(another().collect_garbage()).packs_removed, 1);
  EXPECT_GT(put("c", noise(1, kMiB)), kMiB);
  must(must(store_.get("c")).verify());
}

TEST_F(Stored, AChildAndItsReadersSurviveTheCompactionOfItsParentsPack) {
  const std::string parent = noise(1, 2 * kMiB);
  const std::string child = parent.substr(kMiB, 4 * kWindowSize);
  put("parent", parent);
  put("child", child);
  const ObjectReader idle = must(another().get("child"));
  const ObjectReader orphan = must(another().get("parent"));
  const std::jthread busy([&, reader = must(another().get("child"))](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_TRUE(content_of(reader) == child);
  });
  must(store_.remove("parent"));
  EXPECT_EQ(must(store_.collect_garbage()).packs_compacted, 1);
  ASSERT_EQ(files("packs").size(), 1);
  EXPECT_LT(std::filesystem::file_size(files("packs")[0]), 5 * kWindowSize);
  EXPECT_TRUE(must(content_of(idle)) == child);
  EXPECT_EQ(fault_in(orphan.verify()), Fault::not_found);
  EXPECT_EQ(must(store_.collect_garbage()).bytes_freed, 0);
}

TEST_F(Stored, ACollectionReadsNoManifestThatItKnows) {
  put("a", "content");
  must(store_.collect_garbage());
  const Fd reads(::inotify_init1(IN_CLOEXEC));
  ASSERT_GE(::inotify_add_watch(reads.get(), files("manifests").at(0).c_str(), IN_ACCESS), 0);
  must(store_.collect_garbage());
  EXPECT_FALSE(wait_readable(reads, 0s, "a read"));
  must(another().collect_garbage());
  EXPECT_TRUE(wait_readable(reads, 0s, "a read"));
}

TEST_F(Stored, AnUnreadableManifestLosesNothingToACollection) {
  put("a", "content");
  flip(files("manifests")[0], 30);
  EXPECT_THAT(must(another().collect_garbage()).unreadable, testing::ElementsAre("a"));
  flip(files("manifests")[0], 30);
  EXPECT_EQ(must(content_of(store_, "a")), "content");
}

TEST_F(Stored, RotationKeepsDataAndDerivedKeysAndRetiresTheOldKey) {
  put("a", "content");
  const std::string sealed = must(store_.seal("here", Secret("value")));
  const std::string old_key = must(read_file(settings_.key.file));
  must(store_.rotate_key());
  EXPECT_EQ(another().derive_key("x").reveal(), store_.derive_key("x").reveal());
  EXPECT_EQ(must(another().unseal("here", sealed)).reveal(), "value");
  EXPECT_FALSE(store_.unseal("there", sealed));
  EXPECT_EQ(fault_in(Store::open({settings_.folder, {.command = {"echo", to_hex(old_key)}}})),
            Fault::denied);

  must(store_.rotate_key_to({.command = {"echo", to_base64(noise(3, 32))}}));
  EXPECT_FALSE(Store::open(settings_));
  EXPECT_FALSE(store_.rotate_key_to({.command = {"head", "-c32", "/dev/urandom"}}));
  settings_.key.command = {"echo", to_hex(noise(3, 32))};
  EXPECT_EQ(must(content_of(another(), "a")), "content");
  settings_.key.command = {"sh", "-c", "echo hunter2; exit 3"};
  EXPECT_THAT(complaint(Store::open(settings_)), testing::Not(HasSubstr("hunter2")));
}

TEST_F(Stored, TheCacheKeepsWithinItsLimit) {
  const Cache cache(settings_.folder / "cache", 10 * kPageSize);
  for (int i = 0; i < 30; ++i) {
    const std::string name = std::to_string(i);
    must(cache.keep(std::vector<Cache::Entry>{{name, "stored"}}));
    EXPECT_EQ(cache.find(name), "stored");
    EXPECT_LE(files("cache/chunks").size(), 10);
    if (i == 15) must(write_file(settings_.folder / "cache/total", "spoilt"));
  }
}

TEST_F(Stored, AnExportMovesObjectsAndEveryDamageToItIsCaught) {
  const std::string content = noise(1, 100) + std::string(3 * kMiB, '\0') + "end";
  put("a", content);
  const Path path = home_ / "export";
  const Fd out = must(Fd::open(path, O_WRONLY | O_CREAT));
  ExportWriter writer = must(ExportWriter::create(out));
  must(writer.add("skipped", "", one_part("layer")));
  must(writer.add("moved", "about",
                  [&](ObjectWriter& to) { return must(store_.get("a")).copy_to(to); }));
  must(writer.finish());
  const auto import = [&](const Secret& key, bool keep) -> Result<void> {
    const Fd in = TRY(Fd::open(path, O_RDONLY));
    ExportReader reader = TRY(ExportReader::open(in, key));
    while (const std::optional<ExportedObject> object = TRY(reader.next())) {
      if (!keep || object->name == "skipped") continue;
      TRY(store_.put(object->name, "other", object->description,
                     [&](ObjectWriter& to) { return reader.copy_to(to); }));
    }
    return {};
  };
  must(import(writer.transfer_key(), true));
  EXPECT_TRUE(must(content_of(store_, "moved")) == content);
  EXPECT_EQ(must(store_.get("moved")).description(), "about");
  EXPECT_EQ(fault_in(import(Secret::random(32), false)), Fault::denied);
  const std::string good = must(read_file(path));
  for (std::size_t at = 0; at < good.size(); at += 3) {
    must(write_file(path, good));
    flip(path, at);
    EXPECT_FALSE(import(writer.transfer_key(), false)) << at;
    must(write_file(path, good.substr(0, at)));
    EXPECT_FALSE(import(writer.transfer_key(), false)) << at;
  }
  must(write_file(path, good + "x"));
  EXPECT_FALSE(import(writer.transfer_key(), false));
}

TEST(S3Listing, OnlyAWholePageIsAccepted) {
  const std::string xml =
      "<ListBucketResult><IsTruncated>true</IsTruncated><Contents><Key>a&amp;&#98;</Key><Size>7"
      "</Size></Contents><NextContinuationToken>t</NextContinuationToken></ListBucketResult>";
  const ListingPage page = must(parse_listing(xml));
  EXPECT_EQ(page.files.at(0).name, "a&b");
  EXPECT_EQ(page.next_token, "t");
  for (std::size_t size = 0; size < xml.size(); ++size)
    EXPECT_FALSE(parse_listing(xml.substr(0, size)));
}

}  // namespace
}  // namespace unclone::store
