#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "worker/protocol/messages.h"

namespace rankrun::worker::supervisor {

// Whether the text has the words with which Gloo, NCCL, PyTorch or JAX give up on another rank.
inline Echo echo_in(std::string_view text) {
  constexpr auto kTimeouts = std::to_array<std::string_view>(
      {"ms for recv operation to complete", "ms for send operation to complete",
       "Watchdog caught collective operation timeout", "to pass monitoredBarrier",
       "wait timeout after", "seconds waiting for clients", "Barrier timed out",
       "GetKeyValue() timed out"});
  constexpr auto kLosses = std::to_array<std::string_view>(
      {"] Connection closed by peer", "] Read error [", "remote process exited"});
  const auto is_in_text = [&](std::string_view words) { return text.contains(words); };
  if (std::ranges::any_of(kTimeouts, is_in_text)) return Echo::Timeout;
  return std::ranges::any_of(kLosses, is_in_text) ? Echo::LostPeer : Echo::None;
}

}  // namespace rankrun::worker::supervisor
