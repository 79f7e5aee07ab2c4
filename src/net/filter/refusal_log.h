// The packets that a link's rules have refused, as the kernel reports them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/io/fd.h"
#include "net/range.h"

namespace unclone::net {

inline constexpr std::uint16_t kRefusalGroup = 1;

/// Fails if the kernel lacks nfnetlink_log.
Result<Fd> open_refusal_log(const Fd& name_space);

/// The names that have led the guest to an address, latest first.
using NamesOf = std::function<std::vector<std::string>(const Range&)>;

/// A sentence for each packet that has been reported since the last call. It does not wait.
std::vector<std::string> read_refusal_log(const Fd& log, const NamesOf& names_of);

/// `packet` is an IP packet, or its start, from a guest.
std::string describe_packet(std::string_view packet, const NamesOf& names_of);

}  // namespace unclone::net
