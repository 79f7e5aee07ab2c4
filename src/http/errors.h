// How a fault appears in the API: a status, and a code that programs can rely on.
#pragma once

#include <string_view>

#include <nlohmann/json.hpp>

#include "base/result.h"

namespace unclone::http {

struct ErrorForm {
  Fault fault;
  unsigned status;
  std::string_view code;
};

const ErrorForm& form_of(Fault fault);

/// The error in the body of a response, which may be any JSON or none.
Failure error_from(const nlohmann::ordered_json& answer, long status);

}  // namespace unclone::http
