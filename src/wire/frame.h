// How messages lie in the byte stream between host and agent.
//
//   0xC5, kind (1 byte), call (4), length (4), payload, 0x5C        numbers are little-endian
//
// Zero bytes between frames are skipped. A host that died in mid-frame leaves the agent waiting
// for the rest, so its successor first sends a frame's worth of zeros: they complete the torn
// frame with a wrong last byte, and the agent drops it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace unclone::wire {

inline constexpr std::size_t kMaxPayload = std::size_t{1} << 20;
inline constexpr std::size_t kFrameOverhead = 11;

/// What a frame holds. Old agents live on in snapshots, so a number is never given a new meaning.
enum class Kind : std::uint8_t {
  reply = 1,
  failure = 2,
  hello = 3,
  quiesce = 4,
  renew = 5,
  claim = 6,
  scrub = 7,
  start_process = 8,
  read_output = 9,
  write_input = 10,
  detach = 11,
  write_file = 12,
  read_file = 13,
  make_folder = 14,
  make_link = 15,
  list_processes = 16,
  signal = 17,
  resize = 18,
  stat_file = 19,
  list_folder = 20,
  move_file = 21,
  remove_file = 22,
  start_watch = 23,
  read_watch = 24,
  stop_watch = 25,
  place_secrets = 26,
  find_holders = 27,
  apply_image = 28,
  connect = 29,
  receive = 30,
  send = 31,
  disconnect = 32,
  run_hooks = 33,
  end_transfer = 34,
  flush = 35,
  prepare = 36,
  grow_disk = 40,
  list_free_blocks = 41,
  attach_volumes = 50,
  place_volumes = 51,
  serve_volumes = 52,
  drop_volume_caches = 53,
  mount_container_storage = 65,
  place_certificate = 70,
};

struct Frame {
  Kind kind = Kind::reply;
  /// Chosen by the host, and repeated in the reply.
  std::uint32_t call = 0;
  std::string payload;
};

std::string to_bytes(const Frame& frame);

/// Cuts a stream from an untrusted peer into frames.
class FrameReader {
 public:
  void feed(std::string_view bytes);

  /// The next whole frame, if there is one. An error skips the bytes at fault, so reading can go
  /// on.
  Result<std::optional<Frame>> next();

  /// Keeps only the bytes that are not yet a frame, in memory that never held others.
  void forget_past();

 private:
  std::string buffer_;
  std::size_t consumed_ = 0;
};

}  // namespace unclone::wire
