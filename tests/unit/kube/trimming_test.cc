#include "operator/kube/trimming.h"

#include <gtest/gtest.h>

#include <array>

namespace rankrun::kube {
namespace {

std::string trimmed(std::string_view json) {
  return with_empty_lists(json, std::to_array<std::string_view>({"env", "volumes"}));
}

TEST(Trimming, EmptiesTheNamedListsAlone) {
  EXPECT_EQ(trimmed(R"({"a":{"env":[[1],{"b":"]\"]\\"}],"c":[2]},"volumes":[3],"env":"x"})"),
            R"({"a":{"env":[],"c":[2]},"volumes":[],"env":"x"})");
}

TEST(Trimming, TextStaysText) {
  constexpr std::string_view kText = R"({"message":"{\"env\":[1]}","\"env":[2],"b":["env"]})";
  EXPECT_EQ(trimmed(kText), kText);
}

TEST(Trimming, AnAnswerThatBreaksOffStaysBroken) {
  EXPECT_EQ(trimmed(R"({"env":[1,"]}\)"), R"({"env":[)");
  EXPECT_EQ(trimmed(R"({"env\)"), R"({"env\)");
}

}  // namespace
}  // namespace rankrun::kube
