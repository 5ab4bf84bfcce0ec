#include <array>

#include "tests/unit/controller/simulation.h"

namespace rankrun::controller {
namespace {

using namespace worker::protocol;

// The barrier that follows each piece of a rank's work.
constexpr std::array kBarriers{Barrier::Met,    Barrier::Gather, Barrier::Commit,
                               Barrier::Commit, Barrier::Plain,  Barrier::Done};

}  // namespace

void Meeting::send(RankRange pods, const ToPod& message) {
  for (const auto& [index, wire] : wires) {
    if (index >= pods.first && index < pods.first + pods.count) wire->down.push_back(message);
  }
}

void SimulatedPod::step() {
  if (record.finished || thaws > world_.now) return;
  if (record.node.empty()) {
    record.node = "node";
  } else if (record.deleting && world_.chance(0.1)) {
    exit(std::nullopt);
  } else if (meeting && (!wire_ || world_.chance(0.5))) {
    coordinate();
  } else if (!wire_) {
    locate();
  } else if (!wire_->down.empty() || wire_->is_closed) {
    hear();
  } else if (!is_waiting_) {
    work();
  }
}

void SimulatedPod::tick() {
  if (record.finished || thaws > world_.now) return;
  if (meeting) meeting->coordinator.on_tick(true);
  if (meeting && std::exchange(meeting->waits_for_cause, false))
    meeting->coordinator.on_no_cause(0);
  if (!wire_) return;
  wire_->up.emplace_back(Beat{});
  if (++silent_ticks_ < worker::coordinator::kSilentTicks) return;
  has_lost_coordinator_ = true;
  leave_attempt();
}

void SimulatedPod::exit(std::optional<Failure> failure) {
  record.finished = true;
  if (failure && !record.deleting) record.failure = std::make_shared<Failure>(*failure);
  leave_attempt();
  if (!meeting) return;
  for (const auto& [index, wire] : meeting->wires) wire->is_closed = true;
  meeting.reset();
}

bool SimulatedPod::crash_rank() {
  if (!wire_) return false;
  const Failure failure{.reason = Reason::Signal, .rank = record.index};
  wire_->up.emplace_back(FromGroup{0, Failed{failure}});
  is_waiting_ = true;
  stage_ = kBarriers.size();
  return true;
}

void SimulatedPod::locate() {
  const auto location = world_.ask(LocateRequest{caller(), record.uid});
  if (!location || location->verdict == Verdict::Wait) return;
  if (location->verdict == Verdict::Stop) return exit(Failure{Reason::PodLost});
  if (location->attempt != attempt_) return join(*location);
  if (!has_lost_coordinator_) return;
  world_.ask(Progress{.caller = caller(),
                      .attempt = attempt_,
                      .milestone = Milestone::Failed,
                      .failure = Failure{Reason::PodLost},
                      .absent_pods = {0}});
}

void SimulatedPod::join(const Location& location) {
  if (record.index == 0) meeting = std::make_unique<Meeting>(world_.spec, location.attempt);
  Meeting* host = world_.meeting_at(location.coordinator);
  if (host == nullptr || host->attempt != location.attempt) return;
  try {
    host->coordinator.on_join({.pod_index = record.index, .pod_name = record.name});
  } catch (const Error&) {
    return;
  }
  wire_ = host->wires[record.index] = std::make_shared<Wire>(record.index);
  attempt_ = location.attempt;
  stage_ = silent_ticks_ = 0;
  is_waiting_ = has_lost_coordinator_ = false;
}

// As worker/output/job_committer.cc does it.
void SimulatedPod::work() {
  if (stage_ == kBarriers.size()) return;
  SimulatedObject& output = world_.objects[record.index];
  SimulatedObject unused{.staged = {attempt_}};
  SimulatedObject& report = record.index == 0 ? world_.objects.back() : unused;
  if (stage_ == 1) {
    for (SimulatedObject* object : {&output, &report}) {
      std::erase_if(object->staged, [&](int attempt) { return attempt < attempt_; });
    }
    output.staged.insert(attempt_);
  } else if (stage_ == 3) {
    if (report.published < attempt_) report.published = -1;
    report.staged.insert(attempt_);
  } else if (stage_ >= 4) {
    SimulatedObject& object = stage_ == 4 ? output : report;
    if (object.staged.erase(attempt_) == 0) return leave_attempt();
    object.published = attempt_;
  }
  wire_->up.emplace_back(
      FromGroup{0, Arrive{.barrier = kBarriers.at(stage_++), .summary = Summary{}}});
  is_waiting_ = true;
}

void SimulatedPod::hear() {
  silent_ticks_ = 0;
  if (wire_->down.empty()) {
    has_lost_coordinator_ = true;
    return leave_attempt();
  }
  const ToPod message = wire_->down.front();
  wire_->down.pop_front();
  if (std::holds_alternative<ToGroup>(message)) is_waiting_ = false;
  const End* end = std::get_if<End>(&message);
  if (end == nullptr) return;
  if (!end->is_published) return leave_attempt();
  record.exited_well = true;
  exit(std::nullopt);
}

void SimulatedPod::coordinate() {
  auto& coordinator = meeting->coordinator;
  for (auto wire = meeting->wires.begin(); wire != meeting->wires.end(); ++wire) {
    if (world_.chance(0.3)) continue;
    auto& [index, up, down, is_closed] = *wire->second;
    for (; !up.empty(); up.pop_front()) coordinator.on_message(index, up.front());
    if (!is_closed) continue;
    coordinator.on_lost(index, "closed");
    meeting->wires.erase(wire);
    break;
  }
  if (!meeting->untold.empty()) {
    Progress progress = meeting->untold.front();
    progress.caller = caller();
    progress.attempt = meeting->attempt;
    const std::optional<Verdict> verdict = world_.ask(progress);
    if (!verdict || verdict == Verdict::Wait) return;
    meeting->untold.pop_front();
    coordinator.on_verdict(progress.milestone, *verdict);
  }
  if (wire_ || !coordinator.finished()) return;
  for (const auto& [index, wire] : meeting->wires) wire->is_closed = true;
  meeting.reset();
}

void SimulatedPod::leave_attempt() {
  if (wire_) std::exchange(wire_, nullptr)->is_closed = true;
}

}  // namespace rankrun::controller
