#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "common/api/messages.h"
#include "operator/controller/job_record.h"
#include "operator/controller/pool_record.h"
#include "operator/kube/work_queue.h"

namespace rankrun::controller {

// The jobs at one moment, in figures. Every key of a fixed set is there, if only with zero.
struct Census {
  struct Waiting {
    int jobs = 0;
    double longest_seconds = 0;  // Since the job started, or was interrupted.
  };

  std::map<Phase, int> by_phase;
  std::map<std::string_view, Waiting> by_wait;
  std::map<DeviceKind, int64_t> running_ranks;
  int stalled = 0;
  ItemCounts items;  // Of unfinished jobs.
};

Census take_census(std::span<const JobPointer> jobs, Time now);

// The operator's Prometheus metrics. Every label takes values from a fixed set. Thread-safe.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void status_changed(const Status& before, const Status& after);
  void reconciled(std::string_view result, double seconds);
  void pod_written(std::string_view action);
  void api_responded(std::string_view method, int code);
  void worker_answered(std::string_view request, Verdict verdict);

  // The queue of the term that begins, or null when it ends.
  void lead(const kube::WorkQueue* queue);

  // In Prometheus' text format.
  std::string render(std::span<const JobPointer> jobs, std::span<const PoolPointer> pools = {});

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace rankrun::controller
