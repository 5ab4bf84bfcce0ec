#include "operator/controller/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <mutex>

#include "common/api/status.h"
#include "common/base/host.h"
#include "common/policy/deadlines.h"
#include "common/policy/goodput.h"
#include "common/policy/lifecycle.h"
#include "operator/controller/diagnosis.h"

namespace rankrun::controller {
namespace {

void count_wait(Census& census, const Status& status, Time now) {
  const Condition* ready = find_condition(status, "Ready");
  const auto wait = census.by_wait.find(ready != nullptr ? ready->reason : "");
  if (wait == census.by_wait.end()) return;
  const Time since = status.interruption_time.value_or(status.start_time.value_or(now));
  ++wait->second.jobs;
  wait->second.longest_seconds =
      std::max(wait->second.longest_seconds, Seconds(now - since).count());
}

}  // namespace

// Its series come and go with the jobs, so it is not in the registry.
prometheus::MetricFamily goodput_of(std::span<const JobPointer> jobs, Time now) {
  prometheus::MetricFamily family{"rankrun_job_goodput_ratio",
                                  "The share of a running job's time that is not lost.",
                                  prometheus::MetricType::Gauge};
  for (const JobPointer& record : jobs) {
    const Job& job = *record->job;
    if (!record->status.goodput || !policy::is_active(record->status) || !job.spec.holds.empty())
      continue;
    prometheus::ClientMetric& metric = family.metric.emplace_back();
    metric.label = {{"rankjob", job.name}, {"rankjob_namespace", job.name_space}};
    metric.gauge.value = policy::goodput_at(record->status, now);
  }
  return family;
}

Census take_census(std::span<const JobPointer> jobs, Time now) {
  using enum Phase;
  Census census{.running_ranks = {{DeviceKind::Cpu, 0}, {DeviceKind::Cuda, 0}}};
  for (const Phase phase : {Pending, Running, Restarting, Suspended, Succeeded, Failed}) {
    census.by_phase[phase] = 0;
  }
  for (const std::string_view reason : waits::kAll) census.by_wait[reason] = {};

  for (const JobPointer& record : jobs) {
    const Status& status = record->status;
    const Spec& spec = record->job->spec;
    ++census.by_phase[status.phase];
    if (policy::is_starting(status)) count_wait(census, status, now);
    if (status.phase == Running && spec.holds.empty()) {
      census.running_ranks[spec.device] += spec.ranks;
    }
    if (find_condition(status, "Stalled") != nullptr) ++census.stalled;
    if (!status.items || is_terminal(status.phase)) continue;
    census.items.total += status.items->total;
    census.items.succeeded += status.items->succeeded;
    census.items.failed += status.items->failed;
  }
  return census;
}

using prometheus::Counter;
using prometheus::Family;
using prometheus::Gauge;
using prometheus::Histogram;

struct Metrics::Families {
  prometheus::Registry registry;

  Family<Counter>& counters(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  }
  Family<Gauge>& gauges(const char* name, const char* help) {
    return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
  }
  Family<Histogram>& histograms(const char* name, const char* help) {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(registry);
  }

  const Histogram::BucketBoundaries any_time{0.01, 0.05, 0.1, 0.25, 0.5,  1,     2,    5,
                                             10,   30,   60,  300,  1800, 14400, 86400};

