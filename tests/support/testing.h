// What every unit test uses.
#pragma once

#include <rapidcheck.h>

#include <stdexcept>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/io/work_folder.h"

namespace unclone {

/// The value of a result that must be a success.
template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return detail::unwrap(std::move(result));
}

/// The message of a result that should be a failure.
template <class T>
std::string complaint(const Result<T>& result) {
  return result ? "(it succeeded)" : result.error().message;
}

WorkFolder test_folder();

/// Checks a property on so many cases, always the same ones.
template <class Property>
void check_property(Property property, int cases = 200) {
  const rc::detail::TestResult result =
      rc::detail::checkTestable(std::move(property), rc::detail::TestMetadata(),
                                rc::detail::TestParams{.seed = 20261225, .maxSuccess = cases});
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << report.str();
}

using testing::HasSubstr;  // NOLINT(misc-unused-using-decls)

}  // namespace unclone
