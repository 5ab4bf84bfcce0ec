#include <condition_variable>
#include <cstdio>
#include <filesystem>
#include <map>

#include <fstream>

#include "common/base/crypto.h"
#include "common/base/text.h"
#include "common/base/threads.h"
#include "worker/collective/connect.h"
#include "worker/rank/environment.h"
#include "worker/rank/stages.h"
#include "worker/rank/timing.h"

namespace rankrun::worker::rank {
namespace {

// Sends the rank's standing to the coordinator once a second, from a thread of its own, whatever
// the function is doing.
class StandingReporter {
 public:
  StandingReporter(collective::Ledger& ledger, RankLink& link) : ledger_(ledger), link_(link) {
    const SignalsHeld for_the_function;
    thread_ = std::jthread([this](const std::stop_token& stop) { repeat(stop); });
  }

  void report() {
    const std::lock_guard lock(mutex_);
    link_.send(ledger_.take_standing());
  }

 private:
  void repeat(const std::stop_token& stop) try {
    std::unique_lock lock(mutex_);
    const auto is_stopped = [&] { return stop.stop_requested(); };
    while (!stopped_.wait_for(lock, stop, std::chrono::seconds(1), is_stopped)) {
      link_.send(ledger_.take_standing());
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a rank ends with its supervisor.
  }

  collective::Ledger& ledger_;
  RankLink& link_;
  std::mutex mutex_;  // Each standing builds on the last, so they go in order.
  std::condition_variable_any stopped_;
  std::jthread thread_;
};

class Module final : public Callee {
 public:
  Module(const Rank& rank, runtime::Runtime& runtime) : rank_(rank), runtime_(runtime) {}

  void meet(Device* device, output::RankRecord& record) override {
    device_ = device;
    world_ = collective::connect(*device_,
                                 {rank_.placement, rank_.link, rank_.pmi_fd, spec_.start_deadline});
    context_.emplace(seat(rank_.placement, *device_), *device_, *world_, rank_.pmi_fd, spec_.mesh);
    if (world_->size() > 1) reporter_.emplace(world_->ledger(), rank_.link);
    record.transport = world_->transport();
  }

  void fetch(Fetched& call) override {
    if (call.fetches(*call.module)) fetch_module(call);
    for (size_t index = 0; const auto& [scope, source] : call.parameters) {
      const std::string name = fmt::format("parameters-{}", index++);
      if (!call.fetches(source)) continue;
      call.parameter_paths.emplace_back(scope,
                                        rank_.cache_for(call, source).file(source.uri, name));
    }
    if (is_source_ && call.input && call.fetches(*call.input)) fetch_unless_tensors(call);
    call.arguments = fetch_arguments(rank_, call);
  }

  void load(Fetched& call) override {
    for (const FetchedTensor& argument : std::exchange(call.arguments, {})) {
      arguments_.push_back(on_device(argument));
    }
    if (call.is_rehearsal) arguments_.clear();
    const bool varies = module_varies(call);
    if ((call.is_rehearsal && varies) || (call.function.empty() && !is_source_)) return;
    runtime::Program program{
        .path = call.module_path,
        .function = call.function,
        .output = destination_of(call),
        .scratch = !call.module->is_common || (is_source_ && varies) ? call.scratch : rank_.scratch,
        .driver = call.driver,
        .parameters = call.parameter_paths,
        .values = call.values};
    if (function_ && program == program_) return;
    program_ = std::move(program);
    function_.reset();
    try {
      function_ = runtime_.load(program_, *context_);
    } catch (const Error& error) {
      throw error.within("module " + call.record.module_uri);
    }
  }

  runtime::Results run(const Call& call) override {
    // Timing comes after this call, and must spoil neither its results nor be spoilt by it.
    const bool is_timed = call.benchmark.has_value();
    runtime::Results results =
        function_->call(is_timed ? copies(arguments_) : std::exchange(arguments_, {}));
    rank_.link.channel().check();
    world_->wait();
    std::fflush(nullptr);
    if (program_.output.empty()) return {};
    const size_t wanted = call.results.results.size();
    if (call.output || wanted > 0) check_count(results, wanted);
    for (Tensor& result : results.tensors) {
      result =
          is_timed && result.device == DeviceKind::Cpu ? copy(result) : device_->to_host(result);
    }
    return results;
  }

  output::Samples time(const Benchmark& benchmark) override {
    const std::vector<Tensor> arguments = std::exchange(arguments_, {});
    return time_call(function_->bind(arguments), arguments, benchmark, *context_);
  }

  void serve(const Fd& client) override { runtime_.serve(client, rank_.scratch, *context_); }

