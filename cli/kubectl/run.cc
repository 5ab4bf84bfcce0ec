#include <filesystem>
#include <numeric>

#include "cli/console/command.h"
#include "cli/console/junit.h"
#include "cli/console/narrator.h"
#include "cli/console/transcript.h"
#include "cli/kubectl/commands.h"
#include "cli/kubectl/file_server.h"
#include "cli/kubectl/local_files.h"
#include "cli/kubectl/outputs.h"
#include "cli/kubectl/pod_logs.h"
#include "cli/kubectl/target.h"
#include "common/api/limits.h"
#include "common/api/manifest.h"
#include "common/api/uri_syntax.h"
#include "common/api/uris.h"
#include "common/base/crypto.h"
#include "common/base/text.h"

namespace rankrun::kubectl {
namespace {

// For a job whose plugin is killed before it can delete it.
constexpr int kLongestStay = 24 * 3600;

struct Order {
  Json object;
  Job job;
};

// The job as it is sent: with its name, and without what the server gave to an exported one.
Order order_of(Json object, const Job& job, const RunOptions& options) {
  object.erase("status");
  Json& metadata = object["metadata"];
  for (const char* key : {"generateName", "uid", "resourceVersion", "managedFields"})
    metadata.erase(key);
  if (options.name.empty() && job.name.empty()) metadata["generateName"] = job.generate_name;
  metadata["name"] = !options.name.empty() ? checked_name(options.name, "job")
                     : job.name.empty()    ? generated_name(job, random_hex(3).substr(1))
                                           : job.name;
  if (!options.keeps && !job.spec.ttl_seconds_after_finished) {
    object["spec"]["ttlSecondsAfterFinished"] = kLongestStay;
  }
  return {object, parse_job(object)};
}

std::vector<Order> read_orders(const RunOptions& options, const std::string& folder) {
  const bool has_file = !options.manifest.empty();
  const std::string text = has_file ? console::read_manifest_text(options.manifest)
                                    : console::manifest_of(options.flags);
  std::vector<Order> orders;
  try {
    visit_manifest(text, [&](const Json& object, const std::optional<Job>& job) {
      if (!job) {
        return say("passing over the {} {}: only kubectl apply makes it",
                   kube::text(object, {"kind"}), kube::text(object, {"metadata", "name"}));
      }
      if (job->spec.items && !options.junit_path.empty() && !report_uri(*job)) {
        throw Error(Reason::InvalidSpec,
                    "--junit reads the items' outcomes from the job's report; set spec.report");
      }
      check_collisions(orders.emplace_back(order_of(object, *job, options)).job, folder);
    });
  } catch (const Error& error) {
    throw error.within(has_file ? options.manifest : "the flags make an invalid job");
  }
  return orders;
}

Target target_for(const Job& job, const Context& context) {
  ClusterFlags flags = context.cluster;
  if (flags.name_space.empty()) flags.name_space = job.name_space;
  if (!job.name_space.empty() && job.name_space != flags.name_space) {
    throw Error(Reason::InvalidSpec, "the job is in the namespace {}, but --namespace is {}",
                job.name_space, flags.name_space);
  }
  return find_target(flags);
}

// Empty if the files are to go by port-forward.
std::string staging_root(const RunOptions& options, const Target& target) {
  std::string root = options.staging.empty() ? remembered_staging(target.server) : options.staging;
  if (root.empty() || root == "none") return "";
  while (root.ends_with('/')) root.pop_back();
  const UriParts parts = split_uri(root);
  if (lower(parts.scheme_name) != "s3" || parts.authority.empty()) {
    throw Error(
        Reason::InvalidSpec,
        "--staging takes s3://BUCKET/FOLDER, which both you and the pods can write to, or none");
  }
  return root;
}

// One job, from its upload to the removal of its traces.
class Run {
 public:
  Run(const Context& context, const RunOptions& options, const Order& order,
      const std::string& folder, console::Transcript& transcript)
      : context_(context),
        transcript_(transcript),
        options_(options),
        order_(order),
        name_(order.job.name),
        target_(target_for(order.job, context)),
        files_(order.object, order.job, folder) {}

  // Returns the job's last status. Whatever goes wrong, results stay until they are downloaded.
  Status perform(console::ItemResults& items) {
    try {
      submit();
      follow();
      if (is_terminal(status_.phase)) collect(items);
    } catch (...) {
      job_ ? keep() : remove_staging();
      throw;
    }
    clean_up();
    if (!is_terminal(status_.phase)) heed(stop_);
    if (!is_terminal(status_.phase)) throw Error(*deletion_);
    return status_;
  }

