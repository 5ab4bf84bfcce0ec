#pragma once

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "operator/controller/plan.h"
#include "worker/coordinator/coordinator.h"

// One job's life with the real controller, answers and coordinator, and with a model of the rest:
// Kubernetes with a lagging cache, the network, storage, and a supervisor with one rank in each
// pod. A seed decides the order of all steps, and the faults.
namespace rankrun::controller {

class Simulation;
class SimulatedPod;

// A pod's connection to a coordinator.
struct Wire {
  int pod_index = 0;
  std::deque<worker::FromPod> up;
  std::deque<worker::ToPod> down;
  bool is_closed = false;
};

// The coordinator of one attempt, in its pod 0.
class Meeting final : public worker::coordinator::Effects {
 public:
  Meeting(const Spec& spec, int number)
      : attempt(number), coordinator(worker::coordinator::rules_of(spec), *this) {}

  void send(RankRange pods, const worker::ToPod& message) override;
  void tell_operator(Progress progress) override { untold.push_back(std::move(progress)); }
  void wait_for_cause(int /*group*/, std::chrono::milliseconds /*time*/) override {
    waits_for_cause = true;
  }

  const int attempt;
  worker::coordinator::Coordinator coordinator;
  std::map<int, std::shared_ptr<Wire>> wires;
  std::deque<Progress> untold;
  bool waits_for_cause = false;
};

class SimulatedPod {
 public:
  SimulatedPod(Simulation& world, PodRecord pod) : record(std::move(pod)), world_(world) {}

  void step();
  void tick();
  void exit(std::optional<Failure> failure);

  // False if no rank is running.
  bool crash_rank();

  PodRecord record;
  Time thaws;  // Until then it does nothing.
  std::unique_ptr<Meeting> meeting;

 private:
  void locate();
  void join(const Location& location);
  void work();
  void hear();
  void coordinate();
  void leave_attempt();
  Caller caller() const { return {.pod_index = record.index, .pod_uid = record.uid}; }

  Simulation& world_;
  std::shared_ptr<Wire> wire_;
  int attempt_ = 0;
  size_t stage_ = 0;
  bool is_waiting_ = false;
  bool has_lost_coordinator_ = false;
  int silent_ticks_ = 0;
};

// The outputs, and after them the report. Each is known by the attempt that wrote it.
struct SimulatedObject {
  int published = 0;
  std::set<int> staged;
};

class Simulation {
 public:
  explicit Simulation(unsigned seed);

  // Until the job has ended and every pod is still. Throws if a promise is broken on the way.
  void run();

  bool chance(double probability) { return std::bernoulli_distribution(probability)(random_); }

  // As the operator answers. Nothing comes while it is down.
  std::optional<Location> ask(const LocateRequest& request);
  std::optional<Verdict> ask(const Progress& progress);

  Meeting* meeting_at(const std::string& address);
  const Status& status() const { return job_.status; }

  Spec spec;
  Time now{std::chrono::hours(1000)};
  std::vector<SimulatedObject> objects;
  int counted_faults = 0;  // Those that may cost a restart of backoffLimit.
  std::set<int> crashed_ranks;

 private:
  void step();
  void tick();
  void strike();
  void reconcile();
  void store(const Status& status);
  void check_objects() const;
  const PodRecord* current_pod(int index) const;
  SimulatedPod& any_pod();

  std::mt19937 random_;
  JobRecord job_;
  int version_ = 0;
  std::list<SimulatedPod> pods_;  // All that were ever made.
  std::set<std::string> erased_;  // By name.

  JobRecord cached_job_;
  int cached_version_ = 0;
  Pods cached_pods_;
  Notes notes_;
  Time operator_returns_;
  int faults_left_ = 0;
};

}  // namespace rankrun::controller
