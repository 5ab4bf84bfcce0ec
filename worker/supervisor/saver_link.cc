#include "worker/supervisor/saver_link.h"

namespace rankrun::worker::supervisor {

SaverLink::SaverLink(const Workplace& place, std::function<void(const GroupNews&)> tell)
    : pod_(place.spec.pod),
      tell_(std::move(tell)),
      saver_(
          place,
          Spawn{Spawn::Role::Saver, place.place(ranks_of_pod(place.spec.layout, pod_.index).first)},
          Fd(), std::function([this](const SaverNews& news) { on_news(news); }),
          [this](bool has_finished) { on_end(has_finished); }) {}

void SaverLink::restore(const Request& request) {
  if (is_restored_) return request.answer();
  callers_.push_back(request);
  if (state_ != State::New) return;
  state_ = State::Restoring;
  saver_.send<ToSaver>(Proceed{});
}

void SaverLink::commit(const Request& request) {
  callers_.push_back(request);
  if (has_given_up_) give_up();
}

void SaverLink::take(const TakeCheckpoint& /*order*/) {
  is_due_ = true;
  advance();
}

void SaverLink::finish(std::function<void()> on_finished) {
  on_finished_ = std::move(on_finished);
  advance();
}

void SaverLink::give_up() {
  has_given_up_ = true;
  for (const Request& caller : std::exchange(callers_, {})) {
    caller.refuse("the attempt has ended, so no checkpoint can be stored");
  }
}

void SaverLink::on_news(const SaverNews& news) {
  match(
      news,
      [this](const Copied&) {
        is_restored_ = true;
        for (const Request& caller : std::exchange(callers_, {})) caller.answer();
      },
      [this](const Proceed&) {
        state_ = State::Idle;
        std::erase_if(staging(), [](const auto& entry) { return !entry.second.fate; });
        advance();
      },
      [this](const auto& for_the_coordinator) { tell_(for_the_coordinator); });
}

void SaverLink::on_end(bool has_finished) {
  if (has_finished) return on_finished_();
  tell_(
      Failed{{.message = "the process that stores checkpoints is gone, perhaps for lack of memory",
              .pod = pod_.name,
              .node = pod_.node}});
}

void SaverLink::advance() {
  if (state_ != State::Idle) return;
  if (std::exchange(is_due_, false)) {
    state_ = State::Saving;
    saver_.send<ToSaver>(TakeCheckpoint{});
  } else if (on_finished_) {
    state_ = State::Ending;
    saver_.send<ToSaver>(Exit{});
  }
}

}  // namespace rankrun::worker::supervisor
