#include "store/put.h"

#include <sys/inotify.h>
#include <unistd.h>

#include "base/io/wait.h"
#include "store/chunks/compression.h"
#include "store/format.h"
#include "store/sample_test.h"

namespace unclone::store {
namespace {

class Surveyed : public Stored {
 protected:
  std::uint64_t put_with(const std::string& name, const std::string& content, Hints hints,
                         const std::string& tenant = "acme") const {
    return must(
        store_.put(must(store_.survey()), {name, tenant, "", one_part(content), std::move(hints)}));
  }  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of a std::function
};

TEST_F(Surveyed, ASmallObjectIsStoredCheckedAndRemovedWithoutAListing) {
  put_with("a", noise(1, kMiB), {kMiB});
  const Fd listings(::inotify_init1(IN_CLOEXEC));
  for (const char* const folder : {"manifests", "keys", "packs"}) {
    ASSERT_GE(::inotify_add_watch(listings.get(), (settings_.folder / folder).c_str(), IN_ACCESS),
              0);
  }
  const auto saw_a_listing = [&] {
    bool found = false;
    alignas(inotify_event) std::array<char, 4096> events{};
    while (wait_readable(listings, 0s, "an event")) {
      const auto size =
          static_cast<std::size_t>(::read(listings.get(), events.data(), events.size()));
      for (std::size_t at = 0; at < size;) {
        const auto* const event = reinterpret_cast<const inotify_event*>(&events.at(at));
        found = found || (event->mask & IN_ISDIR) != 0;
        at += sizeof *event + event->len;
      }
    }
    return found;
  };
  EXPECT_LT(put_with("b", noise(1, kMiB), {kMiB}), 2000);
  EXPECT_TRUE(must(store_.seems_whole("a")));
  must(store_.remove("b"));
  EXPECT_FALSE(saw_a_listing());
  put("c", "of no known size");
  EXPECT_TRUE(saw_a_listing());
}

TEST_F(Surveyed, NothingIsSharedWithAPackWhoseRemovalMayStillBeUnderWay) {
  const std::string content = noise(1, kMiB);
  put_with("a", content, {kMiB});
  const Path pack = files("packs").at(0);
  const std::string bytes = must(read_file(pack));
  must(another().remove("a"));
  must(another().collect_garbage());
  must(make_folders(pack.parent_path()));
  must(write_file(pack, bytes));
  EXPECT_FALSE(must(store_.seems_whole("a")));
  EXPECT_GT(put_with("b", content, {kMiB}), kMiB);
}

TEST_F(Surveyed, AnObjectThatItKnowsNoLongerSeemsWholeOnceAnyOfItsFilesIsSpoilt) {
  put_with("a", noise(1, kMiB), {kMiB});
  for (const char* const kind : {"manifests", "keys", "packs"}) {
    const Path file = files(kind).at(0);
    const std::string good = must(read_file(file));
    EXPECT_TRUE(must(store_.seems_whole("a"))) << kind;
    must(write_file(file, good.substr(1)));
    EXPECT_FALSE(must(store_.seems_whole("a"))) << kind;
    must(remove_tree(file));
    EXPECT_FALSE(must(store_.seems_whole("a"))) << kind;
    must(write_file(file, good));
  }
}

TEST_F(Surveyed, ASourceStandsInOnlyForWindowsThatItHasWholeAndOnlyInItsTenant) {
  const std::string old = noise(1, 4 * kWindowSize);
  put("old", old);
  // The hint lies, so the result shows where it was believed.
  std::string now = noise(2, old.size());
  now.replace(2 * kWindowSize, kPageSize, kPageSize, '\0');
  const Hints hints{
      0,
      {{"gone", "data", {{0, old.size()}}, "data"},
       {"old", "data", {{0, kWindowSize + kPageSize}, {2 * kWindowSize, kWindowSize}}, "data"}}};
  put_with("new", now, hints);
  EXPECT_TRUE(must(content_of(store_, "new")) ==
              old.substr(0, kWindowSize) + now.substr(kWindowSize));
  put_with("foreign", now, hints, "rival");
  EXPECT_TRUE(must(content_of(store_, "foreign")) == now);
}

TEST_F(Surveyed, ALargeObjectOfMixedContentReadsBack) {
  std::string content = noise(1, (2 * kPackSize) + 5);
  for (std::size_t at = 0; at + kMiB < content.size(); at += 3 * kMiB)
    content.replace(at, 100 * kKiB, 100 * kKiB, static_cast<char>(at / kMiB));
  content += content.substr(kMiB, kMiB);
  put_with("a", content, {kGiB});
  EXPECT_GE(files("packs").size(), 2U);
  EXPECT_TRUE(must(content_of(another(), "a")) == content);
}

TEST(Compression, IsSkippedOnlyForWhatLooksRandom) {
  std::size_t skipped = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed)
    skipped += looks_random(noise(seed, kWindowSize)) ? 1 : 0;
  EXPECT_GT(skipped, 95U);
  const std::string pages = noise(1, kWindowSize);
  EXPECT_EQ(decompress(raw_frame_header(pages.size()) + pages, kWindowSize), pages);
  for (const std::size_t period :
       {std::size_t{1000}, std::size_t{kPageSize}, std::size_t{kWindowSize / 2}}) {
    std::string repeated;
    while (repeated.size() < kWindowSize) repeated += pages.substr(0, period);
    EXPECT_FALSE(looks_random(repeated.substr(0, kWindowSize))) << period;
  }
  EXPECT_FALSE(looks_random(std::string(pages).replace(kPageSize, kPageSize, kPageSize, 'x')));
}

}  // namespace
}  // namespace unclone::store
