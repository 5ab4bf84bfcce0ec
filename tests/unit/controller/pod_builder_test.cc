#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "operator/controller/names.h"
#include "operator/controller/pod_builder.h"
#include "operator/controller/pod_record.h"
#include "operator/controller/run.h"

namespace rankrun::controller {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Json merged(const char* base, const char* overlay) {
  Json pod = Json::parse(base);
  merge_template(pod, Json::parse(overlay));
  return pod;
}

Json pod_with(const std::string& overlay) {
  const Job job{.name = "job", .name_space = "ns", .uid = "uid", .spec = {.pod_template = overlay}};
  return build_pod(job, {.generation = 3},
                   {.images = {.pattern = "{variant}"}, .operator_address = "operator:1"});
}

TEST(RenumberPod, GivesWhatBuildingItWould) {
  const Job job{.name = "job",
                .name_space = "ns",
                .uid = "uid",
                .spec = {.ranks = 9,
                         .ranks_per_pod = 2,
                         .device = DeviceKind::Cuda,
                         .scheduling = {.topology = Topology{"rack", true}},
                         .pod_template = R"({"spec": {"containers": [
                             {"name": "sidecar"}, {"name": "worker", "image": "own"}]}})"}};
  const PodSettings settings{.images = {.pattern = "{variant}"}};
  for (const kueue::Labels& queue : {kueue::Labels{}, {{kueue::kQueueLabel, "queue"}}}) {
    Json pod = build_pod(job, {1, 0, "group", queue}, settings);
    renumber_pod(pod, job, 2, 3);
    EXPECT_EQ(pod, build_pod(job, {2, 3, "group", queue}, settings));
  }
}

TEST(MergeTemplate, FollowsTheRuleOfEachField) {
  const std::vector<std::array<const char*, 3>> cases = {
      {R"({"a": {"b": 1, "c": 2}})", R"({"a": {"b": null, "d": 3}})", R"({"a": {"c": 2, "d": 3}})"},
      {R"({"args": ["a", "b"]})", R"({"args": ["c"]})", R"({"args": ["c"]})"},
      {R"({"containers": [{"name": "w", "image": "i"}]})",
       R"({"containers": [{"name": "s"}, {"name": "w", "tty": true}]})",
       R"({"containers": [{"name": "w", "image": "i", "tty": true}, {"name": "s"}]})"},
      {R"({"env": [{"name": "A", "value": "1"}, {"name": "B"}]})",
       R"({"env": [{"name": "A", "valueFrom": {}}]})",
       R"({"env": [{"name": "A", "valueFrom": {}}, {"name": "B"}]})"},
      {R"({"volumes": [{"name": "v", "emptyDir": {"medium": "Memory"}}]})",
       R"({"volumes": [{"name": "v", "emptyDir": {"sizeLimit": "1Gi"}}]})",
       R"({"volumes": [{"name": "v", "emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}}]})"},
      {R"({"volumes": [{"name": "v", "emptyDir": {}}]})",
       R"({"volumes": [{"name": "v", "nfs": {}}]})", R"({"volumes": [{"name": "v", "nfs": {}}]})"},
      {R"({"volumeMounts": [{"name": "a", "mountPath": "/tmp", "readOnly": true}]})",
       R"({"volumeMounts": [{"name": "b", "mountPath": "/tmp"}]})",
       R"({"volumeMounts": [{"name": "b", "mountPath": "/tmp"}]})"},
  };
  for (const auto& [base, overlay, result] : cases) {
    EXPECT_EQ(merged(base, overlay), Json::parse(result));
  }
}

TEST(BuildPod, ACheckpointMustOutlastThePod) {
  const auto build = [](const char* uri) {
    Job job{.name = "job", .spec = {.checkpoint = Checkpointing{uri}}};
    job.spec.pod_template = R"({"spec": {"volumes": [{"name": "v", "nfs": {}}], "containers": [
        {"name": "worker", "volumeMounts": [{"name": "v", "mountPath": "/a b"}]}]}})";
    build_pod(job, {}, {.images = {.pattern = "{variant}"}});
  };
  for (const char* uri : {"s3://b/c/", "/a b/c/", "file:///a%20b/c/", "FILE://localhost/a%20b/"}) {
    EXPECT_NO_THROW(build(uri)) << uri;
  }
  for (const char* uri : {"/tmp/c/", "/a%20b/c/", "file:///a%20b/../c/"}) {
    EXPECT_THAT([&] { build(uri); }, ThrowsMessage<Error>(HasSubstr("outlasts the pods"))) << uri;
  }
}