 private:
  void submit() {
    const std::string root = files_.empty() ? "" : staging_root(options_, target_);
    const std::optional<RemoteJob> earlier = RemoteJob::find(target_, name_);
    if (earlier && !options_.replaces) {
      throw Error(Reason::InvalidSpec,
                  "the namespace {} has a job {} already; --replace deletes it first",
                  target_.name_space, name_);
    }
    if (!root.empty()) staging_ = fmt::format("{}/{}-{}", root, name_, random_hex(6));
    if (root.empty() && !files_.empty()) staging_ = start_server().uri();
    const Json object = files_.upload(staging_, stop_);
    if (!files_.empty() && !options_.staging.empty()) remember(root);
    if (earlier) earlier->remove(stop_);
    heed(stop_);
    job_ = RemoteJob::create(target_, object);
    if (server_) server_->serve(*job_);
    const Spec& spec = job_->job().spec;
    if (spec.items && spec.items->resume && files_.has_outputs()) {
      say("{}: nothing is resumed, since the pods cannot see outputs on this machine; keep them on "
          "S3",
          name_);
    }
    say("{}: starting {} in {} in the namespace {}", name_, counted(spec.ranks, "rank"),
        spec.pool.empty() ? counted(pod_count(spec), "pod") : "pool " + spec.pool,
        target_.name_space);
  }

  const FileServer& start_server() {
    const Json& pod = kube::field(order_.object, {"spec", "podTemplate", "spec"});
    if (pod_count(order_.job.spec) > kMostServedPods || kube::field(pod, {"hostNetwork"}) == true) {
      throw Error(Reason::InvalidSpec,
                  "with more than {} pods, or on the host's network, the job's local files need "
                  "--staging s3://BUCKET/FOLDER",
                  kMostServedPods);
    }
    return server_.emplace(target_);
  }

  // Of the files, for the user.
  const std::string& place() const { return server_ ? server_->folder() : staging_; }

  void remember(const std::string& root) const try {
    remember_staging(target_.server, root);
  } catch (const Error& error) {
    say("--staging is not remembered: {}", error.what());
  }

  void follow() {
    std::optional<LogFollower> logs;
    if (!options_.hides_logs) {
      const int pods = pod_count(job_->job().spec);
      std::vector<int> indices(std::min(pods, kMostFollowedPods));
      std::iota(indices.begin(), indices.end(), 0);
      if (pods > kMostFollowedPods)
        say("{}: showing the first {} pods' logs", name_, indices.size());
      // What the supervisors themselves say is in the status too.
      logs.emplace(*job_, indices, -1, [this](const LogLine& line) {
        if (!line.rank && line.text.starts_with("rankrun: ")) return;
        transcript_.add(line.prefix + line.text);
      });
    }
    std::jthread hint([this](const std::stop_token& taken) {
      if (kube::sleep_for(std::chrono::seconds(10), taken)) {
        say("{}: no operator has taken the job yet; does one run, and watch this namespace?",
            name_);
      }
    });
    console::Narrator narrator(name_);
    const auto on_status = [&](const Status& status) {
      if (status.attempt != 0) hint.request_stop();
      narrator.follow(status);
    };
    try {
      job_->follow(stop_, on_status);
      if (!is_terminal(job_->status().phase) && job_->status().commit_granted && !options_.keeps) {
        say("{}: publishing first; interrupt again to stop at once", name_);
        job_->follow(impatience_, on_status);
      }
    } catch (const Error& error) {
      if (error.reason() != Reason::Interrupted) throw;
      deletion_ = error;
    }
    status_ = job_->status();
    if (logs && is_terminal(status_.phase)) logs->finish(stop_);
    logs.reset();
    transcript_.finish(name_);
  }

  void collect(console::ItemResults& items) {
    const Spec& spec = job_->job().spec;
    const bool wants_items = spec.items && (spec.benchmark || !options_.junit_path.empty());
    if (!status_.report.empty() && (files_.has_outputs() || wants_items)) {
      // An interruption that has come before this must not cost the results.
      status_.report = download_all(status_.report, wants_items ? &items : nullptr,
                                    stop_.stop_requested() ? impatience_ : stop_);
    }
    // After a deadline the stacks come only as the pods are stopped.
    const bool is_overdue =
        status_.phase == Phase::Failed && status_.failure->reason == Reason::DeadlineExceeded;
    if (is_overdue || (status_.report.empty() && failure_record_uri(job_->job())))
      job_->await_record(stop_);
    if (!is_overdue) return;
    job_->refresh();
    status_.failure = job_->status().failure;
  }

