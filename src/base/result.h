// Errors as values. Every failure carries a sentence for a person and a kind for a program.
#pragma once

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <tl/expected.hpp>

template <>
struct fmt::formatter<std::filesystem::path> : fmt::formatter<fmt::string_view> {
  auto format(const std::filesystem::path& path, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view>::format(path.native(), context);
  }
};

namespace unclone {

using Path = std::filesystem::path;

/// What went wrong, as far as a caller can act on it. The agent sends these numbers: only append.
enum class Fault : std::uint8_t {
  internal,      ///< Unclone or its host failed.
  invalid,       ///< The caller's input is wrong.
  not_found,     ///< The thing named does not exist.
  conflict,      ///< The thing named is in the wrong state, or exists already.
  denied,        ///< The caller may not do this.
  timeout,       ///< A deadline passed.
  interrupted,   ///< The process was told to stop.
  guest,         ///< The guest died, or broke the protocol.
  damaged,       ///< Stored data fails its check.
  no_space,      ///< A disk is full.
  failed,        ///< A user's own command failed.
  refused,       ///< A snapshot's policy forbids it.
  no_memory,     ///< The host has no room for another sandbox.
  over_quota,    ///< The tenant has no room for it.
  busy,          ///< Too much is under way; a later try may succeed.
  not_baked,     ///< The template needs a bake, and the caller chose not to wait for one.
  too_large,     ///< A request is past a limit of size.
  anonymous,     ///< The caller gave no valid key.
  wrong_method,  ///< A route exists, but not for this HTTP method.
  unavailable,   ///< A fleet's database, or one of its nodes, is out of reach.
};

struct Error {
  Fault fault = Fault::internal;
  std::string message;
  /// The errno behind it, or 0.
  int error_number = 0;
};

template <class T>
using Result = tl::expected<T, Error>;
using Failure = tl::unexpected<Error>;

template <class... Args>
Failure fail(Fault fault, fmt::format_string<Args...> text, Args&&... args) {
  return Failure(Error{fault, fmt::format(text, std::forward<Args>(args)...)});
}

Failure system_failure(int error_number, std::string_view action);

/// Fails with "cannot <action>: <what errno says>".
template <class... Args>
Failure fail_errno(fmt::format_string<Args...> action, Args&&... args) {
  const int error_number = errno;
  return system_failure(error_number, fmt::format(action, std::forward<Args>(args)...));
}

/// Puts "<subject>: " before the message of a failed result.
template <class T>
Result<T> about(std::string_view subject, Result<T> result) {
  if (!result) result.error().message.insert(0, std::string(subject) + ": ");
  return result;
}

/// Empty if the thing named does not exist. Any other failure stays one.
template <class T>
Result<std::optional<T>> if_found(Result<T> result) {
  if (result) return std::optional<T>(*std::move(result));
  if (result.error().fault == Fault::not_found) return std::optional<T>();
  return Failure(std::move(result).error());
}

/// For a caller who wants to know only whether it has succeeded.
template <class T>
Result<void> without_value(Result<T> result) {
  if (result) return {};
  return Failure(std::move(result).error());
}

/// Marks a failure as deliberately dropped, for clean-up that has nobody to report to.
template <class T>
void best_effort(const Result<T>& /*result*/) {}

namespace detail {
template <class T>
T unwrap(Result<T>&& result) {
  return *std::move(result);
}
inline void unwrap(Result<void>&& /*result*/) {}  // NOLINT(*-rvalue-reference-param-not-moved)
}  // namespace detail

}  // namespace unclone

/// Yields the value of a Result, or returns its error from the enclosing function.
#define TRY(...) UNCLONE_TRY(UNCLONE_NAME(__COUNTER__), __VA_ARGS__)

#define UNCLONE_NAME(number) UNCLONE_PASTE(number)
#define UNCLONE_PASTE(number) tried_##number
#define UNCLONE_TRY(result, ...)                                       \
  __extension__({                                                      \
    auto result = (__VA_ARGS__);                                       \
    if (!result) return ::unclone::Failure(std::move(result.error())); \
    ::unclone::detail::unwrap(std::move(result));                      \
  })
