// The devices of a link: the TAP that faces the guest, and its way out. That is a veth pair that
// leads to the host or, without root, a second TAP that leads to a relay.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/io/fd.h"
#include "net/range.h"

namespace unclone::net {

inline constexpr const char* kTapName = "guest";
inline constexpr const char* kInnerVethName = "out";
inline constexpr std::string_view kHostVethPrefix = "unclone";

/// Each veth pair has eight addresses of these, by its number.
inline constexpr std::string_view kTransferNetwork = "198.19.0.0/16";
inline constexpr std::string_view kTransferNetwork6 = "fd75:6e63:6c6f:1::/64";

/// Names that only the host's proxy can resolve get their addresses from this range.
inline constexpr std::string_view kStandInNetwork = "198.18.0.0/16";

/// On the gateway's addresses. Only the connections that the rules divert arrive there.
inline constexpr std::uint16_t kEgressProxyPort = 3129;

/// The last three bits of a transfer address.
enum class End : std::uint8_t {
  host = 1,
  link = 2,
  /// The source of what goes to Settings::reachable. The host's table lets only this one reach the
  /// host, and so needs to know nothing of any home's settings.
  vouched = 3,
};

struct WayOut {
  unsigned number = 0;
  bool v6 = false;

  std::string host_device() const;
  Range address(End end, bool of_v6) const;
};

/// Makes a new namespace a router, and returns its TAP.
Result<Fd> make_tap(const Fd& name_space);

/// Closes it. The TAP then lasts as long as its namespace, where `user` may open it by its name.
Result<void> hand_over(Fd tap, uid_t user);

/// A namespace with nothing in it but a TAP that is down.
struct DeadEnd {
  static Result<DeadEnd> make();

  Fd name_space;
  Fd tap;
};

/// Says whether the host still tracks connections from a veth of that number.
using IsRemembered = std::function<bool(const WayOut&)>;

Result<WayOut> make_way_out(const Fd& name_space, const Fd& host,
                            const IsRemembered& is_remembered);

/// Every relayed link has the same, as its addresses never reach the host.
WayOut relayed_way_out();

/// Gives the namespace that way out, and returns its far end. It lasts until that is closed.
Result<Fd> make_relay_tap(const Fd& name_space);

/// What an earlier process made. Fails if the namespace is not a link's.
Result<std::optional<WayOut>> find_way_out(const Fd& name_space);

}  // namespace unclone::net