  // Returns where the report is now.
  std::string download_all(const std::string& uri, console::ItemResults* items,
                           const std::stop_token& stop) {
    ReportFile report = read_report(uri, items);
    for (Output& output : report.outputs)
      output.path = files_.path_of(output.uri, staging_).value_or("");
    std::erase_if(report.outputs, [](const Output& output) { return output.path.empty(); });
    const std::optional<std::string> path = files_.path_of(uri, staging_);
    download_into_folders(report.outputs, files_.output_folders(), path, stop);
    if (path) {
      save(*path, files_.with_local_paths(std::move(report.text), staging_));
      std::filesystem::remove(*path + kFailureRecordEnding);
    }
    if (!report.outputs.empty()) {
      say("{}: downloaded and checked {}", name_, counted(std::ssize(report.outputs), "output"));
    }
    return path.value_or(uri);
  }

  // Takes what a job has published without telling of a report, once its pods have gone.
  void salvage() {
    const std::string report = report_uri(job_->job()).value_or("");
    const std::vector<std::string> uris = files_.written(staging_, report);
    if (std::ranges::contains(uris, report)) {
      download_all(report, nullptr, impatience_);
      return;
    }
    std::vector<Output> files;
    files.reserve(uris.size());
    for (const std::string& uri : uris) {
      files.push_back({.uri = uri, .path = files_.path_of(uri, staging_).value()});
    }
    const auto outputs = std::ssize(uris) - std::ranges::count(uris, report + kFailureRecordEnding);
    if (outputs > 0 && !job_->job().spec.items) {
      throw Error(Reason::Interrupted, "it was stopped while publishing");
    }
    // A report describes the outputs as they are.
    if (const auto old = files_.path_of(report, staging_); old && outputs > 0)
      std::filesystem::remove(*old);
    download(files, impatience_);
    if (outputs > 0) say("{}: downloaded {} of finished items", name_, counted(outputs, "output"));
  }

  void keep() const {
    say("{}: kept the job{}", name_, staging_.empty() ? "" : ", and its files in " + place());
  }

  void clean_up() {
    if (options_.keeps) return keep();
    const bool may_hold_results = status_.report.empty() && files_.has_outputs();
    try {
      // Pods may publish for as long as they run.
      if (!is_terminal(status_.phase) || (status_.items && status_.report.empty())) {
        say("{}: deleting the job and waiting for its pods; interrupt again to stop waiting",
            name_);
        if (!job_->remove(impatience_) && may_hold_results) {
          throw Error(Reason::Interrupted, "its pods have not gone yet");
        }
      } else {
        job_->discard();
      }
      if (may_hold_results) salvage();
    } catch (...) {
      const Error error = current_error();
      if (may_hold_results)
        return say("{}: kept its files in {}: {}", name_, place(), error.what());
      say("{}: the job may be left behind: {}", name_, error.what());
    }
    remove_staging();
  }

  void remove_staging() try {
    if (server_) {
      const std::string folder = server_->folder();
      server_.reset();
      std::filesystem::remove_all(folder);
    } else if (!staging_.empty()) {
      storage::remove_folder({staging_, "/"});
    }
  } catch (const std::exception& error) {
    say("{}: files may be left behind: {}", name_, error.what());
  }

  const Context& context_;
  console::Transcript& transcript_;
  const RunOptions& options_;
  const std::stop_token stop_ = context_.interruption;
  const std::stop_token impatience_ = context_.impatience;
  const Order& order_;
  const std::string name_;
  const Target target_;
  const LocalFiles files_;
  std::string staging_;
  std::optional<FileServer> server_;  // If that is on this machine.
  std::optional<RemoteJob> job_;
  Status status_;
  std::optional<Error> deletion_;  // If someone else has deleted the job.
};

}  // namespace

int run_command(const Context& context, const RunOptions& options) {
  const std::string folder =
      console::folder_of_manifest(options.manifest.empty() ? "-" : options.manifest);
  const std::vector<Order> orders = read_orders(options, folder);
  std::optional<console::JunitFile> junit;
  if (!options.junit_path.empty()) junit.emplace(options.junit_path);
  for (const Order& order : orders) {
    console::ItemResults items;
    console::Transcript transcript(group_size(order.job.spec));
    const Status status = Run(context, options, order, folder, transcript).perform(items);
    if (order.job.spec.benchmark && !items.empty()) console::print_ranking(items);
    print_timings(status, stderr);
    console::tell_outcome(order.job.name, transcript.abridged(status));
    if (context.prints_json) console::print_json(status);
    if (junit) junit->add(order.job, status, items);
    if (status.phase != Phase::Succeeded) return console::kFailed;
    if (&order != &orders.back()) heed(context.interruption);
  }
  return console::kSucceeded;
}

}  // namespace rankrun::kubectl
