#include "api/log.h"

#include <sys/resource.h>

#include <csignal>

#include "base/io/file.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "support/testing.h"

namespace unclone::api {
namespace {

/// Files cannot grow past `size` meanwhile, as on a disk that fills in the middle of a write.
void write_with_room_for(rlim_t size, const Log& log, std::string_view message) {
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit tight{.rlim_cur = size, .rlim_max = usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(::setrlimit(RLIMIT_FSIZE, &tight), 0);
  log.write(Level::info, message);
  ASSERT_EQ(::setrlimit(RLIMIT_FSIZE, &usual), 0);
  std::ignore = std::signal(SIGXFSZ, handler);
}

Json messages_in(const Path& file) {
  const std::string text = must(read_file(file));
  Json messages = Json::array();
  for (const std::string_view line : split(text, '\n'))
    messages.push_back(Json::parse(line).at("message"));
  return messages;
}

TEST(Log, ALineThatDoesNotFitLeavesNoPartOfItself) {
  const WorkFolder folder = test_folder();
  const Path file = folder / "log";
  const Log log = must(Log::open(file));
  write_with_room_for(10, log, "lost");
  EXPECT_EQ(must(read_file(file)), "");
  log.write(Level::info, "first");
  write_with_room_for(9000, log, std::string(20'000, 'x'));
  EXPECT_EQ(messages_in(file), Json::array({"first"}));
  write_with_room_for(100, log, "lost");
  log.write(Level::info, "last");
  EXPECT_EQ(messages_in(file), Json::array({"first", "last"}));
}

TEST(Log, ALineThatAnEarlierWriterLeftTornIsDropped) {
  const WorkFolder folder = test_folder();
  must(write_file(folder / "log", "{\"message\":\"whole\"}\n{\"mess"));
  must(Log::open(folder / "log")).write(Level::info, "next");
  EXPECT_EQ(messages_in(folder / "log"), Json::array({"whole", "next"}));
}

TEST(Log, ItGoesOnAfterARotationThatFailed) {
  const WorkFolder folder = test_folder();
  const Log log = must(Log::open(folder / "home/log"));
  log.write(Level::info, std::string((16 * kMiB) - 500, 'x'));
  std::filesystem::rename(folder / "home", folder / "away");
  must(write_file(folder / "home", "No file can be made below this one."));
  log.write(Level::info, std::string(500, 'y'));
  std::filesystem::remove(folder / "home");
  log.write(Level::info, "next");
  EXPECT_EQ(messages_in(folder / "home/log"), Json::array({"next"}));
}

}  // namespace
}  // namespace unclone::api
