// The API's client, by the names that the commands use.
#pragma once

#include "api/client/client.h"
#include "base/id.h"
#include "http/errors.h"

namespace unclone::cli {

using api::ApiCall;
using api::Client;
using api::Json;

/// For a command that makes one call.
inline Result<Json> ask_daemon(const ApiCall& call) {
  return TRY(Client::connect()).call(call);
}

/// For a command that makes several calls: a name may pass to another sandbox between them, and the
/// start of an ID may come to fit two.
inline Result<std::string> whole_sandbox_id(const Client& client, const std::string& typed) {
  if (SandboxId::parse(typed)) return typed;
  return TRY(client.call({"GET", {"sandboxes", typed}})).at("id").get<std::string>();
}

}  // namespace unclone::cli
