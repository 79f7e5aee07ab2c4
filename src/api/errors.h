// How a fault appears in the API: a status, and a code that programs can rely on.
#pragma once

#include <string_view>

#include "base/result.h"

namespace unclone::api {

struct ErrorForm {
  Fault fault;
  unsigned status;
  std::string_view code;
};

const ErrorForm& form_of(Fault fault);
Fault fault_of(std::string_view code);

}  // namespace unclone::api
