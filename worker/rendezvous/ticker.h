#pragma once

#include <chrono>
#include <utility>

#include "worker/rendezvous/event_loop.h"

namespace rankrun {

// A peer that has sent nothing for this many ticks is lost. Ticks are counted, not seconds, so a
// process that was itself held up blames nobody.
inline constexpr int kSilentTicks = 15;

// Calls back once a second, for as long as it lives.
class Ticker {
 public:
  Ticker(EventLoop& loop, EventLoop::Callback on_tick) : loop_(loop), on_tick_(std::move(on_tick)) {
    wind();
  }
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;

 private:
  void wind() {
    timer_ = loop_.after(std::chrono::seconds(1), [this] {
      wind();
      on_tick_();
    });
  }

  EventLoop& loop_;
  EventLoop::Callback on_tick_;
  EventLoop::Handle timer_;
};

}  // namespace rankrun
