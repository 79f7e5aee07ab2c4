// The API's client, by the names that the commands use.
#pragma once

#include "api/client/client.h"
#include "http/errors.h"

namespace unclone::cli {

using api::ApiCall;
using api::Client;
using api::Json;

/// For a command that makes one call.
inline Result<Json> ask_daemon(const ApiCall& call) {
  return TRY(Client::connect()).call(call);
}

}  // namespace unclone::cli
