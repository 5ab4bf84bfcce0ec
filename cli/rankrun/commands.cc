#include "cli/rankrun/commands.h"

#include <sys/prctl.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <limits>
#include <vector>

#include "cli/console/command.h"
#include "cli/console/junit.h"
#include "cli/console/narrator.h"
#include "cli/console/table.h"
#include "cli/rankrun/launcher.h"
#include "cli/rankrun/tensor_commands.h"
#include "common/api/limits.h"
#include "common/api/manifest.h"
#include "common/api/uris.h"
#include "common/base/crypto.h"
#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/plugin.h"
#include "common/base/text.h"
#include "data/folders/listing.h"
#include "data/storage/copy.h"
#include "worker/output/checks.h"
#include "worker/supervisor/zygote_process.h"

namespace rankrun::cli {
namespace {

// To run_rank.py a brace is part of a file's name. It has no use for a single pattern.
std::vector<std::string> shard_uris(std::vector<std::string> paths) {
  if (paths.size() == 1 && paths.front().contains("{rank")) return paths;
  for (std::string& path : paths) path = without_placeholders(path);
  return paths;
}

// run_rank.py gives a function that takes no arguments an empty file on each rank.
bool stand_for_no_arguments(const std::vector<std::string>& inputs, int ranks) {
  return std::ssize(inputs) == ranks && std::ranges::all_of(inputs, [](const std::string& path) {
           std::error_code ignored;
           return std::filesystem::file_size(path, ignored) == 0;
         });
}

namespace fs = std::filesystem;

std::vector<Job> parse_file(const std::string& path) {
  const std::string text = console::read_manifest_text(path);
  try {
    std::vector<Job> jobs = parse_manifest(text);
    for (const Job& job : jobs) check_collisions(job, console::folder_of_manifest(path));
    return jobs;
  } catch (const Error& error) {
    throw error.within(path);
  }
}

// Says why, and returns no job, if the manifest is not valid.
std::vector<Job> read_manifest(const std::string& path) try {
  return parse_file(path);
} catch (const Error& error) {
  say("{}", error.what());
  return {};
}

// Relative paths in the jobs start at `folder`.
int run_jobs(std::vector<Job> jobs, const fs::path& folder, const RunOptions& options,
             const std::string& manifest_path = "") {
  try {
    for (const Job& job : jobs) {
      if (!job.spec.client.empty() || !job.spec.holds.empty()) {
        throw Error(Reason::InvalidSpec,
                    "a job with spec.client or spec.holds runs only in a cluster");
      }
      worker::output::check_aliases(job, folder,
                                    {.manifest = manifest_path, .junit = options.junit_path});
    }
  } catch (const Error& error) {
    say("{}", error.what());
    return console::kInvalid;
  }
  std::optional<console::JunitFile> junit;
  if (!options.junit_path.empty()) junit.emplace(options.junit_path);
  fs::current_path(folder);
  for (Job& job : jobs) {
    if (job.name.empty()) job.name = generated_name(job, random_hex(3).substr(1));
    if (job.spec.suspend) say("{}: spec.suspend has no effect on a local run", job.name);

    const Fd entries = memory_file("");
    const std::string path = fmt::format("/proc/{}/fd/{}", ::getpid(), entries.get());
    console::Transcript transcript(group_size(job.spec));
    const Status status = run_locally(job, junit || job.spec.benchmark ? path : "", transcript);
    transcript.finish(job.name);
    const console::ItemResults items =
        console::read_item_results(read_file(path, std::numeric_limits<int64_t>::max()));
    if (job.spec.benchmark && !items.empty()) console::print_ranking(items);
    console::tell_outcome(job.name, transcript.abridged(status));
    if (options.print_json) console::print_json(status);
    if (junit) junit->add(job, status, items);
    if (status.phase != Phase::Succeeded) return console::kFailed;
  }
  return console::kSucceeded;
}

Job job_of(console::JobFlags flags, const RunRankFlags& run_rank) try {
  // run_rank.py takes a device's URI, and uses only the driver's name in it.
  const std::string driver = run_rank.driver.substr(0, run_rank.driver.find(':'));
  const bool is_run_rank = !run_rank.module_filepath.empty();
  if (is_run_rank) {
    flags.module = without_placeholders(run_rank.module_filepath);
    flags.runtime = "iree";
    flags.device = driver == "cuda" ? "cuda" : "cpu";
    flags.ranks = flags.ranks.value_or(flags.inputs.size());
    if (stand_for_no_arguments(flags.inputs, *flags.ranks)) flags.inputs.clear();
    flags.inputs = shard_uris(flags.inputs);
    flags.outputs = shard_uris(flags.outputs);
    if (flags.outputs.size() == 1 && *flags.ranks > 1 &&
        !UriTemplate(flags.outputs[0]).has_rank()) {
      throw Error(Reason::InvalidSpec, "spec.outputs: has 1 URI for {} ranks", *flags.ranks);
    }
  }
  Json job = Json::parse(console::manifest_of(flags));
  job["metadata"] = {{"name", "run"}};
  if (is_run_rank) job["spec"]["iree"]["driver"] = driver;
  return parse_manifest(job.dump()).front();
} catch (const Json::type_error&) {
  throw Error(Reason::InvalidSpec, "names must be valid UTF-8");
}

}  // namespace

int client_command(const ClientFlags& flags) {
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (::getppid() != flags.parent) return console::kFailed;
  const Json spec = {{"client", sha256("")},
                     {"ranks", flags.ranks},
                     {"ranksPerPod", flags.ranks},
                     {"device", flags.device},
                     {"backoffLimit", 0}};
  const Json object = {{"metadata", {{"name", "local"}}}, {"spec", spec}};
  console::Transcript transcript(flags.ranks);
  console::print_json(
      run_locally(decode_worker_job(object.dump()), "", transcript, Fd(flags.socket)));
  return console::kSucceeded;
}

int run_command(const std::string& manifest_path, const RunOptions& options) {
  std::vector<Job> jobs = read_manifest(manifest_path);
  return jobs.empty() ? console::kInvalid
                      : run_jobs(std::move(jobs), console::folder_of_manifest(manifest_path),
                                 options, manifest_path);
}

int run_command(const console::JobFlags& flags, const RunRankFlags& run_rank,
                const RunOptions& options) {
  Job job;
  try {
    job = job_of(flags, run_rank);
    check_collisions(job, fs::current_path().string());
  } catch (const Error& error) {
    say("the flags make an invalid job: {}", error.what());
    return console::kInvalid;
  }
  return run_jobs({job}, fs::current_path(), options);
}

int copy_worker_command(const std::string& destination) {
  namespace fs = std::filesystem;
  fs::copy(fs::path(library_folder()).parent_path(), destination,
           fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  return console::kSucceeded;
}

int put_command(const std::string& file, const std::string& uri) try {
  const std::string text = read_file(file, std::numeric_limits<int64_t>::max());
  const auto bytes = std::as_bytes(std::span(text));
  storage::stage(storage::from_here(uri), {&bytes, 1}, {random_hex(16)})->publish();
  return console::kSucceeded;
} catch (const Error& error) {
  throw error.within("the failure is not recorded");
}

int get_command(const std::string& uri, const std::string& file) {
  try {
    const storage::Uri source = storage::from_here(uri);
    if (storage::open(source, storage::Access::Sparse)->size() > kMaxManifestBytes) {
      throw Error(Reason::BadInput, "{} has more than {} bytes", source.redacted(),
                  kMaxManifestBytes);
    }
    storage::stage_copy(source, storage::from_here(file), {random_hex(16)}, [] {
    }).staged->publish();
  } catch (const Error& error) {
    fmt::print("{} {}", name_of(error.reason()), error.what());
  }
  return console::kSucceeded;
}

int plan_command(const std::string& manifest_path) {
  std::vector<Job> jobs = read_manifest(manifest_path);
  if (jobs.empty()) return console::kInvalid;
  fs::current_path(console::folder_of_manifest(manifest_path));
  bool is_sound = true;
  for (Job& job : jobs) {
    if (job.name.empty()) job.name = generated_name(job, "xxxxx");
    if (job.spec.items && !job.spec.items->glob.empty())
      folders::list_items(job, fs::current_path());
    is_sound &= print_plan(job);
  }
  return is_sound ? console::kSucceeded : console::kFailed;
}

int validate_command(const std::string& manifest_path) {
  const std::vector<Job> jobs = read_manifest(manifest_path);
  for (const Job& job : jobs) {
    fmt::print("{} is valid: {} in {}\n", job.name.empty() ? job.generate_name : job.name,
               counted(job.spec.ranks, "rank"), counted(pod_count(job.spec), "pod"));
  }
  return jobs.empty() ? console::kInvalid : console::kSucceeded;
}

int compile_command(std::vector<std::string> arguments) {
  const std::string python = worker::supervisor::find_python(own_environment());
  arguments.insert(arguments.begin(), {python, library_folder() + "/python/rankrun_compile.py"});
  return checked(::execv(python.c_str(), c_strings(arguments).data()), "run " + python);
}

}  // namespace rankrun::cli
