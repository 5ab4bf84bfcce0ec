#include "cli/console/junit.h"

#include <gmock/gmock.h>

#include "common/base/fd.h"

namespace rankrun::console {
namespace {

using testing::HasSubstr;

// For a job of two items, whose second has failed it.
std::string junit_with(const ItemResults& known) {
  const Fd file = memory_file("");
  const std::string path = fmt::format("/proc/self/fd/{}", file.get());
  const Failure failure{.reason = Reason::FunctionError, .message = "no luck", .item = "1"};
  JunitFile(path).add({.name = "job", .spec = {.items = Items{.count = 2}}},
                      {.phase = Phase::Failed, .failure = failure}, known);
  return read_file(path, 4096);
}

TEST(Junit, AFailedItemStandsForItsJob) {
  const Failure failure{.reason = Reason::FunctionError, .message = "no luck"};
  EXPECT_THAT(junit_with({{1, {"1", 0, failure}}}),
              HasSubstr(R"(tests="2" failures="1" errors="0" skipped="1")"));
}

TEST(Junit, TheJobFailsWhereNoReportNamesTheItem) {
  const std::string xml = junit_with({});
  EXPECT_THAT(xml, HasSubstr(R"(tests="3" failures="1" errors="0" skipped="2")"));
  EXPECT_THAT(xml, HasSubstr(R"(<failure type="FunctionError" message="no luck">item 1)"));
}

}  // namespace
}  // namespace rankrun::console
