#include <CLI/CLI.hpp>

#include "cli/rankrun/commands.h"
#include "cli/rankrun/tensor_commands.h"
#include "common/api/sharding.h"
#include "common/api/worker.h"
#include "common/base/error.h"
#include "common/base/host.h"
#include "common/base/text.h"
#include "worker/checkpoint/saver.h"
#include "worker/protocol/requests.h"
#include "worker/supervisor/supervisor.h"
#include "worker/zygote/zygote.h"

namespace rankrun::cli {
namespace {

struct WorkerFlags {
  worker::supervisor::PodOptions pod;
  std::string job_file;
  worker::supervisor::Assignment assignment;
};

CLI::App* add_worker(CLI::App& app, WorkerFlags& flags) {
  auto& [pod, job_file, assignment] = flags;
  namespace env = worker_env;
  CLI::App* worker = app.add_subcommand("worker", "A pod's entry point");
  const auto add = [&](const char* flag, auto& value, const char* variable, const char* help) {
    return worker->add_option(flag, value, help)->envname(variable)->required();
  };
  add("--job-file", job_file, env::kJobFile, "The job, as JSON");
  add("--token", assignment.token, env::kToken, "The job's token");
  add("--operator", pod.operator_endpoint, env::kOperator, "The operator's HOST:PORT");
  add("--pod-index", assignment.pod_index, env::kPodIndex, "This pod's place in the job");
  add("--pod-name", pod.name, env::kPodName, "This pod's name");
  add("--pod-uid", pod.uid, env::kPodUid, "This pod's UID");
  add("--pod-ip", pod.address, env::kPodIp, "The address at which other pods reach this one");
  add("--node", pod.node, env::kNodeName, "The node's name");
  add("--work-dir", assignment.work_folder, env::kWorkFolder, "A writable folder for this pod");
  add("--failure-file", pod.failure_file, env::kFailureFile, "Where a failure is written")
      ->required(false);
  add("--metrics-port", pod.metrics_port, env::kMetricsPort, "Where metrics are served")
      ->required(false);
  worker->add_option("--launcher", pod.launcher)->group("");
  worker->add_option("--client-socket", assignment.client_socket)->group("");
  return worker;
}

// Returns --module_filepath, which stands for the whole form.
CLI::Option* add_run_rank_flags(CLI::App& run, RunRankFlags& flags) {
  const auto add = [&](const char* flag, auto& value, const char* help) {
    return run.add_option(flag, value, help)->group("In place of --module, as for run_rank.py");
  };
  CLI::Option* module = add("--module_filepath", flags.module_filepath, "An IREE module");
  add("--driver", flags.driver, "IREE's driver")->capture_default_str()->needs(module);
  return module->needs("--inputs", "--outputs")->excludes("--module", "--runtime", "--device");
}

CLI::App* add_shard_flags(CLI::App* command, ShardFlags& flags, bool whole_comes_first) {
  for (const bool is_whole : {whole_comes_first, !whole_comes_first}) {
    command
        ->add_option(is_whole ? "whole" : "shards", is_whole ? flags.whole : flags.shards,
                     is_whole ? "URI of the whole tensor" : "URI of the shards, with {rank}")
        ->required();
  }
  const auto add_list = [&](const char* flag, auto& values, const char* help) {
    return command->add_option(flag, values, help)->allow_extra_args(false);
  };
  command->add_option("-n", flags.ranks, "The number of ranks, for a mesh of the one axis `ranks`");
  add_list("--mesh", flags.mesh, "The mesh's axes: NAME=SIZE,NAME=SIZE")->delimiter(',');
  add_list("--order", flags.order, "The ranks on the mesh, in row-major order")->delimiter(',');
  add_list("--shard", flags.splits, "A tensor axis to split: AXIS=NAME,NAME, or AXIS over all")
      ->required();
  command->add_option("--key", flags.key, "The tensor's key, in a file of several");
  command->add_option("--dtype", flags.dtype, "The tensor's dtype, if NumPy saved opaque bytes")
      ->check(CLI::IsMember(std::vector<std::string>(kDTypeNames.begin(), kDTypeNames.end())))
      ->option_text("NAME");
  return command;
}

int ask_command(std::string_view request) try {
  return worker::ask_supervisor(request) ? console::kSucceeded : console::kFailed;
} catch (const Error& error) {
  say("{}", error.what());
  return console::kInvalid;
}

int restore_command(const std::string& uri, const std::string& folder) {
  say("restored checkpoint {}", worker::checkpoint::restore_into(storage::from_here(uri), folder));
  return console::kSucceeded;
}

int run(int argc, char** argv) {
  CLI::App app("Runs distributed jobs, on this machine or in pods.", "rankrun");
  app.set_version_flag("--version", std::string(version()));
  app.require_subcommand(1);

  std::string manifest;
  const char* manifest_help = "A RankJob manifest, or - for standard input";
  RunOptions options;
  CLI::App* run = app.add_subcommand("run", "Run a job on this machine");
  run->footer("A command for the ranks to run follows --.");
  console::JobFlags flags;
  console::declare_job_flags(*run, flags, "-n,--ranks");
  RunRankFlags run_rank;
  CLI::Option* module = add_run_rank_flags(*run, run_rank);
  const CLI::Option* file = run->add_option("manifest", manifest, manifest_help)->excludes(module);
  run->add_flag("--json", options.print_json, "Print the final status on standard output");
  run->add_option("--junit", options.junit_path, "Write a test case for each item, or for the job")
      ->type_name("FILE");

  CLI::App* validate = app.add_subcommand("validate", "Check a manifest without running it");
  validate->add_option("manifest", manifest, manifest_help)->required();

  CLI::App* plan = app.add_subcommand("plan", "Show which rank gets which slice of each tensor");
  plan->add_option("manifest", manifest, manifest_help)->required();

  std::string uri;
  CLI::App* inspect = app.add_subcommand("inspect", "List the tensors in a file");
  inspect->add_option("uri", uri, "A .npy, .npz or .safetensors file")->required();

  ShardFlags shards;
  const CLI::App* split =
      add_shard_flags(app.add_subcommand("split", "Cut a tensor into shard files"), shards, true);
  const CLI::App* join =
      add_shard_flags(app.add_subcommand("join", "Join shard files into a tensor"), shards, false);

  CLI::App* compile = app.add_subcommand("compile", "Compile StableHLO with collectives for IREE");
  compile->prefix_command()->set_help_flag();

  const CLI::App* checkpoint =
      app.add_subcommand("checkpoint", "In a rank: commit $RANKRUN_CHECKPOINT");
  const CLI::App* stopping = app.add_subcommand(
      "stopping", "In a rank: exit with 0 if the job is told to stop, and else with 1");
  std::string destination;
  CLI::App* restore = app.add_subcommand("restore", "Download a job's newest checkpoint");
  restore->add_option("uri", uri, "The job's spec.checkpoint.uri")->required();
  restore->add_option("folder", destination, "An empty or new folder")->required();

  WorkerFlags worker_flags;
  const CLI::App* worker = add_worker(app, worker_flags);
  app.add_subcommand("zygote")->group("");
  ClientFlags client_flags;
  CLI::App* client = app.add_subcommand("client")->group("");
  client->add_option("--ranks", client_flags.ranks)->required();
  client->add_option("--device", client_flags.device)->required();
  client->add_option("--parent", client_flags.parent)->required();
  client->add_option("--socket", client_flags.socket)->required();
  CLI::App* copy = app.add_subcommand("copy-to")->group("");
  copy->add_option("folder", destination)->required();
  CLI::App* put = app.add_subcommand("put")->group("");
  put->add_option("file", uri)->required();
  put->add_option("uri", destination)->required();

  CLI::App* get = app.add_subcommand("get")->group("");
  get->add_option("uri", uri)->required();
  get->add_option("file", destination)->required();

  try {
    std::vector<std::string> words(argv + 1, argv + argc);
    if (!words.empty() && words.front() == "run") console::take_command(words, flags);
    std::ranges::reverse(words);
    app.parse(words);
    if (run->parsed() && !*module) console::check_job_flags(*run, flags, file->count() > 0);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? console::kSucceeded : console::kInvalid;
  }
  if (*file) return run_command(manifest, options);
  if (run->parsed()) return run_command(flags, run_rank, options);
  if (compile->parsed()) return compile_command(compile->remaining());
  if (validate->parsed()) return validate_command(manifest);
  if (plan->parsed()) return plan_command(manifest);
  if (inspect->parsed()) return inspect_command(uri);
  if (split->parsed()) return split_command(shards);
  if (join->parsed()) return join_command(shards);
  if (checkpoint->parsed()) return ask_command(worker::request::kCheckpoint);
  if (stopping->parsed()) return ask_command(worker::request::kStopping);
  if (restore->parsed()) return restore_command(uri, destination);
  if (worker->parsed()) {
    const auto& [pod, job_file, assignment] = worker_flags;
    return supervise(pod, job_file, assignment) ? console::kSucceeded : console::kFailed;
  }
  if (client->parsed()) return client_command(client_flags);
  if (copy->parsed()) return copy_worker_command(destination);
  if (get->parsed()) return get_command(uri, destination);
  if (put->parsed()) return put_command(uri, destination);
  worker::runtime::NativeRuntime runtime;
  return worker::zygote::run_zygote(runtime);
}

}  // namespace
}  // namespace rankrun::cli

int main(int argc, char** argv) {
  try {
    return rankrun::cli::run(argc, argv);
  } catch (...) {
    rankrun::say("{}", rankrun::current_error().what());
    return rankrun::console::kFailed;
  }
}
