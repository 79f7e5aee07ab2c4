#include "store/store.h"

#include "base/file.h"
#include "support/testing.h"

namespace unclone::store {
namespace {

class Stored : public testing::Test {
 protected:
  void put(const std::string& name, const std::string& content) const {
    must(store_.put(name, "about it", [&](ObjectWriter& writer) {
      must(writer.begin_part("memory", kGiB));
      return writer.add(kMiB, content);
    }));
  }

  Result<std::string> get(const std::string& name) const {
    const ObjectReader reader = TRY(store_.get(name));
    std::string content;
    TRY(reader.read(*TRY(reader.part("memory")), [&](std::uint64_t offset, std::string_view bytes) {
      EXPECT_EQ(offset, kMiB + content.size());
      content += bytes;
      return Result<void>();
    }));
    return content;
  }

  Path file(const std::string& name) const { return folder_ / "objects" / name; }

  WorkFolder folder_ = test_folder();
  Store store_ = must(Store::open(folder_.path(), folder_ / "key"));
};

TEST_F(Stored, ComesBackAndDoesNotRestInTheClear) {
  const std::string content = random_bytes((3 * kChunkSize) + 5);
  put("a", content);
  EXPECT_EQ(must(get("a")), content);
  EXPECT_EQ(must(read_file(file("a"))).find(content.substr(100, 16)), std::string::npos);
}

TEST_F(Stored, AnyChangedByteOrTruncationIsCaught) {
  put("a", random_bytes(100));
  const std::string whole = must(read_file(file("a")));
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= 1;
    for (const std::string& damaged : {changed, whole.substr(0, at)}) {
      must(write_file(file("a"), damaged));
      const Result<std::string> content = get("a");
      EXPECT_TRUE(!content && content.error().fault == Fault::damaged) << at;
    }
  }
}

TEST_F(Stored, OneObjectCannotPassForAnother) {
  put("a", "first");
  must(write_file(file("b"), must(read_file(file("a")))));
  EXPECT_THAT(complaint(get("b")), HasSubstr("the master key does not open it"));
}

TEST_F(Stored, ALostKeyIsNotSilentlyReplaced) {
  put("a", "first");
  must(remove_tree(folder_ / "key"));
  EXPECT_THAT(complaint(Store::open(folder_.path(), folder_ / "key")), HasSubstr("is missing"));
}

TEST_F(Stored, AFailedWriteLeavesNothing) {
  EXPECT_FALSE(store_.put(
      "a", "", [](ObjectWriter&) -> Result<void> { return fail(Fault::no_space, "full"); }));
  EXPECT_THAT(must(store_.names()), testing::IsEmpty());
  EXPECT_THAT(must(list_folder(folder_ / "work")), testing::IsEmpty());
}

}  // namespace
}  // namespace unclone::store
