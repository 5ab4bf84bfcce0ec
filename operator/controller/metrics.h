#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "operator/api/messages.h"
#include "operator/api/status.h"

namespace rankrun::controller {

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

  void set_leading(bool leading);
  void set_queue_depth(size_t depth);
  void set_items(const ItemCounts& of_unfinished_jobs);
  void set_jobs(std::map<Phase, int> by_phase);

  // In Prometheus' text format.
  std::string render() const;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace rankrun::controller
