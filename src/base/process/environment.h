// Environments, as lists of "NAME=value".
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"

namespace unclone {

/// The value of one of this process's variables, unless it is unset or empty.
std::optional<std::string> variable(const char* name);
std::vector<std::string> own_environment();

/// "NAME=value", if that is a valid entry. An error never shows the value.
Result<std::string> environment_entry(std::string_view name, std::string_view value);

/// `lower`, with the entries of `upper` added or replacing those of the same name.
std::vector<std::string> overlay(std::vector<std::string> lower,
                                 std::span<const std::string> upper);

/// The null-terminated array that execve takes. It points into `strings`.
std::vector<char*> to_pointers(std::vector<std::string>& strings);

}  // namespace unclone
