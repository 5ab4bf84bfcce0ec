// The values that a manifest yields. tests/manifests checks verdicts against the API server.

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <set>

#include "common/api/limits.h"
#include "common/api/manifest.h"
#include "common/api/messages.h"
#include "common/api/uri_syntax.h"
#include "common/api/uris.h"
#include "common/api/worker.h"
#include "common/base/text.h"

namespace rankrun {
namespace {

const std::string kHead =
    "apiVersion: rankrun.dev/v1alpha1\nkind: RankJob\nmetadata: {name: job}\nspec:\n"
    "  module: m.so\n";

Job job_with(const std::string& fields) { return parse_manifest(kHead + fields).at(0); }

int pick(int low, int high) { return *rc::gen::resize(100, rc::gen::inRange(low, high + 1)); }

std::string mix_of(const std::vector<std::string>& pieces, int most) {
  std::string text;
  for (int count = pick(1, most); count > 0; --count) text += pieces[pick(0, pieces.size() - 1)];
  return text;
}

// Each of these means something to YAML, JSON, a shell or a decoder.
std::string awkward_text() {
  return mix_of({"a",  "y",    "7",   " ",   "\n",     "\r",      "\t",     "\"",     "'",     "\\",
                 "#",  ": ",   "{",   "}",   "---",    "$(HOME)", "\\u",    "\x1b",   "é",     "温",
                 "😀", "\x7f", "\\N", "...", "\u0085", "\u00a0",  "\u2028", "\ufeff", "\ufffd"},
                12);
}

Job any_job() {
  Job job{.name = "job", .name_space = "lab", .uid = "1-2"};
  job.spec = {.module = "s3://b/{job}.so",
              .module_sha256 = std::string(pick(0, 1) * 64, 'e'),
              .function = awkward_text(),
              .ranks = pick(1, 40),
              .ranks_per_pod = pick(1, kMaxRanks),
              .device = pick(0, 1) == 0 ? DeviceKind::Cpu : DeviceKind::Cuda,
              .env = {{"B", awkward_text()}, {"A", ""}},
              .start_deadline_seconds = pick(1, 9999),
              .suspend = pick(0, 1) == 1};
  if (pick(0, 1) == 1) job.spec.inputs.assign(job.spec.ranks, "in");
  if (pick(0, 1) == 1) job.spec.outputs = {"out/{rank:03}"};
  if (pick(0, 1) == 1) job.spec.report = "report";
  if (pick(0, 1) == 1) job.spec.opaque_dtype = "float8_e5m2";
  if (pick(0, 1) == 1) job.spec.active_deadline_seconds = kMaxSeconds;
  if (pick(0, 1) == 1) job.spec.ttl_seconds_after_finished = 0;
  return job;
}

RC_GTEST_PROP(Job, ReachesItsWorkersUnchanged, ()) {
  const Job job = any_job();
  RC_ASSERT(decode_worker_job(encode_worker_job(job)) == job);
}

RC_GTEST_PROP(Manifest, InJsonOfAnyStyleKeepsUsersText, ()) {
  const Job job = any_job();
  const std::string text =
      Json::parse(encode_worker_job(job)).dump(pick(-1, 2), " \t"[pick(0, 1)], pick(0, 1) == 1);
  RC_ASSERT(parse_manifest(text).at(0) == job);
}

RC_GTEST_PROP(Manifest, WhenDamagedIsReadOrRefusedInOneLineWithoutItsSecret, ()) {
  const std::string whole = kHead + "  ranks: &n 2\n  env: [{name: A, value: 'x'}]\n  inputs:\n" +
                            "  - \"http://h/{rank}?sig=sesame\"\n  podTemplate: {spec: {a: *n}}\n";
  for (int round = 0; round < 20; ++round) {
    std::string text = whole;
    const size_t place = pick(0, text.size());
    // Damage to the URL itself can leave a text that is no URL.
    if (place + 3 >= whole.find("http") && place <= whole.find("sesame")) continue;
    text.replace(
        place, pick(0, 3),
        mix_of({"[", "]", "{", "}", ",", "? ", ": ",   "- ",    "\n",   " ",    "\"",
                "'", "*", "&", "!", "|", "%",  "<<: ", "---\n", "\xff", "\xe6", "\"\\n\": "},
               3));
    try {
      RC_ASSERT(!parse_manifest(text).empty());
    } catch (const Error& error) {
      const std::string message = error.what();
      RC_LOG() << text << message << '\n';
      RC_ASSERT(error.reason() == Reason::InvalidSpec);
      RC_ASSERT(!message.contains('\n') && !message.contains("sesame"));
      RC_ASSERT(message == printable(message, 1000));
    }
  }
}

TEST(Manifest, GivesTheSameJobHoweverItWasSaved) {
  const std::u16string tail = u"  env:\n  - name: A\n    value: |\n      é\n      😀\n";
  std::string little = "\xFF\xFE";
  std::string big = "\xFE\xFF";
  for (const char16_t unit : std::u16string(kHead.begin(), kHead.end()) + tail) {
    if (unit == '\n') little.append({'\r', '\0'});
    little.append({static_cast<char>(unit), static_cast<char>(unit >> 8)});
    big.append({static_cast<char>(unit >> 8), static_cast<char>(unit)});
  }
  const std::string marked = "\ufeff" + kHead + "  env: [{name: A, value: \"é\\n😀\\n\"}]\r\n";
  const Job expected{.name = "job", .spec = {.module = "m.so", .env = {{"A", "é\n😀\n"}}}};
  for (const std::string& text : {little, big, marked}) {
    EXPECT_EQ(parse_manifest(text), std::vector{expected});
  }
}

TEST(Manifest, ReadsYaml11BooleansAndFoldsTheDigest) {
  for (const std::string word : {"y", "Yes", "ON", "true"}) {
    EXPECT_TRUE(job_with("  suspend: " + word).spec.suspend) << word;
  }
  for (const std::string word : {"n", "No", "OFF", "false"}) {
    EXPECT_FALSE(job_with("  suspend: " + word).spec.suspend) << word;
  }
  EXPECT_EQ(job_with("  moduleSha256: " + std::string(64, 'F')).spec.module_sha256,
            std::string(64, 'f'));
}

TEST(Job, KeepsThePodTemplateFromItsWorkers) {
  const Job job = job_with("  podTemplate: {spec: {nodeName: sesame}}");
  EXPECT_EQ(job.spec.pod_template, R"({"spec":{"nodeName":"sesame"}})");
  EXPECT_FALSE(encode_worker_job(job).contains("sesame"));
}

RC_GTEST_PROP(Pods, HoldEveryRankOnceAndOnlyTheLastIsShort, ()) {
  const Spec spec{.ranks = pick(1, 200), .ranks_per_pod = pick(1, 20)};
  int next = 0;
  for (int pod = 0; pod < pod_count(spec); ++pod) {
    const auto [first, count] = ranks_of_pod(spec, pod);
    RC_ASSERT(first == next && count > 0 && count <= spec.ranks_per_pod);
    RC_ASSERT(count == spec.ranks_per_pod || pod == pod_count(spec) - 1);
    for (; next < first + count; ++next) RC_ASSERT(pod_of_rank(spec, next) == pod);
  }
  RC_ASSERT(next == spec.ranks);
}

RC_GTEST_PROP(UriTemplate, ExpandsAsAFormatStringDoes, ()) {
  const std::string text =
      mix_of({"a", "/", "rank", ":", "{{", "}}", "{job}", "{rank}", "{rank:02}", "{rank:020}"}, 8);
  const int rank = pick(0, kMaxRanks - 1);
  RC_ASSERT(UriTemplate(text).expand("job", rank) ==
            fmt::format(fmt::runtime(text), fmt::arg("job", "job"), fmt::arg("rank", rank)));
}

TEST(Manifest, AMergeOverridesTheKeysAboveItWhicheverMapIsLarger) {
  const auto merged = [](const std::string& map) {
    return job_with("  runtime: python\n  arguments: [json: " + map + "]")
        .spec.arguments.at(0)
        .value.value()
        .text;
  };
  EXPECT_EQ(merged("{a: 0, b: 0, <<: {a: 1}}"), R"({"a":1,"b":0})");
  EXPECT_EQ(merged("{a: 0, b: 0, <<: {a: 1, c: 1, d: 1}, d: 2}"), R"({"a":1,"b":0,"c":1,"d":2})");
  EXPECT_EQ(merged("{<<: [{a: 1, b: 1, c: 1}, {a: 2, d: 2}]}"), R"({"a":1,"b":1,"c":1,"d":2})");
}

TEST(UriTemplate, RefusesWhatItDoesNotKnow) {
  for (const char* text : {"{", "}", "{}", "{rank", "{rank}}", "{Rank}", "{rank:}", "{rank:0}",
                           "{rank:021}", "{rank:0-1}", "{rank:05d}", "{job:05}"}) {
    EXPECT_THROW(UriTemplate{text}, Error) << text;
  }
}

RC_GTEST_PROP(Identity, IsTheSameForEverySpellingOfAPath, ()) {
  const std::string path = mix_of({"a/", "b/", "./", "../", "a//", ".../"}, 6) + "x";
  const std::string normal = std::filesystem::path("/base/" + path).lexically_normal();
  RC_ASSERT(identity_of(path, "/base") == normal);
  RC_ASSERT(identity_of("file://localhost/b%61se/" + path, "/other") == normal);
}

TEST(Identity, OfAUrlLeavesOutOnlyItsCredentials) {
  const auto of = [](const char* uri) { return identity_of(uri, ""); };
  EXPECT_EQ(of("HTTP://me:pw@Host/%61?id=1&X-Amz-Date=2#top"), of("http://host/a?id=1"));
  EXPECT_NE(of("http://host/a?id=1"), of("http://host/a?id=2"));
  EXPECT_NE(of("http://host/a"), of("http://host/A"));
  EXPECT_NE(of("s3://b/a?1"), of("s3://b/a?2"));
  EXPECT_NE(of("%61"), of("a"));
}

TEST(Uris, AreListedOrExpandedForEachRank) {
  const Job job = job_with("  ranks: 2\n  inputs: [a, 'b{rank}']\n  outputs: ['{job}/{rank:03}']");
  EXPECT_EQ(input_uri(job, 0), "a");
  EXPECT_EQ(input_uri(job, 1), "b1");
  EXPECT_EQ(output_uri(job, 1), "job/001");
  EXPECT_EQ(input_uri(job_with(""), 0), std::nullopt);
}

TEST(Uris, TheReportGoesToTheDeepestFixedFolder) {
  const auto report = [](const std::string& fields) { return report_uri(job_with("  " + fields)); };
  EXPECT_EQ(report("outputs: ['s3://b/out/r{rank}/x']"), "s3://b/out/job.report.json");
  EXPECT_EQ(report("outputs: ['s3://b/{job}/x']"), "s3://b/job.report.json");
  EXPECT_EQ(report("outputs: ['file:///{{a}}/x']"), "file:///{a}/job.report.json");
  EXPECT_EQ(report("outputs: ['{rank}/x']"), "job.report.json");
  EXPECT_EQ(report("ranks: 2\n  outputs: [http://h/x, /data/x]"), "/data/job.report.json");
  EXPECT_EQ(report("report: 'http://h/{job}'"), "http://h/job");
  EXPECT_EQ(report("outputs: ['s3://b{rank}/x']"), std::nullopt);
  EXPECT_EQ(report("outputs: [http://h/x]"), std::nullopt);
}

TEST(Status, SurvivesJson) {
  const Time time = *parse_time("2030-01-31T12:00:00.000001Z");
  const Status status{
      .phase = Phase::Failed,
      .attempt = 2,
      .observed_generation = int64_t{1} << 40,
      .conditions = {{"Failed", true, "Signal", "é", *parse_time("2030-01-31T12:00:00Z")}},
      .start_time = time,
      .completion_time = time + std::chrono::hours(1),
      .timings = {{"call", 0.25}},
      .report = "s3://b/r",
      .failure = Failure{Reason::Signal, "ended", 0, "pod", "node", 0, "SIGSEGV"},
      .pod_generation = 3,
      .scheduled_time = time + std::chrono::minutes(1),
      .coordinator = "[::1]:80",
      .commit_granted = true};
  EXPECT_EQ(Json(status).get<Status>(), status);
  EXPECT_EQ(Json(Status{}).dump(), R"({"phase":"Pending"})");
  EXPECT_EQ(Json().get<Status>(), Status{});
}

TEST(Failure, IsRedactedAndBoundedAndLeavesOutWhatIsNotKnown) {
  Failure failure{.reason = Reason::BadInput, .message = "at https://me:pw@h/x?sig=1 now"};
  EXPECT_EQ(Json(failure).dump(), R"({"message":"at https://h/x now","reason":"BadInput"})");
  failure.message = "first \xff" + std::string(9000, 'x') + " last";
  const std::string message = Json::parse(Json(failure).dump())["message"];
  EXPECT_LE(message.size(), kMaxFailureMessageBytes);
  EXPECT_TRUE(message.starts_with("first ") && message.ends_with(" last"));
  EXPECT_EQ(describe({Reason::Signal, "why", 0, "p", "n"}),
            "rank 0 in pod p on node n: Signal: why");
}

TEST(Progress, SurvivesJson) {
  const Progress sent{{"lab", "job", "1-2", 3, "4-5"}, 2, Milestone::Failed, {{"call", 1.5}}, "r",
                      Failure{.message = "why"}};
  const auto received = Json(sent).get<Progress>();
  const auto members = [](const Progress& of) {
    return std::tie(of.caller, of.attempt, of.milestone, of.timings, of.report, of.failure);
  };
  EXPECT_TRUE(members(received) == members(sent));
  EXPECT_THROW(Json("Perhaps").get<Verdict>(), Error);
}

TEST(Credentials, DependOnEveryArgument) {
  const std::set<std::string> all = {job_token("k", "u"),       job_token("K", "u"),
                                     job_token("k", "U"),       attempt_key("k", "u", 1),
                                     attempt_key("K", "u", 1),  attempt_key("k", "1u", 1),
                                     attempt_key("k", "u", 11), pod_ticket("k", 1),
                                     pod_ticket("K", 1),        pod_ticket("k", 11)};
  EXPECT_EQ(all.size(), 10U);
}

}  // namespace
}  // namespace rankrun
