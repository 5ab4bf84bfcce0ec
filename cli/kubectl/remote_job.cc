#include "cli/kubectl/remote_job.h"

#include <algorithm>
#include <thread>

#include <fmt/ranges.h>

#include "common/base/crypto.h"
#include "common/base/text.h"
#include "operator/controller/names.h"
#include "operator/controller/spares.h"

namespace rankrun::kubectl {
namespace {

using namespace std::chrono_literals;
using controller::kRankJobs;
using kube::field;
using kube::text;

constexpr const char* kSubmissionAnnotation = "rankrun.dev/submission";

// Unlike asking for the job, a list tells a missing job from a missing CRD.
Json look_up(const kube::Client& client, const std::string& name_space,
             const std::string& name) try {
  const Json list =
      client.get(kRankJobs.path(name_space), {{"fieldSelector", "metadata.name=" + name}});
  const Json& items = field(list, {"items"});
  return items.empty() ? Json() : items[0];
} catch (const kube::ApiError& error) {
  if (!error.not_found()) throw;
  throw Error(Reason::SystemError, "this cluster has no RankJobs: install rankrun's chart first");
}

RemotePod read_remote_pod(const Json& object) {
  RemotePod pod{controller::read_pod(object)};
  for (const Json& container : field(object, {"status", "containerStatuses"})) {
    if (text(container, {"name"}) == controller::kWorkerContainer) {
      pod.worker_state = field(container, {"state"});
    }
  }
  for (const Json& container : field(object, {"spec", "containers"})) {
    for (const Json& port : field(container, {"ports"})) {
      if (text(port, {"name"}) == controller::kMetricsPortName) {
        pod.metrics_port = kube::integer(port, {"containerPort"});
      }
    }
  }
  return pod;
}

}  // namespace

RemoteJob::RemoteJob(Target target, const Json& object)
    : target_(std::move(target)), record_(controller::read_job(object, nullptr)) {}

std::optional<RemoteJob> RemoteJob::find(const Target& target, const std::string& name) {
  const Json object = look_up(target.client, target.name_space, checked_name(name, "job"));
  return object.is_null() ? std::nullopt : std::optional(RemoteJob(target, object));
}

RemoteJob RemoteJob::named(const Target& target, const std::string& name) {
  const bool has_kind = name.starts_with("rankjob") || name.starts_with("rj/");
  const std::string bare = has_kind ? name.substr(name.find('/') + 1) : name;
  if (std::optional<RemoteJob> job = find(target, bare)) return std::move(*job);
  throw Error(Reason::BadInput, "there is no job {} in the namespace {}", bare, target.name_space);
}

RemoteJob RemoteJob::create(const Target& target, Json object) {
  // The request may arrive twice, and the mark tells its own job from someone else's.
  const std::string mark = random_hex(8);
  object["metadata"]["annotations"][kSubmissionAnnotation] = mark;
  try {
    return {target, target.client.create(kRankJobs.path(target.name_space), object)};
  } catch (const kube::ApiError& error) {
    if (!error.already_exists() && !error.not_found()) throw;
    const Json found =
        look_up(target.client, target.name_space, text(object, {"metadata", "name"}));
    if (text(found, {"metadata", "annotations", kSubmissionAnnotation}) != mark) throw;
    return {target, found};
  }
}

std::string RemoteJob::path() const { return kRankJobs.path(target_.name_space, job().name); }

kube::Query RemoteJob::pod_selector(const std::vector<int>& indices) const {
  std::string selector = fmt::format("{}={}", controller::kJobLabel, job().name);
  // A spare has its own index in its label.
  if (!indices.empty() && job().spec.spares == 0) {
    selector += fmt::format(",{} in ({})", controller::kPodIndexLabel, fmt::join(indices, ","));
  }
  return {{"labelSelector", selector}};
}

std::vector<RemotePod> RemoteJob::pods(const std::vector<int>& indices) const {
  if (is_guest()) return pool_pods(indices);
  std::vector<RemotePod> pods;
  kube::Query query = pod_selector(indices);
  query["limit"] = "250";
  do {
    const Json page = target_.client.get(kube::kPods.path(target_.name_space), query);
    for (const Json& object : field(page, {"items"})) {
      RemotePod pod = read_remote_pod(object);
      pod.record = controller::as_placed(std::move(pod.record), status());
      const bool is_wanted = indices.empty() || std::ranges::contains(indices, pod.record.index);
      if (pod.record.job_uid == job().uid && is_wanted) pods.push_back(std::move(pod));
    }
    query["continue"] = text(page, {"metadata", "continue"});
  } while (!query["continue"].empty());
  std::ranges::sort(pods, {}, [](const RemotePod& pod) {
    return std::pair(pod.record.index, pod.record.generation);
  });
  return pods;
}

std::vector<RemotePod> RemoteJob::pool_pods(const std::vector<int>& indices) const {
  const Json now = target_.client.find(path());
  if (text(now, {"metadata", "uid"}) != job().uid) return {};
  const auto status = field(now, {"status"}).get<Status>();
  std::vector<RemotePod> pods;
  for (int index = 0; index < std::ssize(status.pool_pods); ++index) {
    const std::string& name = status.pool_pods[index];
    if (name.empty() || (!indices.empty() && !std::ranges::contains(indices, index))) continue;
    const Json object = target_.client.find(kube::kPods.path(target_.name_space, name));
    if (object.is_null()) continue;
    RemotePod& pod = pods.emplace_back(read_remote_pod(object));
    pod.record.job_uid = job().uid;
    pod.record.index = index;
    pod.record.generation = generation_of(status, index);
    if (is_terminal(status.phase)) pod.metrics_port = 0;  // It would tell of another job.
  }
  return pods;
}

void RemoteJob::follow(const std::stop_token& stop,
                       const std::function<void(const Status&)>& on_status) {
  std::stop_source done;
  const std::stop_callback pass_on(stop, [&] { done.request_stop(); });
  const kube::Client client = target_.client.until(done.get_token());
  const auto take = [&](std::string_view type, const Json& object) {
    const bool is_ours = text(object, {"metadata", "uid"}) == job().uid;
    if (is_ours) {
      record_ = controller::read_job(object, &record_);
      on_status(status());
    }
    if (is_terminal(status().phase)) {
      done.request_stop();
    } else if (!is_ours || type == "DELETED" || record_.deleting) {
      throw Error(Reason::Interrupted, "the job {} was deleted before it ended", job().name);
    }
  };

  const std::string collection = kRankJobs.path(target_.name_space);
  kube::Backoff backoff(100ms, 5s);
  for (std::string trouble; !done.stop_requested();) {
    try {
      kube::Query query{{"fieldSelector", "metadata.name=" + job().name}};
      const Json list = client.get(collection, query);
      const Json& items = field(list, {"items"});
      take("", items.empty() ? Json() : items[0]);
      backoff.reset();
      query["resourceVersion"] = text(list, {"metadata", "resourceVersion"});
      client.watch(collection, query, take);
    } catch (const kube::ApiError& error) {
      const bool is_too_old = error.code() == 410;
      if (done.stop_requested()) return;
      if (!error.transient() && !is_too_old) throw;
      if (!is_too_old && std::exchange(trouble, error.what()) != error.what()) {
        say("{}: waiting for the API server: {}", job().name, trouble);
      }
      kube::sleep_for(backoff.next(), done.get_token());
    }
  }
}

bool RemoteJob::remove(const std::stop_token& impatience) const {
  const kube::Client client = target_.client.until(impatience);
  client.remove(path(), job().uid, kube::Cascade::Foreground);
  const auto deadline = kube::Clock::now() + 1min;
  while (text(client.find(path()), {"metadata", "uid"}) == job().uid) {
    if (kube::Clock::now() > deadline || !kube::sleep_for(200ms, impatience)) return false;
  }
  return true;
}

void RemoteJob::await_record(const std::stop_token& stop) const {
  const auto runs = [](const RemotePod& pod) {
    return !pod.record.finished && !pod.record.deleting &&
           pod.record.obstacle <= controller::Obstacle::Starting;
  };
  // A pool's pods go on.
  const auto deadline = kube::Clock::now() + (is_guest() ? 2s : 15s);
  while (std::ranges::any_of(pods({0, 1}), runs) && kube::Clock::now() < deadline &&
         kube::sleep_for(200ms, stop)) {
  }
}

void RemoteJob::refresh() {
  const Json object = target_.client.find(path());
  if (text(object, {"metadata", "uid"}) == job().uid)
    record_ = controller::read_job(object, &record_);
}

void RemoteJob::discard() const { target_.client.remove(path(), job().uid); }

}  // namespace rankrun::kubectl
