#include "worker/supervisor/session.h"

#include <algorithm>
#include <iterator>
#include <ranges>

#include "worker/protocol/requests.h"
#include "worker/rank/environment.h"

namespace rankrun::worker::supervisor {

Session::Session(const Workplace& place, int group, int earlier, Sender to_coordinator,
                 const std::function<void(bool)>& on_uploader_end, const ClientLink* client)
    : spec_(place.spec),
      group_(group),
      store_name_(fmt::format("{}-{}-{}-{}", spec_.job_uid, place.attempt, group, earlier)),
      to_coordinator_(std::move(to_coordinator)),
      to_uploaders_(range_.count) {
  if (spec_.is_command() && group_size(spec_.layout) > 1) {
    pmix_.emplace(place.loop, spec_, group, store_name_, static_cast<PmixGroup::Host&>(*this));
  }
  for (int index = 0; index < range_.count; ++index) {
    const Placement placement = place.place(range_.first + index, group);
    if (pmix_) store_[rank::pmix_key(placement.rank)] = encode(pmix_->variables(placement.rank));
    if (spec_.has_items) {
      Fd uploaders_end;
      std::tie(to_uploaders_[index], uploaders_end) = net::socket_pair(SOCK_STREAM);
      const std::function pass_on = [this, index](const GroupNews& news) {
        if (std::holds_alternative<Delivery>(news)) uploaders_[index].staging().clear();
        tell(news);
      };
      uploaders_.emplace_back(place, Spawn{Spawn::Role::Uploader, placement}, uploaders_end,
                              pass_on, on_uploader_end);
    }
    const Fd to_client = client == nullptr ? Fd() : client->attach(placement);
    ranks_.emplace_back(place, placement, static_cast<RankProcess::Peers&>(*this),
                        to_client ? to_client : to_uploaders_[index]);
  }
  if (spec_.has_checkpoint) saver_.emplace(place, [this](const GroupNews& news) { tell(news); });
}

Session::~Session() { remove_mpich_memory(store_name_); }

void Session::take(const Entries& entries) {
  for (auto& [key, value] : decode<std::vector<Put>>(entries.packed)) {
    store_[std::move(key)] = std::move(value);
  }
}

void Session::on_fence(const std::string& data) {
  put({fmt::format("pmix/{}", spec_.pod.index), data});
  for (int index = 0; index < range_.count; ++index) arrive(index, {Barrier::Mpi});
}

void Session::take(const Release& release) {
  if (pmix_ && pmix_->is_in_fence()) {
    std::string all;
    for (const auto& [key, value] : store_) {
      if (key.starts_with("pmix/")) all += value;
    }
    return pmix_->end_fence(std::move(all));
  }
  for (RankProcess& each : ranks_) each.release(&each == &ranks_.front() ? release : Release{});
}

void Session::take(const Turn& turn) {
  item_ = turn.item;
  for (RankProcess& each : ranks_) each.release(turn);
}

void Session::take(const Accusation& accusation) {
  process_of(accusation.failure.rank.value()).fail(accusation.failure);
}

void Session::take(const TakeCheckpoint& order) {
  std::ranges::for_each(ranks_, &RankProcess::end_checkpoint_wait);
  saver_.value().take(order);
}

void Session::serve(int local_rank, const Request& request) {
  if (request.line == request::kStopping) return stop_calls_.take(local_rank, request);
  if (!saver_) return request.refuse("the job has no spec.checkpoint");
  if (request.line == request::kRestore) return saver_->restore(request);
  if (request.line != request::kCheckpoint) return request.refuse("there is no such request");
  saver_->commit(request);
  tell(CheckpointCall{ranks_.at(local_rank).rank()});
}

void Session::warn(bool with_others) {
  expect_exits();
  const int64_t calls = stop_calls_.warn();
  with_others ? tell(StoppingCalls{calls}) : stop_calls_.settle(calls);
  std::ranges::for_each(ranks_, &RankProcess::warn);
}

// With items, the uploaders end once their ranks have.
bool Session::is_quiet() const {
  if (spec_.has_items) return has_ended();
  return std::ranges::all_of(ranks_, &RankProcess::is_resting) && !(saver_ && saver_->is_saving());
}

void Session::on_exit(const RankExit& exit) {
  ranks_.at(exit.placement.local_rank).on_exit(exit);
  on_idle();
  if (!have_ranks_exited()) return;
  // A process that a rank has left behind may hold the socket open.
  for (const Fd& socket : to_uploaders_) ::shutdown(socket.get(), SHUT_WR);
}

void Session::expect_exits() {
  expects_exits_ = true;
  on_idle();
}

void Session::end_waits() {
  stop_calls_.settle(0);
  if (saver_) saver_->give_up();
  if (!std::exchange(ends_waits_, true)) on_idle();
}

// In a pod that is told to stop, no rank waits for one that is gone, or for another call.
void Session::on_idle() {
  if (!expects_exits_) return;
  const auto lost = std::ranges::find_if(ranks_, &RankProcess::is_lost);
  if (saver_ && lost != ranks_.end()) tell(CheckpointCall{lost->rank(), /*is_gone=*/true});
  ends_waits_ |= (barrier_ == Barrier::Next && !item_) || lost != ranks_.end() ||
                 (spec_.has_items && std::ranges::all_of(ranks_, &RankProcess::is_resting));
  if (ends_waits_) std::ranges::for_each(ranks_, &RankProcess::end_wait);
}

bool Session::have_ranks_exited() const {
  return std::ranges::all_of(ranks_, &RankProcess::has_exited);
}

bool Session::has_ended() const {
  return have_ranks_exited() && std::ranges::all_of(uploaders_, &Helper::has_exited);
}

LastLines Session::last_lines() {
  LastLines lines;
  for (int rank = range_.first; RankProcess& each : ranks_) lines[rank++] = each.last_lines();
  return lines;
}

void Session::add_staging(std::vector<Staging>& all) {
  all.insert(all.end(), staging_.begin(), staging_.end());
  if (saver_) std::ranges::copy(saver_->staging() | std::views::values, std::back_inserter(all));
  for (Helper& uploader : uploaders_) {
    std::ranges::copy(uploader.staging() | std::views::values, std::back_inserter(all));
  }
}

void Session::put(const Put& entry) {
  store_[entry.key] = entry.value;
  tell(entry);
}

std::optional<std::string> Session::get(const std::string& key) const {
  const auto found = store_.find(key);
  return found == store_.end() ? std::nullopt : std::optional(found->second);
}

void Session::arrive(int local_rank, const Arrive& arrival) {
  barrier_ = arrival.barrier;
  if (barrier_ == Barrier::Next) item_.reset();
  // A lone rank's item need not wait for the coordinator.
  if (barrier_ == Barrier::Gather && spec_.has_items && group_size(spec_.layout) == 1) {
    if (!expects_exits_) ranks_.front().release(Release{arrival.parts});
    return;
  }
  const bool ends_saving = saver_ && !is_saver_done_ && barrier_ == Barrier::Gather;
  if (ends_saving) tell(CheckpointCall{ranks_.at(local_rank).rank(), /*is_gone=*/true});
  const std::optional<Arrive> all = gathering_.arrive(local_rank, arrival);
  if (!all) return;
  if (!ends_saving) return tell(*all);
  is_saver_done_ = true;
  saver_->finish([this, all] { tell(*all); });
}

void Session::note(const Staging& staging) {
  staging_.push_back(staging);
  to_coordinator_(staging);
}

void Session::fail(Failed failed) {
  failed.failure.pod = spec_.pod.name;
  failed.failure.node = spec_.pod.node;
  tell(failed);
}

}  // namespace rankrun::worker::supervisor
