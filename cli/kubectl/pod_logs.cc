#include "cli/kubectl/pod_logs.h"

#include <algorithm>

#include "cli/console/transcript.h"
#include "common/api/worker.h"
#include "common/base/text.h"
#include "data/storage/network.h"
#include "operator/controller/names.h"

namespace rankrun::kubectl {
namespace {

constexpr std::chrono::seconds kKubeletLag(5);

LogLine parse_line(std::string_view line, const Job& job, const controller::PodRecord& pod) {
  LogLine parsed{.time = std::string(line.substr(0, line.find(' '))),
                 .pod = pod.name,
                 .prefix = fmt::format("[pod {}] ", pod.index)};
  line.remove_prefix(std::min(parsed.time.size() + 1, line.size()));

  if (const auto label = console::rank_label(line, group_size(job.spec))) {
    parsed.rank = label->rank;
    parsed.prefix = label->text;
  }
  parsed.text = line.starts_with(parsed.prefix) ? line.substr(parsed.prefix.size()) : line;
  return parsed;
}

// A kubelet refuses a container's log until it has noticed the start, and a short job ends sooner.
bool may_have_started(const controller::PodRecord& pod) {
  return pod.obstacle == controller::Obstacle::Starting && !pod.finished;
}

}  // namespace

bool read_log(const kube::Client& client, const Job& job, const controller::PodRecord& pod,
              kube::Query query, const LogSink& sink, const std::stop_token& stop) {
  query["container"] = controller::kWorkerContainer;
  query["timestamps"] = "true";
  const std::string path = kube::kPods.path(job.name_space, pod.name) + "/log";
  if (job.spec.pool.empty()) {
    client.read_lines(path, std::move(query),
                      [&](std::string_view line) { sink(parse_line(line, job, pod)); });
    return false;
  }

  // The pod has had other guests, so only its log from the start shows which lines are this one's.
  query.erase("sinceTime");
  query.erase("tailLines");
  const auto mark = [&](std::string_view words) {
    return fmt::format("rankrun: {} {}", words, job.uid);
  };
  const std::string first = mark(kGuestBegins);
  const std::string last = mark(kGuestEnds);
  const bool follows = query.contains("follow");
  bool is_own = false;
  bool has_ended = false;
  std::stop_source done;
  const std::stop_callback pass_on(stop, [&] { done.request_stop(); });
  try {
    client.until(done.get_token()).read_lines(path, std::move(query), [&](std::string_view line) {
      const LogLine parsed = parse_line(line, job, pod);
      if (!parsed.rank && parsed.text.starts_with(first)) {
        is_own = true;
      } else if (!parsed.rank && parsed.text == last) {
        is_own = false;
        has_ended = true;
        if (follows) done.request_stop();
      } else if (is_own) {
        sink(parsed);
      }
    });
  } catch (const kube::ApiError&) {
    if (!has_ended) throw;
  }
  return has_ended;
}

std::vector<LogLine> merged_logs(const RemoteJob& job, const std::vector<RemotePod>& pods,
                                 int tail) {
  kube::Query query;
  if (tail >= 0) query["tailLines"] = std::to_string(tail);
  std::vector<std::vector<LogLine>> logs(pods.size());
  const auto deadline = kube::Clock::now() + kKubeletLag;
  storage::in_parallel(pods.size(), [&](size_t i) {
    const controller::PodRecord& pod = pods[i].record;
    do {
      try {
        read_log(job.target().client, job.job(), pod, query,
                 [&](const LogLine& line) { logs[i].push_back(line); });
        if (tail >= 0 && std::ssize(logs[i]) > tail)
          logs[i].erase(logs[i].begin(), logs[i].end() - tail);
        return;
      } catch (const kube::ApiError& error) {
        if (error.reason() == Reason::AccessDenied) throw;
        if (error.code() != 400 || !may_have_started(pod) || kube::Clock::now() > deadline) {
          return say("pod {} has no log to show: {}", pod.name, error.what());
        }
      }
    } while (kube::sleep_for(std::chrono::milliseconds(250), {}));
  });
  std::vector<LogLine> merged;
  const auto by_time = [](const LogLine& a, const LogLine& b) { return a.time < b.time; };
  for (std::vector<LogLine>& log : logs) std::ranges::move(log, std::back_inserter(merged));
  std::ranges::stable_sort(merged, by_time);
  return merged;
}

using namespace std::chrono_literals;

LogFollower::LogFollower(RemoteJob job, std::vector<int> pod_indices, int tail, LogSink sink)
    : job_(std::move(job)),
      pod_indices_(std::move(pod_indices)),
      tail_(tail),
      sink_(std::move(sink)),
      client_(job_.target().client.until(stop_.get_token())),
      discoverer_([this] { discover(); }) {}

LogFollower::~LogFollower() { stop_.request_stop(); }

void LogFollower::finish(const std::stop_token& stop) {
  try {
    for (const RemotePod& pod : job_.pods(pod_indices_)) add(pod.record);
  } catch (const kube::ApiError&) {  // NOLINT(bugprone-empty-catch): discover() tells of it.
  }
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, stop, 10s, [this] { return streaming_ == 0; });
}

