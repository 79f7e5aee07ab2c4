// The API's client, by the names that the commands use.
#pragma once

#include "api/client/client.h"
#include "http/errors.h"

namespace unclone::cli {

using api::ApiCall;
using api::Client;
using api::Json;
using http::error_from;

}  // namespace unclone::cli
