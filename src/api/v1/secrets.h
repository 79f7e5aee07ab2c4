// Secrets as clients give them. No error here shows a value, and no route returns one.
#pragma once

#include "api/v1/fields.h"
#include "service/state/vault.h"

namespace unclone::api::v1 {

Result<void> check_secret_name(std::string_view name);

/// The field `secrets`: for each name its value as text, or an object.
Result<std::vector<service::SecretRequest>> read_secrets(const Fields& body);

}  // namespace unclone::api::v1