void LogFollower::discover() {
  do {
    try {
      if (job_.is_guest()) {
        for (const RemotePod& pod : job_.pool_pods(pod_indices_)) add(pod.record);
        continue;
      }
      client_.watch(kube::kPods.path(job_.target().name_space), job_.pod_selector(pod_indices_),
                    [this](std::string_view, const Json& pod) { add(controller::read_pod(pod)); });
    } catch (const Error& error) {
      if (error.reason() == Reason::AccessDenied) return say("no logs: {}", error.what());
    }
  } while (kube::sleep_for(job_.is_guest() ? 250ms : 1s, stop_.get_token()));
}

void LogFollower::add(const controller::PodRecord& pod) {
  const std::scoped_lock lock(mutex_);
  if (pod.job_uid != job_.job().uid || pod.node.empty() || streams_.contains(pod.uid)) return;
  ++streaming_;
  streams_[pod.uid] = std::jthread([this, pod] {
    stream(pod);
    const std::scoped_lock at_end(mutex_);
    --streaming_;
    changed_.notify_all();
  });
}

// A stream also ends when the log is rotated or a proxy tires of it, and is then taken up again.
void LogFollower::stream(const controller::PodRecord& pod) {
  std::string last_time;
  kube::Backoff backoff(100ms, 2s);
  do {
    kube::Query query{{"follow", "true"}};
    if (!last_time.empty()) query["sinceTime"] = last_time;
    if (last_time.empty() && tail_ >= 0) query["tailLines"] = std::to_string(tail_);
    const std::string seen = last_time;
    try {
      // Asked first, so that a worker which ends meanwhile is read once more.
      const bool is_last = !may_say_more(pod);
      try {
        const auto pass_on = [&](const LogLine& line) {
          if (line.time <= seen) return;
          last_time = line.time;
          const std::scoped_lock lock(mutex_);
          sink_(line);
        };
        if (read_log(client_.hurried(24h), job_.job(), pod, query, pass_on, stop_.get_token()))
          return;
        if (!seen.empty() || !last_time.empty()) backoff.reset();
      } catch (const kube::ApiError& error) {
        if (error.code() != 400 && !error.not_found()) throw;
      }
      if (is_last) return;
    } catch (const Error& error) {
      if (error.reason() == Reason::AccessDenied) return say("no logs: {}", error.what());
    }
  } while (kube::sleep_for(backoff.next(), stop_.get_token()));
}

bool LogFollower::may_say_more(const controller::PodRecord& pod) const {
  const Json object = client_.find(kube::kPods.path(job_.target().name_space, pod.name));
  if (object.is_null()) return false;
  const controller::PodRecord now = controller::read_pod(object);
  return now.uid == pod.uid && !now.finished && !now.exited_well && !now.failure;
}

}  // namespace rankrun::kubectl
