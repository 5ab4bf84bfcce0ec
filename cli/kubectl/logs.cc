#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "cli/kubectl/commands.h"
#include "cli/kubectl/pod_logs.h"
#include "common/base/text.h"

namespace rankrun::kubectl {
namespace {

// The pods to read, and the lines to show of them.
struct Selection {
  std::vector<int> pod_indices;  // Empty for all.
  std::function<bool(const LogLine&)> takes = [](const LogLine&) { return true; };
};

Selection of_ranks(const Spec& spec, const std::vector<int>& ranks) {
  std::set<int> pods;
  for (const int rank : ranks) {
    if (rank >= spec.ranks) {
      throw Error(Reason::InvalidSpec, "there is no rank {}: the job has {}", rank,
                  counted(spec.ranks, "rank"));
    }
    pods.insert(pod_of_rank(spec, rank));
  }
  return {{pods.begin(), pods.end()},
          [ranks](const LogLine& line) { return std::ranges::contains(ranks, line.rank); }};
}

Selection of_guilty(const RemoteJob& job) {
  const std::optional<Failure>& failure = job.status().failure;
  if (!failure) throw Error(Reason::BadInput, "the job {} has had no failure", job.job().name);
  const std::vector<RemotePod> pods = job.pods();
  const auto pod =
      std::ranges::find(pods, failure->pod, [](const RemotePod& each) { return each.record.name; });
  if (pod == pods.end()) {
    throw Error(Reason::BadInput, "{}; the failure was: {}",
                failure->pod.empty() ? "no pod is to blame" : "the guilty pod and its log are gone",
                describe(*failure));
  }
  // With items, the failure has the rank's place in its group.
  return {{pod->record.index},
          [failure = *failure, size = group_size(job.job().spec)](const LogLine& line) {
            return line.pod == failure.pod &&
                   (!line.rank || !failure.rank || *line.rank % size == failure.rank);
          }};
}

void show_line(const LogLine& line, const Context& context, const LogsOptions& options) {
  std::string text = (options.shows_times ? line.time + " " : "") + line.prefix + line.text;
  if (context.prints_json) {
    Json json = {{"time", line.time}, {"pod", line.pod}, {"text", line.text}};
    if (line.rank) json["rank"] = *line.rank;
    text = json_text(json);
  }
  // As when the output goes to `head`.
  if (!write_all(STDOUT_FILENO, text + '\n'))
    std::_Exit(errno == EPIPE ? console::kSucceeded : console::kFailed);
}

}  // namespace

int logs_command(const Context& context, const LogsOptions& options) {
  RemoteJob job = RemoteJob::named(find_target(context.cluster), options.job);
  const Spec spec = job.job().spec;
  Selection selection;
  if (options.only_guilty) selection = of_guilty(job);
  if (!options.ranks.empty()) selection = of_ranks(spec, options.ranks);
  const LogSink sink = [&](const LogLine& line) {
    if (selection.takes(line)) show_line(line, context, options);
  };

  if (!options.follows || is_terminal(job.status().phase)) {
    const std::vector<RemotePod> pods = job.pods(selection.pod_indices);
    if (pods.empty()) say("{}: it has no such pods at present", job.job().name);
    std::ranges::for_each(merged_logs(job, pods, options.tail), sink);
    return console::kSucceeded;
  }
  const auto count =
      selection.pod_indices.empty() ? pod_count(spec) : std::ssize(selection.pod_indices);
  if (count > kMostFollowedPods) {
    throw Error(Reason::InvalidSpec,
                "at most {} pods can be followed, not {}: choose some with --rank",
                kMostFollowedPods, count);
  }
  LogFollower follower(job, selection.pod_indices, options.tail, sink);
  job.follow({}, [](const Status&) {});
  follower.finish({});
  return console::kSucceeded;
}

}  // namespace rankrun::kubectl
