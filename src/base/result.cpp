#include "base/result.h"

#include <system_error>

namespace unclone {
namespace {

Fault fault_of(int error_number) {
  switch (error_number) {
    case ENOENT:
      return Fault::not_found;
    case EACCES:
    case EPERM:
    case EROFS:
      return Fault::denied;
    case EEXIST:
    case ENOTEMPTY:
    case EBUSY:
    case ETXTBSY:
      return Fault::conflict;
    case EISDIR:
    case ENOTDIR:
    case ENAMETOOLONG:
    case ELOOP:
    case ENOEXEC:
    case E2BIG:
      return Fault::invalid;
    case ENOSPC:
    case EDQUOT:
      return Fault::no_space;
    default:
      return Fault::internal;
  }
}

}  // namespace

Failure system_failure(int error_number, std::string_view action) {
  const std::string cause = std::generic_category().message(error_number);
  return Failure(
      Error{fault_of(error_number), fmt::format("cannot {}: {}", action, cause), error_number});
}

}  // namespace unclone
