// Which requests are for envd, for which sandbox, and whether their sender may use it.
#pragma once

#include "api/access.h"
#include "api/context.h"

namespace unclone::api::envd {

inline constexpr std::uint16_t kPort = 49983;

struct Address {
  /// Empty for a signed URL that was made from E2B_SANDBOX_URL, which names none.
  std::optional<SandboxId> sandbox;
};

/// Empty for a request to anything else.
std::optional<Address> address_of(const proxy::Proxy& proxy, const http::Request& request);

/// The sandbox whose token the request holds, or with whose token its URL was signed.
/// A refusal is the same whether or not the sandbox exists.
Result<SandboxId> admit(const Context& context, const http::Request& request,
                        const Address& address);

}  // namespace unclone::api::envd
