#include "operator/kube/object.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "common/base/error.h"

namespace rankrun::kube {
namespace {

TEST(Quantity, EveryFormIsReadAndWrittenExactly) {
  const std::vector<std::pair<Json, std::string>> cases{
      {2, "2"},        {0.1, "100m"},           {"500m", "500m"}, {"+1.5", "1500m"},
      {"1e3", "1000"}, {"1.5Gi", "1610612736"}, {"3k", "3000"},   {"1u", "1m"},
      {"0", "0"},      {"2Ti", "2199023255552"}};
  for (const auto& [given, written] : cases) {
    EXPECT_EQ(format_quantity(thousandths_of(given)), written) << given;
  }
}

TEST(Quantity, AnythingElseIsRefused) {
  for (const Json& given :
       Json::parse(R"(["", "Gi", "1GB", "1 ", "1K", "-1", "inf", true, null])")) {
    EXPECT_THROW(thousandths_of(given), Error) << given;
  }
}

TEST(Quantity, APodNeedsItsSidecarsAndTheLargerOfItsStartAndItsRun) {
  const Json pod = Json::parse(R"({
    "initContainers": [
      {"restartPolicy": "Always", "resources": {"requests": {"cpu": 1, "memory": 10}}},
      {"resources": {"requests": {"cpu": 8, "memory": 1}}}],
    "containers": [
      {"resources": {"requests": {"cpu": 2}, "limits": {"cpu": 4, "memory": 20, "gpu": 1}}},
      {"resources": {"requests": {"cpu": "500m"}}}]})");
  EXPECT_EQ(requests_of(pod), (Resources{{"cpu", 9000}, {"memory", 30000}, {"gpu", 1000}}));
}

}  // namespace
}  // namespace rankrun::kube