  Family<Gauge>& build = gauges("rankrun_build_info", "The operator's version.");
  Gauge& leader = gauges("rankrun_leader", "1 while this replica manages pods.").Add({});
  Family<Gauge>& jobs = gauges("rankrun_jobs", "Jobs by phase.");
  Family<Gauge>& waiting = gauges("rankrun_jobs_waiting", "Jobs whose ranks have not met.");
  Family<Gauge>& longest_wait =
      gauges("rankrun_longest_wait_seconds", "How long the first of those jobs has waited.");
  Gauge& stalled =
      gauges("rankrun_jobs_stalled", "Jobs whose ranks have long waited for one.").Add({});
  Family<Gauge>& ranks = gauges("rankrun_running_ranks", "Ranks of running jobs.");
  Family<Gauge>& pool_ranks =
      gauges("rankrun_pool_ranks",
             "Ranks of pools that are ready, that are busy, and that are waited for.");
  Family<Counter>& finished = counters("rankrun_jobs_finished_total", "Jobs that have ended.");
  Family<Counter>& restarts = counters("rankrun_restarts_total", "Attempts that another followed.");
  Family<Gauge>& items = gauges("rankrun_items", "Items of unfinished jobs, by state.");
  Family<Counter>& items_finished =
      counters("rankrun_items_finished_total", "Items that have ended.");
  Family<Counter>& bytes =
      counters("rankrun_storage_bytes_total", "Bytes that jobs have moved over S3 and HTTP.");
  Histogram& start =
      histograms("rankrun_job_start_seconds", "From a job's start until all of its ranks have met.")
          .Add({}, Histogram::BucketBoundaries{1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600});
  Histogram& recovery = histograms("rankrun_job_recovery_seconds",
                                   "From a running job's failure until its ranks have met again.")
                            .Add({}, any_time);
  Family<Histogram>& stage_family =
      histograms("rankrun_job_stage_seconds", "Each stage of a finished job, on its slowest rank.");
  std::map<std::string, Histogram*> stages;
  Family<Counter>& pods = counters("rankrun_pod_writes_total", "Pods created and deleted.");
  Family<Counter>& reconciles = counters("rankrun_reconciles_total", "Passes over a job.");
  Histogram& reconcile =
      histograms("rankrun_reconcile_seconds", "The length of a pass over a job.")
          .Add({}, Histogram::BucketBoundaries{0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10});
  Gauge& queue_depth = gauges("rankrun_queue_depth", "Jobs that wait for a pass.").Add({});
  Gauge& queue_wait =
      gauges("rankrun_queue_wait_seconds", "How long the first of those jobs has waited.").Add({});
  Family<Counter>& api = counters("rankrun_api_requests_total", "Requests to the API server.");
  Family<Counter>& workers = counters("rankrun_worker_requests_total", "Answers to workers.");

  std::mutex queue_mutex;
  const kube::WorkQueue* queue = nullptr;

  Counter& endings(Phase phase, std::string_view reason) {
    return finished.Add({{"result", std::string(name_of(phase))}, {"reason", std::string(reason)}});
  }
  Counter& restarts_for(std::string_view reason) {
    return restarts.Add({{"reason", std::string(reason)}});
  }

  void count_progress(const Status& before, const Status& after) {
    const ItemCounts earlier = before.items.value_or(ItemCounts{});
    const ItemCounts later = after.items.value_or(ItemCounts{});
    // A counter passes over a step back, such as the bytes take with a new attempt.
    const auto grow = [](Counter& counter, int64_t step) {
      counter.Increment(static_cast<double>(step));
    };
    grow(items_finished.Add({{"result", "Succeeded"}}), later.succeeded - earlier.succeeded);
    grow(items_finished.Add({{"result", "Failed"}}), later.failed - earlier.failed);
    grow(bytes.Add({{"direction", "read"}}), after.bytes.read - before.bytes.read);
    grow(bytes.Add({{"direction", "written"}}), after.bytes.written - before.bytes.written);
  }

  void count_restart(const Status& before, const Status& after) {
    const Condition* ready = find_condition(after, "Ready");
    if (after.pod_generation == before.pod_generation) {
      if (after.failure) restarts_for(name_of(after.failure->reason)).Increment();
    } else if (ready != nullptr && ready->reason == waits::kPartlyPlaced) {
      restarts_for(waits::kPartlyPlaced).Increment();
    }
  }

  void count_ending(const Status& status) {
    const bool failed = status.phase == Phase::Failed && status.failure;
    endings(status.phase, failed ? name_of(status.failure->reason) : "Completed").Increment();
    for (const auto& [stage, seconds] : status.timings) {
      if (stages.contains(stage)) stages.at(stage)->Observe(seconds);
    }
  }

  void show(std::span<const PoolPointer> pools) {
    for (const DeviceKind device : {DeviceKind::Cpu, DeviceKind::Cuda}) {
      for (const auto& [state, count] : {std::pair("Ready", &PoolStatus::ready),
                                         {"Busy", &PoolStatus::busy},
                                         {"Waiting", &PoolStatus::waiting}}) {
        double sum = 0;
        for (const PoolPointer& pool : pools) {
          if (pool->spec.device == device) sum += pool->status.*count;
        }
        pool_ranks.Add({{"device", std::string(name_of(device))}, {"state", state}}).Set(sum);
      }
    }
  }

