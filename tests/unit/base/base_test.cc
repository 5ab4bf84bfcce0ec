#include <gtest/gtest.h>

#include <rapidcheck/gtest.h>

#include "common/base/crypto.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/base/time.h"

namespace rankrun {
namespace {

TEST(Crypto, MatchesPublishedVectors) {
  EXPECT_EQ(sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  // RFC 4231, case 2.
  EXPECT_EQ(hmac_sha256("Jefe", "what do ya want for nothing?"),
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
}

TEST(Reasons, EveryNameReadsBack) {
  for (int number = 0; number <= static_cast<int>(Reason::SystemError); ++number) {
    const auto reason = static_cast<Reason>(number);
    EXPECT_EQ(reason_named(name_of(reason)), reason);
  }
  EXPECT_EQ(reason_named("FromTheFuture"), Reason::SystemError);
}

TEST(Redaction, DropsCredentialsAndKeepsTheRest) {
  EXPECT_EQ(redact_uri("https://me:p@ss@host:9/a@b.npy?Signature=x#y"), "https://host:9/a@b.npy");
  EXPECT_EQ(redact_uri("HTTP://host?token=a@b"), "HTTP://host");
  EXPECT_EQ(redact_uri("s3://bucket/what?.npy"), "s3://bucket/what?.npy");
  EXPECT_EQ(redact_uri("/data/what?.npy"), "/data/what?.npy");
  EXPECT_EQ(redact_text("GET \"http://a/b?s=1\" and https://u:p@c/d?t=2 failed; http is fine?"),
            "GET \"http://a/b\" and https://c/d failed; http is fine?");
}

TEST(Printable, KeepsBothEndsAndWholeCharacters) {
  EXPECT_EQ(printable("short", 100), "short");
  EXPECT_EQ(printable("a\xff", 100), "a\xEF\xBF\xBD");
  EXPECT_EQ(printable("ééééééééééé", 13), "é [...] é");
}

RC_GTEST_PROP(Printable, IsBoundedAndSettled, (const std::string& text, uint8_t limit)) {
  const std::string result = printable(text, limit);
  RC_ASSERT(result.size() <= limit);
  RC_ASSERT(printable(result, limit) == result);
}

TEST(Closest, SuggestsOnlyWhatIsNear) {
  const std::vector<std::string> fields = {"ranks", "ranksPerPod", "inputs", "outputs"};
  EXPECT_EQ(closest("rank", fields), "ranks");
  EXPECT_EQ(closest("ranks_per_pod", fields), "ranksPerPod");
  EXPECT_EQ(closest("ouputs", fields), "outputs");
  EXPECT_EQ(closest("parallelism", fields), std::nullopt);
}

TEST(Time, ReadsAndWritesBothKubernetesForms) {
  const Time time = parse_time("2024-02-29T23:59:58.000250Z").value();
  EXPECT_EQ(time.time_since_epoch().count(), 1709251198000250);
  EXPECT_EQ(format_micro_time(time), "2024-02-29T23:59:58.000250Z");
  EXPECT_EQ(format_time(time), "2024-02-29T23:59:58Z");
  EXPECT_EQ(parse_time("2024-02-29T23:59:58Z"), time - std::chrono::microseconds(250));
  EXPECT_EQ(parse_time("yesterday"), std::nullopt);
}

}  // namespace
}  // namespace rankrun
