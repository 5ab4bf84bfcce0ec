#include "worker/rank/session.h"

#include <cstdio>
#include <filesystem>

#include "common/base/meters.h"
#include "common/base/threads.h"
#include "worker/device/nvml.h"
#include "worker/output/folder.h"
#include "worker/protocol/requests.h"
#include "worker/rank/crash.h"
#include "worker/rank/environment.h"
#include "worker/rank/processes.h"
#include "worker/rank/stages.h"

namespace rankrun::worker::rank {
namespace {

std::string empty_folder(const std::string& path) {
  std::filesystem::remove_all(path);
  std::filesystem::create_directory(path);
  return path;
}

std::unique_ptr<sharding::EncodedFile> encode_output(const storage::Uri& uri,
                                                     const runtime::Results& results) {
  if (results.is_file) return std::make_unique<sharding::EncodedFile>(results.tensors.front());
  std::vector<KeyedTensor> tensors;
  tensors.reserve(results.tensors.size());
  for (const Tensor& tensor : results.tensors) tensors.push_back({.tensor = tensor});
  return std::make_unique<sharding::EncodedFile>(format_of(uri.text()), tensors);
}

std::string folder_of(int item) { return fmt::format("call-{}", item); }

}  // namespace

Session::Session(const SessionSpec& spec, const Placement& placement, runtime::Runtime& runtime,
                 RankLink& link, int pmi_fd)
    : rank_{spec, placement, link, pmi_fd,
            empty_folder(fmt::format("{}/rank-{}-{}", spec.pod.work_folder, placement.group,
                                     placement.rank))},
      callee_(spec.is_command() ? command_callee(rank_) : module_callee(rank_, runtime)),
      record_{.rank = placement.rank, .pod = spec.pod.name, .node = spec.pod.node} {}

void Session::serve(const Calls& calls, output::Committer& committer) {
  const double meet_seconds = meet();
  if (rank_.spec.has_items) {
    meters().enter(Stage::Fetch);
    // A fault in what all items need then fails the job once, and not each item.
    Fetched rehearsal = fetch(calls(std::nullopt), "rehearsal");
    load(rehearsal);
  }
  for (bool is_first = true;; is_first = false) {
    meters().enter(Stage::Idle);
    const Turn turn = rank_.link.next_turn();
    if (!turn.item) break;
    meters().enter(Stage::Fetch);
    committer.begin(meet_seconds);
    Fetched call = take_fetched(calls, turn);
    if (rank_.spec.has_checkpoint) ask_supervisor(request::kRestore);
    load(call);
    if (turn.next) fetch_ahead(calls, turn);
    {
      const runtime::Results results = run(call);
      check(call, results);
      put(call, results, committer);
    }
    committer.commit(turn, std::move(call.record));
    callee_->set_returned(false);
    if (is_first) warn_of_lost_files(rank_, call);
    if (turn.is_last) break;
    if (call.folder && keeps_output_folder(rank_, call))
      std::filesystem::remove_all(call.output_path);
    std::filesystem::remove_all(call.scratch);
    reap_neglected_children();
  }
  callee_->finish();
  std::fflush(nullptr);
  committer.end();
}

void Session::serve(const Fd& client) {
  meet();
  // An image's root is no place to write in.
  if (const Pod& pod = rank_.spec.pod; !pod.single_machine && pod.base_folder == "/") {
    std::filesystem::create_directory(pod.work_folder + "/working");
    std::filesystem::current_path(pod.work_folder + "/working");
  }
  callee_->serve(client);
}

double Session::meet() {
  meters().enter(Stage::Meet);
  Stopwatch stopwatch;
  if (rank_.placement.rank == 0) ports_ = reserve_ports(rank_.spec.pod, rank_.link);
  bind();
  export_rank_variables(rank_.spec, rank_.placement, *device_, rank_.link);
  record_.device = device_->description();
  meters().set_device(record_.device);
  // A command makes its own context, and a GPU may allow only one.
  if (rank_.spec.is_command()) device_.reset();
  callee_->meet(device_.get(), record_);
  if (!rank_.spec.is_command()) catch_crashes();
  rank_.link.pass({Barrier::Met});
  return stopwatch.lap();
}

// The coordinator opens the barrier only if every rank has its device.
void Session::bind() {
  Arrive arrival{Barrier::Bound};
  try {
    device_ = bind_device(rank_.spec.device, rank_.placement.host_rank);
  } catch (const Error& error) {
    arrival.unbound = {{error.reason(), error.what(), record_.rank, record_.pod, record_.node}};
  }
  if (const std::string gpu = device_ ? device_->uuid() : ""; !gpu.empty()) {
    rank_.link.send(Gpu{gpu, memory_errors(gpu)});
  }
  if (device_) count_hosts(rank_.spec, rank_.placement, *device_, rank_.link);
  rank_.link.pass(arrival);
}

Fetched Session::fetch(Call call, const std::string& name) {
  Stopwatch stopwatch;
  Fetched fetched{std::move(call), empty_folder(rank_.scratch + '/' + name), record_};
  fetched.record.fingerprint = fetched.fingerprint;
  fill_working_folder(rank_, fetched);
  callee_->fetch(fetched);
  if (const auto& expected = fetched.expected; expected && fetched.fetches(*expected)) {
    try {
      fetched.expected_path = rank_.cache_for(fetched, *expected)
                                  .file(expected->uri, fmt::format("expected-{}", record_.rank));
    } catch (const Error& error) {
      throw error.within("spec.expect");
    }
  }
  fetched.record.timings["fetch"] = stopwatch.lap();
  return fetched;
}

// Its errors wait until the item's turn.
void Session::fetch_ahead(const Calls& calls, const Turn& turn) {
  const SignalsHeld for_the_function;
  ahead_ = {*turn.next, std::async(std::launch::async, [this, calls, turn] {
              return fetch(calls(turn.next_name), folder_of(*turn.next));
            })};
}

Fetched Session::take_fetched(const Calls& calls, const Turn& turn) {
  auto [guess, fetched] = std::exchange(ahead_, {});
  if (fetched.valid() && guess == turn.item) return fetched.get();
  if (fetched.valid()) {
    fetched.wait();
    std::filesystem::remove_all(rank_.scratch + '/' + folder_of(guess));
  }
  return fetch(calls(turn.name), folder_of(*turn.item));
}

void Session::load(Fetched& call) {
  meters().enter(Stage::Load);
  Stopwatch stopwatch;
  enter_working_folder(rank_, call);
  prepare_output(rank_, call);
  export_call(call.is_rehearsal ? "" : call.item, call.input_path, call.output_path);
  callee_->load(call);
  call.record.timings["load"] = stopwatch.lap();
}

runtime::Results Session::run(Fetched& call) {
  meters().enter(Stage::Call);
  Stopwatch stopwatch;
  runtime::Results results = callee_->run(call);
  call.record.timings["call"] = stopwatch.lap();
  if (call.benchmark) {
    meters().enter(Stage::Benchmark);
    call.record.samples = callee_->time(*call.benchmark);
    call.record.timings["benchmark"] = stopwatch.lap();
  }
  callee_->set_returned(true);
  return results;
}

void Session::check(Fetched& call, const runtime::Results& results) const {
  if (!call.expected) return;
  meters().enter(Stage::Check);
  Stopwatch stopwatch;
  if (auto text = find_mismatch(call, results)) {
    call.record.mismatch = {Reason::Mismatch, std::move(*text), record_.rank, record_.pod,
                            record_.node};
  }
  call.record.timings["check"] = stopwatch.lap();
}

void Session::put(Fetched& call, const runtime::Results& results, output::Committer& committer) {
  meters().enter(Stage::Upload);
  Stopwatch stopwatch;
  output::RankRecord& record = call.record;
  if (call.output) {
    record.outputs = {committer.put(*call.output, encode_output(*call.output, results))};
  }
  if (const auto& folder = call.folder) {
    const output::FolderPlan plan{folder->uri,
                                  keeps_output_folder(rank_, call) ? call.output_path : "",
                                  folder->report, /*may_be_empty=*/rank_.spec.has_items};
    record.outputs = committer.put(output::gather_folder(plan, rank_.placement, rank_.link));
  }
  record.has_results = !call.results.results.empty();
  if (record.has_results) {
    record.outputs = output::stage_results(call.results, rank_.spec.mesh, results.tensors,
                                           *callee_->world(), rank_.link, committer);
  }
  record.timings["upload"] = stopwatch.lap();
}

FromRank current_failure(Device* device) {
  try {
    throw;
  } catch (const Accusation& accusation) {
    return accusation;
  } catch (const Failed& failed) {
    return failed;
  } catch (...) {
    const Error error = device == nullptr ? current_error() : device->explain(current_error());
    return Failed{{error.reason(), error.what()}};
  }
}

}  // namespace rankrun::worker::rank