TEST(MergeTemplate, NamesTheFieldThatDoesNotFit) {
  for (const auto& [overlay, message] :
       {std::pair(R"({"spec": []})", "podTemplate.spec must be a mapping"),
        std::pair(R"({"spec": {"containers": [{"image": "i"}]}})",
                  "podTemplate.spec.containers[0] needs a name"),
        std::pair(R"({"spec": {"containers": [{"name": "worker", "env": {"A": "1"}}]}})",
                  "podTemplate.spec.containers[0].env must be a list")}) {
    EXPECT_THAT([&] { pod_with(overlay); }, ThrowsMessage<Error>(HasSubstr(message)));
  }
}

TEST(BuildPod, ATemplateCannotChangeWhoThePodIs) {
  EXPECT_EQ(pod_with(R"({
    "metadata": {"name": "x", "namespace": "x", "generateName": "x", "ownerReferences": [],
                 "labels": {"rankrun.dev/job": "x", "rankrun.dev/pod-index": "7"}},
    "spec": {"restartPolicy": "Always", "containers": [{"name": "worker", "env": [
      {"name": "RANKRUN_TOKEN", "value": "x"}, {"name": "RANKRUN_POD_INDEX", "value": "7"}]}]}})"),
            pod_with(""));
}

TEST(BuildPod, ATemplatesVariablesFollowOursAndSoCanReferToThem) {
  const Json pod =
      pod_with(R"({"spec": {"containers": [{"name": "worker", "env": [{"name": "A"}]}]}})");
  EXPECT_EQ(pod["spec"]["containers"][0]["env"].back()["name"], "A");
}

TEST(BuildPod, GivesAWritableHomeUnlessTheImageHasItsOwnUser) {
  for (const auto& [spec, variable] : {
           std::pair(R"({})", "HOME"),
           std::pair(R"({"securityContext": {"runAsUser": 7}})", "HOME"),
           std::pair(R"({"containers": [{"name": "worker", "image": "own"}]})", "HOME"),
           std::pair(R"({"containers": [{"name": "worker", "image": "own"}],
                         "securityContext": {"runAsUser": null}})",
                     "XDG_CACHE_HOME"),
           std::pair(R"({"containers": [{"name": "worker", "image": "own",
                                         "securityContext": {"runAsUser": 7}}]})",
                     "XDG_CACHE_HOME"),
       }) {
    const Json pod = pod_with(fmt::format(R"({{"spec": {}}})", spec));
    std::vector<std::string> homes;
    for (const Json& entry : pod["spec"]["containers"][0]["env"]) {
      if (const std::string name = entry["name"]; name.ends_with("HOME")) homes.push_back(name);
    }
    EXPECT_THAT(homes, testing::ElementsAre(variable)) << spec;
  }
}

TEST(BuildPod, IsReadBackAsItsJobs) {
  const PodRecord pod = read_pod(pod_with(""));
  EXPECT_EQ(std::tie(pod.job_key, pod.job_uid, pod.generation, pod.index),
            std::tuple("ns/job", "uid", 3, 0));
}

TEST(PodName, IsAHostNameThatFollowsTheUid) {
  const std::string name = "a.b" + std::string(60, 'c');
  const std::string longest = pod_name({.name = name, .uid = "1"}, INT32_MAX, 4095);
  EXPECT_THAT(longest, testing::MatchesRegex("[-a-z0-9]{63}"));
  EXPECT_NE(longest, pod_name({.name = name, .uid = "2"}, INT32_MAX, 4095));
}

TEST(AdvertisedAddress, GetsTheDefaultPortIfItHasNone) {
  for (const auto& [given, whole] :
       {std::pair("host", "host:81"), std::pair("host:80", "host:80"), std::pair("::1", "[::1]:81"),
        std::pair("[::1]", "[::1]:81"), std::pair("[::1]:5", "[::1]:5")}) {
    EXPECT_EQ(with_default_port(given, 81), whole);
  }
  for (const char* bad : {"host:", "host:99999", "http://host", "host/path"}) {
    EXPECT_THROW(with_default_port(bad, 81), Error) << bad;
  }
}

}  // namespace
}  // namespace rankrun::controller
