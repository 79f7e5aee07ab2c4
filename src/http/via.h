// What one node tells another about the client of a request that it passes on.
#pragma once

#include "http/message.h"

namespace unclone::http {

/// Replaces whatever the client has said in our header.
void add_via(const Request& request, HeaderList& headers);

/// For a request from a node, and no other. One without the header is that node's own, and counts
/// as the owner's.
void read_via(Request& request);

}  // namespace unclone::http
