#include "tests/unit/controller/simulation.h"

#include <algorithm>

#include "operator/controller/worker_service.h"

namespace rankrun::controller {
namespace {

using namespace std::chrono_literals;

constexpr int kStepsInASecond = 150;

void require(bool holds, std::string_view promise) {
  if (!holds) throw Error(Reason::SystemError, "broken: {}", promise);
}

}  // namespace

Simulation::Simulation(unsigned seed) : random_(seed) {
  spec = {.ranks = static_cast<int>(1 + random_() % 4),
          .backoff_limit = static_cast<int>(random_() % 5)};
  faults_left_ = static_cast<int>(random_() % 5);
  objects.resize(spec.ranks + 1);
  job_.job = std::make_shared<Job>(Job{.name = "job", .spec = spec});
  cached_job_ = job_;
}

void Simulation::run() {
  const auto is_still = [](const SimulatedPod& pod) { return pod.record.finished; };
  for (const Time end = now + 20min;
       !is_terminal(status().phase) || !std::ranges::all_of(pods_, is_still); tick()) {
    require(now < end, "the job ends");
    for (int count = 0; count < kStepsInASecond; ++count) step();
  }
}

void Simulation::step() {
  if (pods_.empty() || chance(0.05)) return reconcile();
  if (faults_left_ > 0 && chance(0.02)) return strike();
  SimulatedPod& pod = any_pod();
  pod.step();
  check_objects();
}

void Simulation::tick() {
  now += 1s;
  for (SimulatedPod& pod : pods_) pod.tick();
}

SimulatedPod& Simulation::any_pod() {
  std::vector<SimulatedPod*> running{&pods_.back()};
  for (SimulatedPod& pod : pods_) {
    if (!pod.record.finished) running.push_back(&pod);
  }
  return *running[random_() % running.size()];
}

void Simulation::strike() {
  --faults_left_;
  SimulatedPod& pod = any_pod();
  PodRecord& record = pod.record;
  const int kind = static_cast<int>(random_() % 6);
  const auto pause = std::chrono::seconds(random_() % 90);
  if (kind == 0) {
    operator_returns_ = now + pause;
    notes_ = {};
    return;
  }
  if (record.finished || record.deleting) return;
  counted_faults += kind == 1 ? 0 : 1;
  if (kind == 1) record.failure = std::make_shared<Failure>(Reason::Disruption);
  if (kind <= 2) record.deleting = true;
  if (kind == 3) pod.exit(Failure{.reason = Reason::PodLost, .pod = record.name});
  if (kind == 4) pod.thaws = now + pause;
  if (kind == 5 && pod.crash_rank()) crashed_ranks.insert(record.index);
}

// As Controller::reconcile does it. The two caches lag on their own.
void Simulation::reconcile() {
  if (now < operator_returns_) return;
  if (chance(0.5)) {
    if (cached_job_.status.attempt != status().attempt) notes_ = {};
    cached_job_ = job_;
    cached_version_ = version_;
  }
  if (chance(0.5)) {
    cached_pods_.clear();
    for (const SimulatedPod& pod : pods_) {
      if (erased_.contains(pod.record.name)) continue;
      cached_pods_.push_back(std::make_shared<PodRecord>(pod.record));
      const bool is_replaced = pod.record.generation < generation_of(status(), pod.record.index);
      if (pod.record.deleting && pod.record.finished && is_replaced)
        erased_.insert(pod.record.name);
    }
  }
  const Plan plan = plan_job(cached_job_, cached_pods_, notes_, now);
  if (plan.status != cached_job_.status) {
    if (cached_version_ != version_) return;
    store(plan.status);
    if (chance(0.1)) return;  // The operator dies between two requests.
  }
  for (SimulatedPod& pod : pods_) {
    pod.record.deleting |= std::ranges::contains(plan.remove, pod.record.uid, &PodRecord::uid);
  }
  for (const int index : plan.create) {
    const int generation = generation_of(plan.status, index);
    const std::string name = fmt::format("{}-{}", index, generation);
    const auto is_it = [&](const SimulatedPod& pod) { return pod.record.name == name; };
    if (erased_.erase(name) == 0 && std::ranges::any_of(pods_, is_it)) continue;
    for (SimulatedPod& pod : pods_) {
      if (is_it(pod)) erased_.insert(pod.record.name += " (erased)");
    }
    pods_.emplace_back(*this, PodRecord{.name = name,
                                        .uid = std::to_string(pods_.size()),
                                        .generation = generation,
                                        .index = index});
  }
}

void Simulation::store(const Status& next) {
  if (next == status()) return;
  const bool has_ended = is_terminal(status().phase);
  require(!has_ended || (next.phase == status().phase && next.attempt == status().attempt),
          "a terminal phase is final");
  require(next.attempt >= status().attempt && next.failures >= status().failures,
          "counts only grow");
  require(next.failures <= counted_faults, "a fault counts once, and a disruption not at all");
  require(!next.failure || !next.failure->rank || crashed_ranks.contains(*next.failure->rank),
          "no bystander is blamed");
  job_.status = next;
  ++version_;
}

void Simulation::check_objects() const {
  const auto all_are_of = [&](int attempt) {
    return std::ranges::count(objects, attempt, &SimulatedObject::published) == std::ssize(objects);
  };
  const int reported = objects.back().published;
  require(reported < 0 || all_are_of(reported), "a report describes the outputs beside it");
  require(status().phase != Phase::Succeeded || all_are_of(status().attempt),
          "a complete job has the outputs of its last attempt");
}

const PodRecord* Simulation::current_pod(int index) const {
  for (const SimulatedPod& pod : pods_) {
    const bool is_current = pod.record.generation == generation_of(status(), index);
    if (pod.record.index == index && is_current) return &pod.record;
  }
  return nullptr;
}

std::optional<Location> Simulation::ask(const LocateRequest& request) {
  if (now < operator_returns_) return std::nullopt;
  Status next = status();
  const Location location =
      answer_pod(next, spec, current_pod(request.caller.pod_index), request, "key", now);
  store(next);
  return chance(0.1) ? std::nullopt : std::optional(location);
}

std::optional<Verdict> Simulation::ask(const Progress& progress) {
  if (now < operator_returns_) return std::nullopt;
  Status next = status();
  const Verdict verdict =
      answer_pod(next, spec, current_pod(progress.caller.pod_index), progress, now);
  store(next);
  return chance(0.1) ? std::nullopt : std::optional(verdict);
}

Meeting* Simulation::meeting_at(const std::string& address) {
  for (SimulatedPod& pod : pods_) {
    if (pod.record.uid == address && pod.thaws <= now) return pod.meeting.get();
  }
  return nullptr;
}

}  // namespace rankrun::controller
