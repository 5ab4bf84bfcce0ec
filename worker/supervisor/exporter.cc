#include "worker/supervisor/exporter.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>
#include <nlohmann/json.hpp>

#include <map>

#include "common/api/status.h"
#include "data/tensor/tensor.h"
#include "worker/device/nvml.h"

namespace rankrun::worker::supervisor {
namespace {

class Exposition {
 public:
  using Labels = std::vector<prometheus::ClientMetric::Label>;

  explicit Exposition(std::string job_name) : job_name_(std::move(job_name)) {}

  // A name that ends in _total is a counter's.
  void add(const std::string& name, const char* help, Labels labels, double value) {
    using enum prometheus::MetricType;
    const auto [place, is_new] = places_.try_emplace(name, families_.size());
    if (is_new) families_.push_back({name, help, name.ends_with("_total") ? Counter : Gauge, {}});
    prometheus::ClientMetric& metric = families_[place->second].metric.emplace_back();
    metric.label = std::move(labels);
    metric.label.insert(metric.label.begin(), {"rankjob", job_name_});
    metric.counter.value = metric.gauge.value = value;
  }

  std::string text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  std::string job_name_;
  std::map<std::string, size_t> places_;
  std::vector<prometheus::MetricFamily> families_;
};

void expose_rank(Exposition& page, const RankView& view, const Meters& rank) {
  const prometheus::ClientMetric::Label who{"rank", std::to_string(view.rank)};
  const auto count = [](const std::atomic<int64_t>& value) { return static_cast<double>(value); };
  page.add("rankrun_rank_stage", "1 for the stage that the rank is in.",
           {who, {"stage", view.runs ? view.stage : "waiting"}}, 1);
  page.add("rankrun_rank_stage_seconds", "How long the rank has been in its stage.", {who},
           view.seconds);
  const char* moved = "Bytes that the rank has moved over S3 and HTTP.";
  page.add("rankrun_rank_storage_bytes_total", moved, {who, {"direction", "read"}},
           count(rank.bytes_read));
  page.add("rankrun_rank_storage_bytes_total", moved, {who, {"direction", "written"}},
           count(rank.bytes_written));
  page.add("rankrun_rank_collective_calls_total", "The rank's calls of rankrun's collectives.",
           {who}, count(rank.collective_calls));
  page.add("rankrun_rank_collective_bytes_total", "Bytes that the rank has passed to them.", {who},
           count(rank.collective_bytes));
  page.add("rankrun_rank_collective_seconds_total",
           "Time that the rank has spent in them, waiting for others included.", {who},
           rank.collective_time.seconds());
}

void expose_gpu(Exposition& page, const GpuUsage& gpu) {
  const auto add = [&](const char* name, const char* help, const auto& value) {
    if (value) page.add(name, help, {{"gpu", gpu.uuid}}, static_cast<double>(*value));
  };
  add("rankrun_gpu_memory_used_bytes", "The GPU's memory that is in use.", gpu.used_bytes);
  add("rankrun_gpu_memory_bytes", "All of the GPU's memory.", gpu.total_bytes);
  add("rankrun_gpu_utilization_ratio", "The share of time in which a kernel ran.", gpu.utilisation);
}

std::string metrics_of(const Setup& setup, const PodMeters& meters) {
  Exposition page(setup.job.name);
  for (size_t place = 0; const RankView& view : view_ranks(setup, meters)) {
    expose_rank(page, view, meters.ranks()[place++]);
  }
  if (setup.job.spec.device == DeviceKind::Cuda) {
    for (const GpuUsage& gpu : gpu_usage()) expose_gpu(page, gpu);
  }
  return page.text();
}

}  // namespace

std::vector<RankView> view_ranks(const Setup& setup, const PodMeters& meters) {
  std::vector<RankView> views;
  for (int rank = ranks_of_pod(setup.job.spec, setup.pod.index).first;
       const Meters& each : meters.ranks()) {
    const bool runs = each.is_alive;
    views.push_back({rank++, each.device(), std::string(name_of(each.stage())),
                     runs ? each.seconds_in_stage() : 0, runs});
  }
  return views;
}

std::unique_ptr<net::HttpServer> export_meters(const Setup& setup, const PodMeters& meters,
                                               int port) {
  constexpr size_t kMaxBodyBytes = 1024;
  const auto respond = [&setup, &meters](const net::Request& request) -> net::Response {
    if (request.path == kRanksPath) {
      return {200, Json{{"ranks", view_ranks(setup, meters)}}.dump(), "application/json"};
    }
    return {200, metrics_of(setup, meters), net::kMetricsType};
  };
  // The second thread answers while the first waits for a GPU's driver.
  return std::make_unique<net::HttpServer>(setup.pod.address, port, 2, kMaxBodyBytes,
                                           net::Routes{.get = {"/metrics", kRanksPath}}, respond);
}

std::unique_ptr<net::HttpServer> export_nothing(const std::string& address, int port) {
  if (port == 0) return nullptr;
  const auto respond = [](const net::Request&) {
    return net::Response{200, "", net::kMetricsType};
  };
  return std::make_unique<net::HttpServer>(address, port, 1, 0, net::Routes{.get = {"/metrics"}},
                                           respond);
}

}  // namespace rankrun::worker::supervisor
