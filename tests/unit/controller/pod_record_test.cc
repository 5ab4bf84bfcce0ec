#include "operator/controller/pod_record.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace rankrun::controller {
namespace {

using testing::HasSubstr;

PodRecord pod_in(const char* status, const char* node = "node") {
  return read_pod({{"metadata", {{"name", "pod"}}},
                   {"spec", {{"nodeName", node}}},
                   {"status", Json::parse(status)}});
}

TEST(ReadPod, OnlyTheWorkerDecidesHowAPodEnded) {
  const PodRecord sidecar_died = pod_in(R"({"containerStatuses": [
    {"name": "side", "state": {"terminated": {"exitCode": 1}}},
    {"name": "worker", "state": {"running": {}}}]})");
  EXPECT_FALSE(sidecar_died.failure || sidecar_died.finished);

  const PodRecord sidecar_lives = pod_in(R"({"phase": "Running", "containerStatuses": [
    {"name": "side", "state": {"running": {}}},
    {"name": "worker", "state": {"terminated": {"exitCode": 3}}}]})");
  EXPECT_EQ(sidecar_lives.failure->exit_code, 3);
  EXPECT_FALSE(sidecar_lives.finished);

  const PodRecord done = pod_in(R"({"phase": "Failed", "containerStatuses": [
    {"name": "side", "state": {"terminated": {"exitCode": 1}}},
    {"name": "worker", "state": {"terminated": {"exitCode": 0}}}]})");
  EXPECT_TRUE(done.exited_well && !done.failure);
}

TEST(ReadPod, ADisruptionExplainsTheWorkersExit) {
  const PodRecord pod = pod_in(R"({
    "conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "Preempted"}],
    "containerStatuses": [{"name": "worker", "state": {"terminated": {"exitCode": 143}}}]})");
  EXPECT_EQ(pod.failure->reason, Reason::Disruption);
  EXPECT_THAT(pod.failure->message, HasSubstr("Preempted"));
}

TEST(ReadPod, ADisruptionThatIsOnlyAnnouncedIsNoFailure) {
  EXPECT_FALSE(
      pod_in(R"({"conditions": [{"type": "DisruptionTarget", "status": "True"}]})").failure);
}

TEST(ReadPod, AFailedInitContainerIsNamed) {
  const PodRecord pod = pod_in(R"({"phase": "Failed", "initContainerStatuses": [
    {"name": "prepare", "state": {"terminated": {"exitCode": 2}}}]})");
  EXPECT_THAT(pod.failure->message, HasSubstr("container prepare exited with code 2"));
}

TEST(ReadPod, AMessageThatIsNotAFailureIsQuoted) {
  const PodRecord pod = pod_in(R"({"containerStatuses": [{"name": "worker", "state":
    {"terminated": {"exitCode": 128, "reason": "StartError", "message": "no such file"}}}]})");
  EXPECT_THAT(pod.failure->message, HasSubstr("StartError: no such file"));
}

TEST(ReadPod, FindsTheObstacle) {
  EXPECT_EQ(pod_in("{}", "").obstacle, Obstacle::Scheduling);
  EXPECT_EQ(pod_in(R"({"conditions": [{"type": "PodScheduled", "reason": "SchedulingGated"}]})", "")
                .obstacle,
            Obstacle::Gated);
  EXPECT_EQ(pod_in("{}").obstacle, Obstacle::Starting);
  EXPECT_EQ(pod_in(R"({"initContainerStatuses": [
    {"name": "prepare", "state": {"waiting": {"reason": "ImagePullBackOff"}}}]})")
                .obstacle,
            Obstacle::ImagePull);
  EXPECT_EQ(pod_in(R"({"containerStatuses": [
    {"name": "worker", "state": {"waiting": {"reason": "CreateContainerConfigError"}}}]})")
                .obstacle,
            Obstacle::Config);
}

}  // namespace
}  // namespace rankrun::controller
