#include "operator/controller/controller.h"

#include <malloc.h>

#include <thread>

#include <nlohmann/json.hpp>

#include "common/api/worker.h"
#include "common/net/socket.h"
#include "operator/controller/certificate.h"
#include "operator/controller/names.h"
#include "operator/controller/spares.h"

namespace rankrun::controller {
namespace {

constexpr size_t kThreads = 8;
constexpr int kPassesInBurst = 32;  // Of one thread.

// A pass looks at all of a job's pods, so one for each change of a pod would grow with their
// square.
constexpr size_t kPodsPerRestMs = 50;

// Deadlines are on the wall clock, which may be set; the queue's timers are not.
constexpr kube::Delay kLongestSleep = std::chrono::minutes(10);

std::optional<kube::Delay> delay_until(std::optional<Time> time) {
  if (!time) return std::nullopt;
  return std::min(std::chrono::ceil<kube::Delay>(*time - now()), kLongestSleep);
}

// In the queue, a pool's key begins with this.
constexpr char kPoolMark = '@';

// Of the pool whose holder would have this key.
std::optional<std::string> pool_key_of(const std::string& job_key) {
  if (!job_key.ends_with(kHolderEnding)) return std::nullopt;
  return kPoolMark + job_key.substr(0, job_key.size() - kHolderEnding.size());
}

PodPointer as_lost(PodRecord pod) {
  pod.deleting = true;
  return std::make_shared<PodRecord>(std::move(pod));
}

}  // namespace

Controller::Controller(const kube::Client& client, Cluster& cluster, Metrics& metrics,
                       PodSettings settings, std::string installation_key)
    : client_(client),
      cluster_(cluster),
      metrics_(metrics),
      placement_timeout_(settings.placement_timeout),
      writer_(client, cluster, metrics, std::move(settings), installation_key),
      pools_(client, cluster, installation_key),
      installation_key_(std::move(installation_key)) {
  cluster_.jobs().listen([this](const JobPointer& record, bool) { job_changed(*record->job); });
  cluster_.pools().listen([this](const PoolPointer& pool, bool) {
    queue_.add(kPoolMark + kube::key_of(pool->name_space, pool->name));
  });
  cluster_.pods().listen([this](const PodPointer& pod, bool erased) { pod_changed(pod, erased); });
  metrics_.lead(&queue_);
}

Controller::~Controller() {
  cluster_.jobs().listen({});
  cluster_.pods().listen({});
  cluster_.pools().listen({});
  metrics_.lead(nullptr);
}

void Controller::run(const std::stop_token& stop) {
  std::vector<std::jthread> threads;
  while (threads.size() < kThreads) threads.emplace_back([&] { work(stop); });
}

void Controller::work(const std::stop_token& stop) {
  int passes = 0;
  while (const std::optional<std::string> key = queue_.take(stop)) {
    Stopwatch stopwatch;
    try {
      kube::Delay rest{};
      const std::optional<Time> next = reconcile(*key, rest);
      metrics_.reconciled("success", stopwatch.lap());
      std::this_thread::sleep_for(rest);
      queue_.done(*key, delay_until(next));
    } catch (const std::exception& error) {
      if (stop.stop_requested()) return;
      kube::log::warning("cannot reconcile", {{"job", *key}, {"error", error.what()}});
      queue_.failed(*key);
      metrics_.reconciled("error", stopwatch.lap());
    }
    // The allocator would keep all that a burst of work has needed.
    if (++passes >= kPassesInBurst && queue_.depth() == 0) {
      ::malloc_trim(0);
      passes = 0;
    }
  }
}

std::optional<Time> Controller::reconcile(const std::string& key, kube::Delay& rest) {
  if (const size_t slash = key.find('/'); key.starts_with(kPoolMark)) {
    return pools_.reconcile(key.substr(1, slash - 1), key.substr(slash + 1));
  }
  const JobPointer record = cluster_.jobs().find(key);
  const Pods orphans =
      cluster_.held_orphans(key, record && !record->deleting ? record->job->uid : "");
  writer_.release(key.substr(0, key.find('/')), kueue::release(orphans, "", true, now()));
  if (!record || !record->job->spec.pool.empty()) {
    forget(key);
    return std::nullopt;
  }
  const Job& job = *record->job;
  // The pods are read first, so that one which is erased meanwhile is either here or recalled.
  const Pods pods = cluster_.pods_of(job);
  Memory& memory = recall(key, *record);
  // Asking for the Secret again is harmless, except that a full quota refuses it.
  if (!pods.empty()) memory.secret_exists = true;
  Plan plan = plan_job(*record, pods, memory.notes, now(), placement_timeout_);
  if (plan.create.empty() && plan.remove.empty()) rest = kube::Delay(pods.size() / kPodsPerRestMs);
  if (!plan.create.empty()) certify(plan.status, job, installation_key_);

  if (plan.status != record->status) {
    if (!cluster_.store_status(client_, *record, plan.status)) {
      // Either this or the watch brings the newer job, and with it the next pass.
      kube::log::debug("the job changed under a pass", {{"job", key}});
      cluster_.fetch_job(client_, job.name_space, job.name);
      return std::nullopt;
    }
    memory.notes.status_written = now();
  }
  return carry_out(plan, *record, memory);
}

std::optional<Time> Controller::carry_out(const Plan& plan, const JobRecord& record,
                                          Memory& memory) {
  const Job& job = *record.job;
  if (plan.remove_job) {
    client_.remove(kRankJobs.path(job.name_space, job.name), job.uid);
    kube::log::info("deleted an expired job", {{"job", kube::key_of(job.name_space, job.name)}});
    return std::nullopt;
  }
  for (const std::string& address : plan.knock) net::knock(address, kPoolPort);
  writer_.remove(job, plan.remove);
  writer_.release(job.name_space, plan.release);
  // A PodGroup that is left over may keep a queue's resources. The job owns it, so it goes at last.
  if (plan.group.empty()) keep_pod_group(plan, job, memory);
  writer_.stop(job, plan.stop);

  if (plan.look_up) {
    const int index = pod_behind(plan.status, *plan.look_up);
    const int generation = generation_of(plan.status, index);
    if (!cluster_.fetch_pod(client_, job, generation, index)) {
      memory.notes.lost = as_lost(
          {.name = pod_name(job, generation, index), .generation = generation, .index = index});
      return now();
    }
  }
  if (!plan.create_spares.empty()) {
    memory.notes.spares_tried = now();
    if (const auto refusal = writer_.create(record, plan, plan.create_spares)) {
      cluster_.announce(job, {true, "SpareRefused", refusal->message});
    }
    return now();
  }
  if (!plan.create.empty()) {
    memory.notes.refusal = create_pods(plan, record, memory);
    if (memory.notes.refusal) {
      memory.notes.refusal->retry_at = now() + memory.refusals.next();
      return now();
    }
    memory.refusals.reset();
  }
  return plan.wake;
}

std::optional<Refusal> Controller::create_pods(const Plan& plan, const JobRecord& record,
                                               Memory& memory) {
  const Job& job = *record.job;
  if (!memory.has_asked_for_policy) writer_.create_network_policy(job);
  memory.has_asked_for_policy = true;
  if (!memory.secret_exists) {
    if (auto refusal = writer_.create_secret(job)) return refusal;
    memory.secret_exists = true;
  }
  if (auto refusal = keep_pod_group(plan, job, memory)) return refusal;
  return writer_.create(record, plan, plan.create);
}

std::optional<Refusal> Controller::keep_pod_group(const Plan& plan, const Job& job,
                                                  Memory& memory) {
  if (!job.spec.scheduling.scheduler || memory.pod_group == plan.group) return std::nullopt;
  std::optional<Refusal> refusal = writer_.keep_only_pod_group(job, plan.group);
  if (!refusal) memory.pod_group = plan.group;
  return refusal;
}

Controller::Memory& Controller::recall(const std::string& key, const JobRecord& record) {
  const std::scoped_lock lock(mutex_);
  Memory& memory = memories_[key];
  if (memory.job_uid != record.job->uid) memory = {.job_uid = record.job->uid};
  if (memory.attempt != record.status.attempt) {
    memory.attempt = record.status.attempt;
    memory.notes = {};
  }
  if (const auto erased = erased_.extract(key)) {
    for (const PodPointer& pod : erased.mapped()) {
      const PodPointer placed = as_placed(pod, record.status);
      if (!memory.notes.lost && pod->job_uid == memory.job_uid &&
          placed->index < pod_count(record.job->spec) &&
          placed->generation == generation_of(record.status, placed->index)) {
        memory.notes.lost = as_lost(*pod);
      }
    }
  }
  return memory;
}

void Controller::forget(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  memories_.erase(key);
  erased_.erase(key);
}

void Controller::job_changed(const Job& job) {
  const std::string key = kube::key_of(job.name_space, job.name);
  queue_.add(job.spec.pool.empty() ? key : kPoolMark + kube::key_of(job.name_space, job.spec.pool));
  if (const auto pool = pool_key_of(key)) queue_.add(*pool);
}

void Controller::pod_changed(const PodPointer& pod, bool erased) {
  if (pod->job_key.empty()) return;
  if (erased) {
    const std::scoped_lock lock(mutex_);
    erased_[pod->job_key].push_back(pod);
  }
  queue_.add(pod->job_key);
  if (const auto pool = pool_key_of(pod->job_key)) queue_.add(*pool);
}

}  // namespace rankrun::controller