  void show(const Census& census) {
    for (const auto& [phase, count] : census.by_phase) {
      jobs.Add({{"phase", std::string(name_of(phase))}}).Set(count);
    }
    for (const auto& [reason, wait] : census.by_wait) {
      waiting.Add({{"reason", std::string(reason)}}).Set(wait.jobs);
      longest_wait.Add({{"reason", std::string(reason)}}).Set(wait.longest_seconds);
    }
    for (const auto& [device, count] : census.running_ranks) {
      ranks.Add({{"device", std::string(name_of(device))}}).Set(static_cast<double>(count));
    }
    stalled.Set(census.stalled);
    const auto [total, succeeded, failed] = census.items;
    items.Add({{"state", "Left"}}).Set(static_cast<double>(total - succeeded - failed));
    items.Add({{"state", "Succeeded"}}).Set(static_cast<double>(succeeded));
    items.Add({{"state", "Failed"}}).Set(static_cast<double>(failed));
  }
};

// Each series starts at zero, or Prometheus would miss its first increase.
Metrics::Metrics() : families_(std::make_unique<Families>()) {
  Families& all = *families_;
  all.build.Add({{"version", std::string(version())}}).Set(1);
  all.endings(Phase::Succeeded, "Completed");
  all.restarts_for(waits::kPartlyPlaced);
  for (const Reason reason : all_reasons()) {
    all.endings(Phase::Failed, name_of(reason));
    if (is_retryable(reason)) all.restarts_for(name_of(reason));
  }
  for (const char* stage : kTimedStages) {
    all.stages[stage] = &all.stage_family.Add({{"stage", stage}}, all.any_time);
  }
  all.count_progress({}, {});
  for (const char* result : {"success", "error"}) all.reconciles.Add({{"result", result}});
  for (const char* action : {"create", "delete"}) all.pods.Add({{"action", action}});
}

Metrics::~Metrics() = default;

void Metrics::status_changed(const Status& before, const Status& after) {
  families_->count_progress(before, after);
  if (after.attempt != before.attempt) families_->count_restart(before, after);
  if (after.phase == before.phase) return;
  if (after.phase == Phase::Running && before.interruption_time) {
    families_->recovery.Observe(std::max(0.0, Seconds(now() - *before.interruption_time).count()));
  }
  if (!before.timings.contains("start") && after.timings.contains("start")) {
    families_->start.Observe(after.timings.at("start"));
  }
  if (is_terminal(after.phase)) families_->count_ending(after);
}

void Metrics::reconciled(std::string_view result, double seconds) {
  families_->reconciles.Add({{"result", std::string(result)}}).Increment();
  families_->reconcile.Observe(seconds);
}

void Metrics::pod_written(std::string_view action) {
  families_->pods.Add({{"action", std::string(action)}}).Increment();
}

void Metrics::api_responded(std::string_view method, int code) {
  families_->api.Add({{"method", std::string(method)}, {"code", std::to_string(code)}}).Increment();
}

void Metrics::worker_answered(std::string_view request, Verdict verdict) {
  const char* name = verdict == Verdict::Proceed ? "Proceed"
                     : verdict == Verdict::Wait  ? "Wait"
                                                 : "Stop";
  families_->workers.Add({{"request", std::string(request)}, {"verdict", name}}).Increment();
}

void Metrics::lead(const kube::WorkQueue* queue) {
  const std::scoped_lock lock(families_->queue_mutex);
  families_->queue = queue;
}

std::string Metrics::render(std::span<const JobPointer> jobs, std::span<const PoolPointer> pools) {
  Families& all = *families_;
  all.show(take_census(jobs, now()));
  all.show(pools);
  const std::scoped_lock lock(all.queue_mutex);
  const bool leads = all.queue != nullptr;
  all.leader.Set(leads ? 1 : 0);
  all.queue_depth.Set(leads ? static_cast<double>(all.queue->depth()) : 0);
  all.queue_wait.Set(leads ? Seconds(all.queue->longest_wait()).count() : 0);
  std::vector<prometheus::MetricFamily> families = all.registry.Collect();
  families.push_back(goodput_of(jobs, now()));
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace rankrun::controller
