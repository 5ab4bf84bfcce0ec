#include "worker/supervisor/pod_processes.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/socket.h>

#include <algorithm>
#include <iterator>
#include <ranges>

#include <csignal>

#include "common/api/worker.h"

namespace rankrun::worker::supervisor {
namespace {

constexpr std::chrono::seconds kKillTime(30);  // A rank that is stuck in a driver may never exit.

}  // namespace

PodProcesses::PodProcesses(const Workplace& place, Sender to_coordinator,
                           const std::string& termination_file)
    : place_(place),
      to_coordinator_(std::move(to_coordinator)),
      termination_file_(::open(termination_file.c_str(), O_WRONLY | O_CLOEXEC)) {
  const SessionSpec& spec = place.spec;
  if (spec.has_items && spec.pod.index == 0) {
    recorder_.emplace(
        place, Spawn{Spawn::Role::Recorder, place.place(0)}, Fd(),
        std::function<void(const RecorderNews&)>(to_coordinator_),
        [this](bool /*has_finished*/) { fail("the process that records the items is gone"); });
  }
  if (spec.has_client) client_.emplace(place.loop, place.client_socket, to_coordinator_);
  const auto [first, count] = ranks_of_pod(spec.layout, spec.pod.index);
  const int size = group_size(spec.layout);
  for (int group = first / size; group <= (first + count - 1) / size; ++group) start(group);
}

PodProcesses::~PodProcesses() { std::ignore = ::ftruncate(termination_file_.get(), 0); }

void PodProcesses::take(const ToGroup& message) {
  const int group = message.group;
  // It has no session if it did not start again, since the pod is leaving.
  const auto session = sessions_.find(group);
  match(
      message.order,
      [&](const Start&) {
        if (!expects_exits_) start(group);
      },
      [&](const Stop&) {
        if (session != sessions_.end()) stop(group);
      },
      [&](const auto& order) {
        if (session != sessions_.end()) session->second.take(order);
      });
  if (std::holds_alternative<Turn>(message.order)) note_items();
}

void PodProcesses::release() {
  is_published_ = true;
  if (recorder_) recorder_->send<ToRecorder>(Proceed{});
  for (auto& [group, session] : sessions_) session.take(Release{});
}

void PodProcesses::start(int group) {
  const auto on_uploader_end = [this, group](bool has_finished) {
    if (has_finished) return notice_end(group);
    fail("a process that uploads outputs is gone, perhaps for lack of memory");
  };
  sessions_.try_emplace(group, place_, group, starts_[group]++, to_coordinator_, on_uploader_end,
                        client_ ? &*client_ : nullptr);
}

void PodProcesses::stop(int group) {
  Session& session = sessions_.at(group);
  session.expect_exits();
  place_.zygote.order(Kill{SIGKILL, group});
  stopping_[group] = place_.loop.after(kKillTime, [this, &session] {
    if (!session.have_ranks_exited()) fail("a rank does not end though it was killed");
  });
  notice_end(group);
}

void PodProcesses::notice_end(int group) {
  if (!stopping_.contains(group) || !sessions_.at(group).has_ended()) return;
  stopping_.erase(group);
  sessions_.erase(group);
  note_items();
  to_coordinator_(FromGroup{group, Stopped{}});
}

// One write of a fixed size, so that a kill leaves no half of it.
void PodProcesses::note_items() const {
  if (!termination_file_) return;
  std::vector<int> items;
  for (const auto& [group, session] : sessions_) {
    if (const auto item = session.item()) items.push_back(*item);
  }
  const std::string text = fmt::format(R"({{"{}":[{}]}})", kRunningItemsKey, fmt::join(items, ","));
  const std::string padded = fmt::format("{:{}}", text, 16 + (8 * starts_.size()));
  std::ignore = ::pwrite(termination_file_.get(), padded.data(), padded.size(), 0);
}

void PodProcesses::on_exit(const RankExit& exit) {
  sessions_.at(exit.placement.group).on_exit(exit);
  notice_end(exit.placement.group);
}

void PodProcesses::warn(bool with_others) {
  expects_exits_ = true;
  for (auto& [group, session] : sessions_) session.warn(with_others);
}

bool PodProcesses::is_quiet() const {
  return std::ranges::all_of(sessions_ | std::views::values, &Session::is_quiet);
}

void PodProcesses::expect_exits() {
  expects_exits_ = true;
  for (auto& [group, session] : sessions_) session.expect_exits();
}

void PodProcesses::end_waits() {
  for (auto& [group, session] : sessions_) session.end_waits();
}

// The recorder has work left only once all is published. Until then it waits to be killed.
bool PodProcesses::have_exited() const {
  return std::ranges::all_of(sessions_ | std::views::values, &Session::has_ended) &&
         (!recorder_ || !is_published_ || recorder_->has_exited());
}

LastLines PodProcesses::last_lines() {
  LastLines lines;
  for (auto& [group, session] : sessions_) lines.merge(session.last_lines());
  return lines;
}

std::vector<Staging> PodProcesses::staging() {
  std::vector<Staging> all = others_staging_;
  if (recorder_)
    std::ranges::copy(recorder_->staging() | std::views::values, std::back_inserter(all));
  for (auto& [group, session] : sessions_) session.add_staging(all);
  return all;
}

void PodProcesses::fail(std::string message) {
  if (expects_exits_) return;
  const Pod& pod = place_.spec.pod;
  to_coordinator_(Failed{{.message = std::move(message), .pod = pod.name, .node = pod.node}});
}

}  // namespace rankrun::worker::supervisor
