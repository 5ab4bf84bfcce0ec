#include "worker/supervisor/pod_ranks.h"

#include <algorithm>

namespace rankrun {

PodRanks::PodRanks(EventLoop& loop, TemplateProcess& starter, const Setup& setup, int attempt,
                   std::function<void(const Message&)> to_coordinator)
    : starter_(starter),
      setup_(setup),
      store_name_(fmt::format("{}-{}", setup.job.uid, attempt)),
      to_coordinator_(std::move(to_coordinator)),
      gathering_(ranks_of_pod(setup.job.spec, setup.pod_index).count) {
  const Spec& spec = setup.job.spec;
  const auto [first, count] = ranks_of_pod(spec, setup.pod_index);
  for (int rank = first; rank < first + count; ++rank) {
    ranks_.emplace_back(loop, starter, place(setup, rank, attempt),
                        setup.single_machine ? spec.ranks : spec.ranks_per_pod,
                        static_cast<RankProcess::Pod&>(*this));
  }
  starter.on_exit = [this, attempt, first](const RankExit& exit) {
    if (exit.attempt == attempt) ranks_.at(exit.rank - first).on_exit(exit.wait_status);
  };
}

PodRanks::~PodRanks() {
  starter_.on_exit = nullptr;
  remove_mpich_memory(store_name_);
}

void PodRanks::on_message(const Message& message) {
  if (message.kind == Kind::Put) {
    for (size_t i = 0; i < message.fields.size(); i += 2) {
      store_[message.field(i)] = message.field(i + 1);
    }
  } else if (message.kind == Kind::Release) {
    for (RankProcess& rank : ranks_) {
      rank.release(&rank == &ranks_.front() ? message : Message{Kind::Release});
    }
  } else if (message.kind == Kind::Blame) {
    const Failure failure = decode_failure(message.field(0));
    const int first = ranks_of_pod(setup_.job.spec, setup_.pod_index).first;
    ranks_.at(failure.rank.value() - first).fail(failure);
  } else if (message.kind == Kind::Staging) {
    others_staging_.push_back(message);
  } else {
    throw unexpected(message);
  }
}

bool PodRanks::have_exited() const { return std::ranges::all_of(ranks_, &RankProcess::has_exited); }

std::vector<Message> PodRanks::staging() const {
  std::vector<Message> all = others_staging_;
  for (const RankProcess& rank : ranks_) {
    all.insert(all.end(), rank.staging().begin(), rank.staging().end());
  }
  return all;
}

void PodRanks::put(const std::string& key, const std::string& value) {
  store_[key] = value;
  to_coordinator_({Kind::Put, {key, value}});
}

std::optional<std::string> PodRanks::get(const std::string& key) const {
  const auto found = store_.find(key);
  if (found == store_.end()) return std::nullopt;
  return found->second;
}

void PodRanks::arrive(int local_rank, const Message& arrival) {
  if (const auto all = gathering_.arrive(local_rank, arrival)) to_coordinator_(*all);
}

void PodRanks::fail(Failure failure) {
  if (expects_exits_) return;
  failure.pod = setup_.pod_name;
  failure.node = setup_.node;
  to_coordinator_({Kind::Fail, {encode(failure)}});
}

}  // namespace rankrun