  void set_returned(bool has_returned) override {
    world_->ledger().set_returned(has_returned);
    if (reporter_ && has_returned) reporter_->report();
  }

  collective::Communicator* world() override { return world_.get(); }

  void finish() override {
    if (function_) function_->finish();
    world_->finish();
  }

 private:
  // A file of .npy records may have any name.
  void fetch_unless_tensors(Fetched& call) const {
    const std::string name = lower(call.input->uri.redacted());
    if (name.ends_with(".npy") || format_of(name) != FileFormat::Npy) return;
    fetch_input_file(rank_, call);
    std::string start(6, '\0');
    std::ifstream(call.input_path).read(start.data(), std::ssize(start));
    if (start == "\x93NUMPY") call.input_copy.emplace(std::exchange(call.input_path, ""), "/");
  }

  static bool module_varies(const Call& call) {
    const auto varies = [](const auto& each) { return !each.second.is_common; };
    return !call.module->is_common || std::ranges::any_of(call.parameters, varies) ||
           call.has_own_files();
  }

  // A function that serves many items knows only the kind of file that it writes.
  std::string destination_of(const Call& call) const {
    if (!call.results.results.empty()) return "spec.results";
    const storage::Uri* uri = call.destination();
    if (uri == nullptr) return "";
    return spec_.has_items ? "*" + std::filesystem::path(uri->redacted()).extension().string()
                           : uri->redacted();
  }

  // What all items share crosses to the GPU once, and each item gets a copy that it may change.
  Tensor on_device(const FetchedTensor& argument) {
    if (!argument.shared_as || spec_.device == DeviceKind::Cpu)
      return device_->to_device(argument.tensor);
    const auto [kept, is_new] = shared_on_gpu_.try_emplace(*argument.shared_as);
    if (is_new) kept->second = device_->to_device(argument.tensor);
    return copy(kept->second);
  }

  void check_count(const runtime::Results& results, size_t wanted) const {
    if (results.tensors.empty()) {
      throw Error(Reason::BadModule, "the function {} returned nothing to write to {}",
                  program_.function, program_.output);
    }
    if (wanted == 0 || (!results.is_file && results.tensors.size() == wanted)) return;
    throw Error(Reason::BadModule,
                "the function {} gave {}, but spec.results lists {}; an entry {{}} discards one",
                program_.function,
                results.is_file ? "bytes" : counted(std::ssize(results.tensors), "result"), wanted);
  }

  void fetch_module(Fetched& call) {
    output::RankRecord& record = call.record;
    const storage::Uri& uri = call.module->uri;
    record.module_uri = uri.redacted();
    try {
      call.module_path = rank_.cache_for(call, *call.module).file(uri, "module");
    } catch (const Error& error) {
      throw Error(error.reason() == Reason::BadInput ? Reason::BadModule : error.reason(),
                  "module: {}", error.what());
    }

    if (digest_.empty() || !call.module->is_common) {
      const Tensor bytes = map_file(call.module_path);
      digest_ = sha256({reinterpret_cast<char*>(bytes.data.get()), bytes.byte_count()});
    }
    record.module_sha256 = digest_;
    if (!call.module_sha256.empty() && digest_ != call.module_sha256) {
      throw Error(Reason::BadModule, "module {} has the SHA-256 {}, but spec.moduleSha256 is {}",
                  record.module_uri, digest_, call.module_sha256);
    }
  }

  Tensor copy(const Tensor& tensor) const {
    Tensor twin = tensor.device == DeviceKind::Cpu ? host_tensor(tensor.dtype, tensor.shape)
                                                   : device_->allocate(tensor.dtype, tensor.shape);
    device_->copy(tensor, twin);
    return twin;
  }

  std::vector<Tensor> copies(std::vector<Tensor> tensors) const {
    for (Tensor& tensor : tensors) tensor = copy(tensor);
    return tensors;
  }

  const Rank& rank_;
  const SessionSpec& spec_ = rank_.spec;
  const bool is_source_ = runtime_named(spec_.runtime).is_source;
  runtime::Runtime& runtime_;
  Device* device_ = nullptr;
  std::unique_ptr<collective::Communicator> world_;
  std::optional<StandingReporter> reporter_;
  std::optional<runtime::RankContext> context_;
  std::string digest_;  // Only fetch() uses it.
  std::map<int, Tensor> shared_on_gpu_;
  std::vector<Tensor> arguments_;
  runtime::Program program_;
  std::unique_ptr<runtime::Function> function_;
};

}  // namespace

std::unique_ptr<Callee> module_callee(const Rank& rank, runtime::Runtime& runtime) {
  return std::make_unique<Module>(rank, runtime);
}

}  // namespace rankrun::worker::rank
