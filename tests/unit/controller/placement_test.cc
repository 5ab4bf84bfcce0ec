#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "common/policy/restarts.h"
#include "operator/controller/names.h"
#include "operator/controller/pod_builder.h"
#include "tests/unit/controller/plan_fixture.h"

namespace rankrun::controller {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

constexpr const char* kMust = "requiredDuringSchedulingIgnoredDuringExecution";
constexpr const char* kShould = "preferredDuringSchedulingIgnoredDuringExecution";

// The last and smaller pod of three.
class PlacedPodTest : public testing::Test {
 protected:
  Json pod() const { return build_pod(job_, place_, settings_); }
  Json resources() const { return pod()["spec"]["containers"][0]["resources"]; }
  void queue() { place_.kueue_labels = {{kueue::kQueueLabel, "team"}}; }
  void expect_refusal(const char* words) const {
    EXPECT_THAT([&] { pod(); }, ThrowsMessage<Error>(HasSubstr(words)));
  }

  Job job_{.name = "job", .spec = {.ranks = 5, .ranks_per_pod = 2, .device = DeviceKind::Cuda}};
  Spec& spec_ = job_.spec;
  PodPlace place_{.index = 2, .group = "group"};
  PodSettings settings_{.images = {.pattern = "{variant}"}};
  const Json peers_ = {{"topologyKey", "rack"},
                       {"labelSelector", {{"matchLabels", {{kTopologyGroupLabel, "group"}}}}}};
};

TEST_F(PlacedPodTest, ARequiredTopologySelectsThePodItselfAndMakesNoGang) {
  spec_.scheduling.topology = {"rack", true};
  EXPECT_EQ(pod()["spec"]["affinity"], Json({{"podAffinity", {{kMust, Json::array({peers_})}}}}));
  EXPECT_EQ(pod()["metadata"]["labels"][kTopologyGroupLabel], "group");
  EXPECT_FALSE(pod()["metadata"]["labels"].contains(kPodGroupLabel));
}

TEST_F(PlacedPodTest, APreferredTopologyAddsToTheDefaultsAffinity) {
  const Json own = {{"nodeAffinity", {{kShould, {"a"}}}},
                    {"podAffinity", {{kMust, {"b"}}, {kShould, {"c"}}}}};
  settings_.default_template = Json({{"spec", {{"affinity", own}}}}).dump();
  spec_.scheduling.topology = {"rack", false};
  Json wanted = own;
  wanted["podAffinity"][kShould].push_back({{"weight", 100}, {"podAffinityTerm", peers_}});
  wanted["nodeAffinity"][kShould].push_back(Json::parse(R"({"weight": 100,
      "preference": {"matchExpressions": [{"key": "rack", "operator": "Exists"}]}})"));
  EXPECT_EQ(pod()["spec"]["affinity"], wanted);
}

TEST_F(PlacedPodTest, ATemplateMayRequireOnlyPeersThatThePodIsOneOf) {
  spec_.scheduling.topology = {"rack", true};
  const auto rule = [](const char* key, const char* test) {
    const Json one = {{"key", key}, {"operator", test}, {"values", {"job"}}};
    return Json{{"matchExpressions", Json::array({one})}};
  };
  const std::vector<std::pair<Json, bool>> cases = {{{{"matchLabels", {{kJobLabel, "job"}}}}, true},
                                                    {{{"matchLabels", {{"app", "db"}}}}, false},
                                                    {rule(kJobLabel, "In"), true},
                                                    {rule(kJobLabel, "NotIn"), false},
                                                    {rule("app", "DoesNotExist"), true},
                                                    {rule("app", "Exists"), false}};
  for (const auto& [selector, is_own] : cases) {
    SCOPED_TRACE(selector.dump());
    const Json term = {{"topologyKey", "zone"}, {"labelSelector", selector}};
    Json overlay;
    overlay["spec"]["affinity"]["podAffinity"][kMust].push_back(term);
    spec_.pod_template = overlay.dump();
    if (is_own) {
      EXPECT_EQ(pod()["spec"]["affinity"]["podAffinity"][kMust], Json::array({term, peers_}));
    } else {
      expect_refusal("a podAffinity to other pods");
    }
  }
  spec_.pod_template = R"({"spec": {"affinity": []}})";
  expect_refusal("podTemplate.spec.affinity must be a mapping");
}

TEST_F(PlacedPodTest, KueueIsAskedForOneDomainForPodsOfOneSize) {
  queue();
  EXPECT_EQ(resources()["limits"][kGpuResource], 1);
  for (const std::string kind : {"required", "preferred"}) {
    spec_.scheduling.topology = {"rack", kind == "required"};
    EXPECT_EQ(pod()["metadata"]["annotations"]["kueue.x-k8s.io/podset-" + kind + "-topology"],
              "rack");
    EXPECT_FALSE(pod()["spec"].contains("affinity"));
    EXPECT_EQ(resources()["limits"][kGpuResource], 2);
  }
}

TEST_F(PlacedPodTest, AnAnnotationForKueueMustAgreeWithTheTopology) {
  queue();
  settings_.default_template =
      R"({"metadata": {"annotations": {"kueue.x-k8s.io/podset-required-topology": "rack"}}})";
  const Json plain = pod()["metadata"];
  spec_.scheduling.topology = {"rack", true};
  EXPECT_EQ(pod()["metadata"], plain);
  for (const Topology& other : {Topology{"zone", true}, Topology{"rack", false}}) {
    spec_.scheduling.topology = other;
    expect_refusal("differs from the annotation kueue.x-k8s.io/podset-required-topology");
  }
}

TEST_F(PlacedPodTest, ClaimedGpusAreKeptTogetherByAffinityUnderKueueToo) {
  queue();
  spec_.gpu.claim_template = "two";
  spec_.scheduling.topology = {"rack", true};
  EXPECT_EQ(pod()["spec"]["affinity"]["podAffinity"][kMust], Json::array({peers_}));
  EXPECT_FALSE(
      pod()["metadata"]["annotations"].contains("kueue.x-k8s.io/podset-required-topology"));
}

TEST_F(PlacedPodTest, AnotherResourceIsRequestedToleratedAndCountedForTheGang) {
  spec_.gpu.resource = "a.b/mig";
  EXPECT_EQ(resources(), Json::parse(R"({"limits": {"a.b/mig": 1}})"));
  EXPECT_EQ(pod()["spec"]["tolerations"], Json::parse(R"([
      {"key": "nvidia.com/gpu", "operator": "Exists"}, {"key": "a.b/mig", "operator": "Exists"}])"));
  place_.index = 3;  // A spare.
  EXPECT_EQ(resources()["limits"]["a.b/mig"], 2);
  spec_.scheduling.scheduler = GangScheduler::Volcano;
  EXPECT_EQ(build_pod_group(job_, "group", settings_)["spec"]["minResources"],
            Json::parse(R"({"a.b/mig": "5"})"));
}

TEST_F(PlacedPodTest, AClaimJoinsTheTemplatesOwnAndNoGpuIsRequested) {
  spec_.gpu.claim_template = "two";
  spec_.pod_template = R"({"spec": {"resourceClaims": [{"name": "nic"}],
      "containers": [{"name": "worker", "resources": {"claims": [{"name": "nic"}]}}]}})";
  EXPECT_EQ(resources(), Json::parse(R"({"claims": [{"name": "nic"}, {"name": "rankrun-gpu"}]})"));
  EXPECT_EQ(pod()["spec"]["resourceClaims"], Json::parse(R"([{"name": "nic"},
      {"name": "rankrun-gpu", "resourceClaimTemplateName": "two"}])"));
  EXPECT_EQ(pod()["spec"]["tolerations"][0]["key"], kGpuResource);
}

