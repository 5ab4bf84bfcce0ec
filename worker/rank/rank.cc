#include "worker/rank/rank.h"

#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "operator/api/uris.h"
#include "worker/collective/connect.h"
#include "worker/rank/environment.h"
#include "worker/rank/publication.h"
#include "worker/rank/results.h"
#include "worker/rank/work.h"
#include "worker/rank/working_folder.h"

namespace rankrun {
namespace {

std::optional<storage::Uri> locate(const Setup& setup, const std::optional<std::string>& uri) {
  if (!uri) return std::nullopt;
  return storage::Uri(*uri, setup.base_folder);
}

std::string empty_folder(const std::string& path) {
  std::filesystem::remove_all(path);
  std::filesystem::create_directory(path);
  return path;
}

class Rank {
 public:
  Rank(const Setup& setup, const Placement& placement, SupervisorLink& link, int pmi_fd)
      : job_(setup.job),
        link_(link),
        publication_(link, {job_.uid, placement.attempt}),
        record_{.rank = placement.rank, .pod = setup.pod_name, .node = setup.node},
        task_{.setup = setup,
              .placement = placement,
              .link = link,
              .pmi_fd = pmi_fd,
              .input = locate(setup, input_uri(job_, placement.rank)),
              .output = locate(setup, output_uri(job_, placement.rank)),
              .scratch = empty_folder(fmt::format("{}/rank-{}", setup.work_folder, placement.rank)),
              .record = record_},
        report_(placement.rank == 0 ? locate(setup, report_uri(job_)) : std::nullopt) {}

  void live(Runtime& runtime) {
    work_ = job_.spec.command.empty() ? module_work(task_, runtime) : command_work(task_);
    ports_ = export_rank_variables(task_.setup, task_.placement, link_);
    work_->meet();
    link_.pass(Barrier::Met);
    lap("meet");

    fence();
    enter_working_folder(task_.setup, task_.placement.attempt);
    work_->fetch();
    lap("fetch");

    work_->load();
    lap("load");

    const Results results = work_->call();
    lap("call");

    if (job_.spec.benchmark) {
      work_->benchmark();
      lap("benchmark");
    }

    work_->end_calls();
    if (task_.output) stage_output(results);
    record_.has_results = !job_.spec.results.empty();
    if (record_.has_results) {
      record_.outputs = stage_results(task_, *work_->world(), results.tensors, publication_);
    }
    lap("upload");

    commit();
  }

 private:
  void fence() {
    if (task_.output) publication_.fence(*task_.output);
    if (record_.rank != 0) return;
    for (const ResultFile& file : result_files(job_))
      publication_.fence(*locate(task_.setup, file.uri));
    if (report_) publication_.fence(*report_);
  }

  void stage_output(const Results& results) {
    std::vector<KeyedTensor> tensors;
    tensors.reserve(results.tensors.size());
    for (const Tensor& tensor : results.tensors) tensors.push_back({.tensor = tensor});
    auto file = results.is_file
                    ? std::make_unique<EncodedFile>(results.tensors.front())
                    : std::make_unique<EncodedFile>(format_of(task_.output->text()), tensors);
    record_.outputs = {publication_.stage_file(*task_.output, std::move(file))};
  }

  void commit() {
    const std::vector<std::string> records = link_.pass(Barrier::Gather, encode(record_));
    work_->finish();

    Summary summary;
    if (record_.rank == 0) {
      Report report = make_report(job_, task_.placement.attempt, record_, records);
      summary = {.timings = std::move(report.slowest), .benchmark = std::move(report.benchmark)};
      if (summary.benchmark && !task_.setup.single_machine) summary.benchmark->samples.clear();
      if (report_) {
        publication_.add_report(*report_, std::move(report.text));
        summary.report = report_->redacted();
      }
    }
    publication_.publish();
    summary.timings["publish"] = stopwatch_.lap();
    link_.pass(Barrier::Done, record_.rank == 0 ? encode(summary) : "");
  }

  void lap(const char* stage) { record_.timings[stage] = stopwatch_.lap(); }

  const Job& job_;
  SupervisorLink& link_;
  Publication publication_;
  RankRecord record_;
  const Assignment task_;
  const std::optional<storage::Uri> report_;  // Rank 0 writes it.
  Stopwatch stopwatch_;
  std::vector<Fd> ports_;
  std::unique_ptr<Work> work_;
};

Message current_failure() {
  try {
    throw;
  } catch (const Accusation& thrown) {
    return {Kind::Blame, {encode(thrown.failure)}};
  } catch (const WorkFailure& thrown) {
    return {Kind::Fail, {encode(thrown.failure)}};
  } catch (...) {
    const Error error = current_error();
    return {Kind::Fail, {encode(Failure{.reason = error.reason(), .message = error.what()})}};
  }
}

}  // namespace

void preload_rank(const Setup& setup, Runtime& runtime) try {
  const Job& job = setup.job;
  preload_device(job.spec.device);
  if (job.spec.command.empty()) {
    runtime.preload(job.spec);  // First, since it may bring an NCCL of its own.
    preload_transport(job.spec.device,
                      place(setup, ranks_of_pod(job.spec, setup.pod_index).first, 1));
  }
  for (const auto& uri : {std::optional(module_uri(job)), input_uri(job, 0), output_uri(job, 0)}) {
    if (uri) storage::preload(*locate(setup, uri));
  }
  for (const Argument& each : job.spec.arguments) storage::preload(*locate(setup, each.uri));
  for (const Result& each : job.spec.results) storage::preload(*locate(setup, each.uri));
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): each rank meets the error again.
}

void run_rank(const Setup& setup, const Placement& placement, Runtime& runtime,
              SupervisorLink& link, int pmi_fd) {
  // Never destroyed: the process ends at once, and unloading user code could only go wrong.
  static Rank* rank = nullptr;
  try {
    rank = new Rank(setup, placement, link, pmi_fd);
    rank->live(runtime);
  } catch (...) {
    std::fflush(nullptr);
    link.send(current_failure());
    while (true) ::pause();
  }
}

}  // namespace rankrun
