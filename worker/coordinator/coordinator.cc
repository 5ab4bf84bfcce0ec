#include "worker/coordinator/coordinator.h"

#include "worker/coordinator/hangs.h"

namespace rankrun::worker::coordinator {
namespace {

constexpr int kTicksUntilLate = 5;
constexpr size_t kMostLatePods = 16;

}  // namespace

Coordinator::Coordinator(Rules rules, Effects& effects)
    : rules_(std::move(rules)),
      effects_(effects),
      members_(pod_count(rules_.layout)),
      staging_(members_.size()),
      silent_ticks_(members_.size()) {}

void Coordinator::on_join(const Member& member) {
  if (state_ != State::Running) throw Error(Reason::SystemError, "the attempt has ended");
  std::optional<Member>& seat = members_.at(member.pod_index);
  if (seat) throw Error(Reason::SystemError, "pod {} has already joined", member.pod_index);
  seat = member;
  owing_lines_.insert(member.pod_index);
}

void Coordinator::on_message(int pod_index, const FromPod& message) {
  silent_ticks_.at(pod_index) = 0;
  if (state_ != State::Running && !std::holds_alternative<Lines>(message)) return;
  match(
      message, [](const Beat&) {},
      [&](const Staging& staging) { keep_staging(pod_index, staging); },
      [&](const Leaving& leaving) { on_leaving({leaving.failure, pod_index}); },
      [&](const Quiet&) { on_quiet(pod_index); },
      [&](const Stacks& stacks) { surveys_.take(pod_index, stacks); },
      [&](const AskStacks& question) { answer_client(question); },
      [&](const Failed& failed) { on_failure({failed.failure, pod_index}); },
      [&](const Unreached& other) {
        on_lost(other.pod_index, fmt::format("pod {} cannot reach it: {}", pod_index, other.why));
      },
      [&](const Lines& lines) {
        last_lines_.insert(lines.by_rank.begin(), lines.by_rank.end());
        owing_lines_.erase(pod_index);
      },
      [&](const FromGroup& from) { on_group(pod_index, from); },
      [&](const RecorderNews& news) { dispatcher_.on_recorder(news); },
      [&](const FromClient& order) { dispatcher_.on_client(order); },
      [&](const Output& output) {
        if (has_met_) effects_.send({0, 1}, ToClient{output});  // Pod 0 is then ready for it.
      });
}

void Coordinator::on_group(int pod_index, const FromGroup& message) {
  // While a pod leaves, a rank's failure is neither its own fault nor its item's.
  if (leaver_ && std::holds_alternative<Failed>(message.news)) return on_failure(*leaver_);
  // A program that was told to stop may have returned with half of its work.
  const auto* arrival = std::get_if<Arrive>(&message.news);
  const bool is_mpis = arrival != nullptr &&
                       (arrival->barrier == Barrier::Mpi || arrival->barrier == Barrier::Plain);
  if (arrival == nullptr || is_mpis || !is_stopping()) dispatcher_.on_group(pod_index, message);
}

// An attempt that has staged its outputs is better finished.
void Coordinator::on_leaving(const Blame& leaver) {
  if (leaver_) return;
  leaver_ = leaver;
  if (!has_met_) return on_failure(leaver);
  if (has_staged_) return;
  if (!rules_.has_deadline) return warn();
  const auto tell_and_warn = [this](const Stacks& stacks) {
    if (state_ != State::Running) return;
    effects_.tell_operator({.milestone = Milestone::Stacks, .failure = with_stacks({}, stacks)});
    warn();
  };
  surveys_.ask(std::nullopt, tell_and_warn, kWarningTicks - 2);
}

void Coordinator::warn() {
  has_warned_ = true;
  broadcast(Warn{});
}

// A leaver that gets no warning gives its ranks one itself.
void Coordinator::on_quiet(int pod_index) {
  quiet_pods_.insert(pod_index);
  if (leaver_ && (!has_warned_ || quiet_pods_.size() == members_.size())) on_failure(*leaver_);
}

void Coordinator::survey(int group, Surveys::OnDone on_done) {
  surveys_.ask(group, [this, on_done = std::move(on_done)](Stacks stacks) {
    if (state_ == State::Running) on_done(std::move(stacks));
  });
}

void Coordinator::answer_client(const AskStacks& question) {
  constexpr size_t kMostBytes = 24 << 10;  // As JSON it must fit in a packet.
  const auto [first, count] = ranks_of_group(rules_.layout, question.group.value_or(0));
  if (first < 0 || first + count > rules_.layout.ranks) {
    throw Error(Reason::SystemError, "the job has no such group");
  }
  surveys_.ask(question.group, [this, question](const Stacks& stacks) {
    effects_.send({0, 1}, ToClient{StacksText{question.survey, in_full(stacks.all, kMostBytes)}});
  });
}

void Coordinator::on_staged() {
  has_staged_ = true;
  effects_.tell_operator({.milestone = Milestone::Staged});
}

void Coordinator::on_met() {
  has_met_ = true;
  effects_.tell_operator({.milestone = Milestone::Met});
}

void Coordinator::on_published(const Summary& summary) {
  state_ = State::Ending;
  last_word_.failure = summary.failure;
  effects_.tell_operator({.milestone = summary.failure ? Milestone::Rejected : Milestone::Succeeded,
                          .timings = summary.timings,
                          .report = summary.report,
                          .failure = summary.failure ? summary.failure : dispatcher_.last_failure(),
                          .benchmark = summary.benchmark,
                          .items = summary.items,
                          .bad_pods = nodes_of(dispatcher_.bad_gpus())});
}

void Coordinator::on_verdict(Milestone milestone, Verdict verdict) {
  if (milestone == Milestone::Waiting || milestone == Milestone::Items) is_asking_ = false;
  const bool is_published = milestone == Milestone::Succeeded || milestone == Milestone::Rejected;
  const bool is_outcome = is_published || milestone == Milestone::Failed;
  if (!is_outcome && state_ != State::Running) return;
  // The operator has gone on to the next attempt while this one's ranks have their last word.
  if (is_timeless(milestone) || (!is_outcome && is_stopping())) return;

  if (verdict == Verdict::Stop && milestone != Milestone::Failed) {
    broadcast(End{});
  } else if (is_published) {
    broadcast(last_word_);
  } else if (milestone == Milestone::Met || milestone == Milestone::Staged) {
    dispatcher_.on_granted(milestone);
  }
  if (is_outcome || verdict == Verdict::Stop) state_ = State::Finished;
}

void Coordinator::on_tick(bool minds_silence) {
  if (ticks_ % ticks_between_beats(pod_count(rules_.layout)) == 0) broadcast(Beat{});
  for (int pod = 0; pod < std::ssize(members_); ++pod) {
    if (members_[pod] && minds_silence && ++silent_ticks_[pod] == kSilentTicks) {
      on_lost(pod, fmt::format("it has been silent for {} s", kSilentTicks));
    }
  }
  ++ticks_;
  if (state_ != State::Running) return;
  surveys_.on_tick();
  if (state_ != State::Running || is_stopping()) return;
  if (!has_met_) return report_waiting();
  dispatcher_.on_tick();
  if (state_ != State::Running) return;
  report_stall();
  report_items();
}

void Coordinator::report_stall() {
  std::optional<Blame> stall = dispatcher_.long_wait();
  if (std::exchange(is_stalled_, stall.has_value()) == stall.has_value()) return;
  Progress progress{.milestone = Milestone::Stalled};
  if (stall) progress.failure = stall->failure;
  if (stall && stall->failure.rank) {
    progress.failure->pod = members_[stall->pod_index]->pod_name;
    progress.failure->node = members_[stall->pod_index]->node;
  }
  effects_.tell_operator(std::move(progress));
}

void Coordinator::report_items() {
  const std::vector<int>& bad_gpus = dispatcher_.bad_gpus();
  const bool has_news = dispatcher_.counts() != told_counts_ || bad_gpus.size() != told_bad_gpus_;
  if (!has_news || std::exchange(is_asking_, true)) return;
  told_counts_ = dispatcher_.counts();
  told_bad_gpus_ = bad_gpus.size();
  effects_.tell_operator({.milestone = Milestone::Items,
                          .failure = dispatcher_.last_failure(),
                          .items = told_counts_,
                          .bad_pods = nodes_of(bad_gpus)});
}

// A pod that dies cannot clean up. Pod 0 does that for the others, and pod 1 for pod 0.
void Coordinator::keep_staging(int pod_index, const Staging& staging) {
  if (pod_index != 0) {
    staging_[pod_index].push_back(staging);
  } else if (members_.size() > 1) {
    effects_.send({1, 1}, staging);
  }
}

// Nothing else would tell the pods that the one they wait for has been given up.
void Coordinator::report_waiting() {
  if (std::exchange(is_asking_, true)) return;
  Progress progress{.milestone = Milestone::Waiting};
  const std::set<int> awaited = dispatcher_.late_pods();
  for (int pod = 0; ticks_ >= kTicksUntilLate && pod < std::ssize(members_); ++pod) {
    const bool is_late = !members_[pod] || awaited.contains(pod);
    if (is_late && progress.absent_pods.size() < kMostLatePods) progress.absent_pods.push_back(pod);
  }
  effects_.tell_operator(std::move(progress));
}

void Coordinator::on_lost(int pod_index, const std::string& why) {
  const Member& member = members_.at(pod_index).value();
  owing_lines_.erase(pod_index);
  on_failure({{.reason = Reason::PodLost,
               .message = fmt::format("the coordinator lost pod {}: {}", pod_index, why),
               .pod = member.pod_name,
               .node = member.node},
              pod_index});
}

void Coordinator::on_no_cause(int group) {
  if (state_ == State::Running) dispatcher_.on_no_cause(group);
}

void Coordinator::on_failure(const Blame& blame) {
  if (state_ != State::Running) return;
  state_ = State::Ending;
  const auto& [failure, pod_index, bad_gpus] = leaver_ ? *leaver_ : blame;
  Progress progress{.milestone = Milestone::Failed,
                    .failure = failure,
                    .bad_pods = nodes_of(bad_gpus),
                    .has_no_gpu = std::ssize(bad_gpus) == rules_.layout.ranks};
  if (failure.reason == Reason::PodLost) {
    progress.absent_pods = {pod_index};
    for (const Staging& staging : staging_[pod_index]) effects_.send({0, 1}, staging);
  }
  effects_.tell_operator(std::move(progress));
  broadcast(End{.failure = failure});
}

std::map<int, std::string> Coordinator::nodes_of(const std::vector<int>& pods) const {
  std::map<int, std::string> nodes;
  for (const int pod : pods) nodes[pod] = members_.at(pod).value().node;
  return nodes;
}

}  // namespace rankrun::worker::coordinator
