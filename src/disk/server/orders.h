// What a disk's server is given, and what it can be told. A server outlives an upgrade, so no
// order may change its meaning.
//
// An order is a connection of its own: any number of messages kFile, each with a descriptor, and
// then one with a verb. The answer is kDone and the top's name, or an error. Orders are carried out
// one after the other, and each leaves the disk right however late that is.
#pragma once

#include <cstdint>
#include <string_view>

namespace unclone::disk::orders {

/// Its arguments are the top's name, and one of these two.
inline constexpr const char* kLasting = "lasting";
inline constexpr const char* kScratch = "scratch";

enum Descriptor : std::uint8_t {
  kDevice = 3,
  kListener,
  kFirstTop,
  /// A pipe that it only holds.
  kLifeline,
};

inline constexpr int kMostWorkers = 16;

inline constexpr std::string_view kFile = "file";
inline constexpr std::string_view kDone = "done ";

inline constexpr std::string_view kAsk = "ask";
/// With the deltas, lowest first.
inline constexpr std::string_view kPutBeneath = "put-beneath";
/// And the next top's name. With the top, open for reading, and the next top.
inline constexpr std::string_view kSeal = "seal ";
inline constexpr std::string_view kSettle = "settle";
inline constexpr std::string_view kMark = "mark";
/// With a file that is an array of Extent.
inline constexpr std::string_view kDiscard = "discard";

}  // namespace unclone::disk::orders
