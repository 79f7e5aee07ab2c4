// All that a guest can send: frames, and each reply inside one.
#include "wire/codec.h"
#include "wire/connections.h"
#include "wire/files.h"
#include "wire/frame.h"
#include "wire/processes.h"
#include "wire/secrets.h"
#include "wire/volumes.h"

namespace unclone::wire {
namespace {

template <class Message>
void decode_twice(std::string_view payload) {
  const Result<Message> first = decode<Message>(payload);
  if (!first) return;
  const Result<Message> second = decode<Message>(encode(*first));
  if (!second || encode(*second) != encode(*first)) std::abort();
}

template <class... Messages>
void decode_as(std::string_view payload) {
  (decode_twice<Messages>(payload), ...);
}

void read_stream(std::string_view bytes) {
  decode_as<Error, Welcome, Quiesced, Renewed, ProcessInfo, ProcessList, Output, FileData, FileInfo,
            FolderPage, WatchId, Changes, Holders, Received, Written, VolumesAttached,
            VolumeRequest>(bytes);
  // These requests have the kinds of field that no reply has.
  decode_as<Renewal, StartProcess>(bytes);
  FrameReader reader;
  reader.feed(bytes.substr(0, bytes.size() / 2));
  best_effort(reader.next());
  reader.feed(bytes.substr(bytes.size() / 2));
  // Each step takes at least a byte, or the agent would spin for ever.
  for (std::size_t steps = 0; steps <= bytes.size(); ++steps) {
    const Result<std::optional<Frame>> frame = reader.next();
    if (frame && !frame->has_value()) return;
  }
  std::abort();
}

}  // namespace
}  // namespace unclone::wire

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  unclone::wire::read_stream({data, size});
  return 0;
}
