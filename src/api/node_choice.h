// What a request says about the node that is to answer it.
#pragma once

#include "api/v1/call.h"
#include "fleet/forwarder.h"

namespace unclone::api {

/// The node that the owner names in the parameter `node`, or empty.
Result<std::optional<fleet::Node>> wanted_node(const Context& context,
                                               const http::Request& request);

/// Empty if the sandbox is to be created here.
Result<std::optional<http::Response>> redirect_create(const v1::Call& call,
                                                      const service::CreateRequest& request);

/// Empty if the volume is here.
Result<std::optional<http::Response>> redirect_to_volume(const Context& context,
                                                         const catalog::VolumeRecord& volume);

fleet::RequestReader request_reader(const Context& context);

}  // namespace unclone::api