class DomainTest : public PlanTest {
 protected:
  DomainTest() {
    spec_.backoff_limit = 3;
    spec_.scheduling.topology = {"rack", true};
    placement_timeout_ = 600s;
  }

  void leave_without_node(int index) {
    pods_[index] = {.generation = generation_of(status_, index),
                    .index = index,
                    .obstacle = Obstacle::Unschedulable,
                    .obstacle_message = "No room."};
  }
};

TEST_F(DomainTest, AReplacementJoinsTheSurvivorsUntilTheTimeoutEvenInAGang) {
  spec_.scheduling.scheduler = GangScheduler::Volcano;
  run();
  const std::string group = pass().group;
  pods_[1].deleting = true;
  const Plan replacing = pass();
  EXPECT_THAT(replacing.create, ElementsAre(1));
  EXPECT_EQ(replacing.group, group);

  leave_without_node(1);
  EXPECT_THAT(removed(), IsEmpty());
  EXPECT_EQ(ready().message, "No room. All pods need nodes with one value of the label rack.");
  now_ += 600s;
  EXPECT_EQ(removed().size(), 3);
  EXPECT_NE(pass().group, group);
}

TEST_F(DomainTest, WithNoSurvivorTheNewPodsAreFreeOfTheOldOnes) {
  run();
  const std::string group = pass().group;
  EXPECT_THAT(group, testing::StartsWith("job-"));
  for (PodRecord& pod : pods_) pod.node_lost = true;
  const Plan plan = pass();
  EXPECT_THAT(plan.create, ElementsAre(0, 1, 2));
  EXPECT_EQ(plan.remove.size(), 3);
  EXPECT_NE(plan.group, group);
  EXPECT_EQ(pass().group, plan.group);
  EXPECT_EQ(status_.attempt, 2);
}

TEST_F(DomainTest, AJobTriesAnotherDomainBeforeABadGpuFailsIt) {
  run();
  policy::leave_gpus(status_, spec_, {{1, "bad"}}, false, {Reason::DeviceError, "it burns"}, now_);
  for (const Phase phase : {Phase::Restarting, Phase::Failed}) {
    leave_without_node(1);
    pass();
    now_ += 600s;
    pass();
    EXPECT_EQ(status_.phase, phase);
    now_ += 60s;
  }
  EXPECT_EQ(status_.failure->reason, Reason::DeviceError);
}

TEST_F(DomainTest, AWaitNamesTheClaimTemplate) {
  spec_.gpu.claim_template = "two";
  make_pods();
  pods_[0] = {.obstacle = Obstacle::Scheduling};
  pass();
  EXPECT_THAT(ready().message, HasSubstr("may lack the ResourceClaimTemplate two"));
  leave_without_node(0);
  pass();
  EXPECT_THAT(ready().message,
              HasSubstr("No room. The GPUs are those of the ResourceClaimTemplate two"));
}

}  // namespace
}  // namespace rankrun::controller
