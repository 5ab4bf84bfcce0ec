#include "worker/rank/rank.h"

#include <unistd.h>

#include <cstdio>

#include "operator/api/uris.h"
#include "worker/collective/connect.h"
#include "worker/rank/module_file.h"
#include "worker/rank/publication.h"
#include "worker/rank/report.h"
#include "worker/rank/shards.h"
#include "worker/runtime/runtime.h"
#include "worker/storage/checksum.h"

namespace rankrun {
namespace {

class Rank {
 public:
  Rank(const Setup& setup, const Placement& placement, SupervisorLink& link)
      : setup_(setup),
        job_(setup.job),
        placement_(placement),
        link_(link),
        publication_(link, {job_.uid, placement.attempt}),
        output_uri_(locate(output_uri(job_, placement.rank))),
        report_uri_(locate(placement.rank == 0 ? report_uri(job_) : std::nullopt)),
        record_{.rank = placement.rank, .pod = setup.pod_name, .node = setup.node} {}

  void live(int pmi_fd) {
    meet(pmi_fd);
    lap("meet");

    const ModuleFile module = fetch_module(setup_);
    std::vector<Tensor> tensors = fetch_arguments();
    lap("fetch");

    load(module);
    lap("load");

    tensors = function_->call(tensors);
    world_->wait();
    std::fflush(nullptr);
    lap("call");

    stage_output(std::move(tensors));
    lap("upload");

    commit(module);
  }

 private:
  void meet(int pmi_fd) {
    device_ = bind_device(job_.spec.device, placement_.host_rank);
    record_.device = device_->description();
    world_ = connect(*device_, {placement_, link_, pmi_fd,
                                std::chrono::seconds(job_.spec.start_deadline_seconds)});
    link_.pass(Barrier::Met);
  }

  std::vector<Tensor> fetch_arguments() {
    const auto uri = locate(input_uri(job_, placement_.rank));
    std::vector<Tensor> arguments = uri ? fetch_shard(*uri) : std::vector<Tensor>();
    for (Tensor& argument : arguments) argument = device_->to_device(argument);
    return arguments;
  }

  void load(const ModuleFile& module) {
    record_.module_sha256 = module.sha256;
    try {
      context_.emplace(placement_, *device_, *world_);
      function_ = load_function(job_.spec.runtime, module.path, job_.spec.function, *context_);
    } catch (const Error& error) {
      throw error.within("module " + module.name);
    }
  }

  void stage_output(std::vector<Tensor> results) {
    if (!output_uri_) return;
    if (results.empty()) {
      throw Error(Reason::BadModule, "the function {} gave no tensor to write to {}",
                  job_.spec.function, output_uri_->redacted());
    }
    for (Tensor& result : results) result = device_->to_host(result);
    const EncodedShard& shard = output_.emplace(std::move(results));
    publication_.stage_output(*output_uri_, shard.pieces());
    record_.output = {output_uri_->redacted(), shard.size(), storage::checksum(shard.pieces()),
                      shard.tensors()};
  }

  void commit(const ModuleFile& module) {
    const std::string transport = world_->transport();
    const std::vector<std::string> records = link_.pass(Barrier::Gather, encode(record_));
    world_->finish();

    Summary summary;
    if (placement_.rank == 0) {
      Report report = make_report(job_, placement_.attempt, module.name, transport, records);
      if (report_uri_) publication_.stage_report(*report_uri_, std::move(report.text));
      summary = {std::move(report.slowest), report_uri_ ? report_uri_->redacted() : ""};
    }
    publication_.publish();
    summary.timings["publish"] = stopwatch_.lap();
    link_.pass(Barrier::Done, placement_.rank == 0 ? encode(summary) : "");
  }

  std::optional<storage::Uri> locate(const std::optional<std::string>& uri) const {
    if (!uri) return std::nullopt;
    return storage::Uri(*uri, setup_.base_folder);
  }

  void lap(const char* stage) { record_.timings[stage] = stopwatch_.lap(); }

  const Setup& setup_;
  const Job& job_;
  const Placement placement_;
  SupervisorLink& link_;
  Publication publication_;
  const std::optional<storage::Uri> output_uri_;
  const std::optional<storage::Uri> report_uri_;  // Rank 0 writes it.
  RankRecord record_;
  Stopwatch stopwatch_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<Communicator> world_;
  std::optional<RankContext> context_;
  std::unique_ptr<Function> function_;
  std::optional<EncodedShard> output_;
};

}  // namespace

void preload_rank(const Setup& setup) try {
  const Job& job = setup.job;
  preload_device(job.spec.device);
  preload_transport(job.spec.device,
                    place(setup, ranks_of_pod(job.spec, setup.pod_index).first, 1));
  preload_runtime(job.spec.runtime, job.spec.device);
  for (const auto& uri : {std::optional(module_uri(job)), input_uri(job, 0), output_uri(job, 0)}) {
    if (uri) storage::preload(storage::Uri(*uri, setup.base_folder));
  }
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): each rank meets the error again.
}

void run_rank(const Setup& setup, const Placement& placement, SupervisorLink& link, int pmi_fd) {
  // Never destroyed: the process ends at once, and unloading user code could only go wrong.
  static Rank* rank = nullptr;
  try {
    rank = new Rank(setup, placement, link);
    rank->live(pmi_fd);
  } catch (...) {
    const Error error = current_error();
    std::fflush(nullptr);
    link.send({Kind::Fail, {encode(Failure{.reason = error.reason(), .message = error.what()})}});
    while (true) ::pause();
  }
}

}  // namespace rankrun
