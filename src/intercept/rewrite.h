// Putting credentials into a request.
#pragma once

#include <span>

#include "intercept/conversation.h"
#include "intercept/credential.h"

namespace unclone::intercept {

/// Applies those of `bound` that the request asks for, or that set a header, and returns their
/// IDs. It refuses a placeholder where its credential may not go. Bodies are never changed.
Result<std::vector<std::string>> add_credentials(RequestHead& head,
                                                 std::span<const Credential* const> bound);

/// Asks the server for an answer in which a mask can see what there is.
void ask_for_plain_answer(http::HeaderList& headers);

}  // namespace unclone::intercept
