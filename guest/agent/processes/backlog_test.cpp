#include "agent/processes/backlog.h"

#include <fcntl.h>

#include "base/random.h"
#include "support/testing.h"

namespace unclone::agent {
namespace {

Backlog backlog_of(const WorkFolder& folder, std::string_view output) {
  Fd file = must(folder.make_nameless_file());
  must(file.write_at(0, output));
  return Backlog(std::move(file));
}

TEST(Backlog, ASlowReaderMissesNothing) {
  const std::string output = random_bytes((3 * Backlog::kCapacity) + 17);
  Backlog backlog = backlog_of(test_folder(), output);
  std::string seen;
  for (std::uint64_t position = 0; !backlog.complete_at(position);) {
    while (backlog.has_room(position)) backlog.fill(position);
    seen += backlog.read(position, 100'003);
  }
  EXPECT_TRUE(seen == output);
}

TEST(Backlog, WithNoReaderTheNewestIsKept) {
  const std::string output = random_bytes((2 * Backlog::kCapacity) + 17);
  Backlog backlog = backlog_of(test_folder(), output);
  while (backlog.has_room(std::nullopt)) backlog.fill(std::nullopt);
  std::uint64_t position = 0;
  EXPECT_TRUE(backlog.read(position, SIZE_MAX) ==
              output.substr(output.size() - Backlog::kCapacity));
  EXPECT_EQ(position, output.size());
}

TEST(Backlog, AChildThatHoldsThePipeDoesNotDelayTheEnd) {
  Pipe pipe = must(Pipe::create());
  Backlog backlog(std::move(pipe.read_end));
  must(pipe.write_end.write_all("last words"));
  backlog.note_exit();
  EXPECT_FALSE(backlog.complete_at(0));
  backlog.fill(0);
  EXPECT_TRUE(backlog.complete_at(10));
}

}  // namespace
}  // namespace unclone::agent
