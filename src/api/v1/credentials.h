// Credentials as clients give them. No error here shows a value, and no route returns one.
#pragma once

#include "api/v1/fields.h"
#include "service/steps/grants.h"

namespace unclone::api::v1 {

/// In lower case.
Result<std::string> read_credential_name(std::string_view name);
/// The field `value`, without the white space around it.
Result<std::optional<Secret>> read_credential_value(const Fields& body);
/// From the fields `value` and `budget`.
Result<service::GrantRequest> read_grant(std::string_view name, const Fields& fields);
/// The field `credentials`: a list of names, or of objects.
Result<std::vector<service::GrantRequest>> read_grants(const Fields& body);

/// Empty if the body has nothing but a value.
Result<std::optional<intercept::Binding>> read_binding(const Fields& body);

}  // namespace unclone::api::v1
