#include "api/v1/router.h"

#include <set>

#include "api/v1/openapi.h"
#include "support/testing.h"

namespace unclone::api::v1 {
namespace {

TEST(Routes, AreExactlyThoseOfTheOpenApiFile) {
  std::set<std::string> served;
  for (const Route& route : all_routes()) {
    served.insert(fmt::format("{} /v1{} {} {}", to_lower(route.method), route.pattern,
                              route.parameters, route.body != Route::Body::none));
  }
  std::set<std::string> described;
  const Json file = Json::parse(embedded::openapi());
  for (const auto& path : file.at("paths").items()) {
    for (const auto& operation : path.value().items()) {
      std::vector<std::string> parameters;
      for (const Json& parameter : operation.value().value("parameters", Json::array())) {
        if (parameter.at("in") == "query") parameters.push_back(parameter.at("name"));
      }
      described.insert(fmt::format("{} {} {} {}", operation.key(), path.key(),
                                   join(parameters, " "),
                                   operation.value().contains("requestBody")));
    }
  }
  EXPECT_EQ(served, described);
}

}  // namespace
}  // namespace unclone::api::v1
