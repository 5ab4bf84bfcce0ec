#include <atomic>

#include "cli/console/table.h"
#include "cli/kubectl/commands.h"
#include "common/api/worker.h"
#include "common/base/text.h"
#include "common/policy/goodput.h"
#include "data/storage/network.h"

namespace rankrun::kubectl {
namespace {

struct RankRow {
  RankView view;
  std::string pod;
  std::string node;
};

std::vector<RankView> views_in(const Json& answer) try {
  return answer.at("ranks");
} catch (const Json::exception&) {
  return {};
}

// Asks the supervisors through the API server. Once that is forbidden or unanswered, no more are
// asked.
class Inquiry {
 public:
  explicit Inquiry(const Target& target) : target_(target) {}

  std::vector<RankView> ask(const RemotePod& pod) {
    const std::string words = kube::text(pod.worker_state, {"terminated", "message"});
    if (!words.empty()) return views_in(Json::parse(words, nullptr, /*allow_exceptions=*/false));
    if (pod.record.node.empty() || pod.record.finished || pod.record.node_lost ||
        pod.metrics_port == 0 || is_futile_) {
      return {};
    }
    const std::string proxy = kube::kPods.path(
        target_.name_space, fmt::format("{}:{}", pod.record.name, pod.metrics_port));
    try {
      return views_in(
          target_.client.hurried(std::chrono::seconds(3)).get(proxy + "/proxy" + kRanksPath));
    } catch (const kube::ApiError& error) {
      const bool is_futile = error.code() == 0 || error.reason() == Reason::AccessDenied;
      if (is_futile && !is_futile_.exchange(true)) {
        say("the stages of running ranks are unknown: {}", error.what());
      }
      return {};
    }
  }

 private:
  const Target& target_;
  std::atomic<bool> is_futile_ = false;
};

std::string stage_without_word(const controller::PodRecord& pod, const Status& status) {
  if (status.phase == Phase::Succeeded) return "done";
  if (pod.node.empty()) return "unplaced";
  return pod.obstacle != controller::Obstacle::None && !pod.finished ? "start" : "";
}

std::vector<RankRow> rows_of(const RemoteJob& job) {
  const Spec& spec = job.job().spec;
  std::vector<RankRow> rows(spec.ranks);
  for (int rank = 0; rank < spec.ranks; ++rank) rows[rank].view.rank = rank;

  std::vector<RemotePod> pods = job.pods();
  std::erase_if(pods, [&](const RemotePod& pod) {
    return pod.record.index >= pod_count(spec) ||
           pod.record.generation != generation_of(job.status(), pod.record.index);
  });
  Inquiry inquiry(job.target());
  storage::in_parallel(pods.size(), [&](size_t i) {
    const controller::PodRecord& pod = pods[i].record;
    const auto [first, count] = ranks_of_pod(spec, pod.index);
    for (int rank = first; rank < first + count; ++rank) {
      rows[rank] = {
          {.rank = rank, .stage = stage_without_word(pod, job.status())}, pod.name, pod.node};
    }
    for (const RankView& view : inquiry.ask(pods[i])) {
      if (view.rank >= first && view.rank < first + count) rows[view.rank].view = view;
    }
  });
  return rows;
}

void print_heading(const Job& job, const Status& status, std::FILE* file) {
  if (status.attempt == 0) {
    return fmt::print(file, "{}: no operator has taken the job yet\n", job.name);
  }
  fmt::print(file, "{}: {}, attempt {}, {} in {}\n", job.name, name_of(status.phase),
             status.attempt, counted(job.spec.ranks, "rank"), counted(pod_count(job.spec), "pod"));
  const Condition* ready = find_condition(status, "Ready");
  if (ready != nullptr && !ready->status && !is_terminal(status.phase)) {
    fmt::print(file, "Waiting: {}: {}\n", ready->reason, ready->message);
  }
  if (const Condition* stalled = find_condition(status, "Stalled")) {
    fmt::print(file, "Stalled: {}\n", stalled->message);
  }
  if (const auto& items = status.items) {
    fmt::print(file, "Items: {} of {} succeeded, {} failed\n", items->succeeded, items->total,
               items->failed);
  }
  if (const auto& checkpoint = status.checkpoint) {
    fmt::print(file, "Checkpoint: {} of {}\n", checkpoint->number, format_time(checkpoint->time));
  }
  if (status.goodput && status.attempt > 1) {
    fmt::print(file, "Goodput: {:.1f}%\n", 100 * policy::goodput_at(status, now()));
  }
  if (status.failure) {
    fmt::print(file, "{}: {}\n", status.phase == Phase::Failed ? "Cause" : "Last failure",
               describe(*status.failure));
  }
  if (!status.report.empty()) fmt::print(file, "Report: {}\n", visible(status.report));
}

}  // namespace

void print_timings(const Status& status, std::FILE* file) {
  console::Table table{{"STAGE"}, {"SECONDS"}};
  for (const char* stage : kTimedStages) {
    if (!status.timings.contains(stage)) continue;
    table[0].emplace_back(stage);
    table[1].push_back(fmt::format("{:.3f}", status.timings.at(stage)));
  }
  if (table[0].size() > 1) console::print(table, "", file);
}

void print_status(const RemoteJob& job, std::FILE* file) {
  const std::vector<RankRow> rows = rows_of(job);
  print_heading(job.job(), job.status(), file);
  const auto or_dash = [](const std::string& cell) { return cell.empty() ? "-" : cell; };
  console::Table table{{"RANK", "POD", "NODE", "DEVICE", "STAGE", "FOR"}};
  for (const auto& [view, pod, node] : rows) {
    table.push_back({std::to_string(view.rank), or_dash(pod), or_dash(node), or_dash(view.device),
                     or_dash(view.stage), view.runs ? fmt::format("{:.0f} s", view.seconds) : "-"});
  }
  fmt::print(file, "\n");
  console::print(table, "", file);
  if (!is_terminal(job.status().phase)) return;
  fmt::print(file, "\n");
  print_timings(job.status(), file);
}

int status_command(const Context& context, const std::string& name) {
  const RemoteJob job = RemoteJob::named(find_target(context.cluster), name);
  if (!context.prints_json) {
    print_status(job, stdout);
    return console::kSucceeded;
  }
  Json ranks = Json::array();
  for (const auto& [view, pod, node] : rows_of(job)) {
    Json& row = ranks.emplace_back(view);
    if (view.stage.empty()) row.erase("stage");
    if (!pod.empty()) row["pod"] = pod;
    if (!node.empty()) row["node"] = node;
  }
  console::print_json({{"name", job.job().name}, {"status", job.status()}, {"ranks", ranks}});
  return console::kSucceeded;
}

}  // namespace rankrun::kubectl
