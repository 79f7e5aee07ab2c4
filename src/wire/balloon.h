// What a VMM's balloon device cannot say for itself.
#pragma once

#include <string_view>

namespace unclone::wire {

/// The kernel argument for a VMM that takes free pages back and makes them read as zeros, but does
/// not offer VIRTIO_BALLOON_F_PAGE_POISON, by which a driver would know.
inline constexpr std::string_view kZeroingBalloonArgument = "unclone.zeroing_balloon";

}  // namespace unclone::wire
