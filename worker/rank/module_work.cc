#include <cstdio>

#include "operator/api/uris.h"
#include "operator/base/crypto.h"
#include "operator/base/text.h"
#include "worker/collective/connect.h"
#include "worker/rank/arguments.h"
#include "worker/rank/local_files.h"
#include "worker/rank/pod_cache.h"
#include "worker/rank/standing_reporter.h"
#include "worker/rank/timing.h"
#include "worker/rank/work.h"

namespace rankrun {
namespace {

class ModuleWork final : public Work {
 public:
  ModuleWork(const Assignment& assignment, Runtime& runtime)
      : task_(assignment),
        job_(assignment.setup.job),
        runtime_(runtime),
        program_{.function = job_.spec.function,
                 .output = task_.output                ? task_.output->redacted()
                           : job_.spec.results.empty() ? ""
                                                       : "spec.results",
                 .scratch = task_.scratch,
                 .driver = job_.spec.iree.driver} {}

  void meet() override {
    device_ = bind_device(job_.spec.device, task_.placement.host_rank);
    world_ = connect(*device_, {task_.placement, task_.link, task_.pmi_fd,
                                std::chrono::seconds(job_.spec.start_deadline_seconds)});
    context_.emplace(task_.placement, *device_, *world_, task_.pmi_fd, mesh_of(job_.spec));
    if (world_->size() > 1) reporter_.emplace(world_->ledger(), task_.link);
    task_.record.device = device_->description();
    task_.record.transport = world_->transport();
  }

  void fetch() override {
    fetch_module();
    for (const auto& [scope, uri] : job_.spec.iree.parameters) {
      const std::string place = fmt::format("parameters-{}", program_.parameters.size());
      program_.parameters.emplace_back(scope, cache_.file(locate(uri), place));
    }
    auto [tensors, values] = fetch_arguments(task_);
    arguments_ = std::move(tensors);
    program_.values = std::move(values);
    for (Tensor& argument : arguments_) argument = device_->to_device(argument);
  }

  void load() override {
    try {
      function_ = runtime_.load(program_, *context_);
    } catch (const Error& error) {
      throw error.within("module " + task_.record.module_uri);
    }
  }

  Results call() override {
    // Timing comes after this call, and must spoil neither its results nor be spoilt by it.
    const bool is_timed = job_.spec.benchmark.has_value();
    Results results =
        function_->call(is_timed ? copies(arguments_) : std::exchange(arguments_, {}));
    world_->wait();
    std::fflush(nullptr);
    if (program_.output.empty()) return {};
    check_count(results);
    for (Tensor& result : results.tensors) {
      result =
          is_timed && result.device == DeviceKind::Cpu ? copy(result) : device_->to_host(result);
    }
    return results;
  }

  void benchmark() override {
    task_.record.samples = time_function(*function_, arguments_, *job_.spec.benchmark, *context_);
  }

  void end_calls() override {
    world_->ledger().set_returned(true);
    if (reporter_) reporter_->report();
  }

  Communicator* world() override { return world_.get(); }

  void finish() override {
    world_->ledger().set_returned(false);
    function_->finish();
    world_->finish();
  }

 private:
  storage::Uri locate(const std::string& uri) const {
    return {shared_uri(job_, uri), task_.setup.base_folder};
  }

  void check_count(const Results& results) const {
    if (results.tensors.empty()) {
      throw Error(Reason::BadModule, "the function {} returned nothing to write to {}",
                  program_.function, program_.output);
    }
    const size_t wanted = job_.spec.results.size();
    if (task_.output || (!results.is_file && results.tensors.size() == wanted)) return;
    throw Error(Reason::BadModule,
                "the function {} gave {}, but spec.results lists {}; an entry {{}} discards one",
                program_.function,
                results.is_file ? "bytes" : counted(std::ssize(results.tensors), "result"), wanted);
  }

  void fetch_module() {
    RankRecord& record = task_.record;
    const storage::Uri uri = locate(job_.spec.module);
    record.module_uri = uri.redacted();
    try {
      program_.path = cache_.file(uri, "module");
    } catch (const Error& error) {
      throw Error(error.reason() == Reason::BadInput ? Reason::BadModule : error.reason(),
                  "module: {}", error.what());
    }

    const Tensor bytes = map_file(program_.path);
    record.module_sha256 = sha256({reinterpret_cast<char*>(bytes.data.get()), bytes.byte_count()});
    const std::string& expected = job_.spec.module_sha256;
    if (!expected.empty() && record.module_sha256 != expected) {
      throw Error(Reason::BadModule, "module {} has the SHA-256 {}, but spec.moduleSha256 is {}",
                  record.module_uri, record.module_sha256, expected);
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

  const Assignment& task_;
  const Job& job_;
  Runtime& runtime_;
  const PodCache cache_{task_.setup.work_folder, task_.placement.attempt};
  Program program_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<Communicator> world_;
  std::optional<StandingReporter> reporter_;
  std::optional<RankContext> context_;
  std::vector<Tensor> arguments_;
  std::unique_ptr<Function> function_;
};

}  // namespace

std::unique_ptr<Work> module_work(const Assignment& assignment, Runtime& runtime) {
  return std::make_unique<ModuleWork>(assignment, runtime);
}

}  // namespace rankrun
