#include "operator/controller/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "operator/base/version.h"

namespace rankrun::controller {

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
  Histogram& histogram(const char* name, const char* help,
                       const Histogram::BucketBoundaries& buckets) {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(registry).Add({}, buckets);
  }

  Family<Gauge>& build = gauges("rankrun_build_info", "The operator's version.");
  Gauge& leader = gauges("rankrun_leader", "1 while this replica manages pods.").Add({});
  Family<Gauge>& jobs = gauges("rankrun_jobs", "Jobs by phase.");
  Family<Counter>& finished = counters("rankrun_jobs_finished_total", "Jobs that have ended.");
  Family<Gauge>& items = gauges("rankrun_items", "Items of unfinished jobs, by state.");
  Family<Counter>& items_finished =
      counters("rankrun_items_finished_total", "Items that have ended.");
  Histogram& start =
      histogram("rankrun_job_start_seconds", "From a job's start until all of its ranks have met.",
                {1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600});
  Family<Counter>& pods = counters("rankrun_pod_writes_total", "Pods created and deleted.");
  Family<Counter>& reconciles = counters("rankrun_reconciles_total", "Passes over a job.");
  Histogram& reconcile = histogram("rankrun_reconcile_seconds", "The length of a pass over a job.",
                                   {0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10});
  Gauge& queue = gauges("rankrun_queue_depth", "Jobs that wait for a pass.").Add({});
  Family<Counter>& api = counters("rankrun_api_requests_total", "Requests to the API server.");
  Family<Counter>& workers = counters("rankrun_worker_requests_total", "Answers to workers.");
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {
  families_->build.Add({{"version", std::string(version())}}).Set(1);
}

Metrics::~Metrics() = default;

void Metrics::status_changed(const Status& before, const Status& after) {
  if (after.items) {
    const ItemCounts earlier = before.items.value_or(ItemCounts{});
    auto& counter = families_->items_finished;
    counter.Add({{"result", "Succeeded"}}).Increment(after.items->succeeded - earlier.succeeded);
    counter.Add({{"result", "Failed"}}).Increment(after.items->failed - earlier.failed);
  }
  if (after.phase == before.phase) return;
  if (before.phase == Phase::Pending && after.phase == Phase::Running && after.start_time) {
    families_->start.Observe(Seconds(now() - *after.start_time).count());
  }
  if (is_terminal(after.phase)) {
    const bool failed = after.phase == Phase::Failed && after.failure;
    families_->finished
        .Add({{"result", std::string(name_of(after.phase))},
              {"reason", std::string(failed ? name_of(after.failure->reason) : "Completed")}})
        .Increment();
  }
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

void Metrics::set_leading(bool leading) { families_->leader.Set(leading ? 1 : 0); }

void Metrics::set_queue_depth(size_t depth) { families_->queue.Set(static_cast<double>(depth)); }

void Metrics::set_items(const ItemCounts& of_unfinished_jobs) {
  const auto [total, succeeded, failed] = of_unfinished_jobs;
  families_->items.Add({{"state", "Left"}}).Set(total - succeeded - failed);
  families_->items.Add({{"state", "Succeeded"}}).Set(succeeded);
  families_->items.Add({{"state", "Failed"}}).Set(failed);
}

void Metrics::set_jobs(std::map<Phase, int> by_phase) {
  for (const Phase phase : {Phase::Pending, Phase::Running, Phase::Restarting, Phase::Suspended,
                            Phase::Succeeded, Phase::Failed}) {
    families_->jobs.Add({{"phase", std::string(name_of(phase))}}).Set(by_phase[phase]);
  }
}

std::string Metrics::render() const {
  return prometheus::TextSerializer().Serialize(families_->registry.Collect());
}

}  // namespace rankrun::controller
